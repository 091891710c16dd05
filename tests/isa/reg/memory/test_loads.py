"""Aligned loads, against NumPy."""

import numpy as np
import pytest
from support.ub_fixtures import (
    BASE,
    BLOCK,
    PAIR,
    UB_BYTES,
    UNSIGNED,
    UPDATE,
    VL,
    assert_bits,
    expect_finding,
    fill_ub,
    make_random_bytes,
)

import ascsim
from ascsim import Core, capi, reg


def make_zero_extender(factor):
    return lambda x: x.astype(UNSIGNED[factor * x.itemsize]).view(x.dtype)


# The mode, its C function, the widths in bytes, and the reference function from memory to lanes.
MODES = [
    ("NORM", "asc_loadalign", (1, 8), lambda x: x),
    ("BRC_B{}", "asc_loadalign_brc_elem", (1, 2, 4), lambda x: x[:1].repeat(VL)),
    ("BLK", "asc_loadalign_brc_datablock", (2,), lambda x: np.tile(x[: BLOCK // x.itemsize], 8)),
    ("E2B_B{}", "asc_loadalign_brc_elem2datablock", (2, 4), lambda x: x.repeat(BLOCK // x.itemsize)),
    ("US_B{}", "asc_loadalign_upsample", (1, 2), lambda x: x.repeat(2)),
    ("DS_B{}", "asc_loadalign_downsample", (1, 2), lambda x: x[::2]),
    ("UNPACK_B{}", "asc_loadalign_unpack", (1, 2, 4), make_zero_extender(2)),
    ("UNPACK4_B8", "asc_loadalign_unpack4", (1,), make_zero_extender(4)),
]
LEGACY_NAMES = {
    "asc_loadalign_brc": "asc_loadalign_brc_elem",
    "asc_loadalign_brc_v2": "asc_loadalign_brc_datablock",
    "asc_loadalign_brc_v3": "asc_loadalign_brc_elem2datablock",
    "asc_loadalign_unpack_v2": "asc_loadalign_unpack4",
    "asc_loadalign_brc_postupdate": "asc_loadalign_brc_elem_postupdate",
    "asc_loadalign_brc_postupdate_v2": "asc_loadalign_brc_datablock_postupdate",
    "asc_loadalign_brc_postupdate_v3": "asc_loadalign_brc_elem2datablock_postupdate",
    "asc_loadalign_unpack_postupdate_v2": "asc_loadalign_unpack4_postupdate",
}


@pytest.mark.parametrize(
    ("dist", "width", "oracle"), [(d.format(8 * n), n, f) for d, _, widths, f in MODES for n in widths]
)
def test_modes(dist, width, oracle):
    with Core() as core:
        (src, memory), dst = fill_ub(core, UNSIGNED[width]), reg.RegTensor(UNSIGNED[width])
        reg.LoadAlign(dst, src + 64, dist=reg.LoadDist[f"DIST_{dist}"])
        assert_bits(dst, oracle(memory[64:])[: VL // width])
        assert not dst.undefined.any()


@pytest.mark.parametrize(("name", "width", "oracle"), [(name, widths[-1], f) for _, name, widths, f in MODES])
def test_c_functions_take_the_width_from_the_type(name, width, oracle):
    with Core() as core:
        (src, memory), dst = fill_ub(core, UNSIGNED[width]), reg.RegTensor(UNSIGNED[width])
        getattr(capi, f"{name}_postupdate")(dst, src, -96)
        assert_bits(dst, oracle(memory)[: VL // width])
        assert src.address == BASE - 96 * width


@pytest.mark.parametrize(("legacy", "current"), LEGACY_NAMES.items())
def test_legacy_names(legacy, current):
    dtype, offset = np.uint8 if "unpack" in legacy else np.uint32, (32,) * ("postupdate" in legacy)
    with Core() as core:
        first, second = reg.RegTensor(dtype), reg.RegTensor(dtype)
        getattr(capi, legacy)(first, fill_ub(core, dtype)[0], *offset)
        getattr(capi, current)(second, fill_ub(core, dtype)[0], *offset)
        assert_bits(first, second)


@pytest.mark.parametrize(
    ("load", "first", "increment"),
    [
        (lambda dst, src: reg.DataCopy(dst, src, 72, post_mode=UPDATE), 0, 72),
        (lambda dst, src: reg.LoadAlign(dst, src, reg.CreateAddrReg(np.float32, 3, 8, 2, 64)), 152, 0),
        (lambda dst, src: capi.asc_loadalign(dst, src + 64, -16), 48, 0),
        (lambda dst, src: capi.asc_loadalign(dst, src, capi.asc_update_addr_reg_b32(8, capi.LoopIndices(5))), 40, 0),
    ],
)
def test_addressing(load, first, increment):
    with Core() as core:
        (src, memory), dst = fill_ub(core, np.float32), reg.RegTensor(np.float32)
        load(dst, src)
        assert_bits(dst, memory[first : first + 64])
        assert src.address == BASE + 4 * increment


def test_one_register_of_64_bit_elements_takes_any_mode():
    with Core() as core:
        (src, memory), dst = fill_ub(core, np.int64), reg.RegTensor(np.int64)
        reg.LoadAlign(dst, src, dist=reg.LoadDist.DIST_BLK)
        assert_bits(dst, np.tile(memory[:4], 8))


def test_stride_without_loop_is_rejected():
    with expect_finding("bad-argument", "offset0 is 8"):
        capi.asc_create_iter_reg_b16(8, 64, capi.LoopIndices(5))


BYTES = "int4b_t fp4x2_e2m1_t fp4x2_e1m2_t int8_t uint8_t fp8_e8m0_t fp8_e5m2_t fp8_e4m3fn_t hifloat8_t"


@pytest.mark.parametrize("name", f"{BYTES} int16_t uint16_t half bfloat16_t int32_t uint32_t float".split())
def test_deinterleaving_load(name):
    element = np.float32 if name == "float" else getattr(ascsim, name)
    with Core() as core:
        even, odd, src = reg.RegTensor(element), reg.RegTensor(element), core.ub.pointer(32, element)
        width = src.element.size
        core.ub.write(32, memory := make_random_bytes(UNSIGNED[width], 2 * VL))
        capi.asc_loadalign_deintlv_postupdate(even, odd, src, 2 * VL // width)
        assert_bits(even, memory[0::2])
        assert_bits(odd, memory[1::2])
        assert src.address == 544


def test_the_mode_sets_the_width_of_a_deinterleaving_load():
    with Core() as core:
        (src, memory), even, odd = fill_ub(core, np.uint8), reg.RegTensor(np.uint8), reg.RegTensor(np.uint8)
        reg.LoadAlign(even, odd, src, dist=reg.LoadDist.DIST_DINTLV_B16)
        assert_bits(odd, memory.view(np.uint16)[1:256:2])


@pytest.mark.parametrize("element", [np.int64, ascsim.complex32])
def test_register_pair_holds_halves_separately(element):
    with Core() as core:
        memory, dst = fill_ub(core, np.uint8)[1][: 2 * VL], reg.RegTensor(element, PAIR)
        reg.LoadAlign(dst, core.ub.pointer(BASE, element))
        assert_bits(dst, memory)
        assert_bits(dst.slots[0].data, memory.view(UNSIGNED[dst.element.size // 2])[::2])


def test_undefined_bytes_move_with_their_lanes():
    with Core() as core:
        core.ub.write(BASE, np.ones(21, np.uint16))
        src, dst, odd = core.ub.pointer(BASE, np.uint16), reg.RegTensor(np.uint16), reg.RegTensor(np.uint16)
        lane = np.arange(128)
        reg.LoadAlign(dst, src, dist=reg.LoadDist.DIST_UNPACK_B16)
        assert (dst.undefined == (lane % 2 == 0) & (lane >= 42)).all()
        capi.asc_loadalign_deintlv(dst, odd, src)
        assert (dst.undefined == (lane >= 11)).all()
        assert (odd.undefined == (lane >= 10)).all()


@pytest.mark.parametrize(
    ("dist", "alignment", "size"), [("NORM", 32, VL), ("BRC_B16", 2, 2), ("E2B_B16", 16, 16), ("DS_B16", 32, 2 * VL)]
)
def test_alignment_and_bounds(dist, alignment, size):
    def load(core, address):
        reg.LoadAlign(reg.RegTensor(np.uint16), core.ub.pointer(address, np.uint16), dist=reg.LoadDist[f"DIST_{dist}"])

    with expect_finding("misaligned") as core:
        load(core, alignment)
        load(core, alignment // 2)
    with expect_finding("ub-bounds") as core:
        load(core, UB_BYTES - size)
        load(core, UB_BYTES - size + alignment)


@pytest.mark.parametrize(
    ("dtype", "arguments", "modes", "reason"),
    [
        (np.int8, (), {"dist": reg.LoadDist.DIST_DINTLV_B8}, "one register"),
        (np.int8, (32,), {"post_mode": reg.PostLiteral.POST_MODE_NORMAL}, "only POST_MODE_UPDATE"),
    ],
)
def test_forbidden_modes(dtype, arguments, modes, reason):
    with Core() as core, pytest.raises(TypeError, match=reason):
        reg.LoadAlign(reg.RegTensor(dtype), core.ub.pointer(0, dtype), *arguments, **modes)

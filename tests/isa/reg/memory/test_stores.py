"""Aligned stores, consecutive and strided, and the strided load, against NumPy."""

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
    assert_memory,
    expect_finding,
    fill_ub,
    make_random_bytes,
    make_random_mask,
)

import ascsim
from ascsim import Core, capi, reg

BY_BLOCK = {"data_mode": reg.DataCopyMode.DATA_BLOCK_COPY}
ALL = reg.MaskReg.of([True] * VL)


def make_random_register(dtype, seed=1):
    values = make_random_bytes(dtype, VL, seed)
    return reg.RegTensor.of(values), values


def store_expected(memory, values, active, first_byte=0):
    np.copyto(memory.view(np.uint8)[first_byte:].view(values.dtype)[: values.size], values, where=active)


@pytest.mark.parametrize(
    ("dist", "width", "stored_width"),
    [
        *[("NORM", n, n) for n in (1, 2, 4, 8)],
        *[(f"NORM_B{8 * n}", n, n) for n in (1, 2, 4)],
        *[(f"PACK_B{8 * n}", n, n // 2) for n in (2, 4, 8)],
        ("PACK4_B32", 4, 1),
    ],
)
def test_masked_modes(dist, width, stored_width):
    """A mode that names a width uses it for any type. Only the lowest mask bit of an element is used."""
    dtype = UNSIGNED[width] if dist == "NORM" else np.uint16
    src, values = make_random_register(dtype)
    for flags in (make_random_mask(VL), np.ones(VL, bool), np.arange(VL) < 75):
        with Core() as core:
            dst, memory = fill_ub(core, dtype)
            reg.StoreAlign(dst, src, reg.MaskReg.of(flags), dist=reg.StoreDist[f"DIST_{dist}"])
            store_expected(memory, values.view(UNSIGNED[width]).astype(UNSIGNED[stored_width]), flags[::width])
            assert_memory(core, memory)


@pytest.mark.parametrize(
    ("name", "stored_width"),
    [
        ("asc_storealign", 4),
        ("asc_storealign_pack", 2),
        ("asc_storealign_pack_quarter", 1),
        ("asc_storealign_pack_v2", 1),
        ("asc_storealign_postupdate", 4),
        ("asc_storealign_pack_postupdate", 2),
        ("asc_storealign_pack_quarter_postupdate", 1),
        ("asc_storealign_pack_postupdate_v2", 1),
    ],
)
def test_c_functions(name, stored_width):
    (src, values), active, updates_pointer = make_random_register(np.uint32), make_random_mask(64), "postupdate" in name
    with Core() as core:
        dst, memory = fill_ub(core, np.uint32)
        getattr(capi, name)(dst, src, 24, reg.MaskReg.of(active))
        store_expected(memory, values.astype(UNSIGNED[stored_width]), active, 0 if updates_pointer else 96)
        assert_memory(core, memory)
        assert dst.address == BASE + 96 * updates_pointer


@pytest.mark.parametrize("width", [1, 2, 4])
def test_first_element_ignores_the_mask(width):
    (src, values), dist = make_random_register(UNSIGNED[width]), reg.StoreDist[f"DIST_FIRST_ELEMENT_B{8 * width}"]
    with Core() as core:
        dst, memory = fill_ub(core, UNSIGNED[width])
        reg.StoreAlign(dst + 3, src, reg.MaskReg.of([False] * VL), dist=dist)
        capi.asc_storealign_1st_postupdate(dst, src, 5)
        capi.asc_storealign_1st(dst, src)
        memory[[0, 3, 5]] = values[0]
        assert_memory(core, memory)


@pytest.mark.parametrize("width", [1, 2, 4])
def test_interleaving_ignores_the_mask(width):
    (even, evens), (odd, odds) = make_random_register(UNSIGNED[width], 1), make_random_register(UNSIGNED[width], 2)
    with Core() as core:
        dst, memory = fill_ub(core, UNSIGNED[width])
        reg.StoreAlign(dst, even, odd, reg.MaskReg.of([False] * VL), dist=reg.StoreDist[f"DIST_INTLV_B{8 * width}"])
        capi.asc_storealign_intlv(dst, odd, even, 1024)
        store_expected(memory, np.stack([evens, odds], 1).ravel(), True)
        store_expected(memory, np.stack([odds, evens], 1).ravel(), True, 1024 * width)
        assert_memory(core, memory)


@pytest.mark.parametrize(("element", "dtype"), [(np.uint64, np.uint64), (ascsim.complex32, np.uint32)])
def test_pairs(element, dtype):
    values = make_random_bytes(dtype, 2 * VL)
    active = make_random_mask(values.size)
    with Core() as core:
        memory, dst = fill_ub(core, dtype)[1], core.ub.pointer(BASE, element)
        reg.StoreAlign(dst, reg.RegTensor.of(values, element, PAIR), 8, reg.MaskReg.of(active), post_mode=UPDATE)
        store_expected(memory, values, active)
        assert_memory(core, memory)
        assert dst.address == BASE + 8 * values.itemsize


def test_undefined_mask_stores_undefined_data():
    with Core() as core:
        reg.StoreAlign(fill_ub(core, np.uint8)[0], make_random_register(np.uint8)[0], mask := reg.MaskReg())
        assert (core.ub.undefined(BASE, VL) == np.asarray(mask)).all()


def get_block_offsets(stride, first_block=0):
    return (first_block + np.arange(VL) // BLOCK * stride) * BLOCK + np.arange(VL) % BLOCK


@pytest.mark.parametrize("width", [1, 2, 4])
@pytest.mark.parametrize("stride", [1, 2, 9])
def test_strided_store(width, stride):
    src, values = make_random_register(UNSIGNED[width])
    for active in (make_random_mask(VL // width), np.ones(VL // width, bool)):
        with Core() as core:
            dst, memory = fill_ub(core, UNSIGNED[width])
            reg.StoreAlign(dst, src, stride, reg.MaskReg.of(active), **BY_BLOCK)
            active_bytes = active.repeat(width)
            memory.view(np.uint8)[get_block_offsets(stride)[active_bytes]] = values.view(np.uint8)[active_bytes]
            assert_memory(core, memory)


@pytest.mark.parametrize("stride", [0, 1, 5])
def test_strided_load_takes_whole_blocks(stride):
    active = np.isin(np.arange(128), [3, 47, 48, 127])
    with Core() as core:
        (src, memory), dst = fill_ub(core, np.uint16), reg.RegTensor(np.uint16)
        reg.LoadAlign(dst, src, stride, reg.MaskReg.of(active), **BY_BLOCK)
        assert_bits(
            dst, memory.view(np.uint8)[get_block_offsets(stride)] * np.isin(np.arange(VL) // BLOCK, [0, 2, 3, 7])
        )


def bind_post_mode(function, mode):
    return lambda *arguments: function(*arguments, post_mode=reg.PostLiteral[f"POST_MODE_{mode}"], **BY_BLOCK)


@pytest.mark.parametrize(
    ("load", "store", "updates_pointer"),
    [
        (bind_post_mode(reg.LoadAlign, "NORMAL"), bind_post_mode(reg.StoreAlign, "NORMAL"), False),
        (bind_post_mode(reg.LoadAlign, "UPDATE"), bind_post_mode(reg.StoreAlign, "UPDATE"), True),
        (capi.asc_loadalign, capi.asc_storealign, False),
        (capi.asc_loadalign_postupdate, capi.asc_storealign_postupdate, True),
    ],
)
def test_repeat_strides(load, store, updates_pointer):
    with Core() as core:
        (src, memory), value = fill_ub(core, np.uint8), reg.RegTensor(np.uint8)
        dst = src + 4096
        load(value, src, 3, 7, ALL)
        store(dst, value, 2, 5, ALL)
        memory[4096 + get_block_offsets(2, 5 * (not updates_pointer))] = memory[
            get_block_offsets(3, 7 * (not updates_pointer))
        ]
        assert_memory(core, memory)
        assert (src.address, dst.address) == (
            BASE + 7 * BLOCK * updates_pointer,
            BASE + 4096 + 5 * BLOCK * updates_pointer,
        )


@pytest.mark.parametrize("is_load", [False, True])
def test_only_inactive_blocks_may_lie_outside_ub(is_load):
    with expect_finding("ub-bounds") as core:
        for count in (BLOCK, BLOCK + 1):
            operands = (fill_ub(core, np.uint8)[0], make_random_register(np.uint8)[0])[:: -1 if is_load else 1]
            reached = count
            reg.DataCopy(*operands, UB_BYTES // BLOCK, reg.MaskReg.of(np.arange(VL) < count), **BY_BLOCK)
    assert reached == BLOCK + 1


@pytest.mark.parametrize(("arguments", "modes"), [((), {}), ((2,), BY_BLOCK)])
def test_misaligned(arguments, modes):
    with expect_finding("misaligned") as core:
        reg.StoreAlign(core.ub.pointer(16, np.uint8), make_random_register(np.uint8)[0], *arguments, ALL, **modes)

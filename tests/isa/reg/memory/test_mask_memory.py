"""Loads and stores of mask registers, against NumPy."""

import numpy as np
import pytest
from support.ub_fixtures import BASE, UNSIGNED, UPDATE, VL, assert_memory, expect_finding, fill_ub, make_random_mask

from ascsim import Core, capi, reg

LOADS = [
    ("NORM", "asc_loadalign_postupdate", lambda flags: flags),
    ("US", "asc_loadalign_upsample_postupdate", lambda flags: flags.repeat(2)),
    ("DS", "asc_loadalign_downsample_postupdate", lambda flags: flags[::2]),
]


def pack_flags(flags):
    return np.packbits(flags, bitorder="little")


@pytest.mark.parametrize(("dist", "c_name", "oracle"), LOADS)
def test_load_offset_is_in_bytes(dist, c_name, oracle):
    with Core() as core:
        (src, memory), mask = fill_ub(core, np.uint32), reg.MaskReg()
        flags = np.unpackbits(memory.view(np.uint8), bitorder="little")
        reg.LoadAlign(mask, src, 64, post_mode=UPDATE, dist=reg.MaskDist[f"DIST_{dist}"])
        assert (np.asarray(mask) == oracle(flags)[:VL]).all()
        getattr(capi, c_name)(mask, src, 32)
        assert (np.asarray(mask) == oracle(flags[512:])[:VL]).all()
        assert src.address == BASE + 96


@pytest.mark.parametrize(
    ("dist", "c_name", "step"), [("NORM", "asc_storealign", 1), ("PACK", "asc_storealign_pack", 2)]
)
def test_stores(dist, c_name, step):
    flags, size = make_random_mask(VL), 32 // step
    with Core() as core:
        dst, memory = fill_ub(core, np.uint16)
        reg.StoreAlign(dst, reg.MaskReg.of(flags), size, post_mode=UPDATE, dist=reg.MaskDist[f"DIST_{dist}"])
        getattr(capi, c_name)(dst, reg.MaskReg.of(~flags), size)
        memory.view(np.uint8)[:size] = pack_flags(flags[::step])
        memory.view(np.uint8)[2 * size : 3 * size] = pack_flags(~flags[::step])
        assert_memory(core, memory)


@pytest.mark.parametrize("width", [2, 4])
def test_unaligned_stores_give_a_bit_for_each_element(width):
    flags, size = make_random_mask(5 * VL // width), 32 // width
    with Core() as core:
        (dst, memory), pending = fill_ub(core, UNSIGNED[width]), reg.UnalignRegForStore()
        dst += size // width
        for lanes in flags.reshape(5, -1)[:4]:
            reg.StoreUnAlign(dst, reg.MaskReg.of(lanes), pending)
        capi.asc_storeunalign_postupdate(dst, pending, reg.MaskReg.of(flags.reshape(5, -1)[4]))
        reg.StoreUnAlignPost(dst, pending, 0)
        memory.view(np.uint8)[size : 6 * size] = pack_flags(flags)
        assert_memory(core, memory)


def test_undefined_bytes_propagate_through_mask():
    with Core() as core:
        core.ub.write(0, np.ones(5, np.uint8))
        reg.LoadAlign(mask := reg.MaskReg(), core.ub.pointer(0, np.uint8), dist=reg.MaskDist.DIST_US)
        reg.StoreAlign(fill_ub(core, np.uint8)[0], mask)
        assert (core.ub.undefined(BASE, 32) == (np.arange(32) >= 10)).all()


def test_misaligned():
    with expect_finding("misaligned") as core:
        reg.LoadAlign(reg.MaskReg(), core.ub.pointer(16, np.uint8))

"""Gathers and scatters, against NumPy."""

import numpy as np
import pytest
from support.ub_fixtures import (
    BLOCK,
    PAIR,
    SPAN,
    VL,
    assert_bits,
    assert_memory,
    expect_finding,
    fill_ub,
    make_random_bytes,
    make_random_mask,
)

from ascsim import Core, capi, reg

ONE = reg.RegTraitNumOne
ALL = reg.MaskReg.of([True] * VL)
# The element, the index, the lanes that move, and the traits of the data and index registers.
SHAPES = [
    (np.uint8, np.uint16, 128, ONE, ONE),
    (np.uint16, np.uint16, 128, ONE, ONE),
    (np.uint32, np.uint32, 64, ONE, ONE),
    (np.uint64, np.uint32, 32, ONE, ONE),
    (np.uint64, np.uint64, 32, ONE, PAIR),
    (np.uint64, np.uint32, 64, PAIR, ONE),
    (np.uint64, np.uint64, 64, PAIR, PAIR),
]
parametrize_shapes = pytest.mark.parametrize(("dtype", "index_type", "lanes", "trait", "index_trait"), SHAPES)


def make_indices(index_type, trait, active, limit):
    """Return an index register with distinct indices in active lanes and out-of-bounds indices in the others."""
    values = np.full(trait[0] * VL // np.dtype(index_type).itemsize, np.iinfo(index_type).max, index_type)
    values[: active.size][active] = active_indices = np.random.default_rng(limit).permutation(limit)[: active.sum()]
    return reg.RegTensor.of(values, reg_trait=trait), active_indices


@parametrize_shapes
def test_gather(dtype, index_type, lanes, trait, index_trait):
    for active in (make_random_mask(lanes), np.ones(lanes, bool)):
        with Core() as core:
            (src, memory), expected = fill_ub(core, dtype), np.zeros(lanes, np.promote_types(dtype, np.uint16))
            (index, active_indices), dst = (
                make_indices(index_type, index_trait, active, memory.size),
                reg.RegTensor(expected.dtype, trait),
            )
            reg.Gather(dst, src, index, reg.MaskReg.of(active))
            expected[active] = memory[active_indices]
            assert_bits(dst, expected)
            assert not dst.undefined.any()


@parametrize_shapes
def test_scatter(dtype, index_type, lanes, trait, index_trait):
    values = make_random_bytes(dtype, trait[0] * VL, 1)
    for active in (make_random_mask(lanes), np.ones(lanes, bool)):
        with Core() as core:
            dst, memory = fill_ub(core, dtype)
            index, active_indices = make_indices(index_type, index_trait, active, memory.size)
            reg.Scatter(dst, reg.RegTensor.of(values, reg_trait=trait), index, reg.MaskReg.of(active))
            memory[active_indices] = values[:: values.size // lanes][active]
            assert_memory(core, memory)


@pytest.mark.parametrize(("source", "index_type"), [(np.int8, np.uint16), (np.int16, np.uint32)])
def test_narrow_elements_are_zero_extended(source, index_type):
    index = np.arange(VL // np.dtype(index_type).itemsize, dtype=index_type) // 2
    with Core() as core:
        (src, memory), dst = fill_ub(core, source), reg.RegTensor(np.int16)
        capi.asc_gather(dst, src, reg.RegTensor.of(index), ALL)
        assert_bits(dst, memory.view(f"u{memory.itemsize}")[index].astype(index_type))


def test_scatter_overloads():
    values, index = make_random_bytes(np.uint32, VL, 1), reg.RegTensor.of(np.arange(64, dtype=np.uint32) * 3)
    with Core() as core:
        (dst, memory), src = fill_ub(core, np.uint32), reg.RegTensor.of(values)
        capi.asc_scatter(dst, src, index, ALL)
        capi.asc_scatter(src, dst + 1, index, ALL)
        reg.DataCopyScatter(dst + 2, src, index, ALL)
        memory[0:192:3] = memory[1:193:3] = memory[2:194:3] = values
        assert_memory(core, memory)


def test_gather_blocks():
    blocks, active = np.array([3, 0, 3, 200, 7, 1, 9, 4]), make_random_mask(64, 1)
    index = reg.RegTensor.of(np.pad(blocks * BLOCK, (0, 56), constant_values=1).astype(np.uint32))
    with Core() as core:
        (src, memory), dst = fill_ub(core, np.uint16), reg.RegTensor(np.uint16)
        capi.asc_gather_datablock(dst, src, index)
        assert_bits(dst, expected := memory.reshape(SPAN // BLOCK, -1)[blocks])
        reg.GatherB(dst, src, index, reg.MaskReg.of(active))
        assert_bits(dst, expected * active[:8, None])


def gather(pointer, index):
    reg.DataCopyGather(reg.RegTensor(np.uint32), pointer, index, ALL)


def scatter(pointer, index):
    reg.Scatter(pointer, reg.RegTensor.of(np.ones(64, np.uint32)), index, ALL)


def gather_blocks(pointer, index):
    reg.DataCopyGatherB(reg.RegTensor(np.uint32), pointer, index, ALL)


@pytest.mark.parametrize(
    ("access", "base_offset", "sixth_index", "code"),
    [
        (gather, 0, 1 << 30, "ub-bounds"),
        (scatter, 0, 1 << 16, "ub-bounds"),
        (gather_blocks, 1, 0, "misaligned"),
        (scatter, 0, 32, "bad-argument"),
        (gather_blocks, 0, 16, "misaligned"),
    ],
)
def test_faults(access, base_offset, sixth_index, code):
    index = np.arange(64, dtype=np.uint32) * 32
    index[5] = sixth_index
    with expect_finding(code) as core:
        access(fill_ub(core, np.uint32)[0] + base_offset, reg.RegTensor.of(index))


def test_undefined_indices_are_reported_only_in_active_lanes():
    with expect_finding("undefined-data", "an address") as core:
        core.ub.write(0, np.arange(9, dtype=np.uint16))
        (src, _), index, dst = fill_ub(core, np.uint16), reg.RegTensor(np.uint16), reg.RegTensor(np.uint16)
        reg.LoadAlign(index, core.ub.pointer(0, np.uint16))
        for count in (9, 10):
            reached = count
            reg.Gather(dst, src, index, reg.MaskReg.of(np.arange(128) < count))
    assert reached == 10


@pytest.mark.parametrize("stride", [2, 30])
@pytest.mark.parametrize(("shift", "overlaps"), [(1, False), (0, True)])
@pytest.mark.parametrize("then_gather", [False, True])
def test_races_are_detected_at_byte_granularity(stride, shift, overlaps, then_gather):
    """Only accesses that share a byte need a barrier, for dense and sparse indices."""
    index = reg.RegTensor.of(np.arange(128, dtype=np.uint16) * stride)
    first, second = (reg.RegTensor.of(make_random_bytes(np.uint16, VL, seed)) for seed in (1, 2))
    with expect_finding("missing-barrier") if overlaps else Core() as core:
        base, memory = fill_ub(core, np.uint16)
        reg.Scatter(base, first, index, ALL)
        positions = np.asarray(index)
        memory[positions] = first
        if then_gather:
            reg.Gather(second, base + shift, index, ALL)
        else:
            reg.Scatter(base + shift, second, index, ALL)
            memory[positions + shift] = second
        assert_bits(second, memory[positions + shift])
        assert_memory(core, memory)


def test_undefined_bytes_move_with_their_elements():
    reversed_indices = reg.RegTensor.of(np.arange(128, dtype=np.uint16)[::-1])
    with Core() as core:
        core.ub.write(0, np.ones(9, np.uint16))
        (dst, _), value = fill_ub(core, np.uint16), reg.RegTensor(np.uint16)
        reg.Gather(value, core.ub.pointer(0, np.uint16), reversed_indices, ALL)
        assert (value.undefined == (np.arange(128) < 119)).all()
        reg.Scatter(dst, value, reversed_indices, ALL)
        assert (core.ub.undefined(dst, VL) == (np.arange(VL) >= 18)).all()


def test_duplicate_indices_in_dense_scatter():
    with expect_finding("bad-argument") as core:
        index = reg.RegTensor.of(np.arange(128, dtype=np.uint16).clip(0, 126))
        reg.Scatter(fill_ub(core, np.uint16)[0], index, index, ALL)

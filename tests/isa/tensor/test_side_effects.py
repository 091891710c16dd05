"""Registers and work buffers that reductions, gathers and transposes change."""

import numpy as np
import pytest
from support.tensor_fixtures import (
    get_undefined_elements,
    make_random_numbers,
    make_tensor,
    read_tensor,
    run_instruction,
)
from support.ub_fixtures import assert_bits

import ascsim
from ascsim import basic, capi

F = np.float32


def get_masked_lanes(core):
    """Return the float lanes that the mask register enables."""
    dst = make_tensor(core, np.zeros(64, F))
    basic.Adds(dst, dst, 1.0, 0, 1, basic.UnaryRepeatParams(), is_set_mask=False)
    return np.flatnonzero(read_tensor(core, dst, 64)).tolist()


@pytest.mark.parametrize(("pattern", "expected_lanes", "expected_ar"), [(4, range(1, 64, 4), 64), (7, range(64), 0)])
def test_gather_mask_sets_the_mask_register_and_ar(pattern, expected_lanes, expected_ar):
    with ascsim.Core() as core:
        src = make_tensor(core, make_random_numbers(F, 64))
        basic.SetMaskCount()
        basic.GatherMask(src, src, pattern, False, 0, basic.GatherMaskParams(1, 1, 8, 0), ascsim.Ref())
        assert (basic.GetCtrlSpr(startBit=56, endBit=56), capi.asc_get_squeeze_status()) == (1, expected_ar)
        basic.SetMaskNorm()
        assert get_masked_lanes(core) == list(expected_lanes)


def test_gather_loads_a_scalar_mask_and_rounds_offsets_down():
    values, offsets = make_random_numbers(F, 64), np.array([9, 0, 23], np.uint32)
    with pytest.warns(ascsim.KernelWarning, match="rounded down"), ascsim.Core() as core:
        dst = core.ub.allocate(F, 8)
        basic.Gather(dst, make_tensor(core, values) + 1, make_tensor(core, offsets), 4, 3, 1, 8)
        assert_bits(read_tensor(core, dst, 3), values[2 + offsets // 4])
        assert get_masked_lanes(core) == [0, 1, 2]


def test_block_reduction_loads_a_mask_array_in_counter_mode():
    with ascsim.Core() as core:
        basic.SetMaskCount()
        basic.BlockReduceSum(
            core.ub.allocate(F, 8), make_tensor(core, make_random_numbers(F, 64)), 1, [0b101, 0], 1, 1, 8
        )
        basic.SetMaskNorm()
        assert get_masked_lanes(core) == [0, 2]


def test_bilinear_interpolation_ignores_counter_mode():
    ones = np.ones(128, np.float16)
    with ascsim.Core() as core:
        dst, src, offsets = (
            make_tensor(core, 0 * ones),
            make_tensor(core, ones),
            make_tensor(core, np.zeros(8, np.uint32)),
        )
        basic.SetMaskCount()
        basic.BilinearInterpolation(dst, src, offsets, src, 20, 1, False, 1, 128, 1, core.ub.allocate(np.uint8, 32))
        basic.SetMaskNorm()
        assert_bits(read_tensor(core, dst, 128), ones * (np.arange(128) < 20))


def test_bilinear_interpolation_starts_at_positive_zero():
    zeros, weights = np.zeros(128, np.float16), np.full(16, -1, np.float16)
    arguments = zeros, np.zeros(8, np.uint32), weights, 128, 1, False, 1, 0, 1, np.zeros(1, np.uint8)
    assert_bits(run_instruction("BilinearInterpolation", zeros + 1, *arguments), zeros)


@pytest.mark.parametrize(
    ("kind", "channel_count", "tile_count"), [("NCHW2NHWC", 3, 5), ("NHWC2NCHW", 3, 7), ("NCHW2NHWC", 1, 0)]
)
def test_layout_transpose_overwrites_its_work_buffer(kind, channel_count, tile_count):
    params = basic.TransposeParamsExt(1, channel_count, 2, 8, basic.TransposeType[f"TRANSPOSE_{kind}"])
    with ascsim.Core() as core:
        work, dst = make_tensor(core, np.zeros(4096, np.uint8)), core.ub.allocate(F, 48)
        basic.Transpose(dst, make_tensor(core, make_random_numbers(F, 48)), work, params)
        assert (get_undefined_elements(core, work, 4096) == (np.arange(4096) < 512 * tile_count)).all()
        assert get_undefined_elements(core, dst, 48).sum() == 48 - 16 * channel_count


def test_unsupported_transpose_writes_nothing():
    values = make_random_numbers(F, 48)
    with pytest.warns(ascsim.KernelWarning, match="dst is not written"):
        assert_bits(
            run_instruction("Transpose", values, -values, np.zeros(1, np.uint8), basic.TransposeParamsExt()), values
        )


def test_address_lists_in_ub_are_overwritten():
    with ascsim.Core() as core:
        matrices = [make_tensor(core, make_random_numbers(F, 128)) for _ in range(2)]
        lists = [make_tensor(core, operand.address + 32 * np.arange(16, dtype=np.uint64)) for operand in matrices]
        basic.TransDataTo5HD(F, *lists, basic.TransDataTo5HDParams())
        assert [np.flatnonzero(get_undefined_elements(core, operand, 16)).tolist() for operand in lists] == [
            [0, 1, 2, 3]
        ] * 2

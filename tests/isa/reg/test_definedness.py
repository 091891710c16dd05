"""Propagation of definedness through register instructions. Every byte of a new register is undefined."""

import numpy as np
import pytest
from support.register_fixtures import make_register, make_undefined_register, open_core

from ascsim import reg

LANES = np.arange(64)
UNDEFINED_LANES = (LANES == 3) | (LANES >= 50)


def make_partly_undefined(lanes=UNDEFINED_LANES, type="uint32_t"):
    result = make_undefined_register(type)
    reg.Select(result, result, make_register(LANES.astype(np.uint32), type), reg.MaskReg.of(lanes))
    return result


def get_undefined_flags(operand):
    return np.unpackbits(np.frombuffer(operand.slots[0].undefined, np.uint8), bitorder="little").astype(bool)


def assert_undefined(operand, lanes):
    np.testing.assert_array_equal(get_undefined_flags(operand).reshape(len(lanes), -1).any(axis=1), lanes)


@pytest.fixture(autouse=True)
def core():
    with open_core():
        yield


@pytest.fixture
def all_lanes(core):
    return reg.CreateMask(np.uint32)


def make_undefined_mask(all_lanes):
    """Return a mask in which lanes 0 to 2 are active and lane 3 is undefined."""
    reg.Compares(mask := reg.MaskReg(), make_partly_undefined(), 1000, all_lanes, mode=reg.CMPMODE.LT)
    return mask


def test_select_propagates_shadow_of_selected_lane():
    assert_undefined(make_partly_undefined(), UNDEFINED_LANES)


def test_zeroed_lanes_are_defined_and_merged_lanes_keep_shadow():
    active = reg.MaskReg.of(LANES < 55)
    reg.Add(
        dst := make_undefined_register("uint32_t"), make_partly_undefined(), make_partly_undefined(LANES == 7), active
    )
    assert_undefined(dst, (UNDEFINED_LANES | (LANES == 7)) & (LANES < 55))
    reg.Move(dst := make_undefined_register("uint32_t"), make_partly_undefined(LANES == 7), active)
    assert_undefined(dst, (LANES == 7) | (LANES >= 55))


def test_undefined_mask_bit_propagates_to_lane(all_lanes):
    assert_undefined(mask := make_undefined_mask(all_lanes), UNDEFINED_LANES)
    reg.Duplicate(dst := make_undefined_register("uint32_t"), 1, mask)
    assert_undefined(dst, UNDEFINED_LANES)


def test_defined_mask_bit_can_determine_result(all_lanes):
    mask, first = make_undefined_mask(all_lanes), reg.MaskReg.of(LANES < 50)
    for name in ("And", "Move"):
        getattr(reg, name)(dst := reg.MaskReg(), mask, first, *[all_lanes] * (name == "And"))
        assert_undefined(dst, LANES == 3)
    reg.Or(dst, mask, first, all_lanes)
    assert_undefined(dst, LANES >= 50)
    reg.Select(dst, mask, all_lanes, first)
    assert_undefined(dst, LANES == 3)


def test_masking_and_shifting_drop_undefined_bytes(all_lanes):
    src, dst, byte = make_undefined_register("uint32_t"), make_undefined_register("uint32_t"), np.arange(256) % 4
    reg.And(dst, src, make_register(np.full(64, 0xFF00, np.uint32), "uint32_t"), all_lanes)
    assert_undefined(dst, byte == 1)
    reg.ShiftLefts(dst, dst, 12, all_lanes)
    assert_undefined(dst, byte >= 2)
    reg.ShiftRight(dst, dst, make_partly_undefined(type="int32_t"), all_lanes)
    assert_undefined(dst, UNDEFINED_LANES | (LANES < 32))


@pytest.mark.parametrize(("kind", "undefined_count"), [(reg.ReduceType.SUM, 1), (reg.ReduceType.MAX, 2)])
def test_reduction_ignores_inactive_lanes(kind, undefined_count, all_lanes):
    reg.Reduce(
        dst := make_undefined_register("float"),
        make_partly_undefined(type="float"),
        reg.MaskReg.of(~UNDEFINED_LANES),
        type=kind,
    )
    assert_undefined(dst, LANES < 0)
    reg.Reduce(dst, make_partly_undefined(type="float"), all_lanes, type=kind)
    assert_undefined(dst, undefined_count > LANES)
    reg.ReduceDataBlock(dst, make_partly_undefined(type="float"), all_lanes, type=kind)
    assert_undefined(dst, np.isin(LANES, [0, 6, 7]))


def test_permutations_move_shadow():
    first, second = make_undefined_register("uint32_t"), make_undefined_register("uint32_t")
    reg.DeInterleave(first, second, make_partly_undefined(), make_partly_undefined(LANES == 0))
    assert_undefined(second, np.append(UNDEFINED_LANES[1::2], LANES[:32] < 0))
    reg.Gather(first, make_partly_undefined(LANES == 9), make_partly_undefined(LANES == 20))
    assert_undefined(first, (LANES == 9) | (LANES == 20))
    reg.Pack(packed := make_undefined_register("uint16_t"), make_partly_undefined())
    assert_undefined(packed, np.pad(UNDEFINED_LANES, (0, 64)))
    reg.UnPack(pair := make_undefined_register("uint64_t", 2), make_partly_undefined())
    np.testing.assert_array_equal(pair.undefined, UNDEFINED_LANES)


def test_squeeze_is_defined_up_to_the_first_undefined_mask_bit(all_lanes):
    reg.Squeeze(dst := make_undefined_register("uint32_t"), make_partly_undefined(), reg.MaskReg.of(LANES % 2))
    assert_undefined(dst, np.pad(UNDEFINED_LANES[1::2], (0, 32)))
    reg.Squeeze(dst, make_partly_undefined(LANES < 0), make_undefined_mask(all_lanes))
    assert_undefined(dst, LANES >= 3)
    reg.Unsqueeze(dst, make_undefined_mask(all_lanes))
    assert_undefined(dst, LANES > 3)


def test_undefined_byte_makes_every_histogram_bin_undefined():
    modes = {"mode": reg.HistogramsBinType.BIN0, "type": reg.HistogramsType.FREQUENCY}
    bins, src = make_register(np.zeros(128, np.uint16), "uint16_t"), make_partly_undefined().view(np.uint8)
    reg.Histograms(bins, src, reg.MaskReg.of(~UNDEFINED_LANES), **modes)
    assert not bins.undefined.any()
    reg.Histograms(bins, src, reg.MaskReg.of(LANES < 4), **modes)
    assert bins.undefined.all()


def test_carry_has_definedness_of_sum(all_lanes):
    reg.AddC(
        carry := reg.MaskReg(),
        dst := make_undefined_register("uint32_t"),
        *[make_partly_undefined(LANES == 9)] * 2,
        make_undefined_mask(all_lanes),
        all_lanes,
    )
    assert_undefined(dst, UNDEFINED_LANES | (LANES == 9))
    assert_undefined(carry, UNDEFINED_LANES | (LANES == 9))

import numpy as np
import pytest
from support.tensor_fixtures import (
    compute_element_indices,
    get_undefined_elements,
    make_random_numbers,
    make_tensor,
    pack_mask_words,
    read_tensor,
    run_instruction,
)
from support.ub_fixtures import assert_bits, expect_finding, make_random_mask

import ascsim
from ascsim import basic

F, H, Kind, Order = np.float32, np.float16, basic.ReduceType, basic.ReduceOrder


def make_inexact_values(dtype, count):
    """Return `count` random values whose sum depends on the order of addition."""
    return np.random.default_rng(count).normal(0, 9, count).astype(dtype)


def sum_as_tree(values, group):
    values = np.pad(values.ravel(), (0, -values.size % group))
    for _ in range(group.bit_length() - 1):
        values = values[0::2] + values[1::2]
    return values


@pytest.mark.parametrize(
    ("dtype", "count"), [(F, 5), (F, 64), (F, 200), (F, 257), (F, 5000), (H, 300), (H, 512), (H, 20000)]
)
def test_reduce_sum_follows_the_manuals_order(dtype, count):
    a, lanes = make_inexact_values(dtype, count), 256 // np.dtype(dtype).itemsize
    rows = np.pad(a, (0, -count % lanes)).reshape(-1, lanes)
    expected = sum(rows[:2]) + sum(rows[2:]) if a.nbytes <= 1024 else a
    while expected.size > 1:
        expected = sum_as_tree(expected, lanes)
    with ascsim.Core() as core:
        src, dst = make_tensor(core, a), core.ub.allocate(dtype, 8)
        basic.ReduceSum(dst + 1, src, src, count)
        assert_bits(read_tensor(core, dst + 1, 1), expected)
        assert basic.GetReduceRepeatSumSpr(dtype) == basic.GetAccVal(dtype) == expected[0]
        assert get_undefined_elements(core, dst, 3).tolist() == [True, False, True]


def test_reduce_sum_with_a_mask_and_of_wide_integers():
    a, flags, wide = (
        make_inexact_values(F, 400),
        make_random_mask(64),
        make_random_numbers(np.int64, 400, -(2**50), 2**50),
    )
    expected = sum_as_tree(sum_as_tree(np.where(flags, a[compute_element_indices(F, 64, 3, 1, 10)], 0), 64), 64)
    assert_bits(run_instruction("ReduceSum", a[:1], a, a, pack_mask_words(flags), 3, 10), expected)
    assert run_instruction("ReduceSum", wide[:1], wide, wide, 400) == wide.sum()


@pytest.mark.parametrize(("name", "dtype", "find"), [("ReduceMax", H, np.argmax), ("ReduceMin", np.uint32, np.argmin)])
@pytest.mark.parametrize("count", [3, 1000])
def test_first_extremum_and_its_index(name, dtype, find, count):
    a = make_random_numbers(dtype, count, 5, 200)
    value, index = run_instruction(name, a[:2], a, a, count, True)
    assert (value, index.view(f"u{a.itemsize}")) == (a[find(a)], find(a))
    assert_bits(run_instruction(name, a[:2], a, a, count), np.array([value, a[1]]))


def test_undefined_lane_propagates_only_to_dependent_results():
    with ascsim.Core() as core:
        src, dst = make_tensor(core, make_random_numbers(F, 75), undefined_tail_count=53), core.ub.allocate(F, 16)
        basic.ReduceDataBlock(dst, src, 64, 2, 1, 1, 8, kind=Kind.SUM)
        assert get_undefined_elements(core, dst, 16).tolist() == [False] * 9 + [True] * 7
        basic.ReduceSum(dst, src, src, 75)
        basic.ReduceSum(dst + 1, src, src, 76)
        basic.WholeReduceSum(dst + 2, src, 12, 2, 1, 1, 8)
        assert get_undefined_elements(core, dst, 4).tolist() == [False, True, False, True]
    with expect_finding("undefined-data", "no ReduceSum"):
        basic.GetAccVal(F)


def test_blocks_and_pairs():
    a, flags = make_inexact_values(H, 600), make_random_mask(128) & (np.arange(128) < 100)
    lanes, start = a[compute_element_indices(H, 128, 2, 2, 17)], np.zeros(16, H)
    max_operands, min_operands = (
        np.where(flags, lanes, -np.inf).reshape(16, 16),
        np.where(flags, lanes, np.inf).reshape(16, 16),
    )
    assert_bits(
        run_instruction("ReduceDataBlock", start, a, pack_mask_words(flags), 2, 1, 2, 17, kind=Kind.MAX),
        max_operands.max(axis=1),
    )
    assert_bits(
        run_instruction("BlockReduceMax", start, a, 2, pack_mask_words(flags), 1, 2, 17), max_operands.max(axis=1)
    )
    assert_bits(
        run_instruction("BlockReduceMin", start, a, 2, pack_mask_words(flags), 1, 2, 17), min_operands.min(axis=1)
    )
    assert_bits(
        run_instruction("BlockReduceSum", start, a, 2, pack_mask_words(flags), 1, 2, 17),
        sum_as_tree(np.where(flags, lanes, 0), 16),
    )
    pairs = sum_as_tree(np.where(flags, lanes, 0), 2)
    assert_bits(
        run_instruction("ReducePairElem", a[:128], a, pack_mask_words(flags), 2, 1, 2, 17, kind=Kind.SUM), pairs
    )
    assert_bits(run_instruction("PairReduceSum", a[:128], a, 2, pack_mask_words(flags), 1, 2, 17), pairs)


@pytest.mark.parametrize("order", Order)
def test_the_orders_of_reduce_repeat(order):
    a = make_random_numbers(H, 384)
    rows = a.reshape(3, 128)[:, :90]
    value, index = rows.min(axis=1).view(np.uint16), rows.argmin(axis=1).astype(np.uint16)
    expected = np.column_stack([(value, index), (index, value), (value,), (index, 0 * index)][order])
    assert_bits(run_instruction("ReduceRepeat", a[: expected.size], a, 90, 3, 1, 1, 8, order, kind=Kind.MIN), expected)


def test_the_older_spellings_of_reduce_repeat():
    a, integers = make_inexact_values(F, 192), make_random_numbers(np.int16, 256, 0, 30000)
    assert_bits(
        run_instruction("WholeReduceMax", a[:3], a, 64, 3, 1, 1, 8, Order.ORDER_ONLY_VALUE),
        a.reshape(3, 64).max(axis=1),
    )
    assert_bits(
        run_instruction("WholeReduceMin", a[:3], a, 64, 3, 1, 1, 8, Order.ORDER_ONLY_VALUE),
        a.reshape(3, 64).min(axis=1),
    )
    assert_bits(run_instruction("RepeatReduceSum", a[:6], a, 3, 64, 0, 1, 2, 8), np.c_[sum_as_tree(a, 64), a[1:6:2]])
    sums = integers.reshape(2, 128).sum(axis=1, dtype=np.int32)
    assert_bits(run_instruction("WholeReduceSum", np.zeros(2, np.int32), integers, 128, 2, 1, 1, 8), sums)


@pytest.mark.parametrize(("arguments", "used_count"), [((256,), 0), ((257,), 5), ((64, 1, 8), 0), ((64, 2, 8), 2)])
def test_reduce_sum_overwrites_one_work_element_per_repeat(arguments, used_count):
    with ascsim.Core() as core:
        dst, work = core.ub.allocate(F, 8), make_tensor(core, np.ones(8, F))
        basic.ReduceSum(dst, make_tensor(core, np.ones(320, F)), work, *arguments)
        assert (get_undefined_elements(core, work, 8) == (np.arange(8) < used_count)).all()


def test_reduce_sum_reports_an_undersized_work_buffer():
    with expect_finding("buffer-overrun") as core:
        basic.ReduceSum(core.ub.allocate(F, 8), make_tensor(core, np.ones(576, F)), core.ub.allocate(F, 8), 576)


def test_reduce_sum_of_no_element_and_of_negative_zeros():
    ones, zeros = np.ones(128, F), np.full(128, -0.0, F)
    assert_bits(run_instruction("ReduceSum", ones[:1], ones, ones, 0), F(0))
    assert_bits(run_instruction("ReduceSum", ones[:1], ones, ones, 10, 0, 8), F(10))
    assert_bits(run_instruction("ReduceSum", ones[:1], zeros, ones, 70), F(-0.0))


def test_accumulator_keeps_one_sum_per_type_from_the_count_form():
    with ascsim.Core() as core:
        floats, halves = make_tensor(core, np.ones(128, F)), make_tensor(core, np.ones(128, H))
        basic.ReduceSum(floats + 64, floats, floats, 5)
        basic.ReduceSum(halves + 64, halves, halves, 7)
        basic.ReduceSum(floats + 64, floats, floats, 9, 1, 8)
        assert (basic.GetAccVal(F), basic.GetAccVal(H)) == (5, 7)


@pytest.mark.parametrize(
    ("name", "dtype", "values", "expected_value", "expected_index"),
    [
        ("ReduceMax", H, [-np.inf] * 3, np.finfo(H).min, 0),
        ("ReduceMax", H, [], np.finfo(H).min, 0),
        ("ReduceMin", F, [np.inf] * 70, np.finfo(F).max, 0),
        ("ReduceMax", H, [-1, -0.0, 0.0], 0.0, 1),
        ("ReduceMax", H, [1, np.nan, 2], np.nan, 0xFFFE),
    ],
)
def test_extreme_of_special_values(name, dtype, values, expected_value, expected_index):
    source = np.array([*values, 5], dtype)
    value, index = run_instruction(name, np.ones(2, dtype), source, source, len(values), True)
    np.testing.assert_equal((value, index.view(f"u{source.itemsize}")), (dtype(expected_value), expected_index))


def test_destination_needs_only_element_alignment():
    values = make_inexact_values(F, 64)
    with ascsim.Core() as core:
        src, dst = make_tensor(core, values), core.ub.allocate(F, 16)
        basic.ReduceMin(dst + 1, src, src, 64, True)
        basic.WholeReduceMin(dst + 3, src, 64, 1, 1, 1, 8)
        basic.BlockReduceSum(dst + 5, src, 1, 64, 1, 1, 8)
        pair = [values.min(), np.uint32(values.argmin()).view(F)]
        assert_bits(read_tensor(core, dst + 1, 12), np.r_[pair, pair, sum_as_tree(values, 8)])


def test_pairs_in_counter_mode_write_a_whole_repeat():
    values = make_inexact_values(F, 64)
    with ascsim.Core() as core:
        dst = make_tensor(core, np.ones(32, F))
        basic.SetMaskCount()
        basic.PairReduceSum(dst, make_tensor(core, values), 1, 7, 1, 1, 8)
        basic.SetMaskNorm()
        assert_bits(read_tensor(core, dst, 32), sum_as_tree(np.pad(values[:7], (0, 57)), 2))


def test_constraints():
    with expect_finding("misaligned") as core:
        x = make_tensor(core, make_random_numbers(F, 128))
        basic.ReduceMax(x + 64, x + 1, x, 64, True)
    with expect_finding("bad-argument", "srcRepStride is 65536") as core:
        x = make_tensor(core, make_random_numbers(F, 128))
        basic.WholeReduceSum(x + 64, x, 64, 1, 1, 1, 65536)

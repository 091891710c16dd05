import warnings

import ml_dtypes
import numpy as np
import pytest
from support.summation_oracles import fold_tail, pad_last_axis, split_registers, sum_halves, sum_sequentially, sum_tree
from support.tensor_fixtures import (
    get_undefined_elements,
    make_random_numbers,
    make_tensor,
    read_tensor,
    run_instruction,
)
from support.ub_fixtures import assert_bits, expect_finding

import ascsim
from ascsim import basic

F, H, AR, RA = np.float32, np.float16, basic.Reduce.AR, basic.Reduce.RA
SHAPES = [(1, 1), (3, 5), (5, 24), (7, 64), (2, 333), (3, 200), (131, 17), (290, 40), (64, 48), (2, 2048), (1, 4392)]


def run_reduction(name, matrix, pattern, **options):
    count = matrix.shape[pattern is RA]
    initial = np.full(count + 8, 7, matrix.dtype)
    result = run_instruction(name, initial, matrix.ravel(), matrix.shape, False, pattern=pattern, **options)
    assert result[-1] == 7
    return result[:count]


def compute_expected_sums(matrix, pattern, is_reuse_source):
    width = matrix.shape[1]
    rows, is_aligned = matrix if pattern is AR else matrix.T, width % 8 == 0
    is_in_place, count = is_reuse_source or not is_aligned, rows.shape[1]
    head_length = 1 << (max(count - (not is_in_place), 1).bit_length() - 1)
    if pattern is RA:
        return sum_halves(fold_tail(rows, head_length), is_aligned and 32 < width <= 64)
    if width <= 64:
        return sum_tree(sum_sequentially(split_registers(rows, 8)) if is_aligned and width < 32 else rows)
    end = width if is_in_place else width // 64 * 64
    head = fold_tail(rows[:, :end], head_length) + pad_last_axis(rows[:, end:], head_length)
    return sum_tree(sum_halves(split_registers(head), is_aligned))


@pytest.mark.parametrize("is_reuse_source", [False, True])
@pytest.mark.parametrize("pattern", [AR, RA])
def test_floats_are_summed_by_folding(pattern, is_reuse_source):
    for shape in SHAPES:
        matrix = np.random.default_rng(shape).normal(0, 9, shape).astype(F)
        expected = compute_expected_sums(matrix, pattern, is_reuse_source)
        assert_bits(run_reduction("ReduceSum", matrix, pattern, is_reuse_source=is_reuse_source), expected)
        if not is_reuse_source:
            assert_bits(run_reduction("ReduceMean", matrix, pattern), expected * (F(1) / F(shape[pattern is AR])))


def test_src_inner_pad_is_ignored():
    with pytest.warns(ascsim.KernelWarning, match="srcInnerPad"):
        sums = run_instruction("ReduceSum", np.zeros(3, F), np.arange(15, dtype=F), (3, 5), True, pattern=AR)
    assert sums.tolist() == [10, 35, 60]


def test_short_aligned_rows_pad_dst_to_8_elements():
    sums = run_instruction("ReduceSum", np.full(9, 7, F), np.ones(48, F), (3, 16), True, pattern=AR)
    assert sums.tolist() == [16] * 3 + [0] * 5 + [7]


def test_row_sums_need_only_element_alignment():
    with ascsim.Core() as core:
        dst = make_tensor(core, np.zeros(3, F))
        basic.ReduceSum(dst + 1, make_tensor(core, np.ones(128, F)), (2, 64), True, pattern=AR)
        assert read_tensor(core, dst, 3).tolist() == [0, 64, 64]


@pytest.mark.parametrize(
    ("name", "dtype", "oracle", "pattern", "values"),
    [
        ("ReduceSum", np.int64, np.sum, AR, range(-(2**40), 2**40, 2**33 + 1)),
        ("ReduceMax", np.int8, np.max, AR, range(-128, -3)),
        ("ReduceMax", ml_dtypes.bfloat16, np.max, RA, range(-99, -3)),
        ("ReduceMin", H, np.min, AR, range(100, 999)),
        ("ReduceProd", F, np.prod, AR, [-1, 1, 1, 0.5, 2]),
        ("ReduceAny", np.uint8, np.any, RA, [0] * 20 + [1]),
        ("ReduceAll", F, np.all, AR, [1] * 20 + [0]),
    ],
)
def test_other_reductions(name, dtype, oracle, pattern, values):
    needs_aligned_rows = name in ("ReduceProd", "ReduceAny", "ReduceAll")
    for shape in [(3, 32), (40, 64), (2, 320)] if needs_aligned_rows else SHAPES:
        matrix = np.random.default_rng(shape).choice(values, shape).astype(dtype)
        assert_bits(run_reduction(name, matrix, pattern), oracle(matrix, axis=int(pattern is AR)).astype(dtype))


@pytest.mark.parametrize(("pattern", "expected_undefined"), [(AR, [0, 0, 1]), (RA, [0, 0, 0, 1, 1])])
def test_undefined_elements_propagate_only_to_their_results(pattern, expected_undefined):
    with ascsim.Core() as core:
        src, dst = make_tensor(core, make_random_numbers(F, 13), undefined_tail_count=2), core.ub.allocate(F, 8)
        basic.ReduceSum(dst, src, (3, 5), False, pattern=pattern)
        assert get_undefined_elements(core, dst, len(expected_undefined)).tolist() == expected_undefined


@pytest.mark.parametrize(
    ("pattern", "shape", "is_reuse_source", "overwritten", "scratch_size"),
    [
        (AR, (2, 64), True, np.s_[:0], 0),
        (AR, (2, 72), True, np.s_[:, :8], 0),
        (AR, (2, 70), False, np.s_[:, :6], 0),
        (AR, (2, 136), False, np.s_[:0], 2 * 128 * 4),
        (RA, (6, 5), False, np.s_[:2], 0),
        (RA, (32, 72), True, np.s_[:2], 0),
        (RA, (8, 72), False, np.s_[:0], 4 * 72 * 4),
    ],
)
def test_partial_sums_overwrite_src_or_scratch(pattern, shape, is_reuse_source, overwritten, scratch_size):
    expected = np.zeros(shape, bool)
    expected[overwritten] = True
    with ascsim.Core() as core:
        src, scratch = (
            make_tensor(core, make_random_numbers(F, expected.size)),
            make_tensor(core, np.zeros(2048, np.uint8)),
        )
        dst = core.ub.allocate(F, 72)
        basic.ReduceSum(dst, src, scratch, shape, False, pattern=pattern, is_reuse_source=is_reuse_source)
        assert get_undefined_elements(core, src, expected.size).tolist() == expected.ravel().tolist()
        assert np.flatnonzero(get_undefined_elements(core, scratch, 2048)).tolist() == list(range(scratch_size))
        assert np.count_nonzero(read_tensor(core, scratch, 2048)) == scratch_size


def test_dst_may_overlap_a_single_row():
    with ascsim.Core() as core:
        src = make_tensor(core, np.ones(64, F))
        basic.ReduceSum(src + 3, src, (1, 64), True, pattern=AR)
        assert read_tensor(core, src, 5).tolist() == [1, 1, 1, 64, 1]


def test_dst_may_be_a_reused_src():
    matrix = make_random_numbers(F, 64).reshape(8, 8)
    with ascsim.Core() as core:
        src = make_tensor(core, matrix.ravel())
        basic.ReduceSum(src, src, (8, 8), False, pattern=RA, is_reuse_source=True)
        assert_bits(read_tensor(core, src, 8), matrix.sum(0))
        assert get_undefined_elements(core, src, 64).tolist() == [False] * 8 + [True] * 56


def sum_8_by_8_columns(core, scratch_size, has_next_buffer):
    """The 950 writes 256 bytes of scratch, where the host's size function gives 128."""
    dst, src, scratch = (
        core.ub.allocate(F, 8),
        make_tensor(core, make_random_numbers(F, 64)),
        core.ub.allocate(np.uint8, scratch_size),
    )
    if has_next_buffer:
        core.ub.allocate(F, 8)
    basic.ReduceSum(dst, src, scratch, (8, 8), True, pattern=RA)


def test_scratch_below_the_host_size_is_an_error():
    with expect_finding("buffer-overrun", "needs 256 bytes of sharedTmpBuffer") as core:
        sum_8_by_8_columns(core, 96, False)


def test_scratch_of_the_host_size_is_reported_only_if_another_buffer_is_overwritten():
    with warnings.catch_warnings(action="error"), ascsim.Core() as core:
        sum_8_by_8_columns(core, 128, False)
    with pytest.warns(ascsim.KernelWarning, match="needs 256 bytes"), ascsim.Core() as core:
        sum_8_by_8_columns(core, 128, True)


def test_invalid_arguments_are_reported():
    a = make_random_numbers(F, 256)
    with expect_finding("buffer-overrun") as core:
        src = make_tensor(core, a)
        basic.ReduceSum(make_tensor(core, a[:8]), src, (16, 16), False, pattern=AR)
    with expect_finding("ub-bounds"):
        run_instruction("ReduceSum", a[:8], a, (2**32 - 1, 8), False, pattern=RA)
    with expect_finding("bad-argument", "overlaps") as core:
        src = core.ub.allocate(F, 64)
        basic.ReduceSum(src + 8, src, (8, 8), False, pattern=AR)
    with expect_finding("misaligned", "srcShape"):
        run_instruction("ReduceProd", a[:8], a, (3, 5), True, pattern=AR)
    with expect_finding("bad-argument", "inner"):
        run_instruction("Sum", a[:8], a, basic.SumParams(2, 9, 9))


def test_sum_and_mean_of_rows():
    a = np.random.default_rng(0).normal(0, 9, (3, 300)).astype(H)
    initial, source, params = np.zeros(3, H), pad_last_axis(a, 304).ravel(), (3, 304, 300)
    assert_bits(run_instruction("Sum", initial, source, basic.SumParams(*params)), sum_tree(a))
    assert_bits(run_instruction("Mean", initial, source, basic.MeanParams(*params)), sum_tree(a) * H(1 / 300))
    assert_bits(
        run_instruction("Mean", initial, source, basic.MeanParams(*params), A=F),
        (sum_tree(a.astype(F)) * F(1 / 300)).astype(H),
    )


@pytest.mark.parametrize("high", [9, 9000])
def test_reduce_xor_sum(high):
    a, b = make_random_numbers(np.int16, 200, 0, high), make_random_numbers(np.int16, 200, 1, high)
    assert run_instruction("ReduceXorSum", a[:1], a, b, 150) == min((a ^ b)[:150].sum(), 32767)

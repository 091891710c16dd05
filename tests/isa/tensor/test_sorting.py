import numpy as np
import pytest
from support.tensor_fixtures import make_random_numbers, make_tensor, read_tensor, run_instruction
from support.ub_fixtures import assert_bits, expect_finding

import ascsim
from ascsim import basic

F, H = np.float32, np.float16


def make_sorted_records(scores, indices):
    """Return the records in stable order of descending score."""
    order = np.argsort(-scores, kind="stable")
    return np.c_[scores.view(f"u{scores.itemsize}"), indices].astype(np.uint32)[order].ravel().view(scores.dtype)


@pytest.mark.parametrize("dtype", [F, H])
def test_sort32(dtype):
    scores, indices = make_random_numbers(dtype, 96, -2, 2), np.arange(96, dtype=np.uint32)[::-1]
    scores[:4] = -0.0, -np.inf, 0.0, np.inf
    expected = np.concatenate([make_sorted_records(scores[n : n + 32], indices[n : n + 32]) for n in (0, 32, 64)])
    assert_bits(run_instruction("Sort32", np.zeros_like(expected), scores, indices, 3), expected)


def make_sorted_lists(scores, lengths):
    parts = np.split(np.arange(scores.size), np.cumsum(lengths)[:-1])
    return [make_sorted_records(scores[part], part) for part in parts]


@pytest.mark.parametrize(("dtype", "valid", "count"), [(F, 15, 70), (H, 7, 45), (F, 3, 12)])
def test_mrg_sort(dtype, valid, count):
    scores, lengths = make_random_numbers(dtype, 70, -2, 2), [5, 7, 33, 25]
    expected, info = make_sorted_records(scores[:count], np.arange(count)), basic.MrgSort4Info(lengths, False, valid, 1)
    assert_bits(
        run_instruction("MrgSort", np.zeros_like(expected), *make_sorted_lists(scores, lengths), info), expected
    )


def test_repeats_merge_the_next_four_lists():
    scores = make_random_numbers(F, 64)
    with ascsim.Core() as core:
        src, dst = make_tensor(core, np.concatenate(make_sorted_lists(scores, [8] * 8))), core.ub.allocate(F, 128)
        basic.MrgSort(dst, src, src + 16, src + 32, src + 48, basic.MrgSort4Info([8] * 4, False, 15, 2))
        assert_bits(read_tensor(core, dst, 128), np.concatenate(make_sorted_lists(scores, [32, 32])))


def test_merge_suspends_when_a_list_is_exhausted():
    scores, counts = np.array([9, 7, 1, 8, 6, 5, 4], F), [ascsim.Ref() for _ in range(4)]
    with ascsim.Core() as core:
        lists, dst = [make_tensor(core, item) for item in make_sorted_lists(scores, [3, 2, 2])], core.ub.allocate(F, 8)
        basic.MrgSort(dst, *lists, lists[0], basic.MrgSort4Info([3, 2, 2, 0], True, 7, 1))
        basic.GetMrgSortResult(*counts)
        assert read_tensor(core, dst, 8)[::2].tolist() == [9, 8, 7, 6]
    assert [item.value for item in counts] == [2, 2, 0, 0]


@pytest.mark.parametrize(("valid", "offset", "text"), [(5, 32, "validBit is 5"), (3, 8, "overlaps")])
def test_constraints(valid, offset, text):
    with expect_finding("bad-argument", text) as core:
        x = make_tensor(core, np.zeros(64, F))
        basic.MrgSort(x + offset, x, x + 8, x, x, basic.MrgSort4Info([4] * 4, False, valid, 1))

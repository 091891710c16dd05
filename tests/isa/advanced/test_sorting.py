import ml_dtypes
import numpy as np
import pytest
from support.advanced_api_fixtures import Out, assert_same, call_function, make_normal_array, mark_indices_undefined
from support.tensor_fixtures import get_undefined_elements, make_random_numbers, make_tensor, read_tensor
from support.ub_fixtures import assert_bits, expect_finding

import ascsim
from ascsim import basic

F, H, U32, I32 = np.float32, np.float16, np.uint32, np.int32
RADIX, MERGE = basic.SortType.RADIX_SORT, basic.SortType.MERGE_SORT


def argsort_descending(x):
    """Return the indices of a stable descending sort."""
    return (x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable"))[..., ::-1]


@pytest.mark.parametrize(
    ("dtype", "is_descending"), [(F, False), (ml_dtypes.bfloat16, True), (np.int64, True), (np.uint8, False)]
)
def test_sorts_are_stable(dtype, is_descending):
    for count in (1, 33, 3000):
        x = np.random.default_rng(count).integers(0, 256, (count // 2 + 1) * 8, np.uint8).view(dtype)
        x = np.resize(x[: count // 2 + 1], count)
        if dtype not in (np.int64, np.uint8) and count > 9:
            x[:6] = 0, -0.0, np.nan, np.inf, 0, -np.inf
        keys = x
        if dtype not in (np.int64, np.uint8):  # sign and magnitude
            signed = x.view(f"i{x.itemsize}")
            keys = np.where(signed < 0, -1 - (signed & np.iinfo(signed.dtype).max), signed)
        order = argsort_descending(keys) if is_descending else np.argsort(keys, kind="stable")
        y, indices = call_function(
            "Sort", Out(count, dtype), Out(count, U32), x, count, config=basic.SortConfig(RADIX, is_descending)
        )
        assert_same(indices, order)
        assert_bits(y.filled(), x[order])


def test_undefined_value_taints_all_results_and_undefined_index_only_itself():
    x, src_indices = make_random_numbers(F, 40), mark_indices_undefined(make_random_numbers(np.int64, 40), 7)
    y, dst_indices = call_function("Sort", Out(40), Out(40, np.int64), x, src_indices, 40)
    assert_same(y, np.sort(x))
    assert_same(dst_indices, src_indices[np.argsort(x, kind="stable")])
    assert all(
        output.mask.all()
        for output in call_function("Sort", Out(40), Out(40, np.int64), mark_indices_undefined(x, 3), src_indices, 40)
    )


def test_a_merge_sort_needs_eight_bytes_an_element():
    with expect_finding("buffer-overrun") as core:
        basic.Sort(
            make_tensor(core, make_normal_array(32)),
            make_tensor(core, make_normal_array(32)),
            32,
            config=basic.SortConfig(MERGE),
        )


@pytest.mark.parametrize("is_full", [False, True])
def test_records(is_full):
    x, src_indices = make_random_numbers(H, 96), np.arange(100, 196, dtype=U32)
    (records,) = call_function("Sort", Out(4 * 96, H), x, src_indices, np.zeros(4 * 96, H), 3, is_full_sort=is_full)
    y, indices = call_function("Extract", Out(96, H), Out(96, U32), records, 3)
    order = (
        argsort_descending(x)
        if is_full
        else (argsort_descending(x.reshape(3, 32)) + np.arange(0, 96, 32)[:, None]).ravel()
    )
    assert_same(y, x[order])
    assert_same(indices, src_indices[order])


@pytest.mark.parametrize("is_largest", [False, True])
def test_top_k(is_largest):
    x, src_indices, finished = (
        make_random_numbers(H, 192).reshape(3, 64),
        np.arange(5, 69, dtype=I32),
        np.array([0, 0, 1], bool),
    )
    x[0, 9] = np.nan if is_largest else 0
    order = np.argsort(np.nan_to_num(-x if is_largest else x, nan=-np.inf), kind="stable")[:, :5]
    arguments = src_indices, finished, 5, basic.TopkTiling(), basic.TopKInfo(3, 64, 50), is_largest
    y, indices = call_function(
        "TopK", Out((3, 16), H), Out((3, 8), I32), x, *arguments, is_init_index=True, has_finish=True
    )
    assert_bits(y[:, :5].filled(), np.take_along_axis(x, order, 1))
    assert_same(indices[:, :5], np.where(finished[:, None], 50, src_indices[order]))
    assert y.mask[:, 5:].all()


def test_small_top_k_of_integers():
    x = make_random_numbers(np.int8, 128).reshape(4, 32)
    config = basic.TopKConfig(basic.TopKAlgo.RADIX_SELECT, basic.TopKOrder.SMALLEST)
    arguments = np.zeros(8, I32), np.zeros(8, bool), 3, basic.TopkTiling(), basic.TopKInfo(4, 32, 32)
    y, indices = call_function(
        "TopK", Out(128, np.int8), Out(32, I32), x, *arguments, mode=basic.TopKMode.TOPK_NSMALL, config=config
    )
    assert_same(y[:12], np.sort(x)[:, :3].ravel())
    assert_same(indices[:12], np.argsort(x, kind="stable")[:, :3].ravel())
    with pytest.raises(ascsim.KernelError, match="buffer-overrun"):
        call_function(
            "TopK", Out(12, np.int8), Out(32, I32), x, *arguments, mode=basic.TopKMode.TOPK_NSMALL, config=config
        )


def test_unsorted_top_k_keeps_the_source_order():
    x, config = make_normal_array(64), basic.TopKConfig(basic.TopKAlgo.RADIX_SELECT, basic.TopKOrder.LARGEST, False)
    arguments = np.zeros(8, I32), np.zeros(8, bool), 8, basic.TopkTiling(), basic.TopKInfo(1, 64, 64)
    y, indices = call_function("TopK", Out(8), Out(8, I32), x, *arguments, config=config)
    expected = np.sort(np.argsort(-x)[:8])
    assert_same(indices, expected)
    assert_same(y, x[expected])


@pytest.mark.parametrize("k", [1, 7, 32, 33, 300])
def test_top_k_of_long_rows(k):
    x = np.stack([make_random_numbers(H, 320), np.arange(320, dtype=H), np.zeros(320, H)])
    arguments = np.zeros(8, I32), np.zeros(8, bool), k, basic.TopkTiling(), basic.TopKInfo(3, 320, 320), True
    outputs = Out((3, k + -k % 16), H), Out((3, k + -k % 8), I32)
    _, indices = call_function("TopK", *outputs, x, *arguments)
    assert_same(indices[:, :k], argsort_descending(x)[:, :k])


def test_ascending_merge_sort_negates_its_source():
    x = make_normal_array(64)
    with ascsim.Core() as core:
        src, dst = make_tensor(core, x), core.ub.allocate(F, 128)
        basic.Sort(dst, src, 64, config=basic.SortConfig(MERGE))
        assert_bits(read_tensor(core, dst, 64), np.sort(x))
        assert_bits(read_tensor(core, src, 64), -x)


def test_radix_sort_scratch_size():
    with ascsim.Core() as core:
        scratch = make_tensor(core, np.zeros(2048, np.uint8))
        basic.Sort(core.ub.allocate(F, 64), make_tensor(core, make_normal_array(64)), scratch, 64)
        assert get_undefined_elements(core, scratch, 2048).sum() == 512 + 64 * 11

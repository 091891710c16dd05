"""Instructions that fill tensors or move their elements."""

import numpy as np
import pytest
from support.tensor_fixtures import (
    compute_element_indices,
    get_undefined_elements,
    make_random_numbers,
    make_tensor,
    pack_mask_bytes,
    pack_mask_words,
    read_tensor,
    run_instruction,
)
from support.ub_fixtures import assert_bits, expect_finding, make_random_bytes, make_random_mask

import ascsim
from ascsim import basic

F, H, U16, U32 = np.float32, np.float16, np.uint16, np.uint32


def make_permutation(count):
    return np.random.default_rng(count).permutation(count)


def test_duplicate():
    a = make_random_numbers(H, 600)
    assert_bits(run_instruction("Duplicate", a, 2.5, 130), np.where(np.arange(600) < 130, 2.5, a))
    assert_bits(run_instruction("Duplicate", a, a[7:], 600), np.full(600, a[7]))
    assert_bits(
        run_instruction("Duplicate", a, 2.5, 20, 2, 2, 16),
        np.where(np.isin(range(600), compute_element_indices(H, 20, 2, 2, 16)), 2.5, a),
    )


@pytest.mark.parametrize("dtype", [np.int8, H, np.int32])
def test_create_vec_index(dtype):
    assert_bits(run_instruction("CreateVecIndex", np.zeros(3000, dtype), 5, 3000), np.arange(5, 3005).astype(dtype))


@pytest.mark.parametrize(("dtype", "first"), [(np.float16, 0.7), (F, 0.3), (np.int8, 100), (np.int64, 2**40)])
def test_create_vec_index_adds_to_the_previous_repeat(dtype, first):
    lane_count = 256 // np.dtype(dtype).itemsize
    steps = np.r_[np.arange(lane_count), np.full(39 * lane_count, lane_count)].astype(dtype).reshape(40, -1)
    steps[0] += dtype(first)
    expected = np.cumsum(steps, axis=0, dtype=dtype)
    assert_bits(
        run_instruction("CreateVecIndex", np.zeros(expected.size - 3, dtype), first, expected.size - 3),
        expected.flat[:-3],
    )
    if dtype in (np.float16, F):
        expected[:, 10:] = 0
        assert_bits(run_instruction("CreateVecIndex", np.zeros(expected.size, dtype), first, 10, 40, 1, 8), expected)


def test_copy_preserves_definedness_per_byte():
    with ascsim.Core() as core:
        src, dst = (
            make_tensor(core, make_random_bytes(np.uint8, 301), undefined_tail_count=211),
            core.ub.allocate(U32, 128),
        )
        basic.Copy(dst, src.view(U32), 128)
        assert np.flatnonzero(core.ub.undefined(dst, 512)).tolist() == list(range(301, 512))


def test_copy_counts_each_repeat_in_counter_mode():
    a = make_random_numbers(F, 1024)
    assert_bits(
        run_instruction("Copy", a[:128], a, 64, 2, basic.CopyRepeatParams(1, 2, 8, 1)),
        a[compute_element_indices(F, 64, 2, 2, 1)],
    )
    with ascsim.Core() as core:
        dst = core.ub.allocate(F, 240)
        basic.SetMaskCount()
        basic.Copy(dst, make_tensor(core, a), 80, 3, basic.CopyRepeatParams(1, 2, 10, 30))
        assert_bits(read_tensor(core, dst, 240), a[compute_element_indices(F, 80, 3, 2, 30)])


def test_brcb():
    a = make_random_numbers(H, 24)
    assert_bits(run_instruction("Brcb", np.zeros(384, H), a, 3, basic.BrcbRepeatParams(1, 8)), a.repeat(16))


@pytest.mark.parametrize("dtype", [np.uint8, H, np.int64])
def test_gather_and_scatter(dtype):
    a, order = make_random_numbers(dtype, 310, high=99), make_permutation(300)
    offsets, expected = (order * a.itemsize).astype(U32), a.copy()
    assert_bits(run_instruction("Gather", a[:300], a, offsets, 2 * a.itemsize, 300), a[2 + order])
    expected[2 + order] = a[:300]
    assert_bits(run_instruction("Scatter", a, a, offsets, 2 * a.itemsize, 300), expected)


def test_a_masked_gather_ignores_the_offsets_of_inactive_lanes():
    a, flags, order = make_random_numbers(H, 400), make_random_mask(128), make_permutation(256).reshape(2, 128)
    offsets, expected = np.where(flags, 2 * order, 2**31).astype(U32).ravel(), a.copy()
    expected[compute_element_indices(H, 128, 2, 1, 10)[:, flags]] = a[order[:, flags]]
    assert_bits(run_instruction("Gather", a, a, offsets, 0, pack_mask_words(flags), 2, 10), expected)


@pytest.mark.parametrize(
    ("code", "name", "offset"),
    [("bad-argument", "Scatter", 0), ("ub-bounds", "Gather", 2**16)],
)
def test_bad_offsets(code, name, offset):
    dtype, offsets = (H, np.arange(0, 400, 2, dtype=U32))
    offsets[-1] = offset
    with expect_finding(code) as core:
        a = make_random_numbers(dtype, 200)
        core.ub.write(250 * 1024, a)
        getattr(basic, name)(
            make_tensor(core, a), core.ub.pointer(250 * 1024, dtype), make_tensor(core, offsets), 0, 200
        )


def test_undefined_offsets():
    with expect_finding("undefined-data") as core:
        offsets = core.ub.allocate(U32, 8)
        basic.ShiftRight(offsets, offsets, 32, 8)
        basic.Gather(core.ub.allocate(H, 8), make_tensor(core, make_random_numbers(H, 8)), offsets, 0, 8)


def test_gatherb_and_bilinear_interpolation():
    a, order, weights = make_random_numbers(H, 512, -4, 4), make_permutation(32), make_random_numbers(H, 32, -4, 4)
    offsets, blocks = (32 * order).astype(U32), a.reshape(32, 16)[order]
    assert_bits(run_instruction("Gatherb", a, a, offsets, 4, basic.GatherRepeatParams(1, 8)), blocks)
    for by_block, factors in ((True, weights), (False, weights[:4].repeat(8))):
        products = (blocks * factors[:, None]).reshape(2, 2, 128)
        result = run_instruction(
            "BilinearInterpolation", a[:256], a, offsets, weights, 128, 2, by_block, 1, 128, 2, pack_mask_bytes([1])
        )
        assert_bits(result, products[:, 0] + products[:, 1])


@pytest.mark.parametrize(("pattern", "kept"), [(1, np.s_[0::2]), (2, np.s_[1::2]), (5, np.s_[2::4]), (7, np.s_[:])])
def test_gather_mask_in_place_with_a_built_in_pattern(pattern, kept):
    a, count = make_random_numbers(F, 256), ascsim.Ref()
    with ascsim.Core() as core:
        x = make_tensor(core, a)
        basic.GatherMask(x, x, pattern, False, 0, basic.GatherMaskParams(1, 4, 8, 0), count)
        assert_bits(read_tensor(core, x, count.value), a[kept])


def test_gather_mask_with_a_count_and_undefined_elements():
    a, flags, count = make_random_numbers(U16, 290), make_random_mask(304), ascsim.Ref()
    with ascsim.Core() as core:
        dst, pattern = core.ub.allocate(U16, 300), make_tensor(core, pack_mask_bytes(flags).view(U16))
        basic.GatherMask(
            dst,
            make_tensor(core, a, undefined_tail_count=10),
            pattern,
            True,
            300,
            basic.GatherMaskParams(1, 1, 0, 0),
            count,
        )
        assert_bits(read_tensor(core, dst, flags[:290].sum()), a[flags[:290]])
        assert (get_undefined_elements(core, dst, count.value) == (np.flatnonzero(flags[:300]) >= 290)).all()


@pytest.mark.parametrize("dtype", [H, np.int64])
def test_interleave_round_trip(dtype):
    a, b = make_random_numbers(dtype, 202), make_random_numbers(dtype, 202, 30, 50)
    with ascsim.Core() as core:
        x, y, p, q = (core.ub.allocate(dtype, 202) for _ in range(4))
        basic.Interleave(x, y, make_tensor(core, a), make_tensor(core, b[:200], undefined_tail_count=2), 202)
        assert_bits(np.r_[read_tensor(core, x, 202), read_tensor(core, y, 198)], np.c_[a, b][:200])
        assert np.flatnonzero(get_undefined_elements(core, y, 202)).tolist() == [199, 201]
        basic.DeInterleave(p, q, x, y, 202)
        assert_bits(np.r_[read_tensor(core, p, 202), read_tensor(core, q, 200)], np.r_[a, b[:200]])
        basic.DeInterleave(q, p, x, 202)
        assert_bits(np.r_[read_tensor(core, q, 101), read_tensor(core, p, 101)], np.r_[a[:101], b[:101]])
    with expect_finding("bad-argument", "must be even") as core:
        basic.Interleave(x, y, p, q, 3)


def test_transpose_in_place_moves_undefined_elements_too():
    a = make_random_bytes(U16, 512)
    with ascsim.Core() as core:
        x = make_tensor(core, a[:250], undefined_tail_count=6)
        basic.Transpose(x, x)
        is_defined = (np.arange(256) < 250).reshape(16, 16).T.ravel()
        assert (get_undefined_elements(core, x, 256) == ~is_defined).all()
        assert_bits(read_tensor(core, x, 256)[is_defined], a.reshape(16, 16).T.ravel()[is_defined])


def test_nchw_and_nhwc():
    a, Type = make_random_numbers(F, 2 * 3 * 2 * 8), basic.TransposeType
    nhwc = run_instruction(
        "Transpose", a, a, np.zeros(5 * 512, np.uint8), basic.TransposeParamsExt(2, 3, 2, 8, Type.TRANSPOSE_NCHW2NHWC)
    )
    assert_bits(nhwc, a.reshape(2, 3, 16).transpose(0, 2, 1))
    assert_bits(
        run_instruction(
            "Transpose",
            a,
            nhwc,
            np.zeros(7 * 512, np.uint8),
            basic.TransposeParamsExt(2, 3, 2, 8, Type.TRANSPOSE_NHWC2NCHW),
        ),
        a,
    )


@pytest.mark.parametrize("dtype", [H, F])
def test_trans_data_to_5hd(dtype):
    a = make_random_bytes(dtype, 16 * 96).reshape(16, -1)
    with ascsim.Core() as core:
        src, dst = make_tensor(core, a), core.ub.allocate(dtype, a.size)
        lists = dst.address + 32 * np.arange(16, dtype=np.uint64), src.address + 96 * np.arange(16, dtype=np.uint64)
        lists = [make_tensor(core, operand) for operand in lists] if dtype is F else lists
        basic.TransDataTo5HD(dtype, *lists, basic.TransDataTo5HDParams(False, False, 3, 16, 1))
        assert_bits(read_tensor(core, dst, a.size), a.T)


def test_8_bit_transpose_uses_half_blocks_and_offsets_a_single_repeat():
    a = make_random_bytes(np.uint8, 1024).reshape(2, 16, 32)
    with ascsim.Core() as core:
        src, dst = make_tensor(core, a), make_tensor(core, 0 * a[0])
        lists = (operand.address + 32 * np.arange(16) for operand in (dst, src))
        basic.TransDataTo5HD(np.uint8, *lists, basic.TransDataTo5HDParams(False, True, 1, 0, 16))
        assert_bits(read_tensor(core, dst, 512), np.c_[a[1, :, 16:].T, 0 * a[0, :, 16:]])

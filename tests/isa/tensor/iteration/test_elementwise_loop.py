"""Counts, masks, strides, undefined data and constraints, which all element-wise instructions share."""

import numpy as np
import pytest
from support.finding_capture import capture_findings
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

F = np.float32


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 128, 1000])
def test_a_count_touches_only_its_elements(count, check):
    a, b, initial = (
        make_random_numbers(F, 1024),
        make_random_numbers(F, 1024, high=9),
        make_random_numbers(F, 1024, high=5),
    )
    with ascsim.Core(check=check) as core:
        dst = make_tensor(core, initial)
        basic.Add(dst, make_tensor(core, a), make_tensor(core, b), count)
        assert_bits(read_tensor(core, dst, 1024), np.r_[(a + b)[:count], initial[count:]])


@pytest.mark.parametrize("seed", range(40))
def test_masks_and_strides_against_index_arrays(seed):
    rng, dtype = np.random.default_rng(seed), (np.float16, F)[seed % 2]
    lanes, repeats = 256 // np.dtype(dtype).itemsize, int(rng.integers(1, 5))
    block_strides = [int(rng.integers(minimum, 4)) for minimum in (1, 0, 0)]
    steps = [8 * block_strides[0] + int(rng.integers(3)), *rng.integers(0, 12, 2).tolist()]
    flags = make_random_mask(lanes, seed) if seed % 4 < 2 else np.arange(lanes) < rng.integers(1, lanes + 1)
    mask = pack_mask_words(flags) if seed % 4 < 2 else int(flags.sum())
    initial, a, b = (make_random_numbers(dtype, 2048, high=high) for high in (5, 9, 20))
    dst_indices, left, right = (
        compute_element_indices(dtype, lanes, repeats, *strides)[:, flags]
        for strides in zip(block_strides, steps, strict=True)
    )
    expected = initial.copy()
    expected[dst_indices] = a[left] - b[right]
    assert_bits(
        run_instruction("Sub", initial, a, b, mask, repeats, basic.BinaryRepeatParams(*block_strides, *steps)), expected
    )


def test_the_mask_register_and_counter_mode():
    a, flags, params = make_random_numbers(np.float16, 640), make_random_mask(128), basic.UnaryRepeatParams()

    def get_changed_indices(*arguments, **keywords):
        dst = make_tensor(core, a)
        basic.Adds(dst, dst, 1, *arguments, **keywords)
        return np.flatnonzero(read_tensor(core, dst, a.size) != a).tolist()

    with ascsim.Core() as core:
        assert get_changed_indices(basic.MASK_PLACEHOLDER, 1, params, is_set_mask=False) == list(range(128))
        basic.SetVectorMask(*pack_mask_words(flags)[::-1])
        assert get_changed_indices(0, 2, params, is_set_mask=False) == np.flatnonzero(np.tile(flags, 2)).tolist()
        basic.SetVectorMask(70)
        assert get_changed_indices(200, 1, params) == list(range(128))
        assert get_changed_indices(0, 1, params, is_set_mask=False) == list(range(70))
        basic.SetMaskCount()
        basic.SetVectorMask(300, mode=basic.MaskMode.COUNTER)
        assert get_changed_indices(0, 1, params, is_set_mask=False) == list(range(300))
        assert get_changed_indices([130, 0], 1, basic.UnaryRepeatParams(1, 1, 16, 16)) == [*range(128), 256, 257]
        basic.SetMaskNorm()
        basic.ResetMask()
        assert get_changed_indices(0, 3, params, is_set_mask=False) == list(range(384))


@pytest.mark.parametrize("defined_count", [0, 10, 64, 250, 300])
def test_undefined_lanes_propagate_to_the_same_index(defined_count):
    with ascsim.Core() as core:
        src, dst = (
            make_tensor(core, make_random_numbers(F, defined_count), undefined_tail_count=320 - defined_count),
            make_tensor(core, np.zeros(320, np.float16)),
        )
        basic.Cast(dst, src, basic.RoundMode.CAST_RINT, 310)
        assert np.flatnonzero(get_undefined_elements(core, dst, 320)).tolist() == list(range(defined_count, 310))
        assert_bits(read_tensor(core, dst, defined_count), make_random_numbers(F, defined_count).astype(np.float16))


def test_lanes_beyond_a_buffer_are_undefined_despite_defined_neighbor():
    with ascsim.Core() as core:
        src, dst = make_tensor(core, make_random_numbers(F, 16)), make_tensor(core, make_random_numbers(F, 128))
        basic.Abs(dst, src, 64)
        assert np.flatnonzero(get_undefined_elements(core, dst, 128)).tolist() == list(range(16, 64))


def test_undefined_scalar_propagates_to_all_lanes():
    with ascsim.Core() as core:
        dst = make_tensor(core, make_random_numbers(F, 200))
        basic.Muls(dst, dst, core.ub.allocate(F, 8), 130)
        assert np.flatnonzero(get_undefined_elements(core, dst, 200)).tolist() == list(range(130))


def test_overlaps_that_are_allowed():
    a = make_random_numbers(F, 256)
    with ascsim.Core() as core:
        x = make_tensor(core, a)
        basic.Cast(x.view(np.float16), x, basic.RoundMode.CAST_NONE, 256)
        assert_bits(read_tensor(core, x.view(np.float16), 256), a.astype(np.float16))
        basic.Copy(x.view(np.float16) + 256, x.view(np.float16), 256)
        basic.Cast(x, x.view(np.float16) + 256, basic.RoundMode.CAST_NONE, 256)
        assert_bits(read_tensor(core, x, 256), a)
        total = make_tensor(core, np.zeros(64, F))
        basic.Add(total, x, total, 64, 4, basic.BinaryRepeatParams(1, 1, 1, 0, 8, 0))
        assert_bits(read_tensor(core, total, 64), a.reshape(4, 64).sum(axis=0))


@pytest.mark.parametrize(
    ("code", "text", "call"),
    [
        ("bad-argument", "earlier repeat", lambda x: basic.Abs(x + 64, x, 128)),
        ("bad-argument", "earlier repeat", lambda x: basic.Cast(x, x.view(np.float16), basic.RoundMode.CAST_NONE, 128)),
        ("bad-argument", "count is -1", lambda x: basic.Abs(x, x, -1)),
        ("bad-argument", "dstBlkStride", lambda x: basic.Duplicate(x, 1, 64, 1, 0, 8)),
        ("misaligned", "", lambda x: basic.Abs(x + 1, x + 129, 8)),
        ("buffer-overrun", "", lambda x: basic.Duplicate(x, 1, 257)),
        ("buffer-overrun", "", lambda x: basic.Duplicate(x, 1, 320)),
    ],
)
def test_constraint_violations_are_reported(code, text, call):
    with expect_finding(code, text) as core:
        call(make_tensor(core, make_random_numbers(F, 256)))


def test_overlap_with_a_defined_result_is_a_warning():
    a = make_random_numbers(F, 256)
    with ascsim.Core() as core:
        x, y = make_tensor(core, a), make_tensor(core, a)
        with pytest.warns(ascsim.KernelWarning, match="partly overlaps"):
            basic.Abs(x + 8, x, 64)
        assert_bits(read_tensor(core, x, 256), np.r_[a[:8], abs(a[:64]), a[72:]])
        with pytest.warns(ascsim.KernelWarning, match="earlier repeat"):
            basic.Adds(y + 64, y, 1, 64, 3, basic.UnaryRepeatParams())
        assert_bits(read_tensor(core, y, 256), (a[:64] + np.arange(4, dtype=F)[:, None]).ravel())


def test_only_a_mask_array_in_normal_mode_loads_the_mask_register():
    flags, params = make_random_mask(128), basic.UnaryRepeatParams()
    with ascsim.Core() as core:
        x, dst = make_tensor(core, np.zeros(128, np.float16)), make_tensor(core, np.zeros(128, np.float16))
        basic.Abs(x, x, pack_mask_words(flags), 1, params)
        basic.Abs(x, x, 5, 1, params)
        basic.Abs(x, x, 7)
        basic.Abs(x, x, [1, 0], 1, params, is_set_mask=False)
        basic.SetMaskCount()
        basic.Abs(x, x, [9, 0], 1, params)
        basic.SetMaskNorm()
        basic.Adds(dst, x, 1, 0, 1, params, is_set_mask=False)
        assert_bits(read_tensor(core, dst, 128), flags.astype(np.float16))


def test_write_beyond_ub_is_reported():
    with expect_finding("ub-bounds") as core:
        basic.Duplicate(core.ub.pointer(256 * 1024 - 256, F), 1, 128)


def test_unsynchronized_copy_is_a_race():
    with expect_finding("pipe-race") as core:
        x = core.ub.allocate(F, 128)
        basic.DataCopy(x, core.global_memory(make_random_numbers(F, 128)), 128)
        basic.Abs(core.ub.allocate(F, 128), x, 128)


def test_types_that_only_the_count_form_takes():
    a = make_random_numbers(np.int8, 256)
    with pytest.raises(TypeError, match="does not allow the element type int8_t"):
        run_instruction("Add", a, a, a, 128, 1, basic.BinaryRepeatParams())


@pytest.mark.parametrize("dtype", [np.int8, F, np.int64])
def test_adjacent_small_buffers_are_unmodified(dtype):
    a = make_random_numbers(dtype, 32 // np.dtype(dtype).itemsize)
    with ascsim.Core() as core:
        dst, left, right = (make_tensor(core, a) for _ in range(3))
        basic.Add(dst, left, right, a.size - 1)
        assert_bits(read_tensor(core, dst, 3 * a.size), np.r_[2 * a[:-1], a[-1:], a, a])


def add_to_masked_rows(dst, src):
    basic.Adds(dst, src, 1, 50, 4, basic.UnaryRepeatParams(1, 1, 9, 9))


@pytest.mark.parametrize("defined_count", [288, 3 * 72 + 50, 3 * 72 + 49, 100])
def test_masked_rows_define_their_own_lanes(defined_count):
    with ascsim.Core() as core:
        dst = core.ub.allocate(F, 288)
        add_to_masked_rows(
            dst, make_tensor(core, make_random_numbers(F, defined_count), undefined_tail_count=288 - defined_count)
        )
        assert np.flatnonzero(~get_undefined_elements(core, dst, 288)).tolist() == [
            n for n in range(defined_count) if n % 72 < 50
        ]


def test_masked_rows_in_place():
    a = make_random_numbers(F, 288)
    with ascsim.Core() as core:
        x = make_tensor(core, a)
        add_to_masked_rows(x, x)
        assert_bits(read_tensor(core, x, 288), np.where(np.arange(288) % 72 < 50, a + 1, a))


@pytest.mark.parametrize("copies_first", [True, False])
@pytest.mark.parametrize(("offset", "codes"), [(2 * 72 + 48, ["pipe-race"]), (2 * 72 + 56, [])])
def test_masked_rows_race_only_with_an_overlapping_copy(copies_first, offset, codes):
    with ascsim.Core() as core:
        x, source = make_tensor(core, make_random_numbers(F, 288)), core.global_memory(make_random_numbers(F, 8))
        steps = [lambda: add_to_masked_rows(x, x), lambda: basic.DataCopy(x + offset, source, 8)]
        first, second = steps[::-1] if copies_first else steps
        first()
        assert sorted({reported.code for reported in capture_findings(second)}) == codes

import numpy as np
import pytest
from support.advanced_api_fixtures import Out, assert_near, call_function, make_normal_array, mark_indices_undefined
from support.summation_oracles import sum_lanes
from support.tensor_fixtures import get_undefined_elements, make_tensor, read_tensor, run_instruction
from support.ub_fixtures import assert_bits, expect_finding

import ascsim
from ascsim import basic

F, H, TILING = np.float32, np.float16, basic.SoftMaxTiling()


def make_shape_info(x, original_width=None):
    return basic.SoftMaxShapeInfo(*x.shape, len(x), original_width or x.shape[1])


def compute_softmax_terms(x):
    """Return the maximum of each row, the exponentials, and their sum."""
    row_max = x.astype(float).max(1, keepdims=True)
    return row_max, np.exp(x - row_max), np.exp(x - row_max).sum(1, keepdims=True)


def broadcast_to_blocks(column):
    return np.repeat(column, 8, axis=1).astype(F)


def test_softmax_counts_no_padding():
    x = make_normal_array((3, 80), H)
    row_max, exponentials, total = compute_softmax_terms(x[:, :70])
    source = mark_indices_undefined(x, np.s_[:, 70:])
    y, sums, maxima = call_function(
        "SoftMax", Out(x.shape, H), Out((3, 8)), Out((3, 8)), source, TILING, make_shape_info(x, 70)
    )
    assert_near(y[:, :70], exponentials / total)
    assert_near(sums, total)
    assert_near(maxima, row_max)
    (simple_result,) = call_function(
        "SimpleSoftMax", Out(x.shape, H), sums, maxima, source, TILING, make_shape_info(x, 70)
    )
    assert simple_result.tolist() == y.tolist()


def test_softmax_sums_in_64_lanes_and_writes_only_the_original_shape():
    x = make_normal_array((4, 208))
    shifted = (x[:3, :203] - x[:3, :203].max(1, keepdims=True)).ravel()
    exponentials = run_instruction("Exp", shifted, shifted, shifted.size).reshape(3, 203)
    expected = np.full_like(x, 99)
    expected[:3, :203] = exponentials / sum_lanes(exponentials)
    y = run_instruction("SoftMax", np.full(x.size, 99, F), x.ravel(), TILING, basic.SoftMaxShapeInfo(4, 208, 3, 203))
    assert_bits(y, expected.ravel())


@pytest.mark.parametrize(
    ("shape", "is_reuse_source", "float_count"),
    [((3, 8), False, 80), ((5, 16), False, 280), ((3, 72), False, 224), ((8, 128), False, 1040), ((8, 128), True, 16)],
)
def test_exponentials_overwrite_scratch_or_src(shape, is_reuse_source, float_count):
    x = make_normal_array(shape)
    with ascsim.Core() as core:
        src, scratch = make_tensor(core, x.ravel()), make_tensor(core, np.zeros(8192, np.uint8))
        basic.SoftMax(
            core.ub.allocate(F, x.size), src, scratch, TILING, make_shape_info(x), is_reuse_source=is_reuse_source
        )
        assert get_undefined_elements(core, scratch, 8192).sum() == 4 * float_count
        assert get_undefined_elements(core, src, x.size).tolist() == [is_reuse_source] * x.size


def test_packed_rows_load_the_mask_register():
    x = make_normal_array((8, 8))
    with ascsim.Core() as core:
        src, dst = make_tensor(core, x.ravel()), make_tensor(core, np.zeros(64, F))
        basic.SoftMax(src, src, TILING, make_shape_info(x, 3))
        basic.Adds(dst, dst, 1.0, 0, 1, basic.UnaryRepeatParams(), is_set_mask=False)
        assert read_tensor(core, dst, 64).tolist() == ([1] * 3 + [0] * 5) * 8


def test_log_softmax_is_to_base_ten():
    x = make_normal_array((2, 16))
    _, exponentials, total = compute_softmax_terms(x)
    arguments = np.zeros(1024, np.uint8), basic.LogSoftMaxTiling(), make_shape_info(x)
    assert_near(
        call_function("LogSoftMax", Out(x.shape), Out(16), Out(16), x, *arguments)[0], np.log10(exponentials / total)
    )


def test_an_update_gives_the_state_of_the_whole_row():
    x = make_normal_array((3, 48))
    (old_max, _, old_total), (row_max, exponentials, total), tile = (
        compute_softmax_terms(x[:, :24]),
        compute_softmax_terms(x),
        x[:, 24:],
    )
    outputs = Out(tile.shape), Out((3, 8)), Out((3, 8)), tile, Out((3, 8))
    state = broadcast_to_blocks(old_total), broadcast_to_blocks(old_max), TILING
    y, sums, _, decays = call_function("SoftmaxFlash", *outputs, *state, True, make_shape_info(tile))
    assert_near(y, (exponentials / total)[:, 24:])
    assert_near(sums, total)
    assert_near(decays, np.exp(old_max - row_max) * old_total / total)
    config = basic.SoftmaxConfig(mode=basic.SoftmaxMode.SOFTMAX_OUTPUT_WITHOUT_BRC)
    outputs = Out(tile.shape), *[Out((3, 1))] * 3, tile, Out((3, 1))
    state = old_total.astype(F), old_max.astype(F), basic.SoftMaxTiling(3, 24)
    y, tile_maxima, sums, maxima, decays = call_function(
        "SoftmaxFlashV2", *outputs, *state, make_shape_info(tile), is_update=True, config=config
    )
    expected = exponentials[:, 24:], compute_softmax_terms(tile)[0], total, row_max, np.exp(old_max - row_max)
    for actual, exact in zip((y, tile_maxima, sums, maxima, decays), expected, strict=True):
        assert_near(actual, exact)


def test_each_eighth_is_shifted_by_its_mean():
    x, previous_state = make_normal_array((2, 512), H), make_normal_array((3, 2, 1), seed=1)
    in_mean, in_sum, in_max = previous_state / 8
    part_means = x.astype(float).reshape(2, 8, 64).mean(2)
    tile_mean = part_means.mean(1, keepdims=True)
    mean = (tile_mean + 2 * in_mean) / 3
    shifted, old_max = (
        x - np.repeat(tile_mean - part_means, 64, axis=1) * 15 + (tile_mean - mean) * 15,
        in_max + (in_mean - mean) * 15,
    )
    row_max = np.maximum(shifted.max(1, keepdims=True), old_max)
    outputs = Out(x.shape, H), *[Out((2, 8))] * 3, x, Out((2, 16), H)
    params = basic.SoftMaxParams(2, 512, 2, 512, 3)
    arguments = *map(broadcast_to_blocks, previous_state / 8), basic.SoftMaxTiling(2, 512), params
    y, means, sums, *_ = call_function("SoftmaxFlashV3", *outputs, *arguments, is_update=True)
    assert_near(y, np.exp(shifted - row_max))
    assert_near(means, mean)
    assert_near(
        sums,
        np.exp(shifted - row_max).sum(1, keepdims=True) + np.exp(old_max - row_max + (tile_mean - mean) * 15) * in_sum,
        ulps=64,
    )


def test_gradients():
    grad, y = make_normal_array((3, 24)), make_normal_array((3, 24), seed=1)
    total = (grad.astype(float) * y).sum(1, keepdims=True)
    assert_near(
        call_function("SoftmaxGrad", Out(y.shape), grad, y, TILING, False, make_shape_info(y))[0], (grad - total) * y
    )
    assert_near(call_function("SoftmaxGradFront", Out((3, 8)), grad, y, TILING, make_shape_info(y))[0], total)


def test_rows_with_a_given_maximum_are_filled():
    y = make_normal_array((3, 8))
    with ascsim.Core() as core:
        dst, maxima = (
            make_tensor(core, y.ravel()),
            make_tensor(core, broadcast_to_blocks(np.array([[2], [1], [3]])).ravel()),
        )
        assert not basic.AdjustSoftMaxRes(dst, maxima, 0, 9.0, make_shape_info(y))
        assert basic.AdjustSoftMaxRes(dst, maxima, 0x3F800000, 9.0, make_shape_info(y))
        y[1] = 9
        assert read_tensor(core, dst, 24).tolist() == y.ravel().tolist()


@pytest.mark.parametrize(("code", "text", "is_nz"), [("bad-argument", "ShapeInfo", False), ("unsupported", "NZ", True)])
def test_invalid_arguments_are_reported(code, text, is_nz):
    with expect_finding(code, text) as core:
        x = make_tensor(core, make_normal_array(64))
        basic.SoftMax(x, x, x, x, TILING, is_nz=is_nz)

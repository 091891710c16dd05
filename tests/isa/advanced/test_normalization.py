import numpy as np
import pytest
from support.advanced_api_fixtures import Out, assert_near, call_function, make_normal_array, mark_indices_undefined
from support.summation_oracles import multiply_add, sum_folded, sum_lanes, sum_sequentially, sum_tree
from support.tensor_fixtures import make_tensor, read_tensor, run_instruction
from support.ub_fixtures import assert_bits, expect_finding

import ascsim
from ascsim import basic

F, H, EPSILON = np.float32, np.float16, 2.0**-7


def standardize(x, axis=-1, summed_width=None):
    x = x.astype(float)
    summed = x[..., :summed_width]
    return (x - summed.mean(axis, keepdims=True)) / np.sqrt(summed.var(axis, keepdims=True) + EPSILON)


def assert_defined_bits(actual, expected):
    assert not np.ma.is_masked(actual)
    assert_bits(actual.data.ravel(), expected.astype(actual.dtype).ravel())


def normalize_by_division(x, gamma, beta):
    width = F(x.shape[1])
    mean = sum_lanes(x / width)
    variance = sum_lanes((x - mean) ** 2 / width)
    return (x - mean) / np.sqrt(variance + F(EPSILON)) * gamma + beta, mean, variance


def compute_rsqrt_by_logarithm(x):
    return run_instruction(
        "Exp", x.ravel(), run_instruction("Ln", x.ravel(), x.ravel(), x.size) * F(-0.5), x.size
    ).reshape(x.shape)


def make_separate_tiling(width):
    head, scale = max(64, 1 << (width.bit_length() - 1)), max(64, 1 << (width - 1).bit_length())
    return basic.LayerNormSeparateTiling(rLength=width, rHeadLength=head, k2Rec=1 / scale, k2RRec=scale / width)


def make_rms_tiling(row_count, pitch, width):
    """Return a tiling with batches of two rows."""
    batches = {"mainBsLength": 2, "mainBshLength": 2 * pitch, "loopRound": row_count // 2}
    tail = {"tailBsLength": row_count % 2, "inputTailPos": row_count // 2 * 2 * pitch}
    return basic.RmsNormTiling(1, row_count, pitch, width, 1 / width, **batches, **tail)


def test_layer_norm_by_a_tiling_counts_the_padding():
    x, gamma, beta = make_normal_array((6, 208)), make_normal_array(208, seed=1), make_normal_array(208, seed=2)
    tiling = basic.LayerNormTiling(2, 3, 208, 203)
    with pytest.warns(ascsim.KernelWarning, match="originalHLength"):
        results = call_function("LayerNorm", Out(x.shape), Out(6), Out(6), x, gamma, beta, EPSILON, tiling)
    for actual, expected in zip(results, normalize_by_division(x, gamma, beta), strict=True):
        assert_defined_bits(actual, expected)


@pytest.mark.parametrize("width", [24, 104, 328, 1000, 17000])
def test_layer_norm_sums_by_folding(width):
    x, gamma, tiling = (
        make_normal_array((1, width), H),
        make_normal_array(width, H, seed=1),
        make_separate_tiling(width),
    )
    arguments = gamma, gamma, EPSILON, basic.LayerNormPara(1, width, width), tiling
    y, mean, rstd = call_function("LayerNorm", Out(x.shape, H), Out(1), Out(1), x, *arguments)

    def compute_mean(terms):
        return sum_folded(terms * F(tiling.k2Rec), 1 + (width > 128)) * F(tiling.k2RRec)

    centered = x.astype(F) - compute_mean(x.astype(F))
    assert_defined_bits(mean, compute_mean(x.astype(F)))
    assert_defined_bits(rstd, (compute_mean(centered**2) + F(EPSILON)).astype(float) ** -0.5)
    assert_defined_bits(y, multiply_add(centered * rstd.data, gamma, gamma))


def test_layer_norm_skips_padding_and_propagates_undefined_within_row():
    x, gamma = make_normal_array((3, 80), H), make_normal_array(70)
    source = mark_indices_undefined(x, np.s_[:, 70:], (1, 5))
    arguments = gamma, gamma, EPSILON, basic.LayerNormPara(3, 70, 80), make_separate_tiling(70)
    config = basic.LayerNormConfig(isNoBeta=True)
    y, mean, rstd = call_function("LayerNorm", Out(x.shape, H), Out(3), Out(3), source, *arguments, config=config)
    assert_near(y[::2, :70], standardize(x[::2, :70]) * gamma)
    assert_near(rstd[::2], (x[::2, :70].var(1, float) + EPSILON) ** -0.5)
    assert y.mask[1].all() and y.mask[:, 70:].all() and mean.mask.tolist() == [False, True, False]


@pytest.mark.parametrize(("text", "is_filled"), [("tiling.rLength is 0", False), ("overlaps", True)])
def test_layer_norm_needs_its_tiling_and_a_separate_dst_for_long_rows(text, is_filled):
    tiling = make_separate_tiling(256) if is_filled else basic.LayerNormSeparateTiling()
    with expect_finding("bad-argument", text) as core:
        x, column = make_tensor(core, make_normal_array(256, H)), core.ub.allocate(F, 16)
        basic.LayerNorm(x, column, column + 8, x, x, x, EPSILON, basic.LayerNormPara(1, 256, 256), tiling)


def test_welford_and_normalize_make_a_layer_norm():
    x, gamma = make_normal_array(5 * 32 + 11), make_normal_array(171, seed=1)
    with ascsim.Core() as core:
        state = [make_tensor(core, np.zeros(32, F)) for _ in range(2)]
        for n, tile in enumerate(np.split(x, range(32, len(x), 32)), 1):
            basic.WelfordUpdate(
                *state, *state, make_tensor(core, tile), basic.WelfordUpdateParam(1, 32, len(tile), 1 / n)
            )
        means, squares = (read_tensor(core, statistic, 32) for statistic in state)
    para = basic.WelfordFinalizePara(6, 32, 6, 11, 5, 21, 1 / 32, 1 / 171, 1 / 170)
    mean, variance = call_function("WelfordFinalize", Out(1), Out(1), means, squares, para)
    assert_near(mean, x.mean(dtype=float))
    assert_near(variance, x.var(dtype=float))
    counts, corrected = np.repeat([6, 5], [11, 21]).astype(np.int32), basic.WelfordFinalizeConfig(True)
    _, unbiased = call_function("WelfordFinalize", Out(1), Out(1), means, squares, counts, para, config=corrected)
    assert_near(unbiased, x.var(dtype=float, ddof=1))
    y, rstd = call_function(
        "Normalize", Out(171), Out(1), mean, variance, x, gamma, gamma, EPSILON, basic.NormalizePara(1, 171, 176)
    )
    assert_near(y, standardize(x) * gamma + gamma)
    assert_near(rstd, (x.var(dtype=float) + EPSILON) ** -0.5)


def test_welford_without_a_tail():
    means, squares = make_normal_array(200), make_normal_array(200, seed=1) ** 2
    para = basic.WelfordFinalizePara(3, 200, 3, 200, 0, 0, 1 / 200, 1 / 600)
    mean, variance = call_function("WelfordFinalize", Out(1), Out(1), means, squares, para)
    assert_defined_bits(mean, sum_folded(means) * F(1 / 200))
    assert_defined_bits(variance, sum_folded((means - mean.data) ** 2 * 3 + squares) * F(1 / 600))


@pytest.mark.parametrize("copies", [False, True])
def test_welford_update_copies_the_tail_only_in_place(copies):
    source, config = make_normal_array(16), basic.WelfordUpdateConfig(copies)
    mean, _ = call_function(
        "WelfordUpdate", Out(16), Out(16), source, source, source, basic.WelfordUpdateParam(1, 16, 5, 1), config=config
    )
    assert mean[5:].tolist() == (source[5:].tolist() if copies else [None] * 11)


def test_rms_norm_leaves_the_row_padding():
    x, gamma = make_normal_array((5, 208)), make_normal_array(208)
    (y,) = call_function("RmsNorm", Out(x.shape), x, gamma, EPSILON, make_rms_tiling(5, 208, 203))
    scale = compute_rsqrt_by_logarithm(sum_lanes(x[:, :203] ** 2) * F(1 / 203) + F(EPSILON))
    assert_defined_bits(y[:, :203], (x * scale * gamma)[:, :203])
    assert y.mask[:, 203:].all()


def test_deep_norm_fuses_the_residual():
    x, residual, gamma, beta = (
        make_normal_array((4, 80)),
        make_normal_array((4, 80), seed=1),
        make_normal_array(80),
        make_normal_array(80, seed=1),
    )
    arguments = beta, gamma, 1.3, EPSILON, basic.DeepNormTiling(2, 2, 80, 80)
    results = call_function("DeepNorm", Out(x.shape), Out(4), Out(4), x, residual, *arguments)
    for actual, expected in zip(
        results, normalize_by_division(multiply_add(x, F(1.3), residual), gamma, beta), strict=True
    ):
        assert_defined_bits(actual, expected)


def test_group_norm_counts_the_padding_in_the_mean_only():
    x, gamma, beta = (
        make_normal_array((2, 2, 3, 40)),
        make_normal_array((2, 3, 1)),
        make_normal_array((2, 3, 1), seed=1),
    )
    tiling = basic.GroupNormTiling(2, 6, 37, 2, 3, 40, 120, factor=1 / 111)
    y, mean, variance = call_function("GroupNorm", Out(x.shape), Out(4), Out(4), x, gamma, beta, EPSILON, tiling)

    def compute_mean(terms):
        return sum_tree(terms.reshape(2, 2, -1))[..., None, None] * F(1 / 111)

    centered = x - compute_mean(x)
    expected_variance = compute_mean(centered**2 * (np.arange(40) < 37))
    assert_defined_bits(mean, compute_mean(x))
    assert_defined_bits(variance, expected_variance)
    assert_defined_bits(y, multiply_add(centered * (1 / np.sqrt(expected_variance + F(EPSILON))), gamma, beta))


def test_batch_norm_propagates_undefined_within_column():
    x, gamma, beta = make_normal_array((5, 24)), make_normal_array((5, 1)), make_normal_array((5, 1), seed=1)
    tiling = basic.BatchNormTiling(5, 24, firstDimValueBack=0.2)
    y, _, variance = call_function(
        "BatchNorm", Out(x.shape), Out(24), Out(24), mark_indices_undefined(x, (2, 0)), gamma, beta, EPSILON, tiling
    )
    centered = x - sum_sequentially(x.T * F(0.2))
    expected_variance = sum_sequentially(centered.T**2) * F(0.2)
    assert_defined_bits(variance[1:], expected_variance[1:])
    scale = compute_rsqrt_by_logarithm(expected_variance + F(EPSILON))
    assert_defined_bits(y[:, 1:], (centered * scale * gamma + beta)[:, 1:])
    assert y.mask[:, 0].all()


def test_gradients_match_finite_differences():
    x, dy, gamma = make_normal_array((3, 24)), make_normal_array((3, 24), seed=1), make_normal_array(24)
    reciprocal, double_reciprocal = F([1 / 24, 2 / 24]).view(np.uint32).tolist()
    tiling = basic.LayerNormGradTiling(
        0, 1, 3, 24, 24, lastDimValueBack=reciprocal, lastDimValueBackMulTwo=double_reciprocal
    )
    mean, variance = x.mean(1, keepdims=True), x.var(1, keepdims=True)
    dx, normalized = call_function(
        "LayerNormGrad", Out(x.shape), Out(x.shape), dy, x, variance, mean, gamma, EPSILON, tiling
    )
    steps = 1e-6 * np.eye(24)[:, None]
    assert_near(dx, ((standardize(x + steps) - standardize(x - steps)) * gamma * dy).sum(-1).T / 2e-6)

    centered, scaled_dy, variance = x - mean, dy * gamma, variance + F(EPSILON)
    rstd = 1 / np.sqrt(variance)
    d_variance = sum_lanes(scaled_dy * (centered * (1 / np.sqrt(variance * variance * variance))) / -2)
    d_mean = sum_lanes(-scaled_dy * rstd) + d_variance * (sum_lanes(-2 * centered) * F(1 / 24))
    assert_defined_bits(dx, centered * (d_variance * F(2 / 24)) + d_mean * F(1 / 24) + scaled_dy * rstd)
    assert_defined_bits(normalized, centered * rstd)

    tiling = basic.LayerNormGradBetaTiling(hLength=24, bsLength=3)
    dgamma, dbeta = call_function("LayerNormGradBeta", Out(24), Out(24), normalized, dy, tiling)
    assert_defined_bits(dgamma, sum_sequentially((normalized.data * dy).T))
    assert_defined_bits(dbeta, sum_sequentially(dy.T))


@pytest.mark.parametrize(("code", "shape"), [("bad-argument", (4, 32, 33)), ("ub-bounds", (2, 2**30, 32))])
def test_invalid_shape_is_reported(code, shape):
    with expect_finding(code) as core:
        x = make_tensor(core, make_normal_array(128))
        basic.RmsNorm(x, x, x, EPSILON, make_rms_tiling(*shape))

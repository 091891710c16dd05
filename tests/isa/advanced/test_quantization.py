import ml_dtypes
import numpy as np
import pytest
from support.advanced_api_fixtures import Out, assert_same, call_function, make_normal_array, mark_indices_undefined
from support.tensor_fixtures import make_random_numbers, make_tensor, read_tensor
from support.ub_fixtures import assert_bits

import ascsim
from ascsim import basic

F, H, I8, I32, BF = np.float32, np.float16, np.int8, np.int32, ml_dtypes.bfloat16
ROWS, WIDTH = 40, 96
# The policy, kDim, and the rows and columns that share a factor.
POLICIES = [
    ("PER_CHANNEL", 1, (ROWS, 1)),
    ("PER_TOKEN", 1, (1, WIDTH)),
    ("PER_GROUP", 0, (32, 1)),
    ("PER_GROUP", 1, (1, 32)),
]


def make_factors(group_shape, seed=0, dtype=F):
    """Return a factor tensor, and the factor of each matrix element."""
    values = make_normal_array((-(-ROWS // group_shape[0]), WIDTH // group_shape[1]), dtype, seed)
    values = mark_indices_undefined(values, (-1, -1)) if seed else np.ma.array(values)
    return values, values.astype(F).repeat(group_shape[0], 0).repeat(group_shape[1], 1)[:ROWS]


@pytest.mark.parametrize(("policy", "k_dim", "group_shape"), POLICIES)
def test_quantize(policy, k_dim, group_shape):
    x, (scale, scales), (offset, offsets) = (
        20 * make_normal_array((ROWS, WIDTH), H),
        make_factors(group_shape),
        make_factors(group_shape, 1),
    )
    config = basic.QuantizeConfig(basic.QuantizePolicy[policy], True, basic.RoundMode.CAST_FLOOR, k_dim)
    (y,) = call_function(
        "Quantize", Out(x.shape, I8), x, scale, offset, basic.QuantizeParams(ROWS, WIDTH, 32), config=config
    )
    assert_same(y, np.floor(x * scales + offsets).clip(-128, 127))


def test_dequantize_and_antiquantize():
    x, (scale, scales) = make_random_numbers(I8, ROWS * WIDTH).reshape(ROWS, WIDTH), make_factors((1, 32), dtype=H)
    config, policy = basic.AscendAntiQuantConfig(True, True, 0), basic.AscendAntiQuantPolicy.PER_GROUP
    para = basic.AscendAntiQuantParam(ROWS, WIDTH, x.size, 32)
    expected = (x.astype(H) + scales.astype(H)) * scales.astype(H)
    assert_same(
        *call_function("AscendAntiQuant", Out(x.shape, H), x, scale, scale, para, config=config, policy=policy),
        expected,
    )
    info = basic.AntiQuantShapeInfo(ROWS, 3, ROWS, 3)
    assert_same(
        *call_function("AscendAntiQuant", Out(x.shape, H), x, scale, WIDTH, info, is_transpose=True),
        (x * scales).astype(H),
    )
    config = basic.DequantizeConfig(basic.DequantizePolicy.PER_TENSOR)
    (y,) = call_function(
        "Dequantize", Out(x.shape), x.astype(I32), 0.1, 0, basic.DequantizeParams(ROWS, WIDTH), config=config
    )
    assert_same(y, x * F(0.1))


def test_fp4_round_trip():
    x = make_normal_array((2, 64), H)
    with ascsim.Core() as core:
        quantized, y = core.ub.allocate(ascsim.fp4x2_e2m1_t, 64), make_tensor(core, x.ravel())
        config = basic.QuantizeConfig(basic.QuantizePolicy.PER_GROUP, False)
        basic.Quantize(
            quantized,
            y,
            make_tensor(core, np.array([1, 2, 4, 8], F)),
            0,
            basic.QuantizeParams(2, 64, 32),
            config=config,
        )
        scales = make_tensor(core, np.array([1, 0.5, 0.25, 0.125]).astype(ml_dtypes.float8_e8m0fnu))
        config = basic.AntiQuantizeConfig(basic.AntiQuantizePolicy.PER_GROUP, False)
        basic.AntiQuantize(y, quantized, scales, 0, basic.AntiQuantizeParams(2, 64, 32), config=config)
        gains = np.repeat([1, 2, 4, 8], 32)
        expected = (x.ravel() * gains).astype(ml_dtypes.float4_e2m1fn).astype(float) / gains
        assert_bits(read_tensor(core, y, 128), expected.astype(H))


def test_ascend_quant():
    x, scale = make_normal_array((3, 32)), make_normal_array(32)
    assert_same(
        *call_function("AscendQuant", Out(x.shape, I8), x, 50.0, 0.5),
        np.rint(x.astype(H) * H(50) + H(0.5)).clip(-128, 127),
    )
    (y,) = call_function("AscendQuant", Out(x.shape, ml_dtypes.float8_e5m2), x, scale, 1.0, 32, 96)
    assert_bits(y.data, (x * scale + 1).astype(ml_dtypes.float8_e5m2))


def test_ascend_dequant_pads_its_rows():
    x, scale = make_random_numbers(I32, 32).reshape(4, 8), make_normal_array(4)
    words = scale.view(np.uint32).astype(np.uint64) | (1 << 46)
    (y,) = call_function("AscendDequant", Out((4, 16), H), x, words, basic.DequantParams(4, 8, 4))
    assert_same(y[:, :4], (x[:, :4].astype(F) * scale).astype(H))
    assert y.mask[:, 4:].all()
    scale = make_normal_array(8)
    assert_same(*call_function("AscendDequant", Out((4, 8)), x, scale), x.astype(F) * scale)


@pytest.mark.parametrize("dtype", [H, BF])
def test_policy_overload_computes_in_the_scale_type(dtype):
    x, scale = (20 * make_normal_array((8, 128))).astype(dtype), make_normal_array(8, dtype)
    config, policy = basic.AscendQuantConfig(0, 0, 0, 0), basic.AscendQuantPolicy.PER_TOKEN
    params = basic.AscendQuantParam(8, 128, x.size)
    (y,) = call_function("AscendQuant", Out(x.shape, I8), x, scale, scale, params, config=config, policy=policy)
    assert_same(y, np.rint((x * scale[:, None]).astype(F)).clip(-128, 127))


def test_config_count_replaces_the_argument():
    (y,) = call_function(
        "AscendQuant", Out(64, I8), np.ones(64, H), 3.0, 0.0, 64, config=basic.AscendQuantConfig(32, 0, 0, 0)
    )
    assert_same(y, mark_indices_undefined(np.full(64, 3), np.s_[32:]))


def test_four_bit_results_are_rounded_to_bfloat16_first():
    x, config = np.full(64, 2.501, F), basic.QuantizeConfig(basic.QuantizePolicy.PER_GROUP, False)
    with ascsim.Core() as core:
        dst, scales = core.ub.allocate(ascsim.fp4x2_e2m1_t, 32), make_tensor(core, np.ones(2, F))
        basic.Quantize(dst, make_tensor(core, x), scales, 0, basic.QuantizeParams(1, 64, 32), config=config)
        code = int(x.astype(BF).astype(ml_dtypes.float4_e2m1fn).view(np.uint8)[0])
        assert core.ub.read(dst, np.uint8, 32).tolist() == [code * 0x11] * 32


@pytest.mark.parametrize(("is_transpose", "precision"), [(False, BF), (True, F)])
def test_per_channel_anti_quant_precision(is_transpose, precision):
    x, scale, offset = (
        make_random_numbers(I8, 1024).reshape(32, 32),
        make_normal_array(32, BF),
        make_normal_array(32, BF, 1),
    )
    info = basic.AntiQuantShapeInfo(1, 32, 1, 32)
    (y,) = call_function("AscendAntiQuant", Out(x.shape, BF), x, offset, scale, 32, info, is_transpose=is_transpose)
    scale, offset = (factor.astype(precision).reshape((-1, 1) if is_transpose else -1) for factor in (scale, offset))
    assert_bits(y.data, ((x.astype(precision) + offset) * scale).astype(BF))


def test_transposed_tokens_are_columns():
    x, scale = make_random_numbers(I8, 128).reshape(4, 32), make_normal_array(32)
    config, policy = basic.AscendAntiQuantConfig(False, True), basic.AscendAntiQuantPolicy.PER_TOKEN
    params = basic.AscendAntiQuantParam(4, 32, 128)
    assert_same(
        *call_function("AscendAntiQuant", Out(x.shape), x, scale, scale, params, config=config, policy=policy),
        x * scale,
    )


def test_dequantize_rounds_ties_away_from_zero_and_pads_rows():
    x, config = (
        np.resize([2**24 + 1, -(2**24) - 1], (2, 8)).astype(I32),
        basic.DequantizeConfig(basic.DequantizePolicy.PER_TENSOR),
    )
    assert_same(*call_function("AscendDequant", Out(x.shape), x, 1.0, basic.DequantParams(2, 8, 8)), x + np.sign(x))
    (y,) = call_function(
        "Dequantize", Out((2, 16), BF), np.sign(x), 2.0, 0, basic.DequantizeParams(2, 8), config=config
    )
    assert_same(y.astype(F), mark_indices_undefined(np.tile(2 * np.sign(x), 2), np.s_[:, 8:]))

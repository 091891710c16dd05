import numpy as np
import pytest
from ml_dtypes import bfloat16
from support import numeric_oracle
from support.tensor_fixtures import make_random_numbers, make_tensor, read_tensor, run_instruction
from support.ub_fixtures import assert_bits, expect_finding

import ascsim
from ascsim import basic
from ascsim.formats.conversion import FOUR_BIT_TYPES
from ascsim.isa.common.cast_modes import ROUNDINGS
from ascsim.isa.tensor.casts import CASTS

F, H, Mode = np.float32, np.float16, basic.RoundMode
QUICK_PAIRS = {
    "float half",
    "half int32_t",
    "bfloat16_t float",
    "int64_t float",
    "fp8_e4m3fn_t float",
    "int32_t uint8_t",
}


def generate_cast_cases():
    for (source, target), modes in CASTS.items():
        special = {"complex", "double"} & {source.kind, source.name, target.name} or source is target
        if not (
            special or source in FOUR_BIT_TYPES or target in FOUR_BIT_TYPES or f"{source} {target}" == "int32_t half"
        ):
            for mode in modes or [Mode.CAST_NONE]:
                quick = f"{source} {target}" in QUICK_PAIRS and mode in (Mode.CAST_NONE, Mode.CAST_FLOOR)
                marks = () if quick else pytest.mark.exhaustive
                yield pytest.param(source, target, mode, marks=marks, id=f"{source}-{target}-{mode.name}")


@pytest.mark.parametrize(("source", "target", "mode"), list(generate_cast_cases()))
def test_cast(source, target, mode):
    bits = np.random.default_rng(0).permutation(numeric_oracle.make_conversion_inputs(source.name))[:3001]
    rounding = ROUNDINGS[mode or Mode.CAST_RINT].value
    with ascsim.Core() as core:
        dst = core.ub.allocate(target, bits.size)
        basic.Cast(dst, make_tensor(core, bits, source), mode, bits.size)
        expected = numeric_oracle.convert_bits(
            bits, source.name, target.name, rounding, saturate=target.kind != "float"
        )
        assert_bits(read_tensor(core, dst, bits.size), expected)


def test_four_bit_values_count_as_one_element_each():
    a = make_random_numbers(H, 300, -12, 12)
    nibbles = np.clip(np.ceil(a), -8, 7).astype(np.int8)
    with ascsim.Core() as core:
        packed, unpacked = core.ub.allocate(ascsim.int4b_t, 150), core.ub.allocate(H, 300)
        basic.Cast(packed, make_tensor(core, a), Mode.CAST_CEIL, 300)
        assert_bits(read_tensor(core, packed, 150), (nibbles[0::2] & 15) | (nibbles[1::2] << 4))
        basic.Cast(unpacked, packed, Mode.CAST_NONE, 128, 2, basic.UnaryRepeatParams(1, 1, 8, 2))
        assert_bits(read_tensor(core, unpacked, 256), nibbles[:256].astype(H))
    with ascsim.Core() as core:
        packed = core.ub.allocate(ascsim.int4b_t, 150)
        with pytest.warns(ascsim.KernelWarning, match="in pairs"):
            basic.Cast(packed, make_tensor(core, a), Mode.CAST_CEIL, 299)
        assert_bits(read_tensor(core, packed, 150), (nibbles[0::2] & 15) | (np.r_[nibbles[1:-1:2], np.int8(0)] << 4))


def test_tensor_only_casts():
    a, wide = make_random_numbers(F, 100), np.random.default_rng(0).normal(0, 1e6, 100)
    assert_bits(run_instruction("Cast", a, a, Mode.CAST_FLOOR, 100), np.floor(a))
    assert_bits(run_instruction("Truncate", a, a, 100, round_mode=Mode.CAST_RINT), np.rint(a))
    assert_bits(run_instruction("Cast", a, wide, Mode.CAST_RINT, 100), wide.astype(F))
    assert_bits(run_instruction("Cast", np.zeros(100, np.int64), wide, Mode.CAST_TRUNC, 100), wide.astype(np.int64))
    with ascsim.Core() as core:
        dst = core.ub.allocate(ascsim.complex32, 50)
        basic.Cast(dst, make_tensor(core, a.view(np.complex64)), Mode.CAST_RINT, 50)
        assert_bits(read_tensor(core, dst, 50), a.astype(H))


@pytest.mark.parametrize(
    ("source", "target", "mode"),
    [(F, np.int32, Mode.CAST_ODD), (F, bfloat16, Mode.CAST_NONE), (H, F, Mode.CAST_RINT), (F, F, Mode.CAST_NONE)],
)
def test_unsupported_round_mode_is_reported(source, target, mode):
    with expect_finding("bad-argument", f"got {mode.name}") as core:
        basic.Cast(core.ub.allocate(target, 16), make_tensor(core, make_random_numbers(source, 16)), mode, 16)


def test_cast_from_double_flushes_overflows_and_saturates():
    a = np.array([1e-40, -1e-40, -0.0, -1.5 * 2.0**-127, 2.0**-126, 1e39, -1e39, np.nan])
    expected = np.array([0, 0, 0, 0x80400000, 0x00800000, 0x7F800000, 0xFF800000, 0x7F800001], np.uint32)
    assert_bits(run_instruction("Cast", np.zeros(8, F), a, Mode.CAST_TRUNC, 8), expected)
    assert_bits(
        run_instruction("Cast", np.zeros(7, bfloat16), a, Mode.CAST_RINT, 7), (expected[:7] >> 16).astype(np.uint16)
    )
    with ascsim.Core() as core:
        src, dst = make_tensor(core, a[4:]), core.ub.allocate(np.int32, 8)
        basic.SetCtrlSpr(1, startBit=59, endBit=59)
        basic.Cast(dst, src, Mode.CAST_TRUNC, 4)
        assert read_tensor(core, dst, 4).tolist() == [0, 2**31 - 1, -(2**31), 0]


def test_int32_to_half_rounds_to_float_first_and_only_add_deq_relu_saturates():
    a = np.array([2**25 + 2**14 + 1, 2**30] * 8, np.int32)  # a tie for a half, once it is a float
    with ascsim.Core() as core, np.errstate(over="ignore"):
        src, dst = make_tensor(core, a), core.ub.allocate(H, 16)
        basic.SetCtrlSpr(0, startBit=60, endBit=60)
        basic.SetDeqScale(2.0**-10)
        basic.SetDeqScale(3.0, 0, True)  # a separate variable
        expected = (a.astype(F) * F(2.0**-10)).astype(H)
        basic.Cast(dst, src, Mode.CAST_NONE, 16)
        assert_bits(read_tensor(core, dst, 16), expected)
        basic.AddDeqRelu(dst, src, make_tensor(core, 0 * a), 16)
        assert_bits(read_tensor(core, dst, 16), np.minimum(expected, H(65504)))


def test_int32_to_half_is_scaled():
    a = make_random_numbers(np.int32, 100, -(10**6), 10**6)
    with ascsim.Core() as core:
        src, dst = make_tensor(core, a), core.ub.allocate(H, 100)
        basic.SetDeqScale(0.01)
        basic.Cast(dst, src, Mode.CAST_NONE, 100)
        assert_bits(read_tensor(core, dst, 100), (a.astype(F) * F(H(0.01))).astype(H))
        basic.AddDeqRelu(dst, src, src, 100)
        assert_bits(read_tensor(core, dst, 100), np.maximum(2 * a.astype(F) * F(H(0.01)), 0).astype(H))
    with expect_finding("bad-argument", "SetDeqScale must be called first") as core:
        basic.CastDeq(core.ub.allocate(H, 100), make_tensor(core, a), 100)


@pytest.mark.parametrize("by_lane", [False, True])
def test_cast_dequant_fills_half_of_each_block(by_lane):
    a, scales, offsets = make_random_numbers(np.int16, 160, -60, 60), np.arange(16) / 4, np.arange(16) * 3
    with ascsim.Core() as core:
        dst = make_tensor(core, np.full(512, 77, np.int8))
        if by_lane:
            basic.SetDeqScale(core.ub.allocate(np.uint64, 16), basic.VdeqInfo(scales, offsets, [True] * 16))
        else:
            basic.SetDeqScale(scales := 2.5, offsets := 3, True)
        src, modes = make_tensor(core, a), {"is_vec_deq": by_lane, "half_block": by_lane}
        results = np.clip(np.rint(a.reshape(10, 16) * scales) + offsets, -128, 127)
        basic.CastDequant(dst, src, 128, 1, basic.UnaryRepeatParams(), **modes)
        expected = np.full((16, 2, 16), 77, np.int8)
        expected[:8, int(by_lane)] = results[:8]
        assert_bits(read_tensor(core, dst, 512), expected)
        basic.CastDequant(dst, src, 160, **modes)
        expected[:] = 0
        expected[:10, int(by_lane)] = results
        assert_bits(read_tensor(core, dst, 512), expected)


def test_cast_dequant_reads_the_offset_as_unsigned():
    a = np.full(128, -500, np.int16)
    with ascsim.Core() as core:
        dst = core.ub.allocate(np.uint8, 256)
        with pytest.warns(ascsim.KernelWarning, match="as unsigned"):
            basic.SetDeqScale(1.0, -3, False)
        basic.CastDequant(dst, make_tensor(core, a), 128, is_vec_deq=False, half_block=False)
        assert read_tensor(core, dst, 16).tolist() == [-256 + 509] * 16

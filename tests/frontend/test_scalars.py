"""Compares the C++ scalar types with the oracle of the instruction tests."""

import ctypes

import numpy as np
import pytest
from support import numeric_oracle as oracle

from ascsim.runtime.native_library import load_native_library
from ascsim.toolchain.build import BuildOptions, build_library

TYPES = ["half", "bfloat16_t", "fp8_e5m2_t", "fp8_e4m3fn_t", "fp4x2_e2m1_t", "fp4x2_e1m2_t", "hifloat8_t", "fp8_e8m0_t"]
SOURCE = """
#include <limits>
#include <type_traits>
using AscendC::NumericLimits;

template <class T> constexpr uint16_t get_bits(T value) { return __builtin_bit_cast(uint16_t, value); }
constexpr half one = 1.0;
template <class T, class U> constexpr bool is(U) { return std::is_same_v<T, U>; }
static_assert(std::is_trivial_v<half> && std::is_trivial_v<int4b_t> && sizeof(complex32) == 4);
static_assert(is<half>(one + one) && is<half>(2 * one) && is<float>(one * 2.0f) && is<double>(1.0 / one));
static_assert(half(2048) + one == 2048 && bfloat16_t(257) == 256 && -one < 0 && (one > 0 ? one : half(0)) == 1);
static_assert(int4b_t(-3) == -3 && int4b_t(9) == -7 && complex64(4) == complex64(4, 0) && complex32(1, 2).imag == 2);

static_assert(AscendC::CeilDivision(9, 4) == 3 && AscendC::CeilDivision(9, 0) == 0 && AscendC::AlignUp(33, 32) == 64);
static_assert(min(3, 2L) == 2 && max(one, -one) == 1);
static_assert(NumericLimits<int8_t>::Min() == -128 && NumericLimits<uint32_t>::Max() == 4294967295);
static_assert(NumericLimits<half>::Max() == 65504 && NumericLimits<half>::Lowest() == -65504);
static_assert(get_bits(NumericLimits<half>::Min()) == 0x400 && get_bits(NumericLimits<half>::DeNormMin()) == 1);
static_assert(get_bits(NumericLimits<half>::QuietNaN()) == 0x7E00);
static_assert(get_bits(NumericLimits<half>::SignalingNaN()) == 0x7D00);
static_assert(get_bits(NumericLimits<bfloat16_t>::NegativeInfinity()) == 0xFF80);
static_assert(NumericLimits<float>::Max() == std::numeric_limits<float>::max());

#define CONVERT(name, From, To) \\
    extern "C" void name(To* to, const From* from, int count) { while (count--) *to++ = *from++; }
CONVERT(double_to_half, double, half)
"""


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    path = tmp_path_factory.mktemp("scalars") / "scalars.asc"
    source = SOURCE + "".join(f"CONVERT(float_to_{t}, float, {t}) CONVERT({t}_to_float, {t}, float)\n" for t in TYPES)
    path.write_text(source)
    library = build_library([path], BuildOptions()).library
    load_native_library()

    def run(bits, source, target):
        result = np.empty(len(bits), oracle.get_dtype(target))
        pointers = (ctypes.c_void_p(array.ctypes.data) for array in (result, bits))
        ctypes.CDLL(str(library))[f"{source}_to_{target}"](*pointers, len(bits))
        return result

    return run


@pytest.mark.parametrize("name", TYPES)
def test_every_encoding_decodes_correctly(convert, name):
    bits = oracle.make_conversion_inputs(name)
    np.testing.assert_array_equal(convert(bits, name, "float"), oracle.decode_values(bits, name))


@pytest.mark.parametrize(("source", "name"), [("double", "half"), *(("float", name) for name in TYPES[:-1])])
def test_rounding_matches_instructions(convert, source, name):
    bits = oracle.make_conversion_inputs(source, 4000)
    np.testing.assert_array_equal(
        oracle.view_as_bits(convert(bits, source, name)), oracle.convert_bits(bits, source, name)
    )


def test_e8m0_keeps_the_exponent(convert):
    bits = oracle.make_conversion_inputs("bfloat16_t")
    result = convert(bits.astype(np.uint32) << 16, "float", "fp8_e8m0_t")
    np.testing.assert_array_equal(oracle.view_as_bits(result), oracle.convert_bits(bits, "bfloat16_t", "fp8_e8m0_t"))

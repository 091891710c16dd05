// The vendor compiler's built-in scalar types.
#pragma once
#include "float_formats.h"

namespace ascsim {

// There are no comparison operators: the conversion to float makes the built-in ones apply.
template <class Format>
struct Float {
    typename Format::Bits bits;

    Float() = default;
    template <class T, class = decltype(T() < 0.0)>
    constexpr Float(T value) : bits(Format::encode(static_cast<double>(value))) {}
    template <class = void>  // reads through a qualified pointer
    constexpr Float(const volatile __attribute__((opencl_generic)) Float& other) : bits(other.bits) {}
    constexpr operator float() const { return Format::decode(bits); }
    constexpr Float operator-() const { return -float(*this); }
    constexpr Float& operator++() { return *this += 1; }
    constexpr Float& operator--() { return *this -= 1; }
};

// With itself or an integer a narrow float stays narrow; with a wider float the built-in operator applies.
#define ASCSIM_FLOAT_OPERATOR(op)                                                                            \
    template <class F>                                                                                       \
    constexpr Float<F> operator op(Float<F> a, Float<F> b) { return double(a) op double(b); }                \
    template <class F, class I, class = decltype(I() % 2)>                                                   \
    constexpr Float<F> operator op(Float<F> a, I b) { return a op Float<F>(b); }                             \
    template <class F, class I, class = decltype(I() % 2)>                                                   \
    constexpr Float<F> operator op(I a, Float<F> b) { return Float<F>(a) op b; }                             \
    template <class F, class T>                                                                              \
    constexpr Float<F>& operator op##=(Float<F>& a, T b) { return a = a op b; }
ASCSIM_FLOAT_OPERATOR(+)
ASCSIM_FLOAT_OPERATOR(-)
ASCSIM_FLOAT_OPERATOR(*)
ASCSIM_FLOAT_OPERATOR(/)
#undef ASCSIM_FLOAT_OPERATOR

template <class T>
inline constexpr bool is_native_float16 = __is_same(T, _Float16) || __is_same(T, __bf16);

}  // namespace ascsim

using half = _Float16;
using bfloat16_t = __bf16;
using fp8_e5m2_t = ascsim::Float<ascsim::E5m2>;
using fp8_e4m3fn_t = ascsim::Float<ascsim::E4m3>;
using fp8_e8m0_t = ascsim::Float<ascsim::E8m0>;
using hifloat8_t = ascsim::Float<ascsim::Hifloat8>;
using fp4x2_e2m1_t = ascsim::Float<ascsim::E2m1>;
using fp4x2_e1m2_t = ascsim::Float<ascsim::E1m2>;
using float16_t = half;
using float32_t = float;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e8m0_t = fp8_e8m0_t;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;

struct int4b_t {
    uint8_t storage;

    int4b_t() = default;
    constexpr int4b_t(int32_t value) : storage(value & 0xF) {}
    constexpr operator int8_t() const { return int8_t((storage & 7) - (storage & 8)); }
};

struct int4x2_t {
    uint8_t data;
};

namespace AscendC {
using ::fp8_e8m0_t;
using ::int4b_t;

template <class T>
struct Complex {
    using EleType = T;
    T real = 0, imag = 0;

    Complex() = default;
    constexpr Complex(T real, T imag) : real(real), imag(imag) {}
    template <class U, class = decltype(T(U()))>
    constexpr Complex(U real) : real(T(real)) {}
    constexpr bool operator==(const Complex& other) const { return real == other.real && imag == other.imag; }
};
}  // namespace AscendC

using complex32 = AscendC::Complex<half>;
using complex64 = AscendC::Complex<float>;

// The scalar functions that constant expressions use, which therefore cannot be routines.
#pragma once

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

// Two type parameters, so that std::min and a user's own template are both better matches.
template <class A, class B, class = decltype(A() * B())>
constexpr auto min(A a, B b) { return b < a ? b : a; }
template <class A, class B, class = decltype(A() * B())>
constexpr auto max(A a, B b) { return a < b ? b : a; }

namespace ascsim {
template <class T>
struct Limits {  // of an integer
    static constexpr T lowest = T(T(-1) < 0 ? 1ull << (8 * sizeof(T) - 1) : 0), min_normal = lowest, max_finite = T(~lowest);
};
template <class T, class Bits, int mantissa_bits>
struct FloatLimits {
    static constexpr Bits unit = Bits(1) << mantissa_bits, exponent_mask = Bits(Bits(-1) / 2 + 1 - unit);
    static constexpr T from_bits(Bits bits) { return __builtin_bit_cast(T, bits); }
    static constexpr T min_subnormal = from_bits(1), min_normal = from_bits(unit), max_finite = from_bits(exponent_mask - 1), lowest = -max_finite;
    static constexpr T infinity = from_bits(exponent_mask), quiet_nan = from_bits(exponent_mask + unit / 2), signaling_nan = from_bits(exponent_mask + unit / 4);
};
template <> struct Limits<half> : FloatLimits<half, uint16_t, 10> {};
template <> struct Limits<bfloat16_t> : FloatLimits<bfloat16_t, uint16_t, 7> {};
template <> struct Limits<float> : FloatLimits<float, uint32_t, 23> {};
}  // namespace ascsim

namespace AscendC {
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? int32_t((int64_t(a) + b - 1) / b) : 0; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }

// Reinterprets the bits of `value` as `Bits`.
template <class T, class Bits = uint64_t>
ASCSIM_INLINE Bits GetScalarBitcodeValue(T value) { return ascsim::from_word<Bits>(ascsim::to_word(value)); }

// Granlund and Montgomery's constants: n / divisor is (n + the upper half of n * magic) >> shift.
template <class T>
constexpr void GetUintDivMagicAndShift(T& magic, T& shift, T divisor)
{
    using Wide = unsigned __int128;
    for (shift = 0; Wide(1) << shift < divisor;) ++shift;
    magic = divisor ? T((((Wide(1) << shift) - divisor) << 8 * sizeof(T)) / divisor + 1) : 0;
}

#define ASCSIM_LIMIT(name, value)                  \
    static constexpr T name() { return value; }    \
    template <class Tensor>                        \
    static ASCSIM_INLINE void name(const Tensor& dst, uint32_t count) { Duplicate(dst, name(), int32_t(count)); }

template <class T>
struct NumericLimits {
    ASCSIM_LIMIT(Max, ascsim::Limits<T>::max_finite)
    ASCSIM_LIMIT(Min, ascsim::Limits<T>::min_normal)
    ASCSIM_LIMIT(Lowest, ascsim::Limits<T>::lowest)
    ASCSIM_LIMIT(DeNormMin, ascsim::Limits<T>::min_subnormal)
    ASCSIM_LIMIT(Infinity, ascsim::Limits<T>::infinity)
    ASCSIM_LIMIT(NegativeInfinity, -ascsim::Limits<T>::infinity)
    ASCSIM_LIMIT(QuietNaN, ascsim::Limits<T>::quiet_nan)
    ASCSIM_LIMIT(SignalingNaN, ascsim::Limits<T>::signaling_nan)
};
#undef ASCSIM_LIMIT
}  // namespace AscendC

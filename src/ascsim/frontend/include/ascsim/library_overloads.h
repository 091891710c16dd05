// Overloads of C and C++ library functions for qualified pointers and for `half` and `bfloat16_t`.
#pragma once

#include <iosfwd>
#include <type_traits>

namespace ascsim {
template <class T>
inline constexpr bool is_plain_pointee = std::is_convertible_v<T*, const volatile void*>;
template <class... T>
using IfQualified = std::enable_if_t<(!is_plain_pointee<T> || ...), int>;
template <class T>
using IfNativeFloat16 = std::enable_if_t<is_native_float16<T>, int>;
}  // namespace ascsim

template <class T, class U, ascsim::IfQualified<T, U> = 0>
ASCSIM_INLINE T* memcpy(T* destination, const U* source, size_t size) { return __builtin_memcpy(destination, source, size), destination; }
template <class T, class U, ascsim::IfQualified<T, U> = 0>
ASCSIM_INLINE T* memmove(T* destination, const U* source, size_t size) { return __builtin_memmove(destination, source, size), destination; }
template <class T, ascsim::IfQualified<T> = 0>
ASCSIM_INLINE T* memset(T* destination, int value, size_t size) { return __builtin_memset(destination, value, size), destination; }

namespace std {
using ::memcpy, ::memmove, ::memset;

// The 16-bit floats convert equally well to float, double and long double, so these calls would be ambiguous.
template <class Char, class Traits, class T, ascsim::IfNativeFloat16<T> = 0>
basic_ostream<Char, Traits>& operator<<(basic_ostream<Char, Traits>& stream, T value) { return stream << float(value); }

#define ASCSIM_AS_FLOAT(name, builtin) \
    template <class T, ascsim::IfNativeFloat16<T> = 0> auto name(T value) { return __builtin_##builtin(float(value)); }
ASCSIM_AS_FLOAT(abs, fabsf) ASCSIM_AS_FLOAT(fabs, fabsf) ASCSIM_AS_FLOAT(sqrt, sqrtf) ASCSIM_AS_FLOAT(exp, expf)
ASCSIM_AS_FLOAT(log, logf) ASCSIM_AS_FLOAT(tanh, tanhf) ASCSIM_AS_FLOAT(floor, floorf) ASCSIM_AS_FLOAT(ceil, ceilf)
ASCSIM_AS_FLOAT(round, roundf) ASCSIM_AS_FLOAT(isnan, isnan) ASCSIM_AS_FLOAT(isinf, isinf) ASCSIM_AS_FLOAT(isfinite, isfinite)
#undef ASCSIM_AS_FLOAT
}  // namespace std

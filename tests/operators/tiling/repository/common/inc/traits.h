#pragma once

#include <cstdint>

int64_t DivideUp(int64_t dividend, int64_t divisor);

// g++ selects the first specialization for Marked<T>. clang 22 finds the two ambiguous.
template <class T> struct Marked {};
template <class... T> struct Rank;
template <class T> struct Rank<Marked<T>> { static constexpr int value = 1; };
template <typename U, template <typename, int...> typename T> struct Rank<T<U>> { static constexpr int value = 2; };

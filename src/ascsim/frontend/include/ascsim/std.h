// AscendC::Std is the standard library, apart from the few functions whose meaning differs.
#pragma once

#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

namespace AscendC::Std {

using std::declval, std::forward, std::move, std::integer_sequence, std::index_sequence, std::make_integer_sequence,
    std::make_index_sequence;
using std::tuple, std::tuple_size, std::tuple_size_v, std::tuple_element, std::get, std::make_tuple, std::tie, std::forward_as_tuple;
using std::integral_constant, std::bool_constant, std::true_type, std::false_type, std::void_t;

#define ASCSIM_USING_PREDICATE(name) using std::is_##name, std::is_##name##_v;
#define ASCSIM_USING_TRANSFORM(name) using std::name, std::name##_t;
ASCSIM_USING_PREDICATE(array) ASCSIM_USING_PREDICATE(base_of) ASCSIM_USING_PREDICATE(class) ASCSIM_USING_PREDICATE(const) ASCSIM_USING_PREDICATE(convertible) ASCSIM_USING_PREDICATE(function)
ASCSIM_USING_PREDICATE(integral) ASCSIM_USING_PREDICATE(lvalue_reference) ASCSIM_USING_PREDICATE(pointer) ASCSIM_USING_PREDICATE(reference) ASCSIM_USING_PREDICATE(rvalue_reference)
ASCSIM_USING_PREDICATE(same) ASCSIM_USING_PREDICATE(union) ASCSIM_USING_PREDICATE(void)
ASCSIM_USING_TRANSFORM(add_const) ASCSIM_USING_TRANSFORM(add_cv) ASCSIM_USING_TRANSFORM(add_lvalue_reference) ASCSIM_USING_TRANSFORM(add_pointer)
ASCSIM_USING_TRANSFORM(add_rvalue_reference) ASCSIM_USING_TRANSFORM(add_volatile) ASCSIM_USING_TRANSFORM(conditional) ASCSIM_USING_TRANSFORM(decay)
ASCSIM_USING_TRANSFORM(enable_if) ASCSIM_USING_TRANSFORM(remove_const) ASCSIM_USING_TRANSFORM(remove_cv) ASCSIM_USING_TRANSFORM(remove_extent)
ASCSIM_USING_TRANSFORM(remove_pointer) ASCSIM_USING_TRANSFORM(remove_reference) ASCSIM_USING_TRANSFORM(remove_volatile)
#undef ASCSIM_USING_PREDICATE
#undef ASCSIM_USING_TRANSFORM

template <class T>
using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;
template <class T, class U>
using IsSame = bool_constant<is_same_v<T, U>>;
template <size_t value>
using Int = integral_constant<size_t, value>;
template <class T, class... Candidates>
inline constexpr bool is_one_of_v = (is_same_v<T, Candidates> || ...);
template <class T>
inline constexpr bool is_floating_point_v = std::is_floating_point_v<T> || is_one_of_v<remove_cv_t<T>, half, bfloat16_t>;
template <class T>
struct is_floating_point : bool_constant<is_floating_point_v<T>> {};

template <class T, class U>
constexpr T min(T a, U b) { return a < b ? a : b; }
template <class T, class U>
constexpr T max(T a, U b) { return a > b ? a : b; }
template <class T, class U>
constexpr auto ceil_division(T a, U b) { return (a + b - 1) / b; }
template <class T, class U>
constexpr auto ceil_align(T a, U b) { return ceil_division(a, b) * b; }
template <class T>
constexpr T abs(T value) { return value <= T(0) ? T(T(0) - value) : value; }
template <class T>
T sqrt(T value) { return T(__builtin_sqrt(value)); }

}  // namespace AscendC::Std

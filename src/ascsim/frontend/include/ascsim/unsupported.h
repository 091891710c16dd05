// Declarations for cube code, which builds and reports `unsupported` if it runs.
// frontend/passes/unsupported_names.py generates the regular ones from the definitions here.
#pragma once

namespace ascsim {

[[noreturn]] ASCSIM_INLINE void report_unsupported(const char* feature)
{
    ascsim_core ? op::report_unsupported(feature) : void(host_call("report_unsupported", feature));
    __builtin_trap();
}

// An argument, field or result of a function that is not modeled. It accepts any value and cannot be read.
// As a parameter it needs a user-defined conversion, so a user's own function of the same name is the better match.
struct AnyValue {
    template <class... A>
    constexpr AnyValue(const A&...) {}
    ASCSIM_INLINE operator int64_t() const { report_unsupported("cube code (a value of its interface)"); }
    template <class T, class = std::enable_if_t<std::is_pointer_v<T>>>
    ASCSIM_INLINE operator T() const { return T(operator int64_t()); }
    template <class T> constexpr void operator+=(const T&) {}
    template <class T> constexpr void operator-=(const T&) {}
    template <class T> constexpr void operator*=(const T&) {}
    constexpr AnyValue& operator[](size_t) { return *this; }
};

#define ASCSIM_UNSUPPORTED_FUNCTION(name, feature) \
    ASCSIM_INLINE ::ascsim::AnyValue name(ASCSIM_ANY_PARAMETERS) { ::ascsim::report_unsupported(feature); }

}  // namespace ascsim

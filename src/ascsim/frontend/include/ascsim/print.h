// printf and assert. On a core their arguments go to Python with their types; in host code they are the C library's.
#pragma once

#include <cstdio>

extern "C" void __assert_fail(const char*, const char*, unsigned, const char*) noexcept __attribute__((noreturn));

namespace ascsim {

// machine/device_printf.py reads these.
struct PrintArgument : layout::PrintArgument {
    PrintArgument() : layout::PrintArgument{} {}
    template <class T>
    ASCSIM_INLINE PrintArgument(T value)
    {
        using layout::PrintKind;
        size = sizeof(T);
        if constexpr (std::is_pointer_v<T>) {
            constexpr bool is_text = std::is_convertible_v<T, const ASCSIM_ANY char*>;
            constexpr bool is_ub = std::is_convertible_v<T, const volatile ASCSIM_UBUF void*>;
            kind = uint32_t(is_text ? PrintKind::TEXT : PrintKind::UNSIGNED), word = uint64_t(value);
            if (!is_text) word = is_ub ? uint32_t(word) : ascsim_ir_generic_to_integer((void*)word);
        } else if constexpr (std::is_floating_point_v<T> || is_native_float16<T> || std::is_class_v<T>) {
            kind = uint32_t(PrintKind::FLOAT), word = to_word(double(value));
        } else {
            kind = uint32_t(std::is_signed_v<T> ? PrintKind::SIGNED : PrintKind::UNSIGNED), word = uint64_t(value);
        }
    }
};

template <class... A>
ASCSIM_INLINE void assertion_failed(const char* file, int line, const char* condition, const char* format = "", A... arguments)
{
    const PrintArgument packed_arguments[] = {arguments..., {}};
    if (ascsim_core) op::assertion_failed(file, line, condition, format, packed_arguments, sizeof...(A));
    __assert_fail(condition, file, line, nullptr);
}

}  // namespace ascsim

template <class... A>
ASCSIM_INLINE int ascsim_printf(const ASCSIM_ANY char* format, A... arguments)
{
    if (!ascsim_core) return (printf)((const char*)format, ascsim::widen(arguments)...);
    const ascsim::PrintArgument packed_arguments[] = {arguments..., {}};
    ascsim::op::print((const char*)format, packed_arguments, sizeof...(A));
    return 0;
}

namespace std {
using ::ascsim_printf;
}

namespace AscendC {
using ::ascsim_printf;

template <class T, template <class> class Tensor>
ASCSIM_INLINE void DumpTensor(const Tensor<T>& tensor, uint32_t desc, uint32_t count, const ShapeInfo& shape)
{
    ascsim::op::DumpTensor(tensor, desc, count, &shape.shapeDim);
}
}  // namespace AscendC

// A macro, since the C library's printf is the best overload for a call with only a format.
#undef printf
#define printf(...) ascsim_printf(__VA_ARGS__)
#define PRINTF(...) ascsim_printf(__VA_ARGS__)
// A device build discards these with their arguments, which may use names that exist only in a CPU build.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define DEBUG_CODE(...)
#define KERNEL_LOG(...)
#define TRACE_START(...)
#define TRACE_STOP(...)
#define ascendc_assert(condition, ...) \
    ((condition) ? void(0) : ::ascsim::assertion_failed(__FILE__, __LINE__, #condition, ##__VA_ARGS__))

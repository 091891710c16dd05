// The basis of the generated declarations: the routine call, and the storage of operands.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "ascsim/generated_address_spaces.h"
#include "ascsim/generated_layout.h"
#include "ascsim/scalars.h"
#include "ascsim/tiling_methods.h"

// Inlined even without optimization, so that a routine's return address lies in the user's function.
#define ASCSIM_INLINE inline __attribute__((always_inline))

// Accesses through pointers are checked (codegen/tsan_callbacks.py), except in the code that passes the host's arguments on.
#define ASCSIM_UNCHECKED __attribute__((no_sanitize("thread")))

// The current core. The accessor is uninstrumented, and the value is constant during any function call.
extern "C" __thread void* const ascsim_core __attribute__((tls_model("initial-exec")));
ASCSIM_UNCHECKED __attribute__((const, noinline)) inline void* ascsim_read_core() { return ascsim_core; }
#define ascsim_core ascsim_read_core()

namespace ascsim {

// Never defined in C++: the linker step generates a routine for the template arguments of each undefined symbol.
// `nomerge` preserves the source line of each call.
template <long... keys>
__attribute__((nomerge, visibility("hidden"))) uint64_t routine(...) noexcept;

template <class T>
struct Identity {
    using type = T;
};

template <class T> struct WithoutAddressSpace : Identity<T> {};
template <class T> struct WithoutAddressSpace<ASCSIM_UBUF T> : Identity<T> {};
#ifndef ASCSIM_GENERIC_GM
template <class T> struct WithoutAddressSpace<ASCSIM_GM T> : Identity<T> {};
#endif

template <class Record>
inline constexpr Record defaults{};

// Specialized by the generated header for each element type.
template <class T>
inline constexpr long element_code = -1;

template <class T>
struct Element {
    static constexpr long code = element_code<T>;
    static_assert(code >= 0, "this is not an element type of the Ascend 950");
};
template <class T> struct Element<const T> : Element<T> {};
template <class T> struct Element<volatile T> : Element<T> {};
template <class T> struct Element<const volatile T> : Element<T> {};

template <class T>
ASCSIM_INLINE uint64_t to_word(T value) {
    uint64_t word = 0;
    __builtin_memcpy(&word, &value, sizeof value);
    return word;
}

template <class T>
ASCSIM_INLINE T from_word(uint64_t word) {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &word, sizeof value);
    return value;
}

// `half` and `bfloat16_t` convert to each other only through float.
template <class T>
ASCSIM_INLINE constexpr decltype(auto) widen(const T& value)
{
    if constexpr (is_native_float16<__remove_cv(typename WithoutAddressSpace<T>::type)>) return float(value); else return value;
}

template <class T, class U>
ASCSIM_INLINE constexpr T convert(const U& value)
{
    if constexpr (__is_constructible(T, const U&)) return static_cast<T>(value); else return static_cast<T>(widen(value));
}

// See passes/casts.py.
template <class T>
struct CastIntermediateOf : Identity<T> {};
template <> struct CastIntermediateOf<half> : Identity<double> {};
template <> struct CastIntermediateOf<bfloat16_t> : Identity<double> {};
template <class T>
using CastIntermediate = typename CastIntermediateOf<T>::type;

// A scalar operand accepts any value that can be cast to the element type.
template <class T>
struct Scalar {
    T value;
    template <class U, class = decltype(static_cast<T>(widen(*static_cast<U*>(nullptr))))>
    ASCSIM_INLINE Scalar(const U& source) : value(convert<T>(source)) {}
};

namespace op {
ASCSIM_INLINE void initialize_register(const volatile void* slot, uint32_t line);
ASCSIM_INLINE void initialize_mask(const volatile void* slot);
}  // namespace op

struct Unwritten {};  // marks a value that a routine is about to fill
enum class Line : uint32_t {};  // where a register is declared

struct alignas(64) RegisterSlot : layout::RegisterSlot {};
static_assert(sizeof(RegisterSlot) == sizeof(layout::RegisterSlot));

template <class T, int count = 1>
struct Registers {
    RegisterSlot reg[count];
    ASCSIM_INLINE Registers(Line line = Line(__builtin_LINE())) {
        op::initialize_register(reg, uint32_t(line));
        if (count == 2) op::initialize_register(reg + 1, uint32_t(line));
    }
    template <class U>  // `(vector_int32_t)other` keeps the bits
    ASCSIM_INLINE explicit Registers(const Registers<U, count>& other) { __builtin_memcpy(reg, other.reg, sizeof reg); }
};

// The part of a LocalTensor or GlobalTensor that routines read.
template <class T>
struct LocalSpan {
    // The default address is outside UB.
    T* ascsim_address = reinterpret_cast<T*>(layout::kUntagged << layout::kTagShift | layout::kUnassignedAddress);
    uint64_t ascsim_bytes = 0;
};
template <class T>
struct GlobalSpan {
    T* ascsim_address = nullptr;
    uint64_t ascsim_bytes = 0;
};

}  // namespace ascsim

namespace AscendC {
namespace Reg {
struct DefaultType {};

struct alignas(32) MaskReg : ascsim::layout::MaskSlot {
    ASCSIM_INLINE MaskReg() { ascsim::op::initialize_mask(this); }
    ASCSIM_INLINE explicit MaskReg(ascsim::Unwritten) {}
};
static_assert(sizeof(MaskReg) == sizeof(ascsim::layout::MaskSlot));
}  // namespace Reg
namespace MicroAPI = Reg;
}  // namespace AscendC

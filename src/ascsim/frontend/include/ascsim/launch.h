// The expansion of `kernel<<<blocks, ub, stream>>>(arguments)`, and the table of entry points that Python reads.
#pragma once

#include <cstdint>
#include <type_traits>

#include "ascsim/host_call.h"

namespace ascsim {

inline void begin_block() { op::begin_block(); }
inline void end_block() { op::end_block(); }

// The parameter list of an overloaded name, or of a template with undeduced arguments.
struct NoSignature {};

struct TakeAddress {
    template <class R, class... A>
    auto operator()(R (*function)(A...)) const { return function; }
};

template <class Address>
auto get_function_pointer(Address address)
{
    if constexpr (std::is_invocable_v<Address, TakeAddress>) {
        return address(TakeAddress{});
    } else {
        return static_cast<void (*)(NoSignature)>(nullptr);
    }
}

// Host code has no `__gm__` pointers, so a launch converts its pointers, `void*` included.
template <class T>
struct GmArgument {
    __gm__ T* pointer;
    ASCSIM_INLINE GmArgument(ASCSIM_ANY T* pointer) : pointer((__gm__ T*)pointer) {}
    template <class Void, class = std::enable_if_t<std::is_void_v<Void>>>
    ASCSIM_INLINE GmArgument(Void* pointer) : pointer((__gm__ T*)pointer) {}
    ASCSIM_INLINE operator __gm__ T*() const { return pointer; }
};
template <class Parameter> struct HostArgument : Identity<Parameter> {};
template <class T> struct HostArgument<__gm__ T*> : Identity<GmArgument<T>> {};

template <class A, class = void> struct AsGm : Identity<A> {};
template <class T> struct AsGm<T*, std::enable_if_t<std::is_convertible_v<T*, const volatile void*>>> : Identity<__gm__ T*> {};

// A pointer into a device allocation gets the tag of that allocation, which then bounds its accesses.
template <class A>
ASCSIM_INLINE ASCSIM_UNCHECKED decltype(auto) tag_argument(A& argument)
{
    if constexpr (std::is_pointer_v<A>) return (A)op::tag_global_address((uint64_t)argument); else return argument;
}
template <class T>
ASCSIM_INLINE ASCSIM_UNCHECKED __gm__ T* tag_argument(GmArgument<T>& argument) { return tag_argument(argument.pointer); }

// In a Python process, the runtime looks up the tensor that each pointer belongs to.
template <class A>
ASCSIM_INLINE uint64_t get_argument_address(const A& argument)
{
    if constexpr (std::is_pointer_v<A>) return (uint64_t)argument; else return 0;
}
template <class T>
ASCSIM_INLINE uint64_t get_argument_address(const GmArgument<T>& argument) { return (uint64_t)argument.pointer; }

template <class Call, class... A>
ASCSIM_INLINE ASCSIM_UNCHECKED void call_with_lvalues(const Call& call, A&&... arguments) { call(arguments...); }

template <class Call, class... Parameter>
struct Launcher {
    Call call;
    void (*function)(Parameter...);
    uint64_t block_count, ub_bytes, stream;
#ifdef ASCSIM_PURE_SIMT
    ThreadShape shape;
#endif

    // An ordinary call on each core keeps overloads, deduction and default arguments.
    template <class... A, class = std::invoke_result_t<const Call&, A&...>>
    ASCSIM_INLINE void operator()(A... arguments) const { start([&]() ASCSIM_UNCHECKED { call_with_lvalues(call, tag_argument(arguments)...); }, get_argument_address(arguments)...); }

    template <class... A, std::enable_if_t<!std::is_invocable_v<const Call&, A&...> &&
                                           std::is_invocable_v<const Call&, typename AsGm<A>::type&...>, int> = 0>
    ASCSIM_INLINE void operator()(A... arguments) const { (*this)((typename AsGm<A>::type)arguments...); }

    // NULL, 0, `void*` and braced lists convert only where the parameter's type is known.
    ASCSIM_INLINE void operator()(typename HostArgument<Parameter>::type... arguments) const { start([&]() ASCSIM_UNCHECKED { function(tag_argument(arguments)...); }, get_argument_address(arguments)...); }

    template <class Body, class... Address>
    ASCSIM_INLINE void start(const Body& body, Address... address) const
    {
#ifdef ASCSIM_PURE_SIMT
        start_blocks([&]() ASCSIM_UNCHECKED { run_threads(shape.grid, shape.block, shape.site, body); }, address...);
#else
        start_blocks(body, address...);
#endif
    }

    template <class Body, class... Address>
    ASCSIM_INLINE void start_blocks(const Body& body, Address... address) const
    {
        const uint64_t addresses[] = {address..., 0};
        void (*thunk)(const void*) = [](const void* closure) ASCSIM_UNCHECKED { (*static_cast<const Body*>(closure))(); };
        host_call("launch", &begin_block, thunk, &end_block, &body, block_count, ub_bytes, stream, addresses, sizeof...(address));
    }
};

template <class Call, class... Parameter>
Launcher(Call, void (*)(Parameter...), uint64_t, uint64_t, uint64_t) -> Launcher<Call, Parameter...>;

#ifdef ASCSIM_PURE_SIMT
template <class Call, class Address, class Size = int>
ASCSIM_INLINE auto launch(Call call, Address address, dim3 grid, dim3 block, Size ub_bytes = 0, const void* stream = nullptr)
{
    const uint64_t block_count = __builtin_elementwise_min(1.0 * grid.x * grid.y * grid.z, 0x1p62);
    Launcher launcher{call, get_function_pointer(address), block_count, (uint64_t)ub_bytes, (uint64_t)stream};
    launcher.shape = {grid, block, get_return_address()};
    return launcher;
}
#else
template <class Call, class Address, class Size>
void launch(Call, Address, dim3, dim3, Size, const void*)
{
    static_assert(!sizeof(Size), "a launch <<<grid, block, ub_bytes, stream>>> needs the option --enable-simt");
}

template <class Call, class Address, class Size = int>
auto launch(Call call, Address address, int64_t block_count, Size ub_bytes = 0, const void* stream = nullptr)
{
    return Launcher{call, get_function_pointer(address), (uint64_t)block_count, (uint64_t)ub_bytes, (uint64_t)stream};
}
#endif

// Selects the overload that returns void, which distinguishes a kernel `sqrt<1>` from the math function.
template <class... A>
constexpr auto only_kernel(void (*function)(A...)) { return function; }

// The rest is read by api/kernels/entry_table.py.

template <class T>
const char* get_type_name() { return __PRETTY_FUNCTION__; }

// 'f'loating, signed 'i'nteger, 'u'nsigned, 'b'ool, 'v'oid or incomplete, plain 's'truct, or 'x' for anything else.
template <class T, class = void>
struct TypeTraits {
    static constexpr char kind = 'v';
    static constexpr uint32_t size = 0;
};

template <class T>
struct TypeTraits<T, std::void_t<decltype(sizeof(T))>> {
    using Number = typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>, std::remove_cv<T>>::type;
    static constexpr char kind = std::is_same_v<Number, bool>  ? 'b'
                                 : std::is_floating_point_v<T> ? 'f'
                                 : std::is_integral_v<Number>  ? (std::is_signed_v<Number> ? 'i' : 'u')
                                 : std::is_trivially_copyable_v<T> ? 's' : 'x';
    static constexpr uint32_t size = sizeof(T);
};

using layout::ParameterInfo;

template <class A, class T = std::decay_t<A>, class Pointee = std::remove_pointer_t<T>>
ParameterInfo describe_parameter()
{
    using Unqualified = std::remove_cv_t<typename WithoutAddressSpace<Pointee>::type>;
    return {get_type_name<Unqualified>(), element_code<Unqualified>, TypeTraits<Unqualified>::size, TypeTraits<Unqualified>::kind,
            std::is_pointer_v<T>, std::is_const_v<Pointee>};
}

// The arguments are packed without padding, and are read from left to right.
template <class A>
struct Unpacked {
    using T = std::decay_t<A>;
    alignas(T) char bytes[sizeof(T)];
    ASCSIM_UNCHECKED Unpacked(const char*& packed) { __builtin_memcpy(bytes, packed, sizeof(T)), packed += sizeof(T); }
    A get() { return static_cast<A&&>(*reinterpret_cast<std::remove_reference_t<A>*>(bytes)); }
};

template <class Address, class R, class... A>
struct Thunk {
    static inline R (*function)(A...);
    ASCSIM_UNCHECKED Thunk(Unpacked<A>... arguments) { function(arguments.get()...); }
    ASCSIM_UNCHECKED static void call(const void* start)
    {
        const auto call_function = [start]() ASCSIM_UNCHECKED {
            [[maybe_unused]] auto packed = static_cast<const char*>(start);
            Thunk{Unpacked<A>(packed)...};
        };
#ifdef ASCSIM_PURE_SIMT
        const uint32_t* shape = get_simt_state()->shape;
        run_threads({shape[0], shape[1], shape[2]}, {shape[3], shape[4], shape[5]}, 0, call_function);
#else
        call_function();
#endif
    }
};

struct Entry;

} // namespace ascsim

extern "C" {
__attribute__((weak, visibility("default"))) ascsim::Entry* ascsim_entries = nullptr;
}

struct ascsim::Entry : layout::Entry {
    template <class Address>
    Entry(const char* name, char role, Address address) : layout::Entry{name, role, ascsim_entries, begin_block, nullptr, end_block}
    {
        ascsim_entries = this;
        if constexpr (std::is_invocable_v<Address, TakeAddress>) {
            bind<Address>(address(TakeAddress{}));
        }
    }

    template <class Address, class R, class... A>
    void bind(R (*function)(A...))
    {
        static const ParameterInfo descriptions[] = {describe_parameter<A>()..., {}};
        parameters = descriptions, parameter_count = sizeof...(A);
        if constexpr ((std::is_trivially_copyable_v<std::decay_t<A>> && ...)) {
            Thunk<Address, R, A...>::function = function;
            body = Thunk<Address, R, A...>::call;
        }
    }
};

// `K<<<CONFIG>>>(ARGUMENTS)` is `::ascsim::launch(ASCSIM_CALLEE(K), CONFIG)(ARGUMENTS)`.
#define ASCSIM_ADDRESS(...) (auto ascsim_take) -> decltype(ascsim_take(__VA_ARGS__)) { return ascsim_take(__VA_ARGS__); }
#define ASCSIM_CALLEE(...) \
    [&](auto&... ascsim_a) ASCSIM_UNCHECKED -> decltype(__VA_ARGS__(ascsim_a...)) { __VA_ARGS__(ascsim_a...); }, [&] ASCSIM_ADDRESS(__VA_ARGS__)

// At namespace scope: `ASCSIM_ENTRY("name", &function)`. The other two also record the function's role.
#define ASCSIM_ENTRY(name, ...) ASCSIM_ENTRY_AT(__COUNTER__, name, '?', __VA_ARGS__)
#define ASCSIM_KERNEL_ENTRY(name, ...) ASCSIM_ENTRY_AT(__COUNTER__, name, 'k', __VA_ARGS__)
#define ASCSIM_VF_ENTRY(name, ...) ASCSIM_ENTRY_AT(__COUNTER__, name, 'v', __VA_ARGS__)
#define ASCSIM_ENTRY_AT(...) ASCSIM_ENTRY_NUMBERED(__VA_ARGS__)
#define ASCSIM_ENTRY_NUMBERED(number, name, role, ...) \
    static ::ascsim::Entry ascsim_entry_##number(name, role, [] ASCSIM_ADDRESS(__VA_ARGS__));

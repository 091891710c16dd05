// Starts the threads of a SIMT VF or kernel. simt.h has what the threads call.
#pragma once

namespace cce {
struct dim3 {
    uint32_t x, y, z;
    constexpr dim3(int64_t x = 1, int64_t y = 1, int64_t z = 1) : x(x), y(y), z(z) {}
};
}  // namespace cce
using cce::dim3;

namespace ascsim {

ASCSIM_INLINE __attribute__((nodebug)) const layout::SimtState* get_simt_state()
{
    return reinterpret_cast<const layout::SimtState*>(static_cast<const char*>(ascsim_core) + layout::kSimtStateOffset);
}

// It is not inlined into the loop, since the compiler takes threadIdx for a constant.
template <class Body>
ASCSIM_UNCHECKED __attribute__((noinline)) void run_thread(const Body& body) { body(); }

// The entry of each fiber; see machine/threads/scheduler.py.
template <class Body>
ASCSIM_UNCHECKED void run_thread_loop(const void* closure)
{
    while (op::start_next_thread()) run_thread(*static_cast<const Body*>(closure));
}

template <class Body>
ASCSIM_INLINE void run_threads(dim3 grid, dim3 block, uint64_t site, const Body& body)
{
    op::enter_vf();  // a VfScope would be compiled as a SIMD VF
    const layout::ThreadLaunch launch{{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, run_thread_loop<Body>, &body, site};
    op::begin_threads(&launch);
    run_thread_loop<Body>(&body);
    op::end_threads();
    op::leave_vf();
}

template <class A>
ASCSIM_INLINE void check_thread_argument(const A& argument, uint32_t number)
{
    if constexpr (std::is_convertible_v<A, const volatile void*> && std::is_pointer_v<std::decay_t<A>>) {
        op::check_thread_argument(uint64_t(argument), number);
    }
}

// The second and later parameters of `<<<...>>>` in a SIMT kernel.
struct ThreadShape {
    dim3 grid, block;
    uint64_t site = 0;
};

__attribute__((noinline)) inline uint64_t get_return_address() { return uint64_t(__builtin_return_address(0)); }

}  // namespace ascsim

namespace AscendC::Simt {
using Dim3 = dim3;

template <auto function, class... A>
ASCSIM_INLINE void VF_CALL(Dim3 threads, A&&... arguments)
{
    [[maybe_unused]] uint32_t number = 0;
    (ascsim::check_thread_argument(arguments, ++number), ...);
    ascsim::run_threads(0, threads, 0, [&]() ASCSIM_UNCHECKED { function(arguments...); });
}
}  // namespace AscendC::Simt

template <auto function, class... A>
ASCSIM_INLINE std::enable_if_t<!std::is_invocable_v<decltype(function), dim3, A&...>> asc_vf_call(dim3 threads, A&&... arguments)
{
    AscendC::Simt::VF_CALL<function>(threads, arguments...);
}

// ACLRT_LAUNCH_KERNEL, for plain C++11 that knows only a kernel's name. launch_functions.h has the other side.
#pragma once

#include <cstdint>
#include <type_traits>

namespace ascsim {

// An argument in both forms that the kernel's parameter may need.
struct LaunchArgument {
    uint64_t integer;
    double real;

    LaunchArgument(const volatile void* pointer) : integer(uint64_t(pointer)), real(0) {}
    template <class T, class = typename std::enable_if<std::is_arithmetic<T>::value || std::is_enum<T>::value>::type>
    LaunchArgument(T value) : integer(std::is_floating_point<T>::value ? int64_t(value) : uint64_t(value)), real(double(value)) {}
};

}  // namespace ascsim

#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
#define ASCSIM_DECLARE_LAUNCH(kernel)                                                                          \
    extern "C" void ascsim_launch_##kernel(uint32_t, void*, const ::ascsim::LaunchArgument*);                  \
    template <class... A>                                                                                      \
    uint32_t aclrtlaunch_##kernel(uint32_t block_count, void* stream, A... arguments)                          \
    {                                                                                                          \
        const ::ascsim::LaunchArgument list[] = {sizeof...(A), arguments...};                                  \
        return ascsim_launch_##kernel(block_count, stream, list), 0;                                           \
    }

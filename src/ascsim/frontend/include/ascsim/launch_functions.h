// In a source with this header, passes/entry_points.py defines the function that aclrt_launch.h calls for each kernel.
#pragma once

#include "ascsim/aclrt_launch.h"

namespace ascsim_launch_functions {}

namespace ascsim {

// The host passes a struct by pointer.
template <class Parameter>
ASCSIM_UNCHECKED Parameter convert_launch_argument(const LaunchArgument& argument)
{
    if constexpr (std::is_class_v<Parameter>) return *(const Parameter*)argument.integer;
    else if constexpr (std::is_floating_point_v<Parameter> || is_native_float16<Parameter>) return Parameter(argument.real);
    else return (Parameter)argument.integer;
}

// The first of `arguments` is the number of the others.
template <class... Parameter>
void launch_with_arguments(void (*kernel)(Parameter...), uint32_t block_count, void* stream, const LaunchArgument* arguments)
{
    if (arguments->integer != sizeof...(Parameter)) report_unsupported("an ACLRT_LAUNCH_KERNEL call whose argument count differs from the kernel's");
    std::apply(Launcher{kernel, kernel, block_count, 0, uint64_t(stream)}, std::tuple<Parameter...>{convert_launch_argument<Parameter>(*++arguments)...});
}

}  // namespace ascsim

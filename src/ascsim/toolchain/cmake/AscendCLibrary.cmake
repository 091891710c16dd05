# What include(ascendc.cmake) does: a C++ project builds kernels with ascendc_library and calls ACLRT_LAUNCH_KERNEL.
string(TOLOWER "${SOC_VERSION}" ascsim_soc_version)
if(SOC_VERSION AND NOT ascsim_soc_version MATCHES "^ascend(950|910_95)")
  message(FATAL_ERROR "SOC_VERSION is ${SOC_VERSION}, but ascsim models only the Ascend 950. Add -DSOC_VERSION=Ascend950.")
endif()

include("${ASCSIM_MODULE_DIR}/ASCPackage.cmake")
enable_language(ASC)

if(NOT TARGET host_intf_pub)
  add_library(host_intf_pub INTERFACE)
  target_link_libraries(host_intf_pub INTERFACE ascendcl)
endif()

# Write aclrtlaunch_<kernel>.h for each kernel that the sources name. The compiler derives the parameter types.
function(ascsim_add_launch_functions target)
  set(directory "${CMAKE_BINARY_DIR}/include/${target}")
  foreach(source IN LISTS ARGN)
    get_filename_component(source "${source}" ABSOLUTE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    file(READ "${source}" text)
    string(REGEX MATCHALL "__global__[^;{}]*void[ \t\r\n]+[A-Za-z0-9_]+" heads "${text}")
    foreach(head IN LISTS heads)
      string(REGEX MATCH "[A-Za-z0-9_]+$" kernel "${head}")
      file(CONFIGURE OUTPUT "${directory}/aclrtlaunch_${kernel}.h"
           CONTENT "#pragma once\n#include \"ascsim/aclrt_launch.h\"\nASCSIM_DECLARE_LAUNCH(${kernel})\n")
    endforeach()
  endforeach()
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${directory}>")
  target_compile_options(${target} PRIVATE "SHELL:-include ascsim/launch_functions.h")
endfunction()

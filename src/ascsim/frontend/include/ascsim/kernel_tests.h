// The harness of the vendor's kernel tests on a CPU, tikicpulib.h.
#pragma once

// Kernel tests rely on these transitive includes.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "ascsim/assertion.h"
#include "ascsim/secure_c.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE };

namespace ascsim {

// Until a test sets it, the kernel's own type decides which cores run.
inline KernelMode kernel_mode = KernelMode::AIV_MODE;

ASCSIM_INLINE void enter_kernel_mode()
{
    if (kernel_mode != KernelMode::AIV_MODE) op::set_kernel_type(1, kernel_mode == KernelMode::MIX_MODE ? 2 : 0);
}

}  // namespace ascsim

namespace AscendC {

ASCSIM_INLINE void* GmAlloc(size_t size) { return reinterpret_cast<void*>(ascsim::host_call(__func__, size)); }
ASCSIM_INLINE void GmFree(void* memory) { ascsim::host_call(__func__, memory); }
inline void SetKernelMode(KernelMode mode) { ascsim::kernel_mode = mode; }

}  // namespace AscendC

#define ICPU_SET_TILING_KEY(key) void(g_tilingKey = (key))
#define ICPU_RUN_KF(kernel, blocks, ...)                                                      \
    ::ascsim::launch([&](auto&... ascsim_a) ASCSIM_UNCHECKED -> decltype(void(kernel(ascsim_a...))) { \
        ::ascsim::enter_kernel_mode(), kernel(ascsim_a...);                                   \
    }, nullptr, blocks)(__VA_ARGS__), void(::ascsim::host_call("aclrtSynchronizeDevice"))

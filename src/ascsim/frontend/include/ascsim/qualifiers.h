// The vendor's function qualifiers. They have no effect, except for those that markers.h passes to the rewriter.
#pragma once

#define __aicore__
#define __callee__
#define __host__
#define __host_aicore__
#define __kfc_workspace__
#define __simd_callee__
#define __no_simd_vf_fusion__
#define __disable_kernel_type_autoinfer__
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __sk__
#define __vector__
#define __mix__(cube, vector)
#define __schedmode__(mode)
#define __launch_bounds__(...)
#define __maxnreg__(count)
#define ASCENDC_AICORE
#define ASCENDC_HOST
#define ASCENDC_HOST_AICORE
#define LAUNCH_BOUND(...) __launch_bounds__(__VA_ARGS__)
#define __forceinline__ inline

#define __global__
#define __simd_vf__
#define __cube__
#define __simt_vf__
#define __simt_callee__
#define __local_mem__ __ubuf__

#define GM_ADDR __gm__ uint8_t*

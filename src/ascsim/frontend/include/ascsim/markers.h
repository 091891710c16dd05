// Qualifiers that the rewriter reads expand to themselves, so they survive preprocessing. resolved_markers.h undoes this.
#pragma once

#undef __aicore__
#undef __cube__
#undef __global__
#undef __gm__
#undef __launch_bounds__
#undef __maxnreg__
#undef __mix__
#undef __schedmode__
#undef __simd_callee__
#undef __simd_vf__
#undef __simt_callee__
#undef __simt_vf__
#undef __ubuf__
#define __aicore__ __aicore__
#define __cube__ __cube__
#define __global__ __global__
#define __gm__ __gm__
#define __launch_bounds__(...) __launch_bounds__(__VA_ARGS__)
#define __maxnreg__(count) __maxnreg__(count)
#define __mix__(cube, vector) __mix__(cube, vector)
#define __schedmode__(mode) __schedmode__(mode)
#define __simd_callee__ __simd_callee__
#define __simd_vf__ __simd_vf__
#define __simt_callee__ __simt_callee__
#define __simt_vf__ __simt_vf__
#define __ubuf__ __ubuf__

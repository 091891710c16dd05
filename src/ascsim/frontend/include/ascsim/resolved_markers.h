// Precedes the rewriter's output, and gives the markers that remain in it their meaning.
#undef __aicore__
#undef __cube__
#undef __global__
#undef __gm__
#undef __launch_bounds__
#undef __maxnreg__
#undef __simd_callee__
#undef __simd_vf__
#undef __simt_callee__
#undef __simt_vf__
#undef __ubuf__
#define __aicore__
#define __cube__
#define __global__
#define __gm__ ASCSIM_GM
#define __launch_bounds__(...)
#define __maxnreg__(count)
#define __simd_callee__
#define __simd_vf__
#define __simt_callee__
#define __simt_vf__
#ifdef ASCSIM_GENERIC_UB
#define __ubuf__
#else
#define __ubuf__ ASCSIM_UBUF
#endif

// Warnings are enabled only between these two, which enclose each device function.
#define ASCSIM_BEGIN_DEVICE_CODE                                             \
    _Pragma("clang diagnostic push")                                         \
    _Pragma("clang diagnostic warning \"-Wuninitialized\"")                  \
    _Pragma("clang diagnostic ignored \"-Wuninitialized-const-pointer\"")    \
    _Pragma("clang diagnostic ignored \"-Wuninitialized-const-reference\"")  \
    _Pragma("clang diagnostic warning \"-Wreturn-type\"")
#define ASCSIM_END_DEVICE_CODE _Pragma("clang diagnostic pop")

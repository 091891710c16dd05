// The API of SIMT threads. It precedes only the sources that have SIMT code; see passes/simt_functions.py.
#pragma once
#pragma clang system_header

#include "ascsim/generated_simt.h"
#include "ascsim/simt_intrinsics.h"
#include "ascsim/simt_vectors.h"

namespace ascsim {

ASCSIM_UNCHECKED __attribute__((const, noinline)) inline uint32_t read_built_in(layout::BuiltIn variable, int axis = 0) noexcept
{
    return get_simt_state()->built_ins[int(variable) + axis];
}

template <layout::BuiltIn variable>
struct BuiltInVariable {
#define ASCSIM_AXIS(name, axis)                             \
    __declspec(property(get = get_##name)) uint32_t name;   \
    ASCSIM_INLINE static uint32_t get_##name() { return read_built_in(variable, axis); }
    ASCSIM_AXIS(x, 0) ASCSIM_AXIS(y, 1) ASCSIM_AXIS(z, 2)
#undef ASCSIM_AXIS
    ASCSIM_INLINE operator dim3() const { return {get_x(), get_y(), get_z()}; }
};

// A variable of the user with one of these names is ambiguous only where it is used.
namespace simt {
constexpr BuiltInVariable<layout::BuiltIn::THREAD_INDEX> threadIdx;
constexpr BuiltInVariable<layout::BuiltIn::BLOCK_SIZE> blockDim;
constexpr BuiltInVariable<layout::BuiltIn::BLOCK_INDEX> blockIdx;
constexpr BuiltInVariable<layout::BuiltIn::GRID_SIZE> gridDim;
constexpr int32_t warpSize = layout::kWarpSize;
}  // namespace simt

template <class T>
using Unqualified = std::remove_cv_t<typename WithoutAddressSpace<T>::type>;

}  // namespace ascsim

using namespace ::ascsim::simt;

// The first statement of each SIMT VF and kernel. The IR passes find those by this call.
extern "C" ASCSIM_INLINE __attribute__((nodebug)) void ascsim_enter_thread(uint32_t launch_bound) { ascsim::op::enter_thread(launch_bound); }

// The data cache of the threads is not modeled. A load that bypasses it can wait for another thread.
template <class T> ASCSIM_INLINE auto asc_ldcg(T* address) { return *static_cast<volatile T*>(address); }
template <class T> ASCSIM_INLINE auto asc_ldca(T* address) { return *address; }
template <class T> ASCSIM_INLINE void asc_stcg(T* address, ascsim::Unqualified<T> value) { *address = value; }
template <class T> ASCSIM_INLINE void asc_stwt(T* address, ascsim::Unqualified<T> value) { *address = value; }
ASCSIM_INLINE void asc_dcci_entire(ASCSIM_ANY void*) {}

ASCSIM_INLINE uint32_t __isUbuf(const void* pointer) { return ascsim::is_ub(uint64_t(pointer)); }

// The functions with a second result, for pointers to any memory. They also hide those of the C library.
#define ASCSIM_FOR_ANY_POINTER(define) define(, float, float, int) define(template <class A ASCSIM_COMMA class B = A>, A, B, A)
#define ASCSIM_COMMA ,
#define ASCSIM_DEFINE_SECOND_RESULTS(head, First, Second, Integer)                                                            \
    head ASCSIM_INLINE void sincosf(float x, First* s, Second* c) ASCSIM_PREFERRED { *s = sinf(x), *c = cosf(x); }            \
    head ASCSIM_INLINE void sincospif(float x, First* s, Second* c) ASCSIM_PREFERRED { *s = sinpif(x), *c = cospif(x); }      \
    head ASCSIM_INLINE float modff(float x, First* integral) ASCSIM_PREFERRED                                                 \
    {                                                                                                                         \
        *integral = truncf(x);                                                                                                \
        return copysignf(isinf(x) ? 0 : x - truncf(x), x);                                                                    \
    }                                                                                                                         \
    head ASCSIM_INLINE float frexpf(float x, Integer* exponent) ASCSIM_PREFERRED                                              \
    {                                                                                                                         \
        const int value = x != 0 && isfinite(x) ? ilogbf(x) + 1 : 0;                                                          \
        return *exponent = value, ldexpf(x, -value);                                                                          \
    }
ASCSIM_FOR_ANY_POINTER(ASCSIM_DEFINE_SECOND_RESULTS)

ASCSIM_INLINE float remquof(float x, float y, int* quotient) ASCSIM_PREFERRED
{
    if (ascsim_core) ascsim::report_unsupported("remquof in SIMT code");
    return __builtin_remquof(x, y, quotient);
}

extern "C" long ascsim_read_host_clock() noexcept asm("clock");
ASCSIM_INLINE long clock() ASCSIM_PREFERRED { return ascsim_core ? AscendC::GetSystemCycle() : ascsim_read_host_clock(); }

// Without these, an unqualified `abs` would convert its argument to int.
ASCSIM_INLINE float abs(float x) ASCSIM_PREFERRED { return __builtin_fabsf(x); }
ASCSIM_INLINE long abs(long x) ASCSIM_PREFERRED { return __builtin_labs(x); }
ASCSIM_INLINE int abs(int x) ASCSIM_PREFERRED { return __builtin_abs(x); }

namespace AscendC::Simt {
using ::ascsim_printf;

constexpr int32_t GetWarpSize() { return warpSize; }
template <int32_t dim = 0> ASCSIM_INLINE uint32_t GetThreadIdx() { return dim == 0 ? threadIdx.x : dim == 1 ? threadIdx.y : threadIdx.z; }
template <int32_t dim = 0> ASCSIM_INLINE uint32_t GetThreadNum() { return dim == 0 ? blockDim.x : dim == 1 ? blockDim.y : blockDim.z; }
ASCSIM_INLINE uint32_t GetBlockIdx() { return blockIdx.x; }
ASCSIM_INLINE uint32_t GetBlockNum() { return gridDim.x; }
template <class T> ASCSIM_INLINE void Sincos(T x, T& s, T& c) { sincosf(x, &s, &c); }
template <class T> ASCSIM_INLINE void Sincospi(T x, T& s, T& c) { sincospif(x, &s, &c); }
template <class T, class U> ASCSIM_INLINE T Frexp(T x, U& exponent) { return frexpf(x, &exponent); }
}  // namespace AscendC::Simt

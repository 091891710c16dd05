// Macros, constants and compile-time helpers that every kernel can use without an include.
#pragma once

#include <type_traits>

#define UB_ADDR __ubuf__ uint8_t*

// frontend/passes/unsupported_bodies.py finds the cube core's branches by these names.
constexpr bool ascsim_on_vector_core = true, ascsim_on_cube_core = false;
#define ASCEND_IS_AIV constexpr(ascsim_on_vector_core)
#define ASCEND_IS_AIC constexpr(ascsim_on_cube_core)
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV
#define ASCEND_IS_AICORE constexpr(true)
#define ASC_IS_AIV ASCEND_IS_AIV
#define ASC_IS_AIC ASCEND_IS_AIC

// A routine cannot be called in a constant expression, where kernels use this.
#define asc_get_vf_len() int64_t{::AscendC::VECTOR_REG_WIDTH}

#define KERNEL_TASK_TYPE_DEFAULT(type) { ::ascsim::op::set_kernel_task_type<type>(); }
#define KERNEL_TASK_TYPE(key, type) if (TILING_KEY_IS(key)) KERNEL_TASK_TYPE_DEFAULT(type)

namespace ascsim {
// Element counts of the packed 4-bit types are in values, two per byte.
template <class T>
constexpr uint64_t kElementBits =
    std::is_same_v<T, int4b_t> || std::is_same_v<T, fp4x2_e2m1_t> || std::is_same_v<T, fp4x2_e1m2_t> ? 4 : 8 * sizeof(T);

template <class T>
constexpr uint64_t get_byte_count(uint64_t count) { return kElementBits<T> == 4 ? count / 2 : count * sizeof(T); }
}  // namespace ascsim

namespace AscendC {

constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

template <class T, class U>
struct IsSameType : std::is_same<T, U> {};
template <bool condition, class T, class U>
struct Conditional : std::conditional<condition, T, U> {};
template <class T, class... Candidates>
constexpr bool SupportType() { return (std::is_same_v<T, Candidates> || ...); }
template <class T, int... sizes>
constexpr bool SupportBytes() { return ((sizeof(T) == sizes) || ...); }
template <auto value, auto... candidates>
constexpr bool SupportEnum() { return ((value == candidates) || ...); }

template <EngineType engine, auto function, class... Arguments>
ASCSIM_INLINE void Async(Arguments... arguments)
{
    if constexpr (engine == EngineType::AIV) {
        function(arguments...);
    } else {
        ascsim::op::report_unsupported("functions for the cube core");
    }
}

}  // namespace AscendC

// Built-in variables. They cannot be macros, because kernels also give these names to their own variables.
constexpr struct { ASCSIM_INLINE operator int64_t() const { return get_block_idx(); } } block_idx{};
constexpr struct { ASCSIM_INLINE operator int64_t() const { return get_block_num(); } } block_num{};

// Macros and helpers that the toolkit's headers expose and its manual omits. headers/toolkit_names.py has the rarer ones.
#pragma once

#define ASSERT_MSG(...) do { ascendc_assert(__VA_ARGS__); } while (0)
#define ASCENDC_SHAPE(rank, ...) rank, (const uint32_t[]){__VA_ARGS__}
#define IMPL_MODE_IS(mode) constexpr(::impl_mode::mode == 1)
#define SSBUF_ADDR __ssbuf__ uint32_t*
#define K_MAX_SHAPE_DIM 8
#define SPLIT_CORE_VEC
#define __DAV_C310__ 1
#define __DAV_C310_VEC__ 1
#define __DAV_VEC__ 1

// These affect only speed, the vendor's build or its CPU mode.
#define PRELOAD(length) void(length)
#define ENABLE_FEATURE_FOR_COMPILE(...)
#define ENABLE_FEATURE_FOR_TILING(...)
#define ASCENDC_DEBUG_WARNING(...)
#define ASCENDC_REPORT_NOT_SUPPORT(...)
#define ASCENDC_REPORT_CHECK_ERROR(...)
#define ASCENDC_REPORT_OVERFLOW_MEM(...)
#define ASCENDC_CHECK_VALUE_RANGE(...)
#define ASCENDC_CHECK_TENSOR_PTR_ALIGN(...)
#define ASCENDC_CHECK_TPOSITION(...)
#define CHECK_FUNC_HIGHLEVEL_API(...)
#define KERNEL_LOG_INTERNAL(...)
#define MIX_LOG(...)
#define __check_sync_alias__
#define __sync_alias__
#define __sync_noalias__

// Code calls this intrinsic, also in constant expressions, where SPLIT_CORE_VEC is defined.
constexpr int32_t get_repeat_ceiling(int32_t dividend, int32_t divisor) { return AscendC::CeilDivision(dividend, divisor); }

namespace AscendC {

template <class Id>
ASCSIM_INLINE void SetFlag(pipe_t source, pipe_t target, Id id) { ::set_flag(source, target, id); }
template <class Id>
ASCSIM_INLINE void WaitFlag(pipe_t source, pipe_t target, Id id) { ::wait_flag(source, target, id); }

namespace AscendCUtils {
constexpr int32_t GetBitSize(int32_t byte_count) { return 8 * byte_count; }
constexpr int32_t GetC0Size() { return ONE_BLK_SIZE; }
constexpr int32_t GetC0Count(int32_t element_bytes) { return ONE_BLK_SIZE / element_bytes; }
constexpr int32_t GetDefaultBlockNum() { return DEFAULT_BLK_NUM; }

template <class T, bool isSetMask = true>
ASCSIM_INLINE void SetMask(uint64_t high, uint64_t low) { if constexpr (isSetMask) SetVectorMask<T>(high, low); }
template <class T, bool isSetMask = true>
ASCSIM_INLINE void SetMask(int32_t length)
{
    // The length of a whole repeat sets all 128 bits, unless it is 64.
    if (length != 64 && length == VECTOR_REG_WIDTH * 8 / ascsim::kElementBits<T>) length = 128;
    const unsigned __int128 bits = length >= 128 ? -1 : ((unsigned __int128)1 << length) - 1;
    SetMask<T, isSetMask>(uint64_t(bits >> 64), uint64_t(bits));
}
template <class T> ASCSIM_INLINE void SetMaskCount() { AscendC::SetMaskCount(); }
template <class T> ASCSIM_INLINE void SetMaskNorm() { AscendC::SetMaskNorm(); }
template <bool isSetMask = true> ASCSIM_INLINE void ResetMask() { if constexpr (isSetMask) AscendC::ResetMask(); }

template <class T>
ASCSIM_INLINE __ubuf__ T* GetTemporaryBufferAddr(int32_t, int32_t) { ascsim::report_unsupported("AscendCUtils::GetTemporaryBufferAddr"); }
template <class T>
ASCSIM_INLINE void FreeTemporaryBuffer(ASCSIM_ANY T*) {}
template <class = void>
ASCSIM_INLINE int64_t GetRsvdCnt() { ascsim::report_unsupported("AscendCUtils::GetRsvdCnt"); }
}  // namespace AscendCUtils

}  // namespace AscendC

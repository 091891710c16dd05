// The host API. A call with any effect goes to the function of the same name in runtime/host/acl_api.py.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ascsim/acl_types.h"
#include "ascsim/host_call.h"
#if __cplusplus >= 201703L
#include "ascsim/float_formats.h"
#endif

using aclError = int;
using aclFloat16 = uint16_t;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000,
                   ACL_ERROR_UNINITIALIZE = 100001, ACL_ERROR_REPEAT_INITIALIZE = 100002,
                   ACL_ERROR_RT_PARAM_INVALID = 107000, ACL_ERROR_RT_INVALID_DEVICEID = 107001,
                   ACL_ERROR_INVALID_FILE = 100003, ACL_ERROR_RT_CONTEXT_NULL = 107002, ACL_ERROR_API_NOT_SUPPORT = 200001,
                   ACL_ERROR_INTERNAL_ERROR = 500000, ACL_ERROR_FAILURE = 500001, ACL_RT_SUCCESS = 0,
                   ACL_ERROR_BAD_ALLOC = 200000, ACL_ERROR_RT_MEMORY_ALLOCATION = 207001;
constexpr uint32_t ACL_EVENT_SYNC = 1, ACL_EVENT_CAPTURE_STREAM_PROGRESS = 2, ACL_EVENT_TIME_LINE = 8;
constexpr uint32_t ACL_STREAM_FAST_LAUNCH = 1, ACL_STREAM_FAST_SYNC = 2;

enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY,
    ACL_MEM_MALLOC_HUGE_FIRST_P2P, ACL_MEM_MALLOC_HUGE_ONLY_P2P, ACL_MEM_MALLOC_NORMAL_ONLY_P2P,
    ACL_MEM_MALLOC_HUGE1G_ONLY, ACL_MEM_MALLOC_HUGE1G_ONLY_P2P,
    ACL_MEM_TYPE_LOW_BAND_WIDTH = 0x100, ACL_MEM_TYPE_HIGH_BAND_WIDTH = 0x1000,
    ACL_MEM_ACCESS_USER_SPACE_READONLY = 0x100000
};
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT, ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE, ACL_MEMCPY_INNER_DEVICE_TO_DEVICE,
    ACL_MEMCPY_INTER_DEVICE_TO_DEVICE
};
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtFloatOverflowMode { ACL_RT_OVERFLOW_MODE_SATURATION, ACL_RT_OVERFLOW_MODE_INFNAN };
enum aclrtDevAttr { ACL_DEV_ATTR_AICORE_CORE_NUM = 101, ACL_DEV_ATTR_CUBE_CORE_NUM, ACL_DEV_ATTR_VECTOR_CORE_NUM = 201 };

// Inlined in unoptimized builds too, because a related note has only the return address of the call.
#define ASCSIM_RECORDS_SITE inline __attribute__((always_inline))
#define ASCSIM_HOST_CALL(...) { return ascsim::host_call(__func__ __VA_OPT__(,) __VA_ARGS__); }

inline aclError aclInit(const char* config) ASCSIM_HOST_CALL(config)
inline aclError aclFinalize() ASCSIM_HOST_CALL()
inline aclError aclrtSetDevice(int32_t device) ASCSIM_HOST_CALL(device)
inline aclError aclrtResetDevice(int32_t device) ASCSIM_HOST_CALL(device)
inline aclError aclrtGetDevice(int32_t* device) ASCSIM_HOST_CALL(device)
inline aclError aclrtGetDeviceCount(uint32_t* count) ASCSIM_HOST_CALL(count)
inline aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) ASCSIM_HOST_CALL(device, attribute, value)
inline aclError aclrtGetRunMode(aclrtRunMode* mode) ASCSIM_HOST_CALL(mode)
inline aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) ASCSIM_HOST_CALL(mode)
inline aclError aclrtSynchronizeDevice() ASCSIM_HOST_CALL()
inline aclError aclrtGetLastError(aclrtLastErrLevel) ASCSIM_HOST_CALL()
inline const char* aclGetRecentErrMsg() { return reinterpret_cast<const char*>(ascsim::host_call(__func__)); }
inline const char* aclrtGetSocName() { return "Ascend950"; }

inline aclError aclrtCreateContext(aclrtContext* context, int32_t device) ASCSIM_HOST_CALL(context, device)
inline aclError aclrtSetCurrentContext(aclrtContext context) ASCSIM_HOST_CALL(context)
inline aclError aclrtDestroyContext(aclrtContext context) ASCSIM_HOST_CALL(context)
inline aclError aclrtCreateStream(aclrtStream* stream) ASCSIM_HOST_CALL(stream)
inline aclError aclrtSynchronizeStream(aclrtStream stream) ASCSIM_HOST_CALL(stream)
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) { return aclrtSynchronizeStream(stream); }
inline aclError aclrtDestroyStream(aclrtStream stream) ASCSIM_HOST_CALL(stream)
inline aclError aclrtCreateEvent(aclrtEvent* event) ASCSIM_HOST_CALL(event)
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) ASCSIM_HOST_CALL(event, stream)
inline aclError aclrtSynchronizeEvent(aclrtEvent event) ASCSIM_HOST_CALL(event)
inline aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) ASCSIM_HOST_CALL(stream, event)
inline aclError aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end) ASCSIM_HOST_CALL(ms, start, end)
inline aclError aclrtDestroyEvent(aclrtEvent event) ASCSIM_HOST_CALL(event)

ASCSIM_RECORDS_SITE aclError aclrtMalloc(void** device, size_t size, aclrtMemMallocPolicy) ASCSIM_HOST_CALL(device, size)
ASCSIM_RECORDS_SITE aclError aclrtFree(void* device) ASCSIM_HOST_CALL(device)
ASCSIM_RECORDS_SITE aclError aclrtMallocHost(void** host, size_t size) ASCSIM_HOST_CALL(host, size)
ASCSIM_RECORDS_SITE aclError aclrtFreeHost(void* host) ASCSIM_HOST_CALL(host)
inline aclError aclrtMemset(void* dst, size_t dst_size, int32_t value, size_t count) ASCSIM_HOST_CALL(dst, dst_size, value, count)
inline aclError aclrtMemcpy(void* dst, size_t dst_size, const void* src, size_t count, aclrtMemcpyKind kind)
    ASCSIM_HOST_CALL(dst, dst_size, src, count, kind)

ASCSIM_RECORDS_SITE aclError aclrtMemsetAsync(void* dst, size_t dst_size, int32_t value, size_t count, aclrtStream stream)
    ASCSIM_HOST_CALL(dst, dst_size, value, count, stream)
ASCSIM_RECORDS_SITE aclError aclrtMemcpyAsync(void* dst, size_t dst_size, const void* src, size_t count, aclrtMemcpyKind kind, aclrtStream stream)
    ASCSIM_HOST_CALL(dst, dst_size, src, count, kind, stream)

inline aclError aclrtMemcpy2d(void* dst, size_t dst_pitch, const void* src, size_t src_pitch, size_t width, size_t height, aclrtMemcpyKind kind)
{
    for (size_t row = 0; row < height; ++row) {
        if (aclError status = aclrtMemcpy((char*)dst + row * dst_pitch, dst_pitch, (const char*)src + row * src_pitch, width, kind)) return status;
    }
    return ACL_SUCCESS;
}
ASCSIM_RECORDS_SITE aclError aclrtMemcpy2dAsync(
    void* dst, size_t dst_pitch, const void* src, size_t src_pitch, size_t width, size_t height, aclrtMemcpyKind kind, aclrtStream stream)
{
    for (size_t row = 0; row < height; ++row) {
        if (aclError status = aclrtMemcpyAsync((char*)dst + row * dst_pitch, dst_pitch, (const char*)src + row * src_pitch, width, kind, stream)) return status;
    }
    return ACL_SUCCESS;
}

// These differ from a function above only in timing, caching or priority.
ASCSIM_RECORDS_SITE aclError aclrtMallocAlign32(void** device, size_t size, aclrtMemMallocPolicy policy) { return aclrtMalloc(device, (size + 31) / 32 * 32, policy); }
ASCSIM_RECORDS_SITE aclError aclrtMallocCached(void** device, size_t size, aclrtMemMallocPolicy policy) { return aclrtMalloc(device, size, policy); }
inline aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) { return aclrtCreateStream(stream); }
inline aclError aclrtDestroyStreamForce(aclrtStream stream) { return aclrtDestroyStream(stream); }
inline aclError aclrtResetDeviceForce(int32_t device) { return aclrtResetDevice(device); }
inline aclError aclrtSynchronizeDeviceWithTimeout(int32_t) { return aclrtSynchronizeDevice(); }
inline aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t) { return aclrtSynchronizeEvent(event); }
inline aclError aclrtSetOpExecuteTimeOut(uint32_t) { return ACL_SUCCESS; }
inline aclError aclrtSetOpWaitTimeout(uint32_t) { return ACL_SUCCESS; }
inline aclError aclrtCtxGetCurrentDefaultStream(aclrtStream* stream) { return *stream = nullptr, ACL_SUCCESS; }
inline aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status)
{
    return *status = ACL_EVENT_RECORDED_STATUS_COMPLETE, aclrtSynchronizeEvent(event);
}

#define ASCSIM_UNSUPPORTED(name) template <class... A> ASCSIM_RECORDS_SITE aclError name(A&&...) { return ascsim::host_call("report_unsupported", #name); }
ASCSIM_UNSUPPORTED(aclmdlRICaptureBegin) ASCSIM_UNSUPPORTED(aclmdlRICaptureEnd) ASCSIM_UNSUPPORTED(aclmdlRIDestroy)
ASCSIM_UNSUPPORTED(aclmdlRIExecuteAsync) ASCSIM_UNSUPPORTED(aclrtBinaryGetFunction) ASCSIM_UNSUPPORTED(aclrtBinaryLoadFromData)
ASCSIM_UNSUPPORTED(aclrtBinaryLoadFromFile) ASCSIM_UNSUPPORTED(aclrtBinaryUnLoad) ASCSIM_UNSUPPORTED(aclrtCtxGetSysParamOpt)
ASCSIM_UNSUPPORTED(aclrtCtxSetSysParamOpt) ASCSIM_UNSUPPORTED(aclrtDeviceEnablePeerAccess) ASCSIM_UNSUPPORTED(aclrtGetCurrentContext)
ASCSIM_UNSUPPORTED(aclrtGetDeviceSatMode) ASCSIM_UNSUPPORTED(aclrtGetHardwareSyncAddr) ASCSIM_UNSUPPORTED(aclrtGetMemInfo)
ASCSIM_UNSUPPORTED(aclrtGetVersion) ASCSIM_UNSUPPORTED(aclrtLaunchKernel) ASCSIM_UNSUPPORTED(aclrtLaunchKernelWithArgsArray)
ASCSIM_UNSUPPORTED(aclrtLaunchKernelWithConfig) ASCSIM_UNSUPPORTED(aclrtLaunchKernelWithHostArgs) ASCSIM_UNSUPPORTED(aclrtResetEvent)
#undef ASCSIM_UNSUPPORTED

#if __cplusplus >= 201703L
inline float aclFloat16ToFloat(aclFloat16 bits) { return ascsim::Half::decode(bits); }
inline aclFloat16 aclFloatToFloat16(float value) { return ascsim::Half::encode(value); }
#endif

#undef ASCSIM_RECORDS_SITE
#undef ASCSIM_HOST_CALL

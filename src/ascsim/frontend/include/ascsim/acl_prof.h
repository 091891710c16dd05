// The profiler's host API. There is no hardware to profile, so each call succeeds and has no effect.
#pragma once

#include "ascsim/acl.h"

struct aclprofConfig {};
struct aclprofAicoreEvents;
enum aclprofAicoreMetrics {
    ACL_AICORE_ARITHMETIC_UTILIZATION, ACL_AICORE_PIPE_UTILIZATION, ACL_AICORE_MEMORY_BANDWIDTH, ACL_AICORE_L0B_AND_WIDTH,
    ACL_AICORE_RESOURCE_CONFLICT_RATIO, ACL_AICORE_MEMORY_UB, ACL_AICORE_L2_CACHE, ACL_AICORE_NONE = 0xFF
};
constexpr uint64_t ACL_PROF_ACL_API = 1, ACL_PROF_TASK_TIME = 2, ACL_PROF_AICORE_METRICS = 4, ACL_PROF_AICPU = 8,
                   ACL_PROF_L2CACHE = 0x10, ACL_PROF_MSPROFTX = 0x80, ACL_PROF_RUNTIME_API = 0x100;

#ifndef ACL_PROF_TENSOR_INFO_DEFINED
#define ACL_PROF_TENSOR_INFO_DEFINED
struct aclprofTensor { uint32_t type, format, dataType, shapeDim, shape[8]; };
struct aclprofTensorInfo {
    uint64_t opNameId, opTypeId;
    uint32_t resv, tensorNum, kernelType, blockNums;
    void* stream;
    aclprofTensor* tensors;
};
struct aclprofEventAttributes {
    uint16_t version, size;
    uint32_t messageType;
    union { aclprofTensorInfo* tensorInfo; } message;
};
#endif

inline aclprofConfig* aclprofCreateConfig(uint32_t*, uint32_t, aclprofAicoreMetrics, const aclprofAicoreEvents*, uint64_t)
{
    static aclprofConfig config;
    return &config;
}
inline uint64_t aclprofStr2Id(const char*) { return 0; }

#define ASCSIM_NO_EFFECT(name) template <class... A> aclError aclprof##name(A&&...) { return ACL_SUCCESS; }
ASCSIM_NO_EFFECT(Init) ASCSIM_NO_EFFECT(Finalize) ASCSIM_NO_EFFECT(Start) ASCSIM_NO_EFFECT(Stop)
ASCSIM_NO_EFFECT(SetConfig) ASCSIM_NO_EFFECT(DestroyConfig) ASCSIM_NO_EFFECT(RangePushEx) ASCSIM_NO_EFFECT(RangePop)
ASCSIM_NO_EFFECT(MarkEx)
#undef ASCSIM_NO_EFFECT

// The platform queries of host code.
#pragma once

#include "ascsim/acl.h"

namespace fe {
class PlatFormInfos;
}

enum class NpuArch : uint32_t { DAV_1001 = 1001, DAV_2002 = 2002, DAV_2201 = 2201, DAV_3002 = 3002, DAV_3510 = 3510 };

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_95 = ASCEND950, ASCEND910_93 = 12 };
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos*) {}

    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumAiv() const { return get_core_count(ACL_DEV_ATTR_VECTOR_CORE_NUM); }
    uint32_t GetCoreNumAic() const { return get_core_count(ACL_DEV_ATTR_CUBE_CORE_NUM); }
    uint32_t GetCoreNumVector() const { return 0; }
    uint32_t CalcTschNumBlocks(uint32_t slice_count, uint32_t cube_count, uint32_t vector_count) const
    {
        return ascsim::host_call(__func__, slice_count, cube_count, vector_count);
    }
    uint32_t CalcTschBlockDim(uint32_t slice_count, uint32_t cube_count, uint32_t vector_count) const
    {
        return CalcTschNumBlocks(slice_count, cube_count, vector_count);
    }
    void GetCoreMemSize(const CoreMemType& memory, uint64_t& size) const { size = ascsim::host_call(__func__, memory, reserved_bytes); }
    void GetCoreMemBw(const CoreMemType&, uint64_t&) const { ascsim::host_call(__func__); }
    void ReserveLocalMemory(ReservedSize size) { reserved_bytes = 8192u << static_cast<int>(size); }
    uint32_t GetLibApiWorkSpaceSize() const { return 16u << 20; }
    uint32_t GetResGroupBarrierWorkSpaceSize() const { return 1u << 20; }
    uint32_t GetResCubeGroupWorkSpaceSize() const { return ascsim::host_call(__func__); }
    uint32_t GetVecRegLen() const { return 256; }
    SocVersion GetSocVersion() const { return SocVersion::ASCEND950; }
    NpuArch GetCurNpuArch() const { return NpuArch::DAV_3510; }

private:
    uint32_t reserved_bytes = 0;

    static uint32_t get_core_count(aclrtDevAttr kind)
    {
        int64_t count = 0;
        aclrtGetDeviceInfo(0, kind, &count);
        return count;
    }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr)
    {
        static PlatformAscendC instance(nullptr);
        return &instance;
    }
};

} // namespace platform_ascendc

// The chip as host code sees it. Every number comes from the resource table that platform.py sends.
#pragma once

#include <map>

#include "ascsim_host/graph.h"

namespace fe {

class PlatFormInfos {
    using Resources = std::map<std::string, std::string>;
    using DtypeMap = std::map<std::string, std::vector<std::string>>;
public:
    bool Init() { return true; }
    bool GetPlatformRes(const std::string& label, const std::string& key, std::string& value);
    bool GetPlatformRes(const std::string& label, Resources& values);
    void SetPlatformRes(const std::string& label, Resources& values);
    bool GetPlatformResWithLock(const std::string& label, const std::string& key, std::string& value) { return GetPlatformRes(label, key, value); }
    bool GetPlatformResWithLock(const std::string& label, Resources& values) { return GetPlatformRes(label, values); }
    void SetPlatformResWithLock(const std::string& label, Resources& values) { SetPlatformRes(label, values); }
    uint32_t GetCoreNum() const { return core_count_; }
    uint32_t GetCoreNumWithLock() const { return core_count_; }
    void SetCoreNum(const uint32_t& count) { core_count_ = count; }
    uint32_t GetCoreNumByType(const std::string& type);
    void SetCoreNumByCoreType(const std::string& type) { core_count_ = GetCoreNumByType(type); }
    void GetLocalMemSize(const LocalMemType& memory, uint64_t& size);
    ASCSIM_UNSUPPORTED(void, fe::PlatFormInfos, GetLocalMemBw)
    ASCSIM_UNSUPPORTED(DtypeMap, fe::PlatFormInfos, GetAICoreIntrinsicDtype)
    ASCSIM_UNSUPPORTED(DtypeMap, fe::PlatFormInfos, GetVectorCoreIntrinsicDtype)
    ASCSIM_UNSUPPORTED(DtypeMap, fe::PlatFormInfos, GetFixPipeDtypeMap)
    // Fails as unsupported if the table lacks the entry.
    uint64_t GetNumber(const char* label, const char* key);
private:
    std::map<std::string, Resources> resources_;
    uint32_t core_count_ = 0;
};

struct OptionalInfos {
    bool Init() { return true; }
    ASCSIM_PROPERTY(std::string, SocVersion, soc_version) ASCSIM_PROPERTY(std::string, CoreType, core_type)
    ASCSIM_PROPERTY(uint32_t, AICoreNum, core_count) ASCSIM_PROPERTY(std::string, L1FusionFlag, l1_fusion_flag)
    std::string soc_version, core_type, l1_fusion_flag;
    uint32_t core_count = 0;
};

// The older form of the same table.
struct PlatformInfo {
    struct { std::string aic_version, ccec_aic_version, ccec_aiv_version, short_soc_version; } str_info;
    struct { uint32_t ai_core_cnt, vector_core_cnt; uint64_t l2_size; } soc_info{};
    struct { uint64_t l0_a_size, l0_b_size, l0_c_size, l1_size, ub_size, ubblock_size; } ai_core_spec{};
};
struct OptionalInfo { std::string soc_version, core_type; uint32_t ai_core_num = 0; std::string l1_fusion_flag; };

// Its methods return 0 on success.
struct PlatformInfoManager {
    static PlatformInfoManager& Instance();
    static PlatformInfoManager& GeInstance() { return Instance(); }
    uint32_t InitializePlatformInfo() { return 0; }
    uint32_t Finalize() { return 0; }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatFormInfos& infos, OptionalInfos& optional);
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo& optional);
    uint32_t GetPlatformInfos(const std::string&, PlatFormInfos& infos, OptionalInfos& optional) { return GetPlatformInfoWithOutSocVersion(infos, optional); }
    uint32_t GetPlatformInfo(const std::string&, PlatformInfo& info, OptionalInfo& optional) { return GetPlatformInfoWithOutSocVersion(info, optional); }
    uint32_t GetRuntimePlatformInfosByDevice(const uint32_t&, PlatFormInfos& infos, bool = false) { return infos = platform, 0; }
    uint32_t GetPlatformInstanceByDevice(const uint32_t&, PlatFormInfos& infos) { return infos = platform, 0; }
    ASCSIM_UNSUPPORTED(void, fe::PlatformInfoManager, SetOptionalCompilationInfo)
    PlatFormInfos platform;
};

} // namespace fe

namespace platform_ascendc {

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos* platform) : platform_(platform) {}
    uint32_t GetCoreNum() const { return platform_->GetCoreNum(); }
    uint32_t GetCoreNumAic() const { return platform_->GetCoreNumByType("AiCore"); }
    uint32_t GetCoreNumAiv() const { return platform_->GetCoreNumByType("VectorCore"); }
    uint32_t GetCoreNumVector() const { return 0; }
    uint32_t CalcTschNumBlocks(uint32_t slice_count, uint32_t cube_count, uint32_t vector_count) const;
    uint32_t CalcTschBlockDim(uint32_t slice_count, uint32_t cube_count, uint32_t vector_count) const { return CalcTschNumBlocks(slice_count, cube_count, vector_count); }
    uint32_t GetLibApiWorkSpaceSize() const { return platform_->GetNumber("ascsim", "system_workspace_size"); }
    uint32_t GetResGroupBarrierWorkSpaceSize() const { return platform_->GetNumber("ascsim", "group_barrier_workspace_size"); }
    ASCSIM_UNSUPPORTED(uint32_t, PlatformAscendC, GetResCubeGroupWorkSpaceSize)
    ASCSIM_UNSUPPORTED(void, PlatformAscendC, GetCoreMemBw)
    void GetCoreMemSize(const CoreMemType& memory, uint64_t& size) const
    {
        platform_->GetLocalMemSize(static_cast<fe::LocalMemType>(memory), size);
        if (memory == CoreMemType::UB) size -= reserved_size_;
    }
    void ReserveLocalMemory(ReservedSize size) { reserved_size_ = 8192u << static_cast<int>(size); }
    SocVersion GetSocVersion() const { return SocVersion::ASCEND950; }
    NpuArch GetCurNpuArch() const { return NpuArch::DAV_3510; }
    uint32_t GetVecRegLen() const { return platform_->GetNumber("AICoreSpec", "vector_reg_width"); }
private:
    fe::PlatFormInfos* platform_;
    uint32_t reserved_size_ = 0;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* soc_version = nullptr);
};

} // namespace platform_ascendc

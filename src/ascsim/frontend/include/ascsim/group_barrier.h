// GroupBarrier: a group of waiting cores blocks until a group of arriving cores has arrived.
#pragma once

namespace AscendC {

template <PipeMode mode>
class GroupBarrier {
    static_assert(mode == PipeMode::MTE3_MODE, "GroupBarrier supports only PipeMode::MTE3_MODE");
    ASCSIM_ANY uint8_t* workspace;
    uint32_t arrive_count, wait_count;

public:
    GroupBarrier(ASCSIM_ANY uint8_t* workspace, uint32_t arrive_count, uint32_t wait_count) : workspace(workspace), arrive_count(arrive_count), wait_count(wait_count) {}
    ASCSIM_INLINE void Arrive(uint32_t index) { ascsim::op::group_arrive(workspace, arrive_count, wait_count, index); }
    ASCSIM_INLINE void Wait(uint32_t index) { ascsim::op::group_wait(workspace, arrive_count, wait_count, index); }
    uint64_t GetWorkspaceLen() const { return uint64_t(arrive_count > wait_count ? arrive_count : wait_count) * 512; }
};

} // namespace AscendC

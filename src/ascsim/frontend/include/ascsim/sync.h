// TQueSync: the flags from one pipe to another.
#pragma once

namespace AscendC {

using TEventID = int8_t;
using MutexID = uint8_t;

template <pipe_t source, pipe_t target>
struct TQueSync {
    ASCSIM_INLINE void SetFlag(TEventID id) { ::set_flag(source, target, id); }
    ASCSIM_INLINE void WaitFlag(TEventID id) { ::wait_flag(source, target, id); }
};

} // namespace AscendC

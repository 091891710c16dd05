#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"
#include "traits.h"

namespace optiling {

constexpr int GetWordCount(int pair_count) { return 2 * pair_count; }
using Flag = uint8_t;

BEGIN_TILING_DATA_DEF(Inner)
TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(ProbeTiling)
TILING_DATA_FIELD_DEF(Flag, has_bias);
#if 0
TILING_DATA_FIELD_DEF(int64_t, disabled);
#endif
TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
TILING_DATA_FIELD_DEF_ARR(int32_t, GetWordCount(3), words);
TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, softmax);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(Probe, ProbeTiling)
REGISTER_TILING_DATA_CLASS(Probe_7, Inner)

} // namespace optiling

#include "soft_sign_tiling.h"

#include <algorithm>

#include "register/op_impl_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

constexpr uint64_t KEY_FLOAT = 1, KEY_WIDENED = 2;
constexpr int64_t TILE_LENGTH = 4096; // six buffers of this many floats fit in UB

static ge::graphStatus ComputeTiling(gert::TilingContext* context)
{
    const int64_t elementCount = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    const int64_t tileCount = (elementCount + TILE_LENGTH - 1) / TILE_LENGTH;
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());

    SoftSignTilingData tiling;
    tiling.set_total(elementCount);
    tiling.set_tile(TILE_LENGTH);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());

    context->SetTilingKey(context->GetInputDesc(0)->GetDataType() == ge::DT_FLOAT ? KEY_FLOAT : KEY_WIDENED);
    context->SetBlockDim(std::clamp<int64_t>(tileCount, 1, platform.GetCoreNumAiv()));
    context->GetWorkspaceSizes(1)[0] = 0;
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(SoftSign).Tiling(ComputeTiling);

} // namespace optiling

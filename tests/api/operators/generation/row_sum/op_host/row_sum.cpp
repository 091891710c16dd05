// y = sum(x, axis=1) + bias. The attribute `defect` enables a bug, so that tests share one build.
#include "../op_kernel/row_sum_tiling.h"
#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"

namespace ops {
struct RowSum : OpDef {
    explicit RowSum(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT32, ge::DT_INT16});
        Input("bias").ParamType(OPTIONAL).DataType({ge::DT_INT32, ge::DT_INT16});
        Output("y").DataType({ge::DT_INT32, ge::DT_INT16});
        Attr("defect").AttrType(OPTIONAL).Int(0);
        AICore().AddConfig("ascend950");
    }
};
OP_ADD(RowSum);
} // namespace ops

static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = gert::Shape({context->GetInputShape(0)->GetDim(0)});
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus ComputeTiling(gert::TilingContext* context)
{
    const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
    const gert::StorageShape* bias = context->GetOptionalInputShape(1);
    if (shape.GetDimNum() != 2 || shape.GetDim(1) == 0) return ge::GRAPH_FAILED;
    if (bias && bias->GetStorageShape() != gert::Shape({shape.GetDim(0)})) return ge::GRAPH_FAILED;
    *context->GetTilingData<RowSumTiling>() = {shape.GetDim(0), shape.GetDim(1), *context->GetAttrs()->GetInt(0)};
    context->SetTilingKey(shape.GetDim(1) <= 1000 ? 1 : 2);
    context->SetBlockDim(1);
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_INFERSHAPE(RowSum).InferShape(InferShape);
IMPL_OP_OPTILING(RowSum).Tiling(ComputeTiling);

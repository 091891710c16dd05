// total += sum(terms) * scale + bias, in place. `positives` has the positive elements of the result.
#include "../op_kernel/accumulate_tiling.h"
#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"

namespace ops {
struct Accumulate : OpDef {
    explicit Accumulate(const char* name) : OpDef(name)
    {
        Input("total").DataType({ge::DT_INT32});
        Input("terms").ParamType(DYNAMIC).DataType({ge::DT_INT32});
        Input("bias").ParamType(OPTIONAL).ValueDepend(OPTIONAL).DataType({ge::DT_INT64});
        Output("total").DataType({ge::DT_INT32});
        Output("positives").OutputShapeDependOnCompute().DataType({ge::DT_INT32});
        Attr("scale").AttrType(OPTIONAL).Int(1);
        Attr("workspace_size").AttrType(OPTIONAL).Int(4);
        AICore().AddConfig("ascend950");
    }
};
OP_ADD(Accumulate);
} // namespace ops

static ge::graphStatus ComputeTiling(gert::TilingContext* context)
{
    const gert::Tensor* bias = context->GetOptionalInputTensor(2);
    AccumulateTiling& tiling = *context->GetTilingData<AccumulateTiling>();
    tiling.count = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    tiling.scale = *context->GetAttrs()->GetInt(0);
    tiling.bias = bias ? *bias->GetData<int64_t>() : context->GetAttrs()->GetListInt(2)->GetData()[1];
    context->SetTilingKey(GET_TPL_TILING_KEY(bias != nullptr));
    context->SetBlockDim(1);
    context->GetWorkspaceSizes(1)[0] = *context->GetAttrs()->GetInt(1);
    return tiling.scale ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

IMPL_OP_OPTILING(Accumulate).Tiling(ComputeTiling).PrivateAttr("_biases", std::vector<int64_t>{7, 0});

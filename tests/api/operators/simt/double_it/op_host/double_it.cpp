#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"

namespace ops {
struct DoubleIt : OpDef {
    explicit DoubleIt(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT32});
        Output("y").DataType({ge::DT_INT32});
        AICore().AddConfig("ascend950");
    }
};
OP_ADD(DoubleIt);
} // namespace ops

// One block per row, and one thread per column.
static ge::graphStatus ComputeTiling(gert::TilingContext* context)
{
    const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
    context->SetSimtGridDim(gert::Dim3(shape.GetDim(0), 1, 1));
    context->SetSimtBlockDim(gert::Dim3(shape.GetDim(1), 1, 1));
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(DoubleIt).Tiling(ComputeTiling);

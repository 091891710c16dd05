#include "register/op_impl_registry.h"

// The output has the shape that the elements of input `dims` give.
static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    const gert::Tensor* dims = context->GetRequiredInputTensor(2);
    for (int64_t index = 0; index < dims->GetShapeSize(); ++index) context->GetOutputShape(0)->AppendDim(dims->GetData<int64_t>()[index]);
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_INFERSHAPE(Probe).InferShape(InferShape).InputsDataDependency({2});

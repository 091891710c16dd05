#include "probe_tiling.h"

#include "ascendc/host_api/tiling/template_argument.h"
#include "base/context_builder/op_tiling_context_builder.h"
#include "dlog_pub.h"
#include "register/op_impl_registry.h"

ASCENDC_TPL_ARGS_DECL(Probe, ASCENDC_TPL_BOOL_DECL(HAS_BIAS, 0, 1), ASCENDC_TPL_UINT_DECL(COUNT, 4, ASCENDC_TPL_UI_MIX, 1, 1, 2, 5),
                      ASCENDC_TPL_DTYPE_DECL(TYPE, C_DT_FLOAT, C_DT_BF16));

struct CompileInfo {
    uint32_t core_count;
    uint64_t ub_size;
};

static ge::graphStatus Parse(gert::TilingParseContext* context)
{
    platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    auto* info = context->GetCompiledInfo<CompileInfo>();
    info->core_count = platform.GetCoreNumAiv();
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, info->ub_size);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Compute(gert::TilingContext* context) { // at: silent
    const std::string action = context->GetAttrs()->GetStr(0);
    uint32_t maximum, minimum;
    if (action == "silent") return ge::GRAPH_PARAM_INVALID;
    if (action == "log") { dlog_error(0, "%d rows are too many", 9); return ge::GRAPH_FAILED; } // at: log
    if (action == "null") return context->GetInputShape(99)->GetStorageShape().GetDimNum(); // at: null
    if (action == "throw") return std::vector<int>().at(0); // at: throw
    if (action == "loop") for (volatile int count = 0;; count = count + 1) {} // at: loop
    if (action == "member") context->GetAttrs()->GetTensor(0); // at: member
    if (action == "library") AscendC::GetTransposeMaxMinTmpSize(ge::Shape({1}), 2, 1, maximum, minimum); // at: library
    if (action == "zero") AscendC::GetSoftMaxMinTmpSize(ge::Shape({1, 8}), 0, false); // at: zero
    if (action == "exit") puts("last output"), exit(3);
    if (action == "nested") {
        gert::Tensor tensor({{6}, {6}}, {}, ge::DT_FLOAT);
        auto holder = gert::OpTilingContextBuilder().IOInstanceNum({0, 1}, {}).InputTensors({&tensor}).AppendAttr(int64_t(7)).AppendAttr(std::vector<float>{1, 2}).Build();
        const gert::TilingContext* nested = holder.GetContext();
        return context->SetTilingKey(nested->GetRequiredInputTensor(1)->GetShapeSize() * *nested->GetAttrs()->GetInt(0) * nested->GetAttrs()->GetListFloat(1)->GetData()[1]);
    }

    const auto* info = context->GetCompileInfo<CompileInfo>();
    const auto* group = context->GetAttrs()->GetListListInt(2)->Get(1);
    const size_t list_length = context->GetIrInputInstanceInfo(0)->GetInstanceNum();
    const bool has_bias = context->GetOptionalInputDesc(1);
    AscendC::GetErfMaxMinTmpSize(ge::Shape({1000}), 2, false, maximum, minimum);
    int32_t words[] = {int32_t(context->GetComputeNodeInputNum()), int32_t(static_cast<const int64_t*>(group->GetData())[group->GetSize() - 1]),
                       context->GetInputTensor(0)->GetAddr() != nullptr, Rank<Marked<int>>::value, int32_t(maximum), int32_t(minimum)};

    optiling::ProbeTiling tiling;
    gert::TilingData* raw = context->GetRawTilingData();
    if (action == "in place") tiling.SetDataPtr(raw->GetData());
    tiling.set_has_bias(has_bias);
    optiling::Inner assigned; // shares its data with the source of the assignment
    assigned = tiling.inner;
    assigned.set_scale(*context->GetAttrs()->GetFloat(1));
    tiling.set_words(words);
    AscendC::SoftMaxTilingFunc(ge::Shape({3, 40}), 4, 4096, tiling.softmax);
    if (action != "in place") tiling.SaveToBuffer(raw->GetData(), raw->GetCapacity());
    raw->SetDataSize(tiling.GetDataSize());

    ASCENDC_TPL_SEL_PARAM(context, has_bias, list_length, uint64_t(context->GetInputDesc(0)->GetDataType())); // at: key
    context->SetBlockDim(DivideUp(info->core_count, 3));
    context->SetLocalMemorySize(info->ub_size);
    context->SetScheduleMode(1);
    context->GetWorkspaceSizes(2)[1] = 96;
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(Probe).Tiling(Compute).TilingParse<CompileInfo>(Parse);

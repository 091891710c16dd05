// The contexts that host functions receive.
//
// There are two index spaces. An `index` counts the tensors that are present, with lists flattened.
// An `ir_index` is a position in the OpDef.
#pragma once

#include "ascsim_host/tensors.h"

namespace fe { class PlatFormInfos; }

namespace gert {

class AnchorInstanceInfo {
public:
    AnchorInstanceInfo(uint32_t start = 0, uint32_t count = 0) : start_(start), count_(count) {}
    size_t GetInstanceNum() const { return count_; }
    size_t GetInstanceStart() const { return start_; }
    void SetInstanceStart(uint32_t start) { start_ = start; }
    void SetInstantiationNum(uint32_t count) { count_ = count; }
private:
    uint32_t start_, count_;
};

struct Dim3 {
    uint32_t x, y, z;
    Dim3(uint32_t x, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

} // namespace gert

namespace ascsim::host {

// The inputs or the outputs of a call. The getters return null for a tensor that does not exist.
struct TensorTable {
    std::vector<gert::Tensor> tensors;
    std::vector<gert::AnchorInstanceInfo> instances;
    gert::Tensor* GetTensor(size_t index) const;
    gert::Tensor* GetTensor(size_t ir_index, size_t list_index) const;
    gert::AnchorInstanceInfo* GetInstances(size_t ir_index) const;
};

struct TilingState {
    fe::PlatFormInfos* platform = nullptr;
    void* compile_info = nullptr;
    gert::TilingData* data = nullptr;
    uint64_t key = 0;
    uint32_t block_count = 0, aicpu_block_count = 0, schedule_mode = 0, local_memory_size = 0;
    int32_t condition = 0, deterministic_level = 0;
    bool needs_atomic = false;
    gert::Dim3 grid_dim{0, 0, 0}, block_dim{0, 0, 0};
    gert::ContinuousVector* workspace_sizes = nullptr;
};

} // namespace ascsim::host

namespace gert {

struct ComputeNodeInfo {
    const char* GetNodeType() const { return type; }
    const char* GetNodeName() const { return name; }
    void SetNodeType(const char* value) { type = value; }
    void SetNodeName(const char* value) { name = value; }
    const RuntimeAttrs* GetAttrs() const { return &attributes; }
    RuntimeAttrs* MutableAttrs() const { return const_cast<RuntimeAttrs*>(&attributes); }
#define ASCSIM_GETTERS(Side, table) \
    size_t GetIr##Side##sNum() const { return table.instances.size(); } \
    size_t Get##Side##sNum() const { return table.tensors.size(); } \
    const AnchorInstanceInfo* Get##Side##InstanceInfo(size_t ir_index) const { return table.GetInstances(ir_index); } \
    AnchorInstanceInfo* Mutable##Side##InstanceInfo(size_t ir_index) const { return table.GetInstances(ir_index); } \
    const CompileTimeTensorDesc* Get##Side##TdInfo(size_t index) const { return table.GetTensor(index); } \
    CompileTimeTensorDesc* Mutable##Side##TdInfo(size_t index) const { return table.GetTensor(index); }
    ASCSIM_GETTERS(Input, inputs) ASCSIM_GETTERS(Output, outputs)
#undef ASCSIM_GETTERS
    const char *type = "", *name = "";
    ascsim::host::TensorTable inputs, outputs;
    RuntimeAttrs attributes;
};

// Defines GetInput<Name> and its optional, required and dynamic forms, which return `value` of the input `tensor`.
#define ASCSIM_INPUT_GETTERS(Result, Name, value, absent) \
    Result GetInput##Name(size_t index) const { const Tensor* tensor = node_->inputs.GetTensor(index); return tensor ? value : absent; } \
    Result GetDynamicInput##Name(size_t ir_index, size_t list_index) const \
    { const Tensor* tensor = node_->inputs.GetTensor(ir_index, list_index); return tensor ? value : absent; } \
    Result GetOptionalInput##Name(size_t ir_index) const { return GetDynamicInput##Name(ir_index, 0); } \
    Result GetRequiredInput##Name(size_t ir_index) const { return GetDynamicInput##Name(ir_index, 0); }

class KernelContext {
public:
    explicit KernelContext(ComputeNodeInfo* node, ascsim::host::TilingState* state = nullptr) : node_(node), state_(state) {}
    // The framework's untyped argument slots.
#define ASCSIM_SLOT(Result, name) template <class T> Result name(size_t) const { ascsim::host::FailUnsupported("gert::KernelContext::" #name); }
    ASCSIM_SLOT(T, GetInputValue) ASCSIM_SLOT(const T*, GetInputPointer) ASCSIM_SLOT(T*, MutableInputPointer) ASCSIM_SLOT(T*, GetOutputPointer)
#undef ASCSIM_SLOT
    ASCSIM_UNSUPPORTED(size_t, gert::KernelContext, GetInputNum) ASCSIM_UNSUPPORTED(size_t, gert::KernelContext, GetOutputNum)
    ASCSIM_UNSUPPORTED(const char*, gert::KernelContext, GetInputStrPointer)
protected:
    ComputeNodeInfo* node_;
    ascsim::host::TilingState* state_;
};

struct ExtendedKernelContext : KernelContext {
    using KernelContext::KernelContext;
    ASCSIM_INPUT_GETTERS(const CompileTimeTensorDesc*, Desc, tensor, nullptr)
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return node_->GetOutputTdInfo(index); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t ir_index) const { return node_->GetInputInstanceInfo(ir_index); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t ir_index) const { return node_->GetOutputInstanceInfo(ir_index); }
    size_t GetComputeNodeInputNum() const { return node_->GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return node_->GetOutputsNum(); }
    const RuntimeAttrs* GetAttrs() const { return node_->GetAttrs(); }
    const char* GetNodeType() const { return node_->type; }
    const char* GetNodeName() const { return node_->name; }
    const char* GetKernelType() const { return node_->type; }
    const char* GetKernelName() const { return node_->name; }
    const ComputeNodeInfo* GetComputeNodeInfo() const { return node_; }
    ASCSIM_UNSUPPORTED(const struct KernelExtendInfo*, gert::ExtendedKernelContext, GetExtendInfo)
};

struct InferShapeContext : ExtendedKernelContext {
    using ExtendedKernelContext::ExtendedKernelContext;
    ASCSIM_INPUT_GETTERS(const Shape*, Shape, &tensor->GetOriginShape(), nullptr)
    ASCSIM_INPUT_GETTERS(const Tensor*, Tensor, tensor, nullptr)
    Shape* GetOutputShape(size_t index) { Tensor* tensor = node_->outputs.GetTensor(index); return tensor ? &tensor->MutableOriginShape() : nullptr; }
};

struct InferDataTypeContext : ExtendedKernelContext {
    using ExtendedKernelContext::ExtendedKernelContext;
    ASCSIM_INPUT_GETTERS(ge::DataType, DataType, tensor->GetDataType(), ge::DT_UNDEFINED)
    ge::DataType GetOutputDataType(size_t index) const { return GetOutputDesc(index) ? GetOutputDesc(index)->GetDataType() : ge::DT_UNDEFINED; }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type)
    {
        return GetOutputDesc(index) ? (node_->outputs.GetTensor(index)->SetDataType(type), ge::GRAPH_SUCCESS) : ge::GRAPH_FAILED;
    }
};

struct TilingParseContext : ExtendedKernelContext {
    using ExtendedKernelContext::ExtendedKernelContext;
    const char* GetCompiledJson() const { return "{}"; }
    template <class T> T* GetCompiledInfo() { return static_cast<T*>(state_->compile_info); }
    fe::PlatFormInfos* GetPlatformInfo() const { return state_->platform; }
};

struct TilingContext : ExtendedKernelContext {
    using ExtendedKernelContext::ExtendedKernelContext;
    ASCSIM_INPUT_GETTERS(const StorageShape*, Shape, &tensor->GetShape(), nullptr)
    ASCSIM_INPUT_GETTERS(const Tensor*, Tensor, tensor, nullptr)
    const StorageShape* GetOutputShape(size_t index) const { Tensor* tensor = node_->outputs.GetTensor(index); return tensor ? &tensor->GetShape() : nullptr; }
    const void* GetCompileInfo() const { return state_->compile_info; }
    template <class T> const T* GetCompileInfo() const { return static_cast<const T*>(state_->compile_info); }
    fe::PlatFormInfos* GetPlatformInfo() const { return state_->platform; }
    int32_t GetDeterministic() const { return state_->deterministic_level > 0; }
    int32_t GetDeterministicLevel() const { return state_->deterministic_level; }

#define ASCSIM_RESULT(Type, Name, member) \
    Type Get##Name() const { return state_->member; } \
    ge::graphStatus Set##Name(Type value) { return state_->member = value, ge::GRAPH_SUCCESS; }
    ASCSIM_RESULT(uint64_t, TilingKey, key) ASCSIM_RESULT(uint32_t, ScheduleMode, schedule_mode)
    ASCSIM_RESULT(uint32_t, BlockDim, block_count) ASCSIM_RESULT(uint32_t, SimdNumBlocks, block_count)
    ASCSIM_RESULT(uint32_t, AicpuBlockDim, aicpu_block_count) ASCSIM_RESULT(uint32_t, AicpuNumBlocks, aicpu_block_count)
    ASCSIM_RESULT(uint32_t, LocalMemorySize, local_memory_size) ASCSIM_RESULT(uint32_t, DynUBufSize, local_memory_size)
    ASCSIM_RESULT(int32_t, TilingCond, condition)
#undef ASCSIM_RESULT
    ge::graphStatus SetNeedAtomic(bool value) { return state_->needs_atomic = value, ge::GRAPH_SUCCESS; }
    bool NeedAtomic() const { return state_->needs_atomic; }
    ge::graphStatus SetSimtGridDim(const Dim3& value) { return state_->grid_dim = value, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetSimtBlockDim(const Dim3& value) { return state_->block_dim = value, ge::GRAPH_SUCCESS; }
    const Dim3* GetSimtGridDim() const { return &state_->grid_dim; }
    const Dim3* GetSimtBlockDim() const { return &state_->block_dim; }

    TilingData* GetRawTilingData() { return state_->data; }
    template <class T> T* GetTilingData()
    {
        return !state_->data || sizeof(T) > state_->data->GetCapacity() ? nullptr : (state_->data->SetDataSize(sizeof(T)), static_cast<T*>(state_->data->GetData()));
    }
    size_t* GetWorkspaceSizes(size_t count)
    {
        ContinuousVector* sizes = state_->workspace_sizes;
        return sizes && sizes->SetSize(count) == ge::GRAPH_SUCCESS ? static_cast<size_t*>(sizes->MutableData()) : nullptr;
    }
    size_t GetWorkspaceNum() const { return state_->workspace_sizes ? state_->workspace_sizes->GetSize() : 0; }

    // Every tensor is contiguous, so none is a view.
    ASCSIM_INPUT_GETTERS(const Stride*, Stride, static_cast<const Stride*>(nullptr), nullptr)
    ASCSIM_INPUT_GETTERS(int64_t, Offset, -1, -1)
    const Stride* GetOutputStride(size_t) const { return nullptr; }
    int64_t GetOutputOffset(size_t) const { return -1; }
    bool InputIsView(size_t) const { return false; }
    bool OutputIsView(size_t) const { return false; }
    bool OptionalInputIsView(size_t) const { return false; }
    bool RequiredInputIsView(size_t) const { return false; }
    bool DynamicInputIsView(size_t, size_t) const { return false; }
};

// Contexts of the graph compiler. Functions that take them can be registered, and ascsim never calls them.
#include "ascsim_host/generated_contexts.h"

} // namespace gert

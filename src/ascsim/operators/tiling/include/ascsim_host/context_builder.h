// Builds a TilingContext, with which one operator's tiling calls another's.
#pragma once

#include "ascsim_host/prelude.h"

namespace ascsim::host {

struct BuiltContext {
    gert::ComputeNodeInfo node;
    TilingState state;
    gert::TilingContext context{&node, &state};
    std::list<std::string> strings;
    std::list<std::unique_ptr<uint8_t[]>> buffers;
};

} // namespace ascsim::host

namespace gert {

template <class Context> struct ContextHolder {
    Context* GetContext() { return built ? &built->context : nullptr; }
    std::shared_ptr<ascsim::host::BuiltContext> built;
};

class OpTilingContextBuilder {
    using Self = OpTilingContextBuilder;
public:
    Self& OpType(const ge::AscendString& type) { return built_->node.type = Store(type.GetString()), *this; }
    Self& OpName(const ge::AscendString& name) { return built_->node.name = Store(name.GetString()), *this; }
    Self& IONum(size_t input_count, size_t output_count) { return IOInstanceNum(std::vector<uint32_t>(input_count, 1), std::vector<uint32_t>(output_count, 1)); }
    Self& IOInstanceNum(const std::vector<uint32_t>& inputs, const std::vector<uint32_t>& outputs)
    {
        return SetInstances(built_->node.inputs, inputs).SetInstances(built_->node.outputs, outputs);
    }
    Self& InputTensors(const std::vector<Tensor*>& tensors) { return SetTensors(built_->node.inputs, tensors); }
    Self& OutputTensors(const std::vector<Tensor*>& tensors) { return SetTensors(built_->node.outputs, tensors); }

    Self& AppendAttr(bool value) { return AppendScalar(value); }
    Self& AppendAttr(int64_t value) { return AppendScalar(value); }
    Self& AppendAttr(float value) { return AppendScalar(value); }
    Self& AppendAttr(const ge::AscendString& value) { return AppendPointer(Store(value.GetString())); }
    template <class T> Self& AppendAttr(const std::vector<T>& values)
    {
        if constexpr (std::is_arithmetic_v<T>) {
            auto* list = Store<TypedContinuousVector<T>>(ContinuousVector::Create<T>(values.size()));
            list->SetSize(values.size());
            std::copy(values.begin(), values.end(), list->MutableData());
            return AppendPointer(list);
        }
        ascsim::host::FailUnsupported("gert::OpTilingContextBuilder::AppendAttr of a list of lists or strings");
    }

    Self& CompileInfo(const void* info) { return built_->state.compile_info = const_cast<void*>(info), *this; }
    Self& PlatformInfo(const void* platform) { return built_->state.platform = static_cast<fe::PlatFormInfos*>(const_cast<void*>(platform)), *this; }
    Self& Deterministic(int32_t level) { return DeterministicLevel(level); }
    Self& DeterministicLevel(int32_t level) { return built_->state.deterministic_level = level, *this; }
    Self& TilingData(const gert::TilingData* data) { return built_->state.data = const_cast<gert::TilingData*>(data), *this; }
    Self& TilingDataSize(size_t capacity) { return TilingData(Store<gert::TilingData>(gert::TilingData::CreateCap(capacity))); }
    Self& Workspace(const ContinuousVector* sizes) { return built_->state.workspace_sizes = const_cast<ContinuousVector*>(sizes), *this; }
    Self& SimtBlockDim(const Dim3* dim) { return built_->state.block_dim = *dim, *this; }
    Self& SimtGridDim(const Dim3* dim) { return built_->state.grid_dim = *dim, *this; }
    ContextHolder<TilingContext> Build() { return {built_}; }
private:
    const char* Store(std::string bytes) { return built_->strings.emplace_back(bytes).c_str(); }
    template <class T> T* Store(std::unique_ptr<uint8_t[]> buffer) { return reinterpret_cast<T*>(built_->buffers.emplace_back(std::move(buffer)).get()); }
    Self& AppendPointer(const void* value) { return built_->node.attributes.values.push_back(value), *this; }
    template <class T> Self& AppendScalar(T value) { return AppendPointer(new (Store<T>(std::make_unique<uint8_t[]>(8))) T(value)); }
    Self& SetInstances(ascsim::host::TensorTable& table, const std::vector<uint32_t>& counts)
    {
        table.instances.clear();
        uint32_t start = 0;
        for (uint32_t count : counts) table.instances.push_back({start, count}), start += count;
        return *this;
    }
    Self& SetTensors(ascsim::host::TensorTable& table, const std::vector<Tensor*>& tensors)
    {
        table.tensors.clear();
        for (Tensor* tensor : tensors) table.tensors.push_back(*tensor);
        return *this;
    }
    std::shared_ptr<ascsim::host::BuiltContext> built_ = std::make_shared<ascsim::host::BuiltContext>();
};

} // namespace gert

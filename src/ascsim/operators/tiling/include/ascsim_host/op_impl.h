// The registry of each operator type's host functions.
#pragma once

#include "ascsim_host/contexts.h"

using UINT32 = uint32_t;
typedef struct rtExceptionInfo aclrtExceptionInfo;

namespace ascsim::host {

struct Implementation {
    UINT32 (*infer_shape)(gert::InferShapeContext*) = nullptr;
    UINT32 (*infer_dtype)(gert::InferDataTypeContext*) = nullptr;
    UINT32 (*parse)(gert::TilingParseContext*) = nullptr;
    UINT32 (*tiling)(gert::TilingContext*) = nullptr;
    void* (*create_compile_info)() = nullptr;
    void (*delete_compile_info)(void*) = nullptr;
    size_t max_tiling_size = 0;
    // Bit i stands for position i of the OpDef.
    uint64_t value_dependent_inputs = 0, compute_dependent_outputs = 0;
    std::vector<std::string> private_attributes; // the memory of each default value
};

Implementation& GetImplementation(const char* type);

} // namespace ascsim::host

namespace gert {

class OpImplRegisterV2 {
    using Self = OpImplRegisterV2;
    using Indices = std::initializer_list<int32_t>;
public:
    using InferShapeKernelFunc = UINT32 (*)(InferShapeContext*);
    using InferShapeRangeKernelFunc = UINT32 (*)(InferShapeRangeContext*);
    using InferDataTypeKernelFunc = UINT32 (*)(InferDataTypeContext*);
    using TilingKernelFunc = UINT32 (*)(TilingContext*);
    using TilingParseFunc = UINT32 (*)(TilingParseContext*);
    using KernelFunc = UINT32 (*)(KernelContext*);
    using OpType = ge::AscendString;

    explicit OpImplRegisterV2(const char* type) : entry_(&ascsim::host::GetImplementation(type)) {}
    ascsim::host::Implementation& GetEntry() { return *entry_; }
    Self& InferShape(InferShapeKernelFunc function) { return entry_->infer_shape = function, *this; }
    Self& InferDataType(InferDataTypeKernelFunc function) { return entry_->infer_dtype = function, *this; }
    Self& InferOutDataTypeSameWithFirstInput();
    Self& Tiling(TilingKernelFunc function, size_t max_size = 2048) { return entry_->tiling = function, entry_->max_tiling_size = max_size, *this; }
    template <class T> Self& TilingParse(KernelFunc function) { return TilingParse<T>(reinterpret_cast<TilingParseFunc>(function)); }
    template <class T> Self& TilingParse(TilingParseFunc function)
    {
        entry_->create_compile_info = []() -> void* { return new T(); };
        entry_->delete_compile_info = [](void* info) { delete static_cast<T*>(info); };
        return entry_->parse = function, *this;
    }
    Self& InputsDataDependency(Indices inputs) { return SetBits(entry_->value_dependent_inputs, inputs); }
    Self& TilingInputsDataDependency(Indices inputs, std::initializer_list<TilingPlacement> = {}) { return InputsDataDependency(inputs); }
    Self& OutputShapeDependOnCompute(Indices outputs) { return SetBits(entry_->compute_dependent_outputs, outputs); }
    // Private attributes follow those of the OpDef, and only the graph compiler sets them.
    Self& PrivateAttr(const char*, const char* value) { return entry_->private_attributes.emplace_back(value), *this; }
    template <class T = int64_t> Self& PrivateAttr(const char*, T value = {})
    {
        const std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, int64_t, T> stored = value;
        return entry_->private_attributes.emplace_back(reinterpret_cast<const char*>(&stored), sizeof stored), *this;
    }
    template <class T> Self& PrivateAttr(const char*, const std::vector<T>& values)
    {
        const uint64_t header[] = {values.size(), values.size()};
        std::string& memory = entry_->private_attributes.emplace_back(reinterpret_cast<const char*>(header), sizeof header);
        return memory.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)), *this;
    }

    // These concern only graph compilation and dispatch.
    Self& HostInputs(Indices) { return *this; }
    Self& NullableOutputs(Indices) { return *this; }
#define ASCSIM_CALLBACK(Name) template <class... Functions> Self& Name(Functions...) { return *this; }
    ASCSIM_CALLBACK(InferShapeRange) ASCSIM_CALLBACK(InferFormat) ASCSIM_CALLBACK(GenSimplifiedKey) ASCSIM_CALLBACK(OpExecuteFunc)
    ASCSIM_CALLBACK(Op2StageExecuteFuncs) ASCSIM_CALLBACK(CalcOpParam) ASCSIM_CALLBACK(GenerateTask) ASCSIM_CALLBACK(CheckSupport)
    ASCSIM_CALLBACK(OpSelectFormat) ASCSIM_CALLBACK(ExceptionDumpParseFunc)
#undef ASCSIM_CALLBACK
private:
    Self& SetBits(uint64_t& bits, Indices indices) { for (int32_t index : indices) bits |= uint64_t(index < 64) << index % 64; return *this; }
    ascsim::host::Implementation* entry_;
};
using OpImplRegister = OpImplRegisterV2;
using OpImplKernelRegistry = OpImplRegisterV2;

} // namespace gert

#define ASCSIM_JOIN_TOKENS(a, b) a##b
#define ASCSIM_UNIQUE_NAME(prefix, counter) ASCSIM_JOIN_TOKENS(prefix, counter)
#define IMPL_OP(type) static ::gert::OpImplRegisterV2 ASCSIM_UNIQUE_NAME(ascsim_implementation_, __COUNTER__) = ::gert::OpImplRegisterV2(#type)
#define IMPL_OP_INFERSHAPE(type) IMPL_OP(type)
#define IMPL_OP_OPTILING(type) IMPL_OP(type)
#define DEVICE_IMPL_OP_OPTILING(type) IMPL_OP(type)
#define IMPL_OP_DEFAULT() IMPL_OP(DefaultImpl)

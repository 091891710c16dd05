// The classes of an operator's definition. Each setter records its call as JSON, and definition.py interprets them.
#pragma once

#include <functional>
#include <list>

#include "ascsim_host/op_impl.h"

namespace optiling {
using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);
using PARAM_GENERALIZE_FUNC = ge::graphStatus (*)(const ge::Operator&, const ge::AscendString&, ge::AscendString&);

// Registers a callback of the graph compiler, which ascsim never calls.
struct OpCheckFuncHelper {
    OpCheckFuncHelper(const ge::AscendString&, const ge::AscendString&, OP_CHECK_FUNC) {}
    OpCheckFuncHelper(const ge::AscendString&, PARAM_GENERALIZE_FUNC) {}
};
} // namespace optiling

#define FUNC_CHECK_SUPPORTED "check_supported"
#define FUNC_OP_SELECT_FORMAT "op_select_format"
#define FUNC_GET_OP_SUPPORT_INFO "get_op_support_info"
#define FUNC_GET_SPECIFIC_INFO "get_op_specific_info"

namespace ops {

union ScalarNum {
    uint64_t value_u64;
    int64_t value_i64;
    float value_f32;
};
using InitValueNum = ScalarNum;

struct ScalarVar {
    ScalarVar() = default;
    template <class T> ScalarVar(ScalarType type, T value) : scalar_type(type)
    {
        if (type == ScalarType::FLOAT32 || type == ScalarType::FLOAT16) scalar_num.value_f32 = value;
        else scalar_num.value_i64 = value;
    }
    bool operator==(const ScalarVar& other) const { return scalar_type == other.scalar_type && scalar_num.value_u64 == other.scalar_num.value_u64; }
    ScalarType scalar_type = ScalarType::INVALID_DTYPE;
    ScalarNum scalar_num{};
};

} // namespace ops

namespace ascsim::host {

std::string ToJson(int64_t value);
std::string ToJson(float value);
std::string ToJson(const char* text);
std::string ToJson(const ops::ScalarVar& value);
template <class T> std::string ToJson(T value) { return ToJson(static_cast<int64_t>(value)); }
template <class T> std::string ToJson(const std::vector<T>& values)
{
    std::string text = "[";
    for (T value : values) text += (text.size() > 1 ? "," : "") + ToJson(value);
    return text + "]";
}

class Recorder {
public:
    void Record(const char* method, std::initializer_list<std::string> arguments = {});
    // Returns the list of calls. A child is a call with its name and its own list.
    std::string Serialize() const;
protected:
    // Every subclass adds methods only.
    template <class T> T& GetChild(const char* method, const char* name = "") { return static_cast<T&>(FindOrAddChild(method, name)); }
private:
    Recorder& FindOrAddChild(const char* method, const char* name);
    std::string key_, calls_;
    std::list<Recorder> children_;
};

} // namespace ascsim::host

#include "ascsim_host/generated_setters.h"

namespace ops {

struct OpParamDef : ascsim::host::Recorder { ASCSIM_SETTERS_OpParamDef };
struct OpAttrDef : ascsim::host::Recorder { ASCSIM_SETTERS_OpAttrDef };
struct OpAICPUDef : ascsim::host::Recorder { ASCSIM_SETTERS_OpAICPUDef };
struct OpHostCPUDef : ascsim::host::Recorder { ASCSIM_SETTERS_OpHostCPUDef };
struct OpMC2Def : ascsim::host::Recorder { ASCSIM_SETTERS_OpMC2Def };

struct OpAICoreConfig : ascsim::host::Recorder {
    OpAICoreConfig(const char* = nullptr) {}
    OpParamDef& Input(const char* name) { return GetChild<OpParamDef>("Input", name); }
    OpParamDef& Output(const char* name) { return GetChild<OpParamDef>("Output", name); }
    ASCSIM_SETTERS_OpAICoreConfig
};

// Stores a callback of the graph compiler.
#define ASCSIM_CALLBACK(Class, Type, Name) \
    Class& Set##Name(Type function) { return stored##Name = function, *this; } \
    Type& Get##Name() { return stored##Name; } \
    Type stored##Name = nullptr;

class OpAICoreDef : public ascsim::host::Recorder {
public:
    explicit OpAICoreDef(const char* type) : registration_(type) {}
    OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc function) { return registration_.Tiling(function), *this; }
    OpAICoreDef& AddConfig(const char* soc, const OpAICoreConfig& config = {}) { return Record("AddConfig", {ascsim::host::ToJson(soc), config.Serialize()}), *this; }
    gert::OpImplRegisterV2::TilingKernelFunc& GetTiling() { return registration_.GetEntry().tiling; }
    ASCSIM_SETTERS_OpAICoreDef
    ASCSIM_CALLBACK(OpAICoreDef, optiling::OP_CHECK_FUNC, CheckSupport) ASCSIM_CALLBACK(OpAICoreDef, optiling::OP_CHECK_FUNC, OpSelectFormat)
    ASCSIM_CALLBACK(OpAICoreDef, optiling::OP_CHECK_FUNC, OpSupportInfo) ASCSIM_CALLBACK(OpAICoreDef, optiling::OP_CHECK_FUNC, OpSpecInfo)
    ASCSIM_CALLBACK(OpAICoreDef, optiling::PARAM_GENERALIZE_FUNC, ParamGeneralize)
private:
    gert::OpImplRegisterV2 registration_;
};

class OpDef : public ascsim::host::Recorder {
public:
    explicit OpDef(const char* type) : registration_(type), core_(type) {}
    OpParamDef& Input(const char* name) { return GetChild<OpParamDef>("Input", name); }
    OpParamDef& Output(const char* name) { return GetChild<OpParamDef>("Output", name); }
    OpAttrDef& Attr(const char* name) { return GetChild<OpAttrDef>("Attr", name); }
    OpAICoreDef& AICore() { return core_; }
    OpAICPUDef& AICPU() { return GetChild<OpAICPUDef>("AICPU"); }
    OpHostCPUDef& HostCPU() { return GetChild<OpHostCPUDef>("HostCPU"); }
    OpMC2Def& MC2() { return GetChild<OpMC2Def>("MC2"); }
    OpDef& SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc function) { return registration_.InferShape(function), *this; }
    OpDef& SetInferDataType(gert::OpImplRegisterV2::InferDataTypeKernelFunc function) { return registration_.InferDataType(function), *this; }
    gert::OpImplRegisterV2::InferShapeKernelFunc& GetInferShape() { return registration_.GetEntry().infer_shape; }
    gert::OpImplRegisterV2::InferDataTypeKernelFunc& GetInferDataType() { return registration_.GetEntry().infer_dtype; }
    ASCSIM_SETTERS_OpDef
    ASCSIM_CALLBACK(OpDef, gert::OpImplRegisterV2::InferShapeRangeKernelFunc, InferShapeRange)
private:
    gert::OpImplRegisterV2 registration_;
    OpAICoreDef core_;
};
#undef ASCSIM_CALLBACK

struct OpDefFactory {
    static int OpDefRegister(const char* type, std::function<OpDef(const char*)> create);
    static int OpDefRegisterV2(const char* type, OpDef (*create)(const char*)) { return OpDefRegister(type, create); }
};

} // namespace ops

namespace ascsim::host {
// The factories run after static initialization, since they may read other files' globals.
int RegisterConfig(const char* type, const char* soc, ops::OpAICoreConfig (*create)());
} // namespace ascsim::host

#define OP_ADD(Type, ...) \
    static int ascsim_definition_##Type = ::ops::OpDefFactory::OpDefRegister(#Type, [](const char* name) -> ::ops::OpDef { return Type(name); })
#define REGISTER_OP_AICORE_CONFIG(Type, soc, create) \
    static int ASCSIM_UNIQUE_NAME(ascsim_config_, __COUNTER__) = ::ascsim::host::RegisterConfig(#Type, #soc, create)

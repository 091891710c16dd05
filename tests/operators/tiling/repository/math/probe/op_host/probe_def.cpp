#include "register/op_def_registry.h"

namespace ops {

struct Probe : OpDef {
    explicit Probe(const char* name) : OpDef(name)
    {
        Input("xs").ParamType(DYNAMIC).DataType({ge::DT_FLOAT, ge::DT_INT8}).FormatList({ge::FORMAT_ND});
        Input("bias").ParamType(OPTIONAL).Follow("xs");
        Input("dims").DataTypeList({ge::DT_INT64, ge::DT_INT32});
        Output("y").Follow("xs", FollowType::DTYPE).InitValue(0);
        Attr("action").AttrType(OPTIONAL).String("");
        Attr("scale").AttrType(OPTIONAL).Float(0.5f);
        Attr("groups").AttrType(OPTIONAL).ListListInt({{1}, {2, 3}});
        OpAICoreConfig config;
        config.Input("xs").DataType({ge::DT_FLOAT, ge::DT_BF16});
        config.ExtendCfgInfo("opFile.value", "probe_\"apt\"");
        AICore().AddConfig("ascend910b").AddConfig("ascend950", config);
    }
};

OP_ADD(Probe);

} // namespace ops

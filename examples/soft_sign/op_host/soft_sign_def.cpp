#include "register/op_def_registry.h"

namespace ops {

class SoftSign : public OpDef {
public:
    explicit SoftSign(const char* name) : OpDef(name)
    {
        const std::vector<ge::DataType> dtypes = {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16};
        const std::vector<ge::Format> formats(dtypes.size(), ge::FORMAT_ND);
        Input("x").ParamType(REQUIRED).DataType(dtypes).Format(formats);
        Output("y").ParamType(REQUIRED).DataType(dtypes).Format(formats);
        OpAICoreConfig config;
        config.DynamicShapeSupportFlag(true).ExtendCfgInfo("opFile.value", "soft_sign_apt");
        AICore().AddConfig("ascend950", config);
    }
};

OP_ADD(SoftSign);

} // namespace ops

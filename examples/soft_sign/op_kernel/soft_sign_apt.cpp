// y = x / (1 + |x|), laid out as an operator of the vendor's repositories is.
#include "arch35/soft_sign.h"

#define KEY_FLOAT 1
#define KEY_WIDENED 2 // half and bfloat16 are computed in float

extern "C" __global__ __aicore__ void soft_sign(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GET_TILING_DATA(tilingData, tiling);
    if (TILING_KEY_IS(KEY_FLOAT)) {
        SoftSign::Run<float>(x, y, tilingData);
    } else if (TILING_KEY_IS(KEY_WIDENED)) {
        SoftSign::Run<DTYPE_X>(x, y, tilingData);
    }
}

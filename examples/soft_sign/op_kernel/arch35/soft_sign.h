#pragma once

#include "kernel_operator.h"

namespace SoftSign {
using namespace AscendC;

__aicore__ inline void InFloat(LocalTensor<float> y, LocalTensor<float> x, uint32_t count)
{
    Abs(y, x, count);
    Adds(y, y, 1.0f, count);
    Div(y, x, y, count);
}

// The cores take tiles in turn.
template <typename T>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR y, const SoftSignTilingData& tiling)
{
    GlobalTensor<T> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ T*)x);
    yGm.SetGlobalBuffer((__gm__ T*)y);

    TPipe pipe;
    TQue<TPosition::VECIN, 2> inputs;
    TQue<TPosition::VECOUT, 2> outputs;
    TBuf<TPosition::VECCALC> wideX, wideY;
    pipe.InitBuffer(inputs, 2, tiling.tile * sizeof(T));
    pipe.InitBuffer(outputs, 2, tiling.tile * sizeof(T));
    pipe.InitBuffer(wideX, tiling.tile * sizeof(float));
    pipe.InitBuffer(wideY, tiling.tile * sizeof(float));

    for (uint64_t first = GetBlockIdx() * tiling.tile; first < tiling.total; first += GetBlockNum() * tiling.tile) {
        const uint32_t count = Std::min<uint64_t>(tiling.total - first, tiling.tile);
        const DataCopyExtParams row{1, count * uint32_t(sizeof(T)), 0, 0, 0};

        LocalTensor<T> in = inputs.AllocTensor<T>();
        DataCopyPad(in, xGm[first], row, DataCopyPadExtParams<T>{});
        inputs.EnQue(in);

        in = inputs.DeQue<T>();
        LocalTensor<T> out = outputs.AllocTensor<T>();
        if constexpr (Std::is_same_v<T, float>) {
            InFloat(out, in, count);
        } else {
            Cast(wideX.Get<float>(), in, RoundMode::CAST_NONE, count);
            InFloat(wideY.Get<float>(), wideX.Get<float>(), count);
            Cast(out, wideY.Get<float>(), RoundMode::CAST_RINT, count);
        }
        inputs.FreeTensor(in);
        outputs.EnQue(out);

        out = outputs.DeQue<T>();
        DataCopyPad(yGm[first], out, row);
        outputs.FreeTensor(out);
    }
}

} // namespace SoftSign

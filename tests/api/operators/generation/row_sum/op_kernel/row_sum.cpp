#include "kernel_operator.h"
#include "row_sum_tiling.h"

template <class T>
__aicore__ inline T Twice(T value)
{
    return value * 2; // uninstantiated
}

template <class T, bool isLong>
__aicore__ inline void SumRows(__gm__ T* x, __gm__ T* bias, __gm__ T* y, const RowSumTiling& tiling)
{
    using Sum = T; // no code
    int64_t columns = tiling.columns; // always
    if constexpr (isLong) {
        columns += tiling.defect == 1; // long rows
        columns -= tiling.defect == 2;
    }
    if constexpr (sizeof(T) == 8) {
        columns = 0; // discarded
    }
    for (int64_t row = 0; row < tiling.rows; ++row) {
        Sum sum = bias ? bias[row] : 0;
        for (int64_t column = 0; column < columns; ++column) sum += x[row * tiling.columns + column];
        if (tiling.defect == 9) {
            sum = 0; // not executed
        }
        y[row] = sum;
    }
}

extern "C" __global__ __aicore__ void row_sum(GM_ADDR x, GM_ADDR bias, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GET_TILING_DATA_WITH_STRUCT(RowSumTiling, data, tiling);
    using Pointer = __gm__ DTYPE_X*;
    if (TILING_KEY_IS(1)) {
        SumRows<DTYPE_X, false>((Pointer)x, (Pointer)bias, (Pointer)y, data);
    } else if (TILING_KEY_IS(2)) {
        SumRows<DTYPE_X, true>((Pointer)x, (Pointer)bias, (Pointer)y, data);
    } else if (TILING_KEY_IS(3)) {
        SumRows<int64_t, true>(nullptr, nullptr, nullptr, data); // unselected key
    }
}

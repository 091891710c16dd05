#include "accumulate_tiling.h"
#include "kernel_operator.h"

template <bool hasBias>
__global__ __aicore__ void accumulate(GM_ADDR total, GM_ADDR terms, GM_ADDR bias, GM_ADDR result, GM_ADDR positives,
                                      GM_ADDR shape, GM_ADDR workspace, GM_ADDR tiling)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GET_TILING_DATA_WITH_STRUCT(AccumulateTiling, data, tiling);
    AscendC::ListTensorDesc list((__gm__ void*)terms);
    auto sum = (volatile __gm__ DTYPE_TOTAL_REF*)workspace;
    uint64_t positiveCount = 0;
    for (int64_t index = 0; index < data.count; ++index) {
        *sum = ((__gm__ int*)total)[index] + (hasBias ? data.bias : 0);
        for (uint32_t term = 0; term < list.GetSize(); ++term) *sum += list.GetDataPtr<int>(term)[index] * data.scale;
        ((__gm__ int*)result)[index] = *sum;
        if (*sum > 0) ((__gm__ int*)positives)[positiveCount++] = *sum;
    }
    ((__gm__ uint64_t*)shape)[0] = 1;
    ((__gm__ uint64_t*)shape)[1] = positiveCount;
}

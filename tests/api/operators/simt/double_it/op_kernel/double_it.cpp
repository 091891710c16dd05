#include "simt_api/asc_simt.h"

extern "C" __global__ void double_it(const int32_t* x, int32_t* y, uint8_t* workspace, uint8_t* tiling)
{
    const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = 2 * x[i];
}

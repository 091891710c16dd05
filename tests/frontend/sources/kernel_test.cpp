// A kernel test as operator repositories write them. It is built with -include of the host's tiling header.
#include "tikicpulib.h"

#include "../../../examples/soft_sign/op_kernel/soft_sign_apt.cpp"

__global__ __aicore__ void count_cores(GM_ADDR out) { out[AscendC::GetBlockIdx() * 64] = 1; }

int main(int argc, char** argv)
{
    const float values[] = {1, -3, 0};
    auto x = (uint8_t*)AscendC::GmAlloc(sizeof values), y = (uint8_t*)AscendC::GmAlloc(sizeof values);
    auto tiling = (uint8_t*)AscendC::GmAlloc(sizeof(SoftSignTilingData)), marks = (uint8_t*)AscendC::GmAlloc(128);
    if (memcpy_s(x, 4, values, sizeof values) == EOK || memcpy_s(x, sizeof values, values, sizeof values) != EOK) return 1;

    optiling::SoftSignTilingData data;
    data.set_total(atoi(argv[2])), data.set_tile(8);
    data.SaveToBuffer(tiling, data.GetDataSize());
    ICPU_SET_TILING_KEY(atoi(argv[1]));
    AscendC::SetKernelMode(KernelMode::AIV_MODE);
    ICPU_RUN_KF(soft_sign, 2, x, y, nullptr, tiling);

    AscendC::SetKernelMode(KernelMode::MIX_MODE);
    ICPU_RUN_KF(count_cores, 1, marks);
    char text[32];
    sprintf_s(text, sizeof text, "%g %g %d", ((float*)y)[0], ((float*)y)[1], marks[0] + marks[64]);
    std::cout << text;
    for (void* memory : {x, y, tiling, marks}) AscendC::GmFree(memory);
}

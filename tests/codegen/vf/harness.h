// A tile loop around a VF. Tile `faulty_tile` of each block has the fault `fault`, by when the VF has a summary.
#pragma once
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t CAPACITY = 384, LANES = 64, TILES = 6;
constexpr Reg::CastTrait NARROWING = {Reg::RegLayout::ZERO, Reg::SatMode::NO_SAT, Reg::MaskMergeMode::ZEROING, RoundMode::CAST_RINT};
constexpr Reg::CastTrait WIDENING = {Reg::RegLayout::ZERO, Reg::SatMode::UNKNOWN, Reg::MaskMergeMode::ZEROING, RoundMode::UNKNOWN};

enum class Fault {
    NONE,
    NO_WAIT_FOR_COPY_IN,
    NO_WAIT_BEFORE_REFILL,
    NO_WAIT_BEFORE_TAIL_REFILL,
    NO_WAIT_BEFORE_COPY_OUT,
    NO_WAIT_FOR_COPY_OUT,
    SHORT_COPY_IN,
    LONG_COPY_OUT,
    MISALIGNED_INPUT,
    OUTPUT_OVERRUN,
    FREED_INPUT,
    UNSYNCHRONIZED_SCALAR_STORE,
    SATURATION_MODE,
};

struct Tile {
    LocalTensor<float> x, y, scratch;
    uint32_t count;
    float scalar;
};

template <HardEvent event>
__aicore__ inline void order_pipes(bool is_omitted = false)
{
    if (!is_omitted) SetFlag<event>(EVENT_ID5), WaitFlag<event>(EVENT_ID5);
}

template <auto compute>
__aicore__ inline void run_tiles(__gm__ float* x, __gm__ float* y, uint32_t count, uint32_t fault, uint32_t faulty_tile)
{
    TPipe pipe;
    TQue<QuePosition::VECIN, 1> input_queue;
    TBuf<> output, scratch;
    pipe.InitBuffer(input_queue, 1, CAPACITY * 4), pipe.InitBuffer(output, CAPACITY * 4), pipe.InitBuffer(scratch, CAPACITY * 4);
    GlobalTensor<float> x_gm, y_gm;
    x_gm.SetGlobalBuffer(x + GetBlockIdx() * TILES * CAPACITY), y_gm.SetGlobalBuffer(y + GetBlockIdx() * TILES * CAPACITY);
    for (uint32_t index = 0; index < TILES; ++index) {
        const auto has = [&](Fault kind) { return Fault(fault) == kind && index == faulty_tile; };
        const auto copy = [](uint32_t count) { return DataCopyExtParams{1, count * 4, 0, 0, 0}; };
        LocalTensor<float> input = input_queue.AllocTensor<float>();
        Tile tile{input, output.Get<float>(), scratch.Get<float>(), count, index * 0.25f};
        DataCopyPad(input, x_gm[index * CAPACITY], copy(has(Fault::SHORT_COPY_IN) ? count / 2 + 1 : count), DataCopyPadExtParams<float>{});
        order_pipes<HardEvent::MTE2_V>(has(Fault::NO_WAIT_FOR_COPY_IN));
        if (has(Fault::MISALIGNED_INPUT)) tile.x = input[1];
        if (has(Fault::OUTPUT_OVERRUN)) tile.y = tile.y[CAPACITY - 8];
        if (has(Fault::FREED_INPUT)) input_queue.FreeTensor(input);
        if (has(Fault::UNSYNCHRONIZED_SCALAR_STORE)) *(__ubuf__ float*)input.GetPhyAddr() = 1;
        const int64_t mode = GetCtrlSpr<60, 60>();
        SetCtrlSpr<60, 60>(mode ^ has(Fault::SATURATION_MODE));
        compute(tile);
        SetCtrlSpr<60, 60>(mode);
        if (has(Fault::NO_WAIT_BEFORE_REFILL)) DataCopy(input, x_gm, 8);
        if (has(Fault::NO_WAIT_BEFORE_TAIL_REFILL)) DataCopy(input[(count - 1) / 8 * 8], x_gm, 8);
        order_pipes<HardEvent::V_MTE2>();
        order_pipes<HardEvent::V_MTE3>(has(Fault::NO_WAIT_BEFORE_COPY_OUT));
        DataCopyPad(y_gm[index * CAPACITY], output.Get<float>(), copy(has(Fault::LONG_COPY_OUT) ? CAPACITY : count));
        order_pipes<HardEvent::MTE3_V>(has(Fault::NO_WAIT_FOR_COPY_OUT));
        if (!has(Fault::FREED_INPUT)) input_queue.FreeTensor(input);
    }
    PipeBarrier<PIPE_ALL>();
}

#define KERNEL(name)                                                                                                   \
    __global__ __vector__ void run_##name(__gm__ float* x, __gm__ float* y, uint32_t count, uint32_t fault, uint32_t tile) \
    {                                                                                                                  \
        run_tiles<name>(x, y, count, fault, tile);                                                                     \
    }

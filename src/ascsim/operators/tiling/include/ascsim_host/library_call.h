// Calls a function of the Python package `library`. Its registry.py describes the words.
#pragma once

#include "ascsim_host/std_names.h"
#include "ascsim_host/tiling_data.h"

// `results` has a capacity of 64 words. It does not return if the call fails.
extern "C" void ascsim_call_tiling_library(const char* key, const int64_t* arguments, size_t argument_count, int64_t* results);

#ifndef ASCSIM_TILING_LAYOUTS

namespace ascsim::host {

class LibraryCall {
public:
    template <class T> void Push(T value) { arguments_.push_back(static_cast<int64_t>(value)); }
    void Push(const ge::Shape& shape)
    {
        Push(shape.GetDimNum());
        for (size_t index = 0; index < shape.GetDimNum(); ++index) Push(shape.GetDim(index));
    }
    void Run(const char* key) { ascsim_call_tiling_library(key, arguments_.data(), arguments_.size(), results_); }
    int64_t GetResult() const { return results_[0]; }
    // A function that fails leaves its outputs unchanged.
    template <class T> void Store(T& output)
    {
        if (!GetResult()) return;
        if constexpr (std::is_integral_v<T>) output = results_[next_result_++];
        else if constexpr (std::is_base_of_v<optiling::TilingDef, T>) output.LoadFromBuffer(results_ + 1);
        else memcpy(&output, results_ + 1, sizeof output);
    }
private:
    std::vector<int64_t> arguments_;
    int64_t results_[64] = {};
    size_t next_result_ = 1;
};

} // namespace ascsim::host

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

template <class Tiling> bool IsBasicBlockInSoftMax(Tiling& tiling, uint32_t element_size = 2)
{
    ascsim::host::LibraryCall call;
    if constexpr (std::is_base_of_v<optiling::TilingDef, Tiling>) call.Push(tiling.get_srcK()), call.Push(tiling.get_tailM());
    else call.Push(tiling.srcK), call.Push(tiling.tailM);
    call.Push(element_size);
    return call.Run("AscsimIsSoftMaxBasicBlock"), call.GetResult();
}

} // namespace AscendC

#endif

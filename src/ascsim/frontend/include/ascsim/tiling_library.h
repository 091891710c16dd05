// The calls from a program to operators/tiling/library, whose registry.py describes the words.
#pragma once

#include <type_traits>
#include <vector>

#include "ascsim/platform.h"
#include "ascsim/secure_c.h"  // the vendor's tiling headers include securec.h

namespace ge {

enum DataType : int;

class Shape {
public:
    Shape(const std::vector<int64_t>& dims = {}) : dims(dims) {}
    size_t GetDimNum() const { return dims.size(); }
    int64_t GetDim(size_t index) const { return index < dims.size() ? dims[index] : 0; }
    std::vector<int64_t> GetDims() const { return dims; }
    int64_t GetShapeSize() const
    {
        int64_t size = !dims.empty();
        for (int64_t dim : dims) size *= dim;
        return size;
    }

private:
    std::vector<int64_t> dims;
};

}  // namespace ge

namespace ascsim::host {

class LibraryCall {
public:
    template <class T> void Push(T value) { words.push_back(int64_t(value)); }
    void Push(const ge::Shape& shape)
    {
        Push(shape.GetDimNum());
        for (int64_t dim : shape.GetDims()) Push(dim);
    }
    void Run(const char* key) { host_call("call_tiling_library", key, words.data(), words.size(), results); }
    int64_t GetResult() const { return results[0]; }
    // A function that fails leaves its outputs unchanged.
    template <class T> void Store(T& output) { if (GetResult()) __builtin_memcpy(&output, results + next_result++, sizeof output); }

private:
    std::vector<int64_t> words;
    int64_t results[64] = {};
    size_t next_result = 1;
};

}  // namespace ascsim::host

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

template <class Tiling>
bool IsBasicBlockInSoftMax(const Tiling& tiling, uint32_t element_size = 2)
{
    ascsim::host::LibraryCall call;
    call.Push(tiling.srcK), call.Push(tiling.tailM), call.Push(element_size);
    return call.Run("AscsimIsSoftMaxBasicBlock"), call.GetResult();
}

}  // namespace AscendC

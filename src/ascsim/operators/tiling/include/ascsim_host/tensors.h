// Namespace gert: shapes, formats, tensors and the containers of attributes and tiling data.
#pragma once

#include "ascsim_host/graph.h"

namespace ascsim::host {

// The members that gert::Shape and gert::Stride share.
class Dimensions {
public:
    static constexpr size_t kMaxDimNum = 25;
    Dimensions() = default;
    Dimensions(const std::initializer_list<int64_t>& values) { if (values.size() <= kMaxDimNum) for (int64_t value : values) Append(value); }
    size_t GetDimNum() const { return count_; }
    void SetDimNum(size_t count) { count_ = count; }
    const int64_t& operator[](size_t index) const { return values_[index]; }
    int64_t& operator[](size_t index) { return values_[index]; }
    bool operator==(const Dimensions& other) const { return count_ == other.count_ && !memcmp(values_, other.values_, count_ * sizeof(int64_t)); }
    bool operator!=(const Dimensions& other) const { return !(*this == other); }
protected:
    int64_t Get(size_t index) const { return index < kMaxDimNum ? values_[index] : INT64_MIN; }
    void Set(size_t index, int64_t value) { if (index < kMaxDimNum) values_[index] = value, count_ = count_ > index ? count_ : index + 1; }
    void Append(int64_t value) { Set(count_, value); }
private:
    size_t count_ = 0;
    int64_t values_[kMaxDimNum] = {};
};

} // namespace ascsim::host

namespace gert {

struct Shape : ascsim::host::Dimensions {
    static constexpr int64_t kInvalidDimValue = INT64_MIN;
    Shape() {}
    Shape(const std::initializer_list<int64_t>& dims) : Dimensions(dims) {}
    int64_t GetDim(size_t index) const { return Get(index); }
    void SetDim(size_t index, int64_t value) { Set(index, value); }
    Shape& AppendDim(int64_t value) { return Append(value), *this; }
    bool IsScalar() const { return !GetDimNum(); }
    void SetScalar() { SetDimNum(0); }
    int64_t GetShapeSize() const;
};

struct Stride : ascsim::host::Dimensions {
    static constexpr int64_t kInvalidStrideValue = INT64_MIN;
    Stride() {}
    Stride(const std::initializer_list<int64_t>& strides) : Dimensions(strides) {}
    int64_t GetStride(size_t index) const { return Get(index); }
    void SetStride(size_t index, int64_t value) { Set(index, value); }
    Stride& AppendStride(int64_t value) { return Append(value), *this; }
};

struct StorageShape {
    StorageShape() {}
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage) : origin_(origin), storage_(storage) {}
    const Shape& GetShape() const { return origin_; }
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    Shape& MutableShape() { return origin_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }
    bool operator==(const StorageShape& other) const { return origin_ == other.origin_ && storage_ == other.storage_; }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }
private:
    Shape origin_, storage_;
};

class ExpandDimsType {
public:
    using AxisIndex = uint64_t;
    static constexpr size_t kMaxExpandSize = 56;
    ExpandDimsType() {}
    explicit ExpandDimsType(const char* pattern);
    explicit ExpandDimsType(int64_t packed) : size_(uint64_t(packed) >> kMaxExpandSize), mask_(uint64_t(packed) << 8 >> 8) {}
    bool operator==(const ExpandDimsType& other) const { return size_ == other.size_ && mask_ == other.mask_; }
    AxisIndex GetFullSize() const { return size_; }
    void SetExpandIndex(AxisIndex index) { mask_ |= uint64_t(1) << index; }
    bool IsExpandIndex(AxisIndex index) const { return mask_ >> index & 1; }
    ge::graphStatus Expand(const Shape& shape, Shape& expanded) const;
    ge::graphStatus Expand(Shape& shape) const { return Expand(Shape(shape), shape); }
private:
    uint64_t size_ = 0, mask_ = 0;
};

struct StorageFormat {
    StorageFormat() {}
    StorageFormat(ge::Format origin, ge::Format storage, const ExpandDimsType& expansion) : origin_(origin), storage_(storage), expansion_(expansion) {}
    ASCSIM_PROPERTY(ge::Format, OriginFormat, origin_) ASCSIM_PROPERTY(ge::Format, StorageFormat, storage_)
    ASCSIM_PROPERTY(ExpandDimsType, ExpandDimsType, expansion_)
    ExpandDimsType& MutableExpandDimsType() { return expansion_; }
    bool operator==(const StorageFormat& other) const { return origin_ == other.origin_ && storage_ == other.storage_ && expansion_ == other.expansion_; }
    bool operator!=(const StorageFormat& other) const { return !(*this == other); }
private:
    ge::Format origin_ = ge::FORMAT_ND, storage_ = ge::FORMAT_ND;
    ExpandDimsType expansion_;
};

class CompileTimeTensorDesc {
public:
    ASCSIM_PROPERTY(ge::DataType, DataType, type_)
    const StorageFormat& GetFormat() const { return format_; }
    StorageFormat& MutableFormat() { return format_; }
    ge::Format GetOriginFormat() const { return format_.GetOriginFormat(); }
    ge::Format GetStorageFormat() const { return format_.GetStorageFormat(); }
    ExpandDimsType GetExpandDimsType() const { return format_.GetExpandDimsType(); }
    void SetOriginFormat(ge::Format format) { format_.SetOriginFormat(format); }
    void SetStorageFormat(ge::Format format) { format_.SetStorageFormat(format); }
    void SetExpandDimsType(const ExpandDimsType& expansion) { format_.SetExpandDimsType(expansion); }
    void SetExist(bool exists) { exists_ = exists; }
    bool IsExist() const { return exists_; }
private:
    ge::DataType type_ = ge::DT_UNDEFINED;
    StorageFormat format_;
    bool exists_ = true;
};

using TensorAddress = void*;
using ConstTensorAddress = void* const;
struct TensorPlacementUtils {
    static bool IsOnDevice(TensorPlacement placement) { return placement == kOnDeviceHbm || placement == kOnDeviceP2p; }
    static bool IsOnHost(TensorPlacement placement) { return placement == kOnHost || placement == kFollowing; }
};

class TensorData {
public:
    explicit TensorData(TensorAddress address = nullptr, std::nullptr_t = nullptr, size_t size = 0, TensorPlacement placement = kTensorPlacementEnd)
        : address_(address), size_(size), placement_(placement) {}
    TensorAddress GetAddr() const { return address_; }
    ASCSIM_PROPERTY(size_t, Size, size_) ASCSIM_PROPERTY(TensorPlacement, Placement, placement_)
private:
    TensorAddress address_;
    size_t size_;
    TensorPlacement placement_;
};

class Tensor : public CompileTimeTensorDesc {
public:
    Tensor() {}
    Tensor(const StorageShape& shape, const StorageFormat& format, ge::DataType type) : Tensor(shape, format, kTensorPlacementEnd, type, nullptr) {}
    Tensor(const StorageShape& shape, const StorageFormat& format, TensorPlacement placement, ge::DataType type, TensorAddress address, std::nullptr_t = nullptr);
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    template <class T> const T* GetData() const { return static_cast<const T*>(GetAddr()); }
    template <class T> T* GetData() { return static_cast<T*>(GetAddr()); }
    const void* GetAddr() const { return data_.GetAddr(); }
    void* GetAddr() { return data_.GetAddr(); }
    void SetData(TensorData&& data) { data_ = data; }
    size_t GetSize() const { return data_.GetSize(); }
    void SetSize(size_t size) { data_.SetSize(size); }
    TensorPlacement GetPlacement() const { return data_.GetPlacement(); }
    void SetPlacement(TensorPlacement placement) { data_.SetPlacement(placement); }
    const TensorData& GetTensorData() const { return data_; }
    TensorData& MutableTensorData() { return data_; }
    const StorageShape& GetShape() const { return shape_; }
    StorageShape& GetShape() { return shape_; }
    const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
    const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
    Shape& MutableStorageShape() { return shape_.MutableStorageShape(); }
    Shape& MutableOriginShape() { return shape_.MutableOriginShape(); }
    TensorVersion GetVersion() const { return kTensorV1; }
    template <class... Arguments> static std::unique_ptr<uint8_t[]> CreateFollowing(Arguments&&...) { ascsim::host::FailUnsupported("gert::Tensor::CreateFollowing"); }
private:
    StorageShape shape_;
    TensorData data_;
};

template <class T> class Range {
public:
    Range(T* min = nullptr) : Range(min, min) {}
    Range(T* min, T* max) : min_(min), max_(max) {}
    bool operator==(const Range& other) const { return (min_ == other.min_ && max_ == other.max_) || (*min_ == *other.min_ && *max_ == *other.max_); }
    void SetMin(T* min) { min_ = min; }
    void SetMax(T* max) { max_ = max; }
    const T* GetMin() const { return min_; }
    const T* GetMax() const { return max_; }
    T* GetMin() { return min_; }
    T* GetMax() { return max_; }
private:
    T *min_, *max_;
};
using TensorRange = Range<Tensor>;

// The elements follow the object. protocol.py writes list attributes in this layout.
class ContinuousVector {
public:
    template <class T> static std::unique_ptr<uint8_t[]> Create(size_t capacity, size_t& total_size)
    {
        total_size = sizeof(ContinuousVector) + capacity * sizeof(T);
        auto memory = std::make_unique<uint8_t[]>(total_size);
        reinterpret_cast<ContinuousVector*>(memory.get())->Init(capacity);
        return memory;
    }
    template <class T> static std::unique_ptr<uint8_t[]> Create(size_t capacity) { size_t size; return Create<T>(capacity, size); }
    void Init(size_t capacity) { capacity_ = capacity, size_ = 0; }
    size_t GetSize() const { return size_; }
    size_t GetCapacity() const { return capacity_; }
    ge::graphStatus SetSize(size_t size) { return size > capacity_ ? ge::GRAPH_FAILED : (size_ = size, ge::GRAPH_SUCCESS); }
    const void* GetData() const { return this + 1; }
    void* MutableData() { return this + 1; }
private:
    size_t capacity_, size_;
};

template <class T> struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
    T* MutableData() { return static_cast<T*>(ContinuousVector::MutableData()); }
};

// Its elements are the byte offsets of the inner vectors from the object.
class ContinuousVectorVector : TypedContinuousVector<size_t> {
public:
    using ContinuousVector::GetSize;
    const ContinuousVector* Get(size_t index) const
    {
        return index < GetSize() ? reinterpret_cast<const ContinuousVector*>(reinterpret_cast<const char*>(this) + GetData()[index]) : nullptr;
    }
    ASCSIM_UNSUPPORTED(void, gert::ContinuousVectorVector, Init)
    template <class T> ContinuousVector* Add(size_t) { ascsim::host::FailUnsupported("gert::ContinuousVectorVector::Add"); }
    static size_t GetOverHeadLength(size_t capacity) { return sizeof(ContinuousVector) + capacity * sizeof(size_t); }
};

struct RuntimeAttrs {
    template <class T> const T* GetAttrPointer(size_t index) const { return static_cast<const T*>(index < values.size() ? values[index] : nullptr); }
    size_t GetAttrNum() const { return values.size(); }
#define ASCSIM_GETTER(Name, Type) const Type* Get##Name(size_t index) const { return GetAttrPointer<Type>(index); }
    ASCSIM_GETTER(Int, int64_t) ASCSIM_GETTER(Float, float) ASCSIM_GETTER(Bool, bool) ASCSIM_GETTER(Str, char)
    ASCSIM_GETTER(ListInt, TypedContinuousVector<int64_t>) ASCSIM_GETTER(ListFloat, TypedContinuousVector<float>)
    ASCSIM_GETTER(ListListInt, ContinuousVectorVector) ASCSIM_GETTER(ListListFloat, ContinuousVectorVector)
#undef ASCSIM_GETTER
    ASCSIM_UNSUPPORTED(const Tensor*, gert::RuntimeAttrs, GetTensor)
    std::vector<const void*> values;
};

class TilingData {
public:
    static std::unique_ptr<uint8_t[]> CreateCap(size_t capacity);
    static ge::graphStatus CalcTotalSize(size_t capacity, size_t& size) { return ge::AddOverflow(capacity, sizeof(TilingData), size) ? ge::GRAPH_FAILED : ge::GRAPH_SUCCESS; }
    void Init(size_t capacity, void* data) { capacity_ = capacity, size_ = 0, data_ = data; }
    size_t GetCapacity() const { return capacity_; }
    ASCSIM_PROPERTY(size_t, DataSize, size_)
    void* GetData() { return data_; }
    const void* GetData() const { return data_; }
    void* Expand(size_t size);
    template <class T> ge::graphStatus Append(const T& value) { return Append(&value, 1); }
    template <class T> ge::graphStatus Append(const T* values, size_t count)
    {
        void* end = Expand(count * sizeof(T));
        return end ? (memcpy(end, values, count * sizeof(T)), ge::GRAPH_SUCCESS) : ge::GRAPH_FAILED;
    }
    ASCSIM_UNSUPPORTED(ge::graphStatus, gert::TilingData, AppendConvertedAttrVal)
private:
    size_t capacity_ = 0, size_ = 0;
    void* data_ = nullptr;
};
template <class T> TilingData& operator<<(TilingData& data, const T& value) { return data.Append(value), data; }

} // namespace gert

// LocalTensor and GlobalTensor: a pointer and a length. Scalar accesses go through routines.
#pragma once

namespace AscendC {

using TBufHandle = uint8_t*;  // points to an ascsim::op::Slot
using TTagType = int32_t;

struct TBuffAddr {
    uint32_t dataLen, bufferAddr;
    TBufHandle bufferHandle;
    uint8_t logicPos;
};

struct ShapeInfo {
    union {
        uint32_t ascsim_cleared = 0;  // in one store, since each store to a tensor is checked
        struct {
            uint8_t shapeDim, originalShapeDim;
            DataFormat dataFormat;
        };
    };
    uint32_t shape[K_MAX_DIM], originalShape[K_MAX_DIM];

    ShapeInfo() {}
    ShapeInfo(uint8_t dims, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(dims, sizes, dims, sizes, format) {}
    ShapeInfo(uint8_t dims, const uint32_t sizes[], uint8_t originalDims, const uint32_t originalSizes[], DataFormat format)
    {
        shapeDim = dims, originalShapeDim = originalDims, dataFormat = format;
        for (int n = 0; n < K_MAX_DIM; ++n) {
            shape[n] = n < dims ? sizes[n] : 0, originalShape[n] = n < originalDims ? originalSizes[n] : 0;
        }
    }
};

inline int GetShapeSize(const ShapeInfo& info)
{
    int size = 1;
    for (int n = 0; n < info.shapeDim; ++n) size *= info.shape[n];
    return size;
}

}  // namespace AscendC

namespace ascsim {

// The base of LocalTensor and GlobalTensor. `Tensor` is the derived template, and `T` an element type.
template <template <class> class Tensor, class T, class Span>
struct TensorBase : Span {
    using PrimType = T;
    AscendC::ShapeInfo ascsim_shape;

    void SetShapeInfo(const AscendC::ShapeInfo& shape) { ascsim_shape = shape; }
    AscendC::ShapeInfo GetShapeInfo() const { return ascsim_shape; }

    ASCSIM_INLINE T* ascsim_get_element_address(uint64_t index) const { return (T*)((char*)this->ascsim_address + get_byte_count<T>(index)); }
    ASCSIM_INLINE uint64_t ascsim_count() const { return this->ascsim_bytes * 8 / kElementBits<T>; }

    template <class U>
    ASCSIM_INLINE Tensor<U> ascsim_advance(uint64_t index) const
    {
        const uint64_t offset_bytes = get_byte_count<T>(index);
        Tensor<U> remainder;
        remainder.ascsim_address = (AscendC::PrimT<U>*)ascsim_get_element_address(index);
        remainder.ascsim_bytes = offset_bytes < this->ascsim_bytes ? this->ascsim_bytes - offset_bytes : 0;
        return remainder;
    }
};

#define ASCSIM_PROPERTY(Type, name, getter, setter)                      \
    ASCSIM_INLINE Type get_##name() const { return getter; }             \
    ASCSIM_INLINE void set_##name(Type value) const { setter; }          \
    __declspec(property(get = get_##name, put = set_##name)) Type name;

// The vendor's public member `LocalTensor::address_`, as a view of the tensor.
template <class Tensor>
struct TensorAddress {
    Tensor& tensor;
    ASCSIM_PROPERTY(uint32_t, dataLen, tensor.ascsim_bytes, tensor.ascsim_bytes = value)
    ASCSIM_PROPERTY(uint32_t, bufferAddr, tensor.GetPhyAddr(), tensor.ascsim_address = (typename Tensor::PrimType*)op::make_ub_pointer(value))
    ASCSIM_PROPERTY(AscendC::TBufHandle, bufferHandle, tensor.GetBufferHandle(), tensor.ascsim_slot = (op::Slot*)value)
    ASCSIM_PROPERTY(uint8_t, logicPos, tensor.GetPosition(), tensor.ascsim_position = AscendC::TPosition(value))
    ASCSIM_INLINE operator AscendC::TBuffAddr() const { return {dataLen, bufferAddr, bufferHandle, logicPos}; }
};
#undef ASCSIM_PROPERTY

}  // namespace ascsim

namespace AscendC {

// `TypeOrTrait` is an element type, or a TensorTrait of one.
template <class TypeOrTrait>
class LocalTensor : public ascsim::TensorBase<LocalTensor, PrimT<TypeOrTrait>, ascsim::LocalSpan<PrimT<TypeOrTrait>>> {
    using T = PrimT<TypeOrTrait>;

public:
    ascsim::op::Slot* ascsim_slot = nullptr;  // the queue or TBuf buffer that contains it
    TPosition ascsim_position = TPosition::VECCALC;

    ASCSIM_INLINE LocalTensor() {}
    ASCSIM_INLINE LocalTensor(TPosition position, uint32_t address, uint32_t count) : ascsim_position(position)
    {
        SetSize(count);
        this->ascsim_address = (T*)ascsim::op::register_tensor(position, address, this->ascsim_bytes);
    }
    ASCSIM_INLINE explicit LocalTensor(uint32_t address) : LocalTensor(TypeOrTrait::tPos, address, TypeOrTrait::ascsim_count()) {}
    ASCSIM_INLINE LocalTensor(ascsim::op::Slot* slot, TPosition position) : ascsim_slot(slot), ascsim_position(position)
    {
        // A Slot starts with a Span.
        this->ascsim_address = (T*)slot->state[0], this->ascsim_bytes = slot->state[1];
    }

    ASCSIM_INLINE ascsim::TensorAddress<LocalTensor> ascsim_get_address() const { return {const_cast<LocalTensor&>(*this)}; }
    __declspec(property(get = ascsim_get_address, put = SetAddr)) ascsim::TensorAddress<LocalTensor> address_;
    ASCSIM_INLINE void SetAddr(const TBuffAddr& address)
    {
        auto view = ascsim_get_address();
        view.dataLen = address.dataLen, view.bufferAddr = address.bufferAddr;
        view.bufferHandle = address.bufferHandle, view.logicPos = address.logicPos;
    }
    ASCSIM_INLINE void InitBuffer(uint32_t address, uint32_t count) { ascsim_get_address().set_bufferAddr(address), SetSize(count); }

    ASCSIM_INLINE uint64_t GetPhyAddr(uint32_t index = 0) const { return ascsim::op::get_hardware_address(this->ascsim_get_element_address(index)); }
    ASCSIM_INLINE uint32_t GetSize() const { return this->ascsim_count(); }
    ASCSIM_INLINE uint32_t GetLength() const { return this->ascsim_bytes; }
    ASCSIM_INLINE void SetSize(uint32_t count) { this->ascsim_bytes = ascsim::get_byte_count<T>(count); }
    ASCSIM_INLINE void SetBufferLen(uint32_t count) { SetSize(count); }
    ASCSIM_INLINE int32_t GetPosition() const { return int32_t(ascsim_position); }
    ASCSIM_INLINE TBufHandle GetBufferHandle() const { return TBufHandle(ascsim_slot); }
    ASCSIM_INLINE void SetUserTag(TTagType tag) { ascsim::op::set_user_tag(ascsim_slot, tag); }
    ASCSIM_INLINE TTagType GetUserTag() const { return ascsim::op::get_user_tag(ascsim_slot); }

    __attribute__((annotate("ascsim.ub_read"))) ASCSIM_INLINE T GetValue(uint32_t index) const
    {
        std::remove_const_t<T> value;
        ascsim::op::get_local<ascsim::kElementBits<T>>(&value, this->ascsim_address, index);
        return value;
    }
    template <class U>
    __attribute__((annotate("ascsim.scalar_write"))) ASCSIM_INLINE void SetValue(uint32_t index, U source) const
    {
        const T value = ascsim::convert<T>(source);
        ascsim::op::set_local<ascsim::kElementBits<T>>(&value, this->ascsim_address, index);
    }
    using ascsim_element = std::conditional_t<std::is_class_v<T>, T, __ubuf__ T>;  // a class has no qualified methods
    ASCSIM_INLINE ascsim_element& operator()(uint32_t index) const
    {
        return *(ascsim_element*)ascsim::op::refer_to_local(this->ascsim_get_element_address(index), sizeof(T));
    }

    template <class Pending, class = decltype(&Pending::template ascsim_store<T>)>
    ASCSIM_INLINE void operator=(const Pending& operation) const { operation.ascsim_store(*this); }

    ASCSIM_INLINE LocalTensor operator[](uint32_t index) const { return ascsim_slice<TypeOrTrait>(index); }
    template <class U>
    ASCSIM_INLINE LocalTensor<U> ReinterpretCast() const { return ascsim_slice<U>(0); }
    template <class U>
    ASCSIM_INLINE void SetAddrWithOffset(LocalTensor<U>& base, uint32_t index) { *this = base.template ascsim_slice<TypeOrTrait>(index); }

    template <class U>
    ASCSIM_INLINE LocalTensor<U> ascsim_slice(uint32_t index) const
    {
        LocalTensor<U> slice = this->template ascsim_advance<U>(index);
        // UB addresses wrap at 32 bits, so a negative index that was converted to unsigned lowers the address.
        const uint64_t low = uint32_t(uint64_t(slice.ascsim_address)), high = uint64_t(this->ascsim_address) >> ascsim::layout::kSlotShift;
        slice.ascsim_address = (PrimT<U>*)((high << ascsim::layout::kSlotShift) | low);
        slice.ascsim_slot = ascsim_slot, slice.ascsim_position = ascsim_position;
        return slice;
    }
};

template <class TypeOrTrait>
class GlobalTensor : public ascsim::TensorBase<GlobalTensor, PrimT<TypeOrTrait>, ascsim::GlobalSpan<PrimT<TypeOrTrait>>> {
    using T = PrimT<TypeOrTrait>;

public:
    ASCSIM_INLINE void SetGlobalBuffer(ASCSIM_ANY T* buffer, uint64_t count = 0)
    {
        this->ascsim_address = (T*)buffer, this->ascsim_bytes = ascsim::get_byte_count<T>(count);
    }
    ASCSIM_INLINE void SetAddr(uint64_t index) { this->ascsim_address = this->ascsim_get_element_address(index); }
    ASCSIM_INLINE __gm__ T* ascsim_get_address() const { return GetPhyAddr(0); }
    ASCSIM_INLINE void ascsim_set_address(ASCSIM_ANY T* address) { this->ascsim_address = (T*)address; }
    __declspec(property(get = ascsim_get_address, put = ascsim_set_address)) __gm__ T* address_;
    ASCSIM_INLINE const __gm__ T* GetPhyAddr() const { return (__gm__ T*)this->ascsim_address; }
    ASCSIM_INLINE __gm__ T* GetPhyAddr(uint64_t index) const { return (__gm__ T*)this->ascsim_get_element_address(index); }
    ASCSIM_INLINE uint64_t GetSize() const { return this->ascsim_count(); }

    ASCSIM_INLINE T GetValue(uint64_t index) const
    {
        std::remove_const_t<T> value;
        ascsim::op::get_global<ascsim::kElementBits<T>>(&value, this->ascsim_address, index);
        return value;
    }
    __attribute__((annotate("ascsim.scalar_write"))) ASCSIM_INLINE void SetValue(uint64_t index, T value) const
    {
        ascsim::op::set_global<ascsim::kElementBits<T>>(&value, this->ascsim_address, index);
    }
    using ascsim_element = std::conditional_t<std::is_class_v<T>, T, __gm__ T>;
    ASCSIM_INLINE ascsim_element& operator()(uint64_t index) const
    {
        return *(ascsim_element*)ascsim::op::refer_to_global(this->ascsim_get_element_address(index), sizeof(T));
    }

    ASCSIM_INLINE GlobalTensor operator[](uint64_t index) const { return this->template ascsim_advance<TypeOrTrait>(index); }
    template <class U>
    ASCSIM_INLINE GlobalTensor<U> ReinterpretCast() const { return this->template ascsim_advance<U>(0); }

    // The L2 cache changes timing only.
    template <CacheRwMode = CacheRwMode::RW>
    ASCSIM_INLINE void SetL2CacheHint(CacheMode) {}
};

#define ASCSIM_ASSERT_MEMBER(Class, member, Struct, field)                                              \
    static_assert(offsetof(Class, member) == offsetof(ascsim::layout::Struct, field) &&                 \
                  sizeof(Class::member) == sizeof(ascsim::layout::Struct::field));
ASCSIM_ASSERT_MEMBER(ShapeInfo, shapeDim, ShapeInfo, dims)
ASCSIM_ASSERT_MEMBER(ShapeInfo, originalShapeDim, ShapeInfo, original_dims)
ASCSIM_ASSERT_MEMBER(ShapeInfo, shape, ShapeInfo, shape)
ASCSIM_ASSERT_MEMBER(ShapeInfo, originalShape, ShapeInfo, original_shape)
ASCSIM_ASSERT_MEMBER(LocalTensor<float>, ascsim_address, TensorSpan, address)
ASCSIM_ASSERT_MEMBER(LocalTensor<float>, ascsim_bytes, TensorSpan, size)
ASCSIM_ASSERT_MEMBER(LocalTensor<float>, ascsim_shape, TensorSpan, shape_info)
ASCSIM_ASSERT_MEMBER(GlobalTensor<float>, ascsim_address, TensorSpan, address)
ASCSIM_ASSERT_MEMBER(GlobalTensor<float>, ascsim_bytes, TensorSpan, size)
ASCSIM_ASSERT_MEMBER(GlobalTensor<float>, ascsim_shape, TensorSpan, shape_info)
#undef ASCSIM_ASSERT_MEMBER

template <class T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* storage) { shape = storage; }
    uint64_t GetDim() const { return dims; }
    uint64_t GetIndex() const { return index; }
    uint64_t GetShape(uint32_t dim) const { return shape[dim]; }
    __gm__ T* GetDataPtr() const { return data; }
    GlobalTensor<T> GetDataObj() const
    {
        uint64_t count = 1;
        for (uint64_t n = 0; n < dims; ++n) count *= shape[n];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data, count);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t dims = 0, index = 0, *shape = nullptr;
    __gm__ T* data = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc() {}
    ASCSIM_INLINE ListTensorDesc(ASCSIM_ANY void* data, uint32_t length = -1, uint32_t count = -1) { Init(data, length, count); }
    ASCSIM_INLINE void Init(ASCSIM_ANY void* data, uint32_t length = -1, uint32_t count = -1) { ascsim::op::parse_list(list, data, length, count); }
    ASCSIM_INLINE uint32_t GetSize() const { return ascsim::op::get_list_size(list); }
    template <class T>
    ASCSIM_INLINE __gm__ T* GetDataPtr(uint32_t index) const { return (__gm__ T*)ascsim::op::get_list_data(list, index); }
    template <class T>
    ASCSIM_INLINE void GetDesc(TensorDesc<T>& desc, uint32_t index) const
    {
        desc.data = GetDataPtr<T>(index), desc.index = index, desc.dims = ascsim::op::get_list_shape(list, index, desc.shape);
    }

private:
    ascsim::op::TensorList list;
};

}  // namespace AscendC

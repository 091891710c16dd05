// TPipe, queues, pools and allocators. Their state is opaque to C++; the routines of isa/buffers/ implement them.
#pragma once

namespace AscendC {

using TEventID = int8_t;

struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

template <TPosition source, TPosition target, int32_t depth, auto mask = 0>
class TQueBind {
public:
    ascsim::op::Queue ascsim_queue;
    static constexpr TPosition ascsim_position = target == TPosition::GM ? source : target;
    // The mutex ids that each buffer takes.
    static constexpr int32_t ascsim_mutex_count = [] {
        if constexpr (std::is_pointer_v<decltype(mask)>) return mask->consumerSize > 1 ? 2 : 1;
        else return 1;
    }();

    template <class T>
    ASCSIM_INLINE LocalTensor<T> AllocTensor() { return create_tensor<T>(ascsim::op::allocate<source, target>(ascsim_queue)); }
    template <class T>
    ASCSIM_INLINE void AllocTensor(LocalTensor<T>& result) { result = AllocTensor<T>(); }
    template <class T>
    ASCSIM_INLINE void FreeTensor(const LocalTensor<T>& tensor) { ascsim::op::release<source, target>(ascsim_queue, tensor.ascsim_slot); }

    template <TPosition from, TPosition to, class T>
    ASCSIM_INLINE bool EnQue(const LocalTensor<T>& tensor) { return ascsim::op::enqueue<from, to, true>(ascsim_queue, tensor.ascsim_slot, depth); }
    template <class T>
    ASCSIM_INLINE bool EnQue(const LocalTensor<T>& tensor) { return ascsim::op::enqueue<source, target, false>(ascsim_queue, tensor.ascsim_slot, depth); }
    template <TPosition from, TPosition to, class T>
    ASCSIM_INLINE LocalTensor<T> DeQue() { return create_tensor<T>(ascsim::op::dequeue<from, to, true>(ascsim_queue, (void*)0)); }
    template <class T>
    ASCSIM_INLINE LocalTensor<T> DeQue() { return create_tensor<T>(ascsim::op::dequeue<source, target, false>(ascsim_queue, (void*)0)); }
    template <class T>
    ASCSIM_INLINE void DeQue(LocalTensor<T>& result)
    {
        result = create_tensor<T>(ascsim::op::dequeue<source, target, false>(ascsim_queue, depth ? nullptr : result.ascsim_slot));
    }

    ASCSIM_INLINE int32_t GetTensorCountInQue() const { return ascsim::op::get_queue_length(ascsim_queue); }
    ASCSIM_INLINE bool HasTensorInQue() const { return GetTensorCountInQue() > 0; }
    ASCSIM_INLINE bool VacantInQue() const { return GetTensorCountInQue() < depth; }
    ASCSIM_INLINE bool HasIdleBuffer() const { return ascsim::op::has_idle_buffer(ascsim_queue); }
    ASCSIM_INLINE void FreeBuffer(TBufHandle slot) { ascsim::op::release<source, target>((ascsim::op::Slot*)slot); }
    ASCSIM_INLINE bool EnQue(TBufHandle slot) { return EnQue(create_tensor<uint8_t>(slot)); }
    ASCSIM_INLINE TBufHandle DeQue() { return DeQue<uint8_t>().GetBufferHandle(); }
    ASCSIM_INLINE TBuffAddr GetBufferAddr(TBufHandle slot) { return create_tensor<uint8_t>(slot).address_; }
    ASCSIM_INLINE void FreeAllEvent() {}  // On a vector core, queues hold no events.

    ASCSIM_INLINE void InitStartBufHandle(TBufHandle first, uint8_t count, uint32_t) { ascsim::op::attach_slots(ascsim_queue, first, count); }
    template <class Pool>
    ASCSIM_INLINE void InitBufHandle(Pool*, uint32_t, TBufHandle slot, uint32_t address, uint32_t bytes)
    {
        ascsim::op::initialize_slot<ascsim_position>(slot, address, bytes);
    }

protected:
    template <class T>
    ASCSIM_INLINE static LocalTensor<T> create_tensor(void* slot) { return {static_cast<ascsim::op::Slot*>(slot), ascsim_position}; }
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, mask> {};

template <TPosition position = TPosition::LCM>
class TBuf : public TQueBind<position, position, 0> {
public:
    static constexpr int32_t ascsim_mutex_count = 0;

    template <class T>
    ASCSIM_INLINE LocalTensor<T> Get() const { return get_slice<T>(0, 0); }
    template <class T>
    ASCSIM_INLINE LocalTensor<T> Get(uint32_t count) const { return GetWithOffset<T>(count, 0); }
    template <class T>
    ASCSIM_INLINE LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offset) const
    {
        LocalTensor<T> result = get_slice<T>(offset, ascsim::get_byte_count<PrimT<T>>(count));
        result.SetSize(count);
        return result;
    }

    // These let a template use a TBuf as a queue. They do not synchronize.
    template <class T>
    ASCSIM_INLINE LocalTensor<T> AllocTensor() { return Get<T>(); }
    template <class T>
    ASCSIM_INLINE LocalTensor<T> DeQue() { return Get<T>(); }
    template <class T>
    ASCSIM_INLINE void EnQue(const LocalTensor<T>&) {}
    template <class T>
    ASCSIM_INLINE void FreeTensor(const LocalTensor<T>&) {}

private:
    template <class T>
    ASCSIM_INLINE LocalTensor<T> get_slice(uint32_t offset, uint64_t bytes) const
    {
        void* slot = ascsim::op::get_single_slot(this->ascsim_queue, offset, bytes);
        return this->template create_tensor<uint8_t>(slot).template ascsim_slice<T>(offset);
    }
};

}  // namespace AscendC

namespace ascsim {

// A range of UB, and the slots of the buffers that are allocated from it.
template <uint32_t capacity>
struct BufferPool {
    op::Pool ascsim_pool;
    op::Slot ascsim_slots[capacity];

    template <class Queue>
    ASCSIM_INLINE bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes)
    {
        return op::allocate_queue_buffers<Queue::ascsim_position, Queue::ascsim_mutex_count>(
            ascsim_pool, ascsim_slots, capacity, queue.ascsim_queue, count, bytes);
    }
    template <AscendC::TPosition position>
    ASCSIM_INLINE bool InitBuffer(AscendC::TBuf<position>& buffer, uint32_t bytes) { return InitBuffer(buffer, 1, bytes); }

    template <class Queue, class U, class V, class... More>
    ASCSIM_INLINE bool InitBuffer(Queue& queue, const AscendC::Std::tuple<U, V>& first, const More&... more)
    {
        auto* slot = static_cast<op::Slot*>(op::allocate_slots(ascsim_pool, ascsim_slots, capacity, queue.ascsim_queue, 1 + sizeof...(more)));
        op::initialize_slot<Queue::ascsim_position>(slot, std::get<0>(first), std::get<1>(first));
        (op::initialize_slot<Queue::ascsim_position>(++slot, std::get<0>(more), std::get<1>(more)), ...);
        for (auto* current = slot - sizeof...(more); current <= slot; ++current) op::assign_mutex<Queue::ascsim_mutex_count>(ascsim_pool, current);
        return true;
    }

    template <class Pool>
    ASCSIM_INLINE bool InitBufPool(Pool& pool, uint32_t bytes)
    {
        return op::allocate_pool(ascsim_pool, pool.ascsim_pool, bytes, std::extent_v<decltype(pool.ascsim_slots)>);
    }
    template <class Pool, class Shared>
    ASCSIM_INLINE bool InitBufPool(Pool& pool, uint32_t bytes, Shared& shared)
    {
        return op::share_pool(shared.ascsim_pool, pool.ascsim_pool, bytes);
    }
};

}  // namespace ascsim

namespace AscendC {

template <TPosition position, uint32_t capacity = 4>
class TBufPool : public ascsim::BufferPool<capacity> {
public:
    ASCSIM_INLINE void Reset() { ascsim::op::reset_pool(this->ascsim_pool); }
};

#define EXTERN_IMPL_BUFPOOL(Name, position, capacity)                                                                      \
public:                                                                                                                    \
    static constexpr AscendC::TPosition poolPos = position;                                                                \
    static constexpr int32_t bufSize = capacity, bufIDSize = capacity;                                                     \
    ::ascsim::op::Pool ascsim_pool;                                                                                        \
    ::ascsim::op::Slot ascsim_slots[capacity];                                                                             \
    uint8_t ascsim_slots_used = 0;                                                                                         \
    void Init() { ascsim_pool = {}, ascsim_slots_used = 0; }                                                               \
    void Reset() { ::ascsim::op::reset_pool(ascsim_pool), ascsim_slots_used = 0; }                                         \
    uint32_t GetCurAddr() { return ::ascsim::op::get_next_address(ascsim_pool); }                                              \
    void SetCurAddr(uint32_t address) { ::ascsim::op::set_next_address(ascsim_pool, address); }                            \
    uint8_t GetCurBufSize() { return ascsim_slots_used; }                                                                  \
    void SetCurBufSize(uint8_t count) { ascsim_slots_used = count; }                                                       \
    AscendC::TBufHandle GetBufHandle(uint8_t index) { return AscendC::TBufHandle(::ascsim::op::get_slot_address(ascsim_slots, capacity, index)); } \
    static_assert(true)

class TPipe : public ascsim::BufferPool<QBUF_MAX_LEN> {
public:
    ASCSIM_INLINE TPipe() { Init(); }
    ASCSIM_INLINE ~TPipe() { Destroy(); }
    ASCSIM_INLINE void Init() { ascsim::op::initialize_pipe(ascsim_pool, this); }
    ASCSIM_INLINE void Destroy() { ascsim::op::destroy_pipe<true>(ascsim_pool); }
    ASCSIM_INLINE void DestroyWithoutPipeAll() { ascsim::op::destroy_pipe<false>(ascsim_pool); }
    ASCSIM_INLINE void Reset() { ascsim::op::reset_pipe(ascsim_pool, this); }

    template <TPosition position>
    ASCSIM_INLINE TBuffAddr GetAbsAddr(int32_t address, int32_t bytes) const { return {uint32_t(bytes), uint32_t(address), nullptr, uint8_t(position)}; }
    template <TPosition position, class T>
    ASCSIM_INLINE LocalTensor<T> GetAbsAddr(int32_t index, int32_t count) const { return {position, uint32_t(index * sizeof(T)), uint32_t(count)}; }

    template <HardEvent event>
    ASCSIM_INLINE TEventID AllocEventID() { return ascsim::op::find_free_event(uint32_t(event), true); }
    template <HardEvent event>
    ASCSIM_INLINE void ReleaseEventID(TEventID id) { ascsim::op::release_event(uint32_t(event), id); }
    template <HardEvent event>
    ASCSIM_INLINE TEventID FetchEventID() { return FetchEventID(event); }
    ASCSIM_INLINE TEventID FetchEventID(HardEvent event) { return ascsim::op::find_free_event(uint32_t(event), false); }

    template <class T>
    ASCSIM_INLINE void InitSpmBuffer(const GlobalTensor<T>& workspace, int32_t) { spill = workspace.template ReinterpretCast<uint8_t>(); }
    template <class T, class Amount = DataCopyParams>
    ASCSIM_INLINE void WriteSpmBuffer(const LocalTensor<T>& from, const Amount& amount, int32_t offset = 0)
    {
        ascsim::op::order_pipes<PIPE_V, PIPE_MTE3>(), ascsim::op::order_pipes<PIPE_MTE2, PIPE_MTE3>();
        DataCopy(spill.ReinterpretCast<T>()[offset], from, get_spill_amount(from, amount));
        ascsim::op::order_pipes<PIPE_MTE3, PIPE_MTE2>(), ascsim::op::order_pipes<PIPE_MTE3, PIPE_V>();
    }
    template <class T, class Amount = DataCopyParams>
    ASCSIM_INLINE void ReadSpmBuffer(const LocalTensor<T>& to, const Amount& amount, int32_t offset = 0)
    {
        ascsim::op::order_pipes<PIPE_V, PIPE_MTE2>();
        DataCopy(to, spill.ReinterpretCast<T>()[offset], get_spill_amount(to, amount));
        ascsim::op::order_pipes<PIPE_MTE2, PIPE_V>(), ascsim::op::order_pipes<PIPE_MTE2, PIPE_MTE3>();
    }

private:
    // An element count of 0 selects the size of the tensor's shape.
    template <class T, class Amount>
    ASCSIM_INLINE static auto get_spill_amount(const LocalTensor<T>& create_tensor, const Amount& amount)
    {
        if constexpr (std::is_class_v<Amount>) return amount;
        else return uint32_t(amount != 0 ? amount : GetShapeSize(create_tensor.GetShapeInfo()));
    }

    GlobalTensor<uint8_t> spill;
};

template <class T, TPosition position>
ASCSIM_INLINE bool PopStackBuffer(LocalTensor<T>& remainder)
{
    const uint32_t address = ascsim::op::get_first_unused_address();
    remainder = LocalTensor<uint8_t>(position, address, GetRuntimeUBSize() - address).ReinterpretCast<T>();
    return remainder.GetSize() > 0;
}

template <Hardware hardware = Hardware::UB>
class LocalMemAllocator {
public:
    ASCSIM_INLINE LocalMemAllocator() { ascsim::op::initialize_allocator<hardware>(pool); }
    ASCSIM_INLINE uint32_t GetCurAddr() const { return ascsim::op::get_next_address(pool); }

    template <TPosition position, class T>
    ASCSIM_INLINE LocalTensor<T> Alloc(uint32_t count)
    {
        return {position, ascsim::op::allocate_from_pool(pool, ascsim::get_byte_count<PrimT<T>>(count)), count};
    }
    template <TPosition position, class T, uint32_t count>
    ASCSIM_INLINE LocalTensor<T> Alloc() { return Alloc<position, T>(count); }
    template <class T>
    ASCSIM_INLINE LocalTensor<T> Alloc(uint32_t count) { return Alloc<TPosition::VECCALC, T>(count); }
    template <class T, uint32_t count>
    ASCSIM_INLINE LocalTensor<T> Alloc() { return Alloc<T>(count); }
    template <class Trait>
    ASCSIM_INLINE LocalTensor<Trait> Alloc() { return Alloc<Trait::tPos, Trait>(Trait::ascsim_count()); }

private:
    ascsim::op::Pool pool;
};

}  // namespace AscendC

ASCSIM_INLINE AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(ascsim::op::get_current_pipe()); }

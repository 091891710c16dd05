// Replaces torch_npu's NPUStream.h. CPU tensors take the place of NPU tensors.
#pragma once

#include <c10/core/CPUAllocator.h>
#include <torch/library.h>

#include "ascsim/acl.h"

extern "C" void ascsim_add_storage(const void* address, uint64_t size);
extern "C" void ascsim_remove_storage(const void* address);

namespace c10_npu {

// Every operation is synchronous, so all streams are the default stream.
struct NPUStream {
    aclrtStream stream(bool = true) const { return nullptr; }
    operator aclrtStream() const { return nullptr; }
    c10::DeviceIndex device_index() const { return 0; }
    bool query() const { return true; }
    void synchronize() const {}
};

inline NPUStream getCurrentNPUStream(c10::DeviceIndex = -1) { return {}; }
inline NPUStream getDefaultNPUStream(c10::DeviceIndex = -1) { return {}; }

} // namespace c10_npu

namespace ascsim {

// Records the size of each storage, which gives exact bounds to the tensors that C++ code creates.
struct RecordingAllocator : c10::Allocator {
    static inline c10::Allocator* base;

    static void deallocate(void* address) { ascsim_remove_storage(address), base->raw_deallocate(address); }
    c10::DeleterFnPtr raw_deleter() const override { return deallocate; }
    void copy_data(void* destination, const void* source, size_t size) const override { base->copy_data(destination, source, size); }

    c10::DataPtr allocate(size_t size) override
    {
        void* address = base->raw_allocate(size);
        ascsim_add_storage(address, size);
        return {address, address, deallocate, c10::Device(c10::DeviceType::CPU)};
    }

    // The allocator is never destroyed, because tensors outlive static destructors.
    static bool install()
    {
        if (!base && (base = c10::GetCPUAllocator())->raw_deleter()) c10::SetCPUAllocator(new RecordingAllocator);
        return true;
    }
};

inline const bool is_recording_storages = RecordingAllocator::install();

} // namespace ascsim

// An implementation for the NPU is registered for the CPU.
#define ASCSIM_DISPATCH_KEY_PrivateUse1 , CPU
#define ASCSIM_DISPATCH_KEY_AutogradPrivateUse1 , AutogradCPU
#define ASCSIM_SECOND(first, second, ...) second
#define ASCSIM_SELECT_SECOND(...) ASCSIM_SECOND(__VA_ARGS__)
#define ASCSIM_TORCH_LIBRARY_IMPL(name, key, library) _TORCH_LIBRARY_IMPL(name, key, library, C10_UID)
#undef TORCH_LIBRARY_IMPL
#define TORCH_LIBRARY_IMPL(name, key, library) ASCSIM_TORCH_LIBRARY_IMPL(name, ASCSIM_SELECT_SECOND(ASCSIM_DISPATCH_KEY_##key, key, ), library)

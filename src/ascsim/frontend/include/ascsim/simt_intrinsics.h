// The functions whose calls the SIMT passes of frontend/ir_passes insert; see intrinsics.h.
#pragma once

namespace ascsim {

// Atomic loads are not instrumented.
ASCSIM_INLINE __attribute__((nodebug)) uint64_t load_unchecked(const uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_RELAXED); }

template <uint32_t size, bool write, bool is_volatile>
ASCSIM_INLINE __attribute__((nodebug)) void check_thread_access(uint64_t pointer, uint32_t window)
{
    if (!ascsim_core) return;
    if (!is_volatile && window != ~0u) {
        const layout::AccessWindow& bounds = get_simt_state()->windows[window];
        if (pointer - load_unchecked(bounds.begin) < load_unchecked(bounds.size)) return;
    }
    op::check_thread_access<size, write, is_volatile>(pointer, window);
}

}  // namespace ascsim

#define ASCSIM_INTRINSIC extern "C" ASCSIM_INLINE __attribute__((nodebug))
#define ASCSIM_FOR_EACH_SIZE(define, ...) define(1, __VA_ARGS__) define(2, __VA_ARGS__) define(4, __VA_ARGS__) define(8, __VA_ARGS__) define(16, __VA_ARGS__)
#define ASCSIM_FOR_EACH_ACCESS(define) \
    ASCSIM_FOR_EACH_SIZE(define, read, false, false) ASCSIM_FOR_EACH_SIZE(define, volatile_read, false, true) ASCSIM_FOR_EACH_SIZE(define, write, true, false)

#define ASCSIM_DEFINE_ACCESS(size, name, ...) \
    ASCSIM_INTRINSIC void ascsim_ir_thread_##name##size(void* pointer, uint32_t window) { ascsim::check_thread_access<size, __VA_ARGS__>(uint64_t(pointer), window); }
ASCSIM_FOR_EACH_ACCESS(ASCSIM_DEFINE_ACCESS)

ASCSIM_INTRINSIC void ascsim_ir_check_vector_alignment(void* pointer, uint32_t alignment)
{
    if (uint64_t(pointer) % alignment && ascsim_core) ascsim::op::report_misaligned_vector(alignment);
}

ASCSIM_INTRINSIC float ascsim_ir_thread_divide(float x, float y)
{
    return ascsim_core && ascsim::load_unchecked(ascsim::get_simt_state()->access_handler) ? fdividef(x, y) : x / y;
}

ASCSIM_INTRINSIC uint32_t ascsim_ir_get_warp_position() { return ascsim::op::get_warp_position(); }
ASCSIM_INTRINSIC void ascsim_ir_set_warp_position(uint32_t base, uint32_t offset) { ascsim::op::set_warp_position(base + offset); }
ASCSIM_INTRINSIC void ascsim_ir_converge_warp() { ascsim::op::converge_warp(); }

ASCSIM_INTRINSIC void ascsim_ir_set_result_undefined(bool is_undefined) { ascsim::op::set_result_undefined(is_undefined); }
ASCSIM_INTRINSIC bool ascsim_ir_is_result_undefined() { return ascsim::op::is_result_undefined(); }
ASCSIM_INTRINSIC void ascsim_ir_check_stored_result(bool is_undefined, ASCSIM_ANY void* pointer)
{
    if (is_undefined) ascsim::op::check_undefined_store(uint64_t(pointer));
}

#define ASCSIM_EMIT_ACCESS(size, name, ...) ascsim_ir_thread_##name##size(nullptr, 0);
extern "C" inline __attribute__((used, nodebug)) void ascsim_ir_simt_anchor()
{
    ASCSIM_FOR_EACH_ACCESS(ASCSIM_EMIT_ACCESS)
    ascsim_ir_check_vector_alignment(nullptr, 1), ascsim_ir_thread_divide(0, 0);
    ascsim_ir_set_warp_position(ascsim_ir_get_warp_position(), 0), ascsim_ir_converge_warp();
    ascsim_ir_set_result_undefined(ascsim_ir_is_result_undefined()), ascsim_ir_check_stored_result(false, nullptr);
}

#undef ASCSIM_INTRINSIC

// The functions whose calls the IR passes (frontend/ir_passes) insert. They have no debug information, so their code gets the
// source line of the instruction that they replace.
#pragma once

namespace ascsim {

// The tag bits of a UB pointer identify its buffer. No other pointer of the process has them as its highest bits.
// A pointer just below UB address 0 has borrowed from the upper bits, which the addend restores.
ASCSIM_INLINE bool is_ub(uint64_t bits) { return ((bits + (1u << 31)) >> layout::kTagShift) - 1 < layout::kTagCount - 1; }

// Until a copy parameter is truncated, assignments make no call. Accesses are atomic, so they are not instrumented.
__attribute__((visibility("hidden"))) inline bool has_truncated = false;

}  // namespace ascsim

#define ASCSIM_INTRINSIC extern "C" ASCSIM_INLINE __attribute__((nodebug))

ASCSIM_INTRINSIC ASCSIM_UBUF void* ascsim_ir_ub_from_integer(uint64_t address)
{
    return ascsim_core ? (ASCSIM_UBUF void*)ascsim::op::make_ub_pointer(address) : (ASCSIM_UBUF void*)address;
}

ASCSIM_INTRINSIC ASCSIM_UBUF void* ascsim_ir_ub_map(ASCSIM_UBUF void* pointer)
{
    const bool is_unmapped = (uint64_t(pointer) + (1u << 31)) >> ascsim::layout::kSlotShift == 0;
    return __builtin_expect(is_unmapped, 0) ? ascsim_ir_ub_from_integer(uint64_t(pointer)) : pointer;
}

ASCSIM_INTRINSIC uint64_t ascsim_ir_ub_to_integer(ASCSIM_UBUF void* pointer)
{
    return ascsim_core ? ascsim::op::get_hardware_address(pointer) : uint64_t(pointer);
}

ASCSIM_INTRINSIC uint64_t ascsim_ir_generic_to_integer(void* pointer)
{
    return ascsim::is_ub(uint64_t(pointer)) ? ascsim_ir_ub_to_integer((ASCSIM_UBUF void*)pointer) : uint64_t(pointer);
}

// The operand of a pointer comparison or difference.
ASCSIM_INTRINSIC int64_t ascsim_ir_ub_order(ASCSIM_UBUF void* pointer) { return int32_t(uint64_t(pointer)); }

ASCSIM_INTRINSIC int64_t ascsim_ir_generic_order(void* pointer)
{
    const uint64_t bits = uint64_t(pointer);
    return ascsim::is_ub(bits) ? int32_t(bits) + (int64_t{1} << ascsim::layout::kTagShift) : bits;
}

// See state/global_pointer.py.
ASCSIM_INTRINSIC ASCSIM_ANY void* ascsim_ir_gm_remove_tag(ASCSIM_ANY void* pointer)
{
    const uint64_t bits = uint64_t(pointer), address = bits % (uint64_t{1} << ascsim::layout::kGmTagShift);
    return (ASCSIM_ANY void*)(bits >> ascsim::layout::kGmMarkerShift == ascsim::layout::kGmMarker ? address : bits);
}

ASCSIM_INTRINSIC uint64_t ascsim_ir_gm_copy_tag(uint64_t address, ASCSIM_ANY void* origin)
{
    const uint64_t tag_bits = uint64_t(origin) - uint64_t(ascsim_ir_gm_remove_tag(origin));
    return address >> ascsim::layout::kGmTagShift ? address : address | tag_bits;
}

// Its signature shows whether `__gm__` is an address space.
ASCSIM_INTRINSIC void ascsim_ir_gm_type(__gm__ void*) {}

ASCSIM_INTRINSIC void ascsim_ir_begin_poll() { if (ascsim_core) ascsim::op::begin_poll(); }
ASCSIM_INTRINSIC void ascsim_ir_end_poll() { if (ascsim_core) ascsim::op::end_poll(); }
ASCSIM_INTRINSIC void ascsim_ir_serialize_blocks() { if (ascsim_core) ascsim::op::serialize_blocks(); }

ASCSIM_INTRINSIC void ascsim_ir_record_truncation(bool is_exact, uint64_t value, void* parameters, uint32_t field_index)
{
    if (__builtin_expect(!is_exact, 0) && ascsim_core) {
        __atomic_store_n(&ascsim::has_truncated, true, __ATOMIC_RELAXED);
        ascsim::op::record_truncation(value, parameters, field_index);
    }
}

ASCSIM_INTRINSIC void ascsim_ir_clear_truncations(void* parameters, uint32_t field_mask)
{
    if (__builtin_expect(__atomic_load_n(&ascsim::has_truncated, __ATOMIC_RELAXED), 0) && ascsim_core) {
        ascsim::op::clear_truncations(parameters, field_mask);
    }
}

ASCSIM_INTRINSIC void ascsim_ir_check_truncation(bool is_exact, uint64_t value, uint32_t is_stride, uint16_t row_count)
{
    if (__builtin_expect(!is_exact, 0) && (!is_stride || row_count > 1) && ascsim_core) ascsim::op::report_truncation(value);
}

ASCSIM_INTRINSIC void ascsim_ir_complete_scalar_reads(bool* is_value_used)
{
    if (*is_value_used && ascsim_core) ascsim::op::complete_scalar_reads();
    *is_value_used = false;
}

ASCSIM_INTRINSIC void ascsim_ir_check_subscript(uint64_t index, uint64_t length, uint32_t is_write)
{
    if (__builtin_expect(index >= length, 0) && ascsim_core) ascsim::op::report_subscript(index, length, is_write);
}

// Makes clang emit the intrinsics. ir_passes/translation_unit.py removes its body.
extern "C" inline __attribute__((used, nodebug)) void ascsim_ir_anchor()
{
    ascsim_ir_ub_order(ascsim_ir_ub_map(nullptr)), ascsim_ir_generic_order(nullptr), ascsim_ir_generic_to_integer(nullptr);
    ascsim_ir_gm_copy_tag(0, nullptr), ascsim_ir_gm_type(nullptr);
    ascsim_ir_begin_poll(), ascsim_ir_end_poll(), ascsim_ir_serialize_blocks();
    ascsim_ir_record_truncation(true, 0, nullptr, 0), ascsim_ir_check_truncation(true, 0, false, 0);
    ascsim_ir_complete_scalar_reads(nullptr), ascsim_ir_check_subscript(0, 0, 0), ascsim_ir_clear_truncations(nullptr, 0);
}

#undef ASCSIM_INTRINSIC

namespace ascsim {
// A UB pointer that is read as another kind of type gives the hardware's address.
template <class Target, class Source>
ASCSIM_INLINE constexpr decltype(auto) get_bit_cast_source(const Source& source)
{
    if constexpr (std::is_pointer_v<Source> && !std::is_pointer_v<Target>) return ascsim_ir_generic_to_integer((void*)source);
    else return source;
}
}  // namespace ascsim

template <class T, class U, std::enable_if_t<std::is_arithmetic_v<T> && !ascsim::is_plain_pointee<U>, int> = 0>
ASCSIM_INLINE T* memcpy(T* destination, U* const* source, size_t size)
{
    for (size_t offset = 0; offset < size; offset += sizeof *source) {
        const uint64_t address = ascsim::get_bit_cast_source<T>(source[offset / sizeof *source]);
        __builtin_memcpy((char*)destination + offset, &address, size - offset < sizeof address ? size - offset : sizeof address);
    }
    return destination;
}

namespace std {
using ::memcpy;

#if __cplusplus >= 202002L
template <class T, class U, enable_if_t<is_arithmetic_v<T> && !ascsim::is_plain_pointee<U>, int> = 0>
ASCSIM_INLINE T bit_cast(U* const& source) { return __builtin_bit_cast(T, ascsim::get_bit_cast_source<T>(source)); }
#endif
}

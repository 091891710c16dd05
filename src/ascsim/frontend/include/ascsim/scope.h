// The definitions that the token passes refer to: VF scopes and arrays in UB.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "ascsim/host_call.h"

namespace ascsim {

struct VfScope {
    __attribute__((annotate("ascsim.vf_enter"))) ASCSIM_INLINE VfScope() { op::enter_vf(); }
    __attribute__((annotate("ascsim.vf_leave"))) ASCSIM_INLINE ~VfScope() { op::leave_vf(); }
    VfScope(const VfScope&) = delete;
};

// `declaration` is an address that is unique to this declaration and instantiation.
template <class Reference>
ASCSIM_INLINE Reference ub_array(const void* declaration, uint32_t alignment)
{
    using Array = std::remove_reference_t<Reference>;
#ifndef ASCSIM_GENERIC_UB
    static_assert(!is_plain_pointee<Array>, "this type alias hides a __ubuf__ alias; rename one");
#endif
    constexpr uint32_t size = sizeof(Array) > UINT32_MAX / 2 ? UINT32_MAX / 2 : sizeof(Array);
    return *(Array*)(op::allocate_static_array(reinterpret_cast<uint64_t>(declaration), size, alignment));
}

template <class Reference>
ASCSIM_INLINE Reference ub_dynamic_array()
{
    return *(std::remove_reference_t<Reference>*)(op::get_dynamic_array());
}

// In a debug build, a call of this gives a line with only inlined calls an instruction for a breakpoint.
__attribute__((noinline)) inline void breakpoint_anchor() {}

} // namespace ascsim

#define __VEC_SCOPE__ \
    if (::ascsim::VfScope ascsim_vf; false) { \
    } else

template <auto function, class... Arguments>
ASCSIM_INLINE void asc_vf_call(Arguments&&... arguments)
{
    ::ascsim::VfScope scope;
    function(arguments...);
}

namespace AscendC {

template <auto function, class... Arguments>
ASCSIM_INLINE void VF_CALL(Arguments&&... arguments)
{
    asc_vf_call<function>(arguments...);
}

} // namespace AscendC

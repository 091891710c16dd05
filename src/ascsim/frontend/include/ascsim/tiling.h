// Tiling data and tiling keys. frontend/passes/tiling_macros.py resolves the names that start with `ascsim_`.
#pragma once

#include <type_traits>

// The tiling key if the build does not define TILING_KEY_VAR. The kernel test harness sets it.
inline uint64_t g_tilingKey = 0;
#define TILING_KEY_VAR g_tilingKey

namespace ascsim {

// The keys that the built code has a branch for, listed when it is loaded. isa/system/tiling_key.py reads them.
struct Branch : layout::TilingBranch {
    static inline const Branch* first = nullptr;
    explicit Branch(uint64_t key) : TilingBranch{key, first} { first = this; }
};
template <uint64_t key>
inline Branch branch{key};

template <uint64_t tested, bool has_default>
ASCSIM_INLINE constexpr bool is_branch(uint64_t key)
{
    void(&branch<tested>);
    if (!has_default && !__builtin_is_constant_evaluated() && key != tested) op::require_branch(key, &Branch::first);
    return key == tested;
}

template <class T>
ASCSIM_INLINE void read_tiling(T& copy, const ASCSIM_ANY void* source)
{
    if (!std::is_empty_v<T> && ascsim_core) op::check_tiling_read((uint64_t)source, sizeof copy);
    __builtin_memcpy((void*)&copy, (const void*)source, sizeof copy);
}

// The manual specifies a pointer, but its example passes the member itself.
template <class T>
ASCSIM_INLINE const void* get_tiling_address(const T& source)
{
    if constexpr (std::is_pointer_v<T>) return (const void*)source; else return (const void*)&source;
}

}  // namespace ascsim

// An unknown name is 0 to the preprocessor, so this works in #if too.
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key) + ascsim_branch)
#define TILING_KEY_LIST(first, second) (TILING_KEY_IS(first) || TILING_KEY_IS(second))

#define REGISTER_TILING_DEFAULT(...) ascsim_register_tiling("", __VA_ARGS__);
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...) ascsim_register_tiling(condition, __VA_ARGS__);
#define REGISTER_NONE_TILING
#define ENABLE_DETERMINISTIC()  // every simulated run is deterministic

// These expand to themselves, so that frontend/template_arguments.py can parse their lists.
#define ASCENDC_TPL_ARGS_DECL(...) ASCENDC_TPL_ARGS_DECL(__VA_ARGS__)
#define ASCENDC_TPL_SEL(...) ASCENDC_TPL_SEL(__VA_ARGS__)

#define __tiling_data_ptr__ const
#define GET_TILING_DATA(name, tiling) GET_TILING_DATA_WITH_STRUCT(ascsim_registered_tiling(TILING_KEY_VAR), name, tiling)
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, tiling) Struct name; ::ascsim::read_tiling(name, tiling);
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, tiling) const Struct* name = (const Struct*)(tiling);
#define GET_TILING_DATA_MEMBER(Struct, member, name, tiling) \
    decltype(((Struct*)0)->member) name;                     \
    ::ascsim::read_tiling(name, &((const Struct*)(tiling))->member);
#define COPY_TILING_WITH_STRUCT(Struct, source, name) ASCSIM_COPY_TILING(Struct, source, name)
#define COPY_TILING_WITH_ARRAY(Element, count, source, name) ASCSIM_COPY_TILING(Element[count], source, name)
#define ASCSIM_COPY_TILING(Type, source, name)                   \
    typename ::ascsim::Identity<Type>::type ascsim_copy_##name; \
    ::ascsim::read_tiling(ascsim_copy_##name, ::ascsim::get_tiling_address(source)); \
    const auto* name = &ascsim_copy_##name;

// The host's macros for a tiling struct, for kernels and tests that include the host's header.
#pragma once

#include <cstring>

#include "ascsim/tiling_methods.h"

#define BEGIN_TILING_DATA_DEF(Name) struct alignas(8) Name { ASCSIM_TILING_METHODS
#define TILING_DATA_FIELD_DEF(Type, name) Type name; ASCSIM_ACCESSORS(name)
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name) \
    Type name[count];                                \
    void set_##name(const Type* values) { memcpy(name, values, sizeof name); } \
    Type* get_##name() { return name; }
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name;
#define END_TILING_DATA_DEF };
// toolchain/tiling_declarations.py reads the registrations from the file.
#define REGISTER_TILING_DATA_CLASS(...)

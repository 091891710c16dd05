// The methods of a tiling struct that the host and the device share.
#pragma once

#include <stddef.h>

#define ASCSIM_TILING_METHODS                                  \
    size_t GetDataSize() const { return sizeof *this; }        \
    void SaveToBuffer(void* buffer, size_t capacity) const { __builtin_memcpy(buffer, this, capacity < sizeof *this ? capacity : sizeof *this); }
#define ASCSIM_ACCESSORS(name)                                 \
    void set_##name(decltype(name) value) { name = value; }    \
    decltype(name) get_##name() const { return name; }

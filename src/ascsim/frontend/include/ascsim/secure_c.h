// The bounded C functions of securec.h that kernel tests and the template library's logging call.
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstring>

#define EOK 0
using errno_t = int;

inline errno_t memcpy_s(void* destination, size_t capacity, const void* source, size_t count)
{
    return !destination || !source ? EINVAL : count > capacity ? ERANGE : (memcpy(destination, source, count), EOK);
}

inline errno_t memset_s(void* destination, size_t capacity, int value, size_t count)
{
    return !destination ? EINVAL : count > capacity ? ERANGE : (memset(destination, value, count), EOK);
}

// Returns -1 if the output was truncated.
template <class... A>
int snprintf_s(char* destination, size_t capacity, size_t max_length, const char* format, A... arguments)
{
    capacity = max_length < capacity ? max_length + 1 : capacity;
    const int length = snprintf(destination, capacity, format, arguments...);
    return size_t(length) < capacity ? length : -1;
}

template <class... A>
int sprintf_s(char* destination, size_t capacity, const char* format, A... arguments) { return snprintf_s(destination, capacity, capacity, format, arguments...); }

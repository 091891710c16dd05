// The bounds-checked C functions of libboundscheck.
#pragma once

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

using errno_t = int;
#ifndef EOK
#define EOK 0
#endif
#define ERANGE_AND_RESET 162
#define SECUREC_MEM_MAX_LEN 0x7fffffffUL
#define SECUREC_STRING_MAX_LEN 0x7fffffffUL

inline errno_t memmove_s(void* destination, size_t capacity, const void* source, size_t count)
{
    if (!capacity || capacity > SECUREC_MEM_MAX_LEN) return ERANGE;
    if (!destination || !source) return EINVAL;
    if (count > capacity) return memset(destination, 0, capacity), ERANGE_AND_RESET;
    return memmove(destination, source, count), EOK;
}
inline errno_t memcpy_s(void* destination, size_t capacity, const void* source, size_t count) { return memmove_s(destination, capacity, source, count); }
inline errno_t memset_s(void* destination, size_t capacity, int value, size_t count)
{
    if (!capacity || capacity > SECUREC_MEM_MAX_LEN) return ERANGE;
    if (!destination) return EINVAL;
    memset(destination, value, count > capacity ? capacity : count);
    return count > capacity ? ERANGE_AND_RESET : EOK;
}
inline errno_t strncpy_s(char* destination, size_t capacity, const char* source, size_t count)
{
    if (!capacity) return ERANGE;
    if (!destination || !source) return EINVAL;
    size_t length = strnlen(source, count);
    if (length >= capacity) return *destination = 0, ERANGE_AND_RESET;
    return memmove(destination, source, length), destination[length] = 0, EOK;
}
inline errno_t strcpy_s(char* destination, size_t capacity, const char* source) { return strncpy_s(destination, capacity, source, capacity); }
inline errno_t strncat_s(char* destination, size_t capacity, const char* source, size_t count)
{
    if (!destination) return EINVAL;
    size_t length = strnlen(destination, capacity);
    return strncpy_s(destination + length, capacity - length, source, count);
}
inline errno_t strcat_s(char* destination, size_t capacity, const char* source) { return strncat_s(destination, capacity, source, capacity); }
inline int vsnprintf_s(char* destination, size_t capacity, size_t count, const char* format, va_list arguments)
{
    size_t limit = count < capacity ? count + 1 : capacity;
    int length = vsnprintf(destination, limit, format, arguments);
    return size_t(length) < limit ? length : -1;
}
inline int vsprintf_s(char* destination, size_t capacity, const char* format, va_list arguments) { return vsnprintf_s(destination, capacity, capacity, format, arguments); }
inline int snprintf_s(char* destination, size_t capacity, size_t count, const char* format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf_s(destination, capacity, count, format, arguments);
    va_end(arguments);
    return length;
}
template <class... Arguments> int sprintf_s(char* destination, size_t capacity, const char* format, Arguments... arguments)
{
    return snprintf_s(destination, capacity, capacity, format, arguments...);
}

// The call from host code to Python. Plain C++11 without the prelude includes this too.
#pragma once

#include <cstdint>

// Defined by the runtime library. `name` is a function of runtime/host/acl_api.py.
extern "C" int64_t ascsim_host_call(const char* name, const uint64_t* arguments);

namespace ascsim {

template <class... A>
inline __attribute__((always_inline)) int64_t host_call(const char* name, A... arguments)
{
    const uint64_t words[] = {(uint64_t)arguments..., 0};
    return ascsim_host_call(name, words);
}

} // namespace ascsim

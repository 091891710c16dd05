// The conversions that compiled code calls for `half` and `bfloat16_t`. Older versions of libgcc lack them.
#include "../../frontend/include/ascsim/float_formats.h"

#define ASCSIM_SUPPORT extern "C" __attribute__((weak))

using half = _Float16;
using namespace ascsim;

ASCSIM_SUPPORT half __truncsfhf2(float value) { return __builtin_bit_cast(half, Half::encode(value)); }
ASCSIM_SUPPORT half __truncdfhf2(double value) { return __builtin_bit_cast(half, Half::encode(value)); }
ASCSIM_SUPPORT float __extendhfsf2(half value) { return Half::decode(__builtin_bit_cast(uint16_t, value)); }

// frontend/ir_passes/bfloat16.py inserts the calls of this.
ASCSIM_SUPPORT uint16_t ascsim_round_to_bfloat16(double value) { return Bfloat16::encode(value); }

// LLVM also calls this to move a value, so an exact one keeps its bits. `half` is returned in the same register as
// `__bf16`, and returning a `__bf16` would call this function again.
ASCSIM_SUPPORT half __truncsfbf2(float value)
{
    const uint32_t bits = __builtin_bit_cast(uint32_t, value);
    return __builtin_bit_cast(half, uint16_t(bits & 0xFFFF ? Bfloat16::encode(value) : bits >> 16));
}

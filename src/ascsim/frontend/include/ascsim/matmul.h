// Matmul is not modeled, but vector code also uses the arithmetic helpers of its header.
#pragma once

#include "ascsim/matmul_types.h"

namespace AscendC {

constexpr uint16_t CeilDiv(uint16_t a, uint16_t b) { return DivCeil(a, b); }
constexpr uint16_t CeilAlign(uint16_t a, uint16_t b) { return AlignUp(a, b); }
template <class T>
constexpr T CeilT(T a, T b) { return (a + b - 1) / b; }
template <class T>
constexpr T CeilAlign(T a, T b) { return CeilT(a, b) * b; }
template <class T>
constexpr T CeilAlignT(T a, T b) { return CeilAlign<T>(a, b); }

}  // namespace AscendC

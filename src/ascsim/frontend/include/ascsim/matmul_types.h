// The class templates of the matrix product, which is not modeled.
#pragma once

#include "ascsim/generated_matmul.h"

namespace AscendC {

template <TPosition position, CubeFormat layout, class Element, bool transposed = false, auto...>
struct MatmulType {
    using T = Element;
    static constexpr TPosition pos = position;
    static constexpr CubeFormat format = layout;
    static constexpr bool isTrans = transposed;
};

template <TPosition position, TPosition, CubeFormat layout, class Element, bool transposed = false, auto...>
struct MatmulTypeWithScale : MatmulType<position, layout, Element, transposed> {};

template <auto...>
struct MatmulCallBackFunc {};

template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM, class Callbacks = void,
          template <const auto&, class...> class... Policy>
struct MatmulImpl : ascsim::MatmulMethods {};

template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM, class Callbacks = void,
          template <const auto&, class...> class... Policy>
using Matmul = MatmulImpl<A, B, C, Bias, config, Callbacks, Policy...>;

}  // namespace AscendC

namespace matmul {
using namespace AscendC;
}

#define REGIST_MATMUL_OBJ(...) ::ascsim::report_unsupported("cube code (REGIST_MATMUL_OBJ)")

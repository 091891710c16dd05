// The register types of both APIs. They share one layout, because real code casts between them.
#pragma once

namespace AscendC::Reg {
template <class T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor : ascsim::Registers<T, regTrait.REG_NUM> {
    using ActualT = T;
    using RegType = ascsim::Registers<T>;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;
    ASCSIM_INLINE RegTensor(ascsim::Line line = ascsim::Line(__builtin_LINE())) : ascsim::Registers<T, regTrait.REG_NUM>(line) {}
};
}  // namespace AscendC::Reg

using vector_bool = AscendC::Reg::MaskReg;

"""Enums and structs that several instruction families share."""

from enum import IntEnum
from typing import cast

from ascsim.isa.spec.declarations import Constant, Record, enumeration

RegTrait = Record("Reg::RegTrait", "int32_t REG_NUM = 1")
Constant("Reg::RegTraitNumOne", "RegTrait", RegTrait(1))
Constant("Reg::RegTraitNumTwo", "RegTrait", RegTrait(2))


@enumeration("Reg::MaskMergeMode")
class MaskMergeMode(IntEnum):
    UNKNOWN = 0
    MERGING = 1
    ZEROING = 2


@enumeration("Reg::HighLowPart")
class HighLowPart(IntEnum):
    LOWEST = 0
    HIGHEST = 1


@enumeration("AscendC::CMPMODE", underlying="uint8_t")
class CMPMODE(IntEnum):
    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5


@enumeration("AscendC::ReduceType")
class ReduceType(IntEnum):
    NONE = -1
    SUM = 0
    MAX = 1
    MIN = 2


def _declare_algorithm_enum(function: str, names: str) -> type[IntEnum]:
    members = cast(type[IntEnum], IntEnum(f"{function}Algo", f"INTRINSIC {names}", start=0))
    return enumeration(f"AscendC::{function}Algo")(members)


ExpAlgo, LnAlgo, LogAlgo, Log2Algo, Log10Algo = (
    _declare_algorithm_enum(function, "PRECISION_1ULP_FTZ_TRUE PRECISION_1ULP_FTZ_FALSE")
    for function in ("Exp", "Ln", "Log", "Log2", "Log10")
)
_NO_FLUSH_ALGORITHMS = "PRECISION_0ULP_FTZ_FALSE PRECISION_1ULP_FTZ_FALSE"
DivAlgo = _declare_algorithm_enum(
    "Div", f"DIFF_COMPENSATION PRECISION_1ULP_FTZ_TRUE PRECISION_0ULP_FTZ_TRUE {_NO_FLUSH_ALGORITHMS}"
)
SqrtAlgo = _declare_algorithm_enum("Sqrt", f"FAST_INVERSE PRECISION_1ULP_FTZ_TRUE {_NO_FLUSH_ALGORITHMS}")
RsqrtAlgo = _declare_algorithm_enum("Rsqrt", f"FAST_INVERSE PRECISION_1ULP_FTZ_TRUE {_NO_FLUSH_ALGORITHMS}")
ReciprocalAlgo = _declare_algorithm_enum("Reciprocal", "PRECISION_1ULP_FTZ_TRUE PRECISION_1ULP_FTZ_FALSE")

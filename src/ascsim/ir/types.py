"""IR types: booleans, integers and floats, as scalars or vectors."""

from dataclasses import dataclass
from typing import Literal

_FLOAT_NAMES = {16: "half", 32: "float", 64: "double"}


@dataclass(frozen=True)
class Type:
    kind: Literal["signed", "unsigned", "float"]
    bits: int
    lanes: int = 0  # 0 for a scalar

    def __getitem__(self, lanes: int) -> Type:
        """`f32[64]` is a vector of 64 floats, and `t[0]` the type of one lane."""
        return Type(self.kind, self.bits, lanes)

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_signed(self) -> bool:
        return self.kind == "signed"

    @property
    def total_bits(self) -> int:
        return self.bits * max(self.lanes, 1)

    @property
    def size(self) -> int:
        return self.total_bits // 8

    @property
    def suffix(self) -> str:
        """The suffix for this type in the names of LLVM intrinsics."""
        return f"{f'v{self.lanes}' if self.lanes else ''}{'f' if self.is_float else 'i'}{self.bits}"

    def __str__(self) -> str:
        lane = _FLOAT_NAMES[self.bits] if self.is_float else f"i{self.bits}"
        return f"<{self.lanes} x {lane}>" if self.lanes else lane


def unsigned(bits: int) -> Type:
    return Type("unsigned", bits)


def signed(bits: int) -> Type:
    return Type("signed", bits)


boolean = unsigned(1)
u8, u16, u32, u64 = map(unsigned, (8, 16, 32, 64))
i8, i16, i32, i64 = map(signed, (8, 16, 32, 64))
f16, f32, f64 = (Type("float", bits) for bits in (16, 32, 64))

"""Values whose operators emit IR. Integers wrap; floats follow IEEE 754 with no fast-math."""

import re
import struct
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import numpy.typing as npt

from ascsim.ir.function_builder import get_current_builder
from ascsim.ir.types import Type, boolean, i32, u8, unsigned

type Operand = Value | int | float
type Indices = Iterable[int] | npt.NDArray[Any]
type _Operator = Callable[[Value, Operand], Value]


def _format_literal(type: Type, number: Any) -> str:
    if type.is_float:
        with np.errstate(over="ignore"):
            rounded = float(np.dtype(f"f{type.bits // 8}").type(number))
        return f"0x{struct.pack('>d', rounded).hex()}"
    if number != int(number):
        raise TypeError(f"{number} is not an integer")
    half = 1 << (type.bits - 1)
    return str((int(number) + half) % (2 * half) - half)


def const(type: Type, number: int | float | Indices) -> Value:
    """Return a constant: `number` in every lane of `type`, or a vector with a lane per item of an iterable."""
    lane = type[0]
    if isinstance(number, Iterable):
        lanes = [f"{lane} {_format_literal(lane, item)}" for item in number]
        return Value(type[len(lanes)], f"<{', '.join(lanes)}>")
    text = _format_literal(lane, number)
    return Value(type, f"splat ({lane} {text})" if type.lanes else text)


def coerce(type: Type, operand: Operand) -> Value:
    """Convert a number to a constant of `type`, or broadcast a scalar. Raise `TypeError` if the widths differ."""
    if not isinstance(operand, Value):
        return const(type, operand)
    if type.lanes and not operand.type.lanes:
        operand = operand.splat(type.lanes)
    if str(operand.type) != str(type):
        raise TypeError(f"expected {type}, not {operand.type}")
    return Value(type, operand.name)


def emit(type: Type, text: str) -> Value:
    return Value(type, get_current_builder().assign(text))


def _coerce_operands(left: Value, right: Operand) -> tuple[Value, Value]:
    """Coerce both operands to one type, which has the signedness of `left`."""
    type = left.type[left.type.lanes or (right.type.lanes if isinstance(right, Value) else 0)]
    return coerce(type, left), coerce(type, right)


def _make_arithmetic_operator(
    for_signed: str, for_unsigned: str, for_float: str = "", *, reflected: bool = False
) -> _Operator:
    def operator(self: Value, other: Operand) -> Value:
        left, right = _coerce_operands(self, other)[:: -1 if reflected else 1]
        opcode = {"signed": for_signed, "unsigned": for_unsigned, "float": for_float}[self.type.kind]
        if not opcode:
            raise TypeError(f"no {for_signed or for_float} on {self.type}")
        return emit(left.type, f"{opcode} {left}, {right.name}")

    return operator


def _make_comparison_operator(relation: str) -> _Operator:
    def operator(self: Value, other: Operand) -> Value:
        left, right = _coerce_operands(self, other)
        if self.type.is_float:
            opcode = "fcmp u" if relation == "ne" else "fcmp o"
        else:
            opcode = "icmp " + ("" if relation in ("eq", "ne") else self.type.kind[0])
        return emit(boolean[left.type.lanes], f"{opcode}{relation} {left}, {right.name}")

    return operator


class Value:
    """A scalar or a vector. A shift by the width or more, or an integer division by zero, is undefined."""

    __slots__ = ("name", "type")

    def __init__(self, type: Type, name: str) -> None:
        self.type = type
        self.name = name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only at run time: use `if_then` or `select`")

    __add__ = __radd__ = _make_arithmetic_operator("add", "add", "fadd")
    __mul__ = __rmul__ = _make_arithmetic_operator("mul", "mul", "fmul")
    __sub__ = _make_arithmetic_operator("sub", "sub", "fsub")
    __rsub__ = _make_arithmetic_operator("sub", "sub", "fsub", reflected=True)
    __truediv__ = _make_arithmetic_operator("", "", "fdiv")
    __rtruediv__ = _make_arithmetic_operator("", "", "fdiv", reflected=True)
    __floordiv__ = _make_arithmetic_operator("sdiv", "udiv")  # truncates, as in C
    __rfloordiv__ = _make_arithmetic_operator("sdiv", "udiv", reflected=True)
    __mod__ = _make_arithmetic_operator("srem", "urem")
    __and__ = __rand__ = _make_arithmetic_operator("and", "and")
    __or__ = __ror__ = _make_arithmetic_operator("or", "or")
    __xor__ = __rxor__ = _make_arithmetic_operator("xor", "xor")
    __lshift__ = _make_arithmetic_operator("shl", "shl")
    __rlshift__ = _make_arithmetic_operator("shl", "shl", reflected=True)
    __rshift__ = _make_arithmetic_operator("ashr", "lshr")
    __rrshift__ = _make_arithmetic_operator("ashr", "lshr", reflected=True)
    __lt__ = _make_comparison_operator("lt")
    __le__ = _make_comparison_operator("le")
    __gt__ = _make_comparison_operator("gt")
    __ge__ = _make_comparison_operator("ge")

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return _make_comparison_operator("eq")(self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return _make_comparison_operator("ne")(self, other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return emit(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def cast(self, lane: Type) -> Value:
        """Convert each lane to the type `lane` as in C: extend by the source's signedness, truncate or convert."""
        source, type = self.type, lane[self.type.lanes]
        if str(source) == str(type):
            return Value(type, self.name)
        if source.is_float and type.is_float:
            opcode = "fpext" if type.bits > source.bits else "fptrunc"
        elif source.is_float or type.is_float:
            opcode = f"fpto{type.kind[0]}i" if source.is_float else f"{source.kind[0]}itofp"
        else:
            opcode = "trunc" if type.bits < source.bits else "sext" if source.is_signed else "zext"
        return emit(type, f"{opcode} {self} to {type}")

    def bitcast(self, lane: Type) -> Value:
        """Reinterpret the bits as lanes of type `lane`. The result is a vector unless it has exactly one lane."""
        count = self.type.total_bits // lane.bits
        type = lane[count if count > 1 or lane.lanes else 0]
        if lane.bits == 1 < self.type.bits and count > 32 and not get_current_builder().target.has_feature("avx512bw"):
            # Without mask registers of this width, LLVM would extract the bits one at a time.
            bit_indices = np.arange(count)
            return (self.bitcast(u8)[bit_indices // 8] | const(u8, ~(1 << (bit_indices % 8)))) == -1
        return Value(type, self.name) if str(type) == str(self.type) else emit(type, f"bitcast {self} to {type}")

    def as_unsigned(self) -> Value:
        """Reinterpret each lane as an unsigned integer."""
        return self.bitcast(unsigned(self.type.bits)[self.type.lanes])

    def splat(self, lanes: int) -> Value:
        return emit(self.type[1], f"insertelement {self.type[1]} poison, {self}, i32 0")[[0] * lanes]

    def __getitem__(self, index: int | Value | slice | Indices) -> Value:
        """Extract one lane, or the lanes of a slice or an index array. An index of -1 in an array gives a zero lane."""
        if isinstance(index, int | Value):
            position = const(i32, index % self.type.lanes) if isinstance(index, int) else index
            return emit(self.type[0], f"extractelement {self}, {position}")
        if isinstance(index, slice):
            index = range(self.type.lanes)[index]
        return shuffle(self, const(self.type, 0), [self.type.lanes if item < 0 else item for item in index])

    def with_lane(self, index: int | Value, lane: Operand) -> Value:
        position = const(i32, index) if isinstance(index, int) else index
        return emit(self.type, f"insertelement {self}, {coerce(self.type[0], lane)}, {position}")

    def resize(self, lanes: int) -> Value:
        """Truncate or zero-pad the vector to `lanes` lanes."""
        return (
            self
            if lanes == self.type.lanes
            else self[[index if index < self.type.lanes else -1 for index in range(lanes)]]
        )

    def any(self) -> Value:
        """Return whether any bit is set."""
        if self.type.lanes and self.type.bits > 1:  # LLVM would split one wide integer into scalars
            return (self.as_unsigned() != 0).any()
        return self.bitcast(unsigned(self.type.total_bits)) != 0

    def all(self) -> Value:
        """Return whether every bit is set."""
        return ~(~self.as_unsigned()).any()


def shuffle(first: Value, second: Value, indices: Indices) -> Value:
    """Select the lanes at `indices` from the concatenation of `first` and `second`."""
    index_texts = [f"i32 {index}" for index in indices]
    type = first.type[len(index_texts)]
    return emit(type, f"shufflevector {first}, {second}, <{len(index_texts)} x i32> <{', '.join(index_texts)}>")


def concat(*parts: Value) -> Value:
    """Concatenate vectors of one type. The number of `parts` must be a power of two."""
    if len(parts) == 1:
        return parts[0]
    first, second = concat(*parts[: len(parts) // 2]), concat(*parts[len(parts) // 2 :])
    return shuffle(first, second, range(2 * first.type.lanes))


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """Select per lane by `condition`. At least one of `if_true` and `if_false` must be a `Value`."""
    value_types = [item.type for item in (if_true, if_false) if isinstance(item, Value)]
    type = value_types[0][max(item.lanes for item in (condition.type, *value_types))]
    return emit(type, f"select {condition}, {coerce(type, if_true)}, {coerce(type, if_false)}")


def find_free_values(build: Callable[[], Value]) -> tuple[Value, set[str]]:
    """Return the result of `build`, and the names of the earlier values that it uses."""
    body = get_current_builder().body
    start, result = len(body), build()
    defined = {line.partition(" ")[0] for line in body[start:]}
    return result, set(re.findall(r"%(?:v|arg)\d+", " ".join([*body[start:], result.name]))) - defined


def freeze(value: Value) -> Value:
    """Replace LLVM's undef and poison in `value` by an arbitrary fixed value."""
    return emit(value.type, f"freeze {value}")

"""Branches, loops and variables. Use a `LocalVariable` to pass a value out of a branch or loop."""

import contextlib
from collections.abc import Callable, Iterator

from ascsim.ir.calls import count_trailing_zeros
from ascsim.ir.function_builder import get_current_builder
from ascsim.ir.types import Type, u64
from ascsim.ir.values import Operand, Value, coerce, emit


class LocalVariable:
    """A local variable, read and assigned as `.value`."""

    def __init__(self, initial: Operand, type: Type = u64) -> None:
        self._type = initial.type if isinstance(initial, Value) else type
        self._slot = get_current_builder().allocate_stack_slot(str(self._type))
        self.value = initial

    @property
    def value(self) -> Value:
        return emit(self._type, f"load {self._type}, ptr {self._slot}, align 1")

    @value.setter
    def value(self, value: Operand) -> None:
        get_current_builder().emit(f"store {coerce(self._type, value)}, ptr {self._slot}, align 1")


@contextlib.contextmanager
def if_else(condition: Value, *, likely: bool | None = None) -> Iterator[Callable[[], None]]:
    """Emit a branch: in `with if_else(c) as otherwise:`, the code after `otherwise()` is the else branch."""
    function = get_current_builder()
    then_label, else_label, end = (function.make_unique_name(name) for name in ("then", "otherwise", "end"))
    weights = (
        "" if likely is None else ', !prof !{{!"branch_weights", i32 {}, i32 {}}}'.format(*(1, 999)[:: 1 - 2 * likely])
    )
    function.end_block(f"br {condition}, label %{then_label}, label %{else_label}{weights}", then_label)
    pending = [else_label]

    def otherwise() -> None:
        function.end_block(f"br label %{end}", pending.pop())

    yield otherwise
    if pending:
        otherwise()
    function.end_block(f"br label %{end}", end)


def if_then(condition: Value) -> contextlib.AbstractContextManager[object]:
    return if_else(condition)


def if_unlikely(condition: Value) -> contextlib.AbstractContextManager[object]:
    """As `if_then`, with branch weights for a cold path."""
    return if_else(condition, likely=False)


@contextlib.contextmanager
def while_loop(condition: Callable[[], Value]) -> Iterator[None]:
    function = get_current_builder()
    head, body, end = (function.make_unique_name(name) for name in ("head", "body", "end"))
    function.end_block(f"br label %{head}", head)
    function.end_block(f"br {condition()}, label %{body}, label %{end}", body)
    yield
    function.end_block(f"br label %{head}", end)


def for_range(stop: Value | int, *, start: Value | int = 0, step: Value | int = 1) -> Iterator[Value]:
    """Emit one run-time loop: `for index in for_range(stop):`. The index has the type of `stop`, or u64 for an int."""
    type = stop.type if isinstance(stop, Value) else u64
    index = LocalVariable(coerce(type, start))
    with while_loop(lambda: index.value < stop):
        yield index.value
        index.value += step


def for_each_set_bit(number: Value) -> Iterator[Value]:
    """Emit one run-time loop over the indices of the set bits of `number`, in ascending order."""
    remaining_bits = LocalVariable(number)
    with while_loop(lambda: remaining_bits.value != 0):
        yield count_trailing_zeros(remaining_bits.value)
        remaining_bits.value &= remaining_bits.value - 1


def ret(value: Value | None = None) -> None:
    """Emit a return from the current function."""
    get_current_builder().end_block(f"ret {'void' if value is None else value}")


def unreachable() -> None:
    get_current_builder().end_block("unreachable")

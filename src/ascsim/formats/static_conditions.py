"""Conditions that are known either at code generation time or only at run time."""

from collections.abc import Callable

from ascsim import ir
from ascsim.ir import Value

type Flag = bool | Value


def as_value(flag: Flag) -> Value:
    return ir.coerce(ir.boolean, flag)


def apply_if(value: Value, flag: Flag, transform: Callable[[Value], Value]) -> Value:
    """Return `transform(value)` if `flag` is set, otherwise `value`. A run-time flag becomes an unlikely branch."""
    if not isinstance(flag, Value):
        return transform(value) if flag else value
    result = ir.LocalVariable(value)
    with ir.if_unlikely(flag):
        result.value = transform(value)
    return result.value

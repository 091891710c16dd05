"""Calls to LLVM's intrinsics and to C functions."""

from ascsim.ir.function_builder import get_current_builder
from ascsim.ir.types import Type, boolean, i32, u64
from ascsim.ir.values import Operand, Value, coerce, const, emit


def call(callee: str | Value, returns: Type | None, *args: Value | str, attributes: str = "") -> Value:
    """Call a function by name or by address. A str argument is LLVM IR text, such as `ptr %p`."""
    function = get_current_builder()
    if isinstance(callee, str):
        types = ", ".join(str(arg.type) if isinstance(arg, Value) else arg.rsplit(" ", 1)[0] for arg in args)
        function.declarations[callee] = f'declare {returns or "void"} @"{callee}"({types}) {attributes}'
        name = f'@"{callee}"'
    else:
        name = function.assign(f"inttoptr {callee} to ptr")
    text = f"call {returns or 'void'} {name}({', '.join(map(str, args))})"
    if returns:
        return emit(returns, text)
    function.emit(text)
    return const(boolean, 0)


def intrinsic(name: str, first: Value, *rest: Operand) -> Value:
    """Call `llvm.<name>`, whose operands and result have one type, such as `sqrt`, `fma` or `sadd.sat`."""
    return call(
        f"llvm.{name}.{first.type.suffix}", first.type, first, *(coerce(first.type, operand) for operand in rest)
    )


def minimum(left: Value, right: Operand) -> Value:
    """Return the lane-wise minimum of integers."""
    return intrinsic(f"{left.type.kind[0]}min", left, right)


def maximum(left: Value, right: Operand) -> Value:
    """Return the lane-wise maximum of integers."""
    return intrinsic(f"{left.type.kind[0]}max", left, right)


def count_leading_zeros(value: Value) -> Value:
    return call(f"llvm.ctlz.{value.type.suffix}", value.type, value, const(boolean, 0))


def count_trailing_zeros(value: Value) -> Value:
    return call(f"llvm.cttz.{value.type.suffix}", value.type, value, const(boolean, 0))


def reduce(operation: str, vector: Value) -> Value:
    """Reduce an integer `vector` with `add`, `or`, `and`, `xor`, `umin`, `umax`, `smin` or `smax`."""
    return call(f"llvm.vector.reduce.{operation}.{vector.type.suffix}", vector.type[0], vector)


def get_return_address() -> Value:
    function = get_current_builder()
    function.declarations["llvm.returnaddress"] = "declare ptr @llvm.returnaddress(i32)"
    pointer = function.assign(f"call ptr @llvm.returnaddress({const(i32, 0)})")
    return emit(u64, f"ptrtoint ptr {pointer} to i64")

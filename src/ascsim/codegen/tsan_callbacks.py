"""The ThreadSanitizer-ABI callbacks that check accesses through raw pointers.

frontend/ir_passes/memory_accesses.py inserts their calls for qualified pointers, and -fsanitize=thread for generic
pointers.
"""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator

from ascsim import ir
from ascsim.isa.spec.mangling import TSAN_PREFIX
from ascsim.machine.memory import scalar_access
from ascsim.state import emit_context, global_pointer

_ACCESS = re.compile(r"(?:unaligned_)?(volatile_)?(read|write)(\d+|_range)")
_GLOBAL_ACCESS = re.compile(r"(read|write)(\d)_global")  # see frontend/ir_passes/global_hooks.py


def build_callback_unit(symbol: str) -> ir.CompilationUnit:
    name = symbol.removeprefix(TSAN_PREFIX)
    body: Callable[..., ir.Operand | None]
    if match := _ACCESS.fullmatch(name):
        size = None if match[3] == "_range" else int(match[3])
        body = functools.partial(_emit_access_callback, size, match[2] == "write", bool(match[1]))
    elif match := _GLOBAL_ACCESS.fullmatch(name):
        body = functools.partial(_emit_global_callback, int(match[2]), match[1] == "write")
    elif name in ("memcpy", "memmove", "memset"):
        body = functools.partial(_emit_memory_function, name)
    else:
        body = _emit_empty_callback
    return ir.CompilationUnit(symbol, (ir.u64,) * 3, ir.u64, body)


@contextlib.contextmanager
def _if_on_core() -> Iterator[None]:
    core = ir.load_thread_local("ascsim_core")
    with ir.if_then(core != 0):
        emit_context.begin_routine(core, "op::scalar_access", from_python=False)
        yield


def _check_access(address: ir.Value, size: ir.Value | int, write: bool, volatile: bool = False) -> None:
    with _if_on_core():
        scalar_access.check_access(address, size, write=write, volatile=volatile)


def _emit_global_callback(size: int, write: bool, pointer: ir.Value, value: ir.Value, _: ir.Value) -> int:
    with _if_on_core():
        scalar_access.check_global_element(pointer, size, value if write else None)
    return 0


def _emit_access_callback(
    size: int | None, write: bool, volatile: bool, address: ir.Value, range_size: ir.Value, _: ir.Value
) -> int:
    _check_access(address, size or range_size, write, volatile)
    return 0


def _emit_memory_function(name: str, destination: ir.Value, source: ir.Value, size: ir.Value) -> ir.Value:
    with ir.if_then(size != 0):
        if name != "memset":
            _check_access(source, size, write=False)
        _check_access(destination, size, write=True)
    return ir.call(name, ir.u64, global_pointer.remove_tag(destination), global_pointer.remove_tag(source), size)


def _emit_empty_callback(*_: ir.Value) -> int:
    return 0

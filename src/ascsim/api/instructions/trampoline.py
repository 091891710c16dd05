"""The native function through which Python calls routines. It uses `setjmp`, so that a fault can abort a routine."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from ascsim import ir
from ascsim.codegen import routines
from ascsim.ir.jit import JitLinker
from ascsim.isa.spec.specializations import Specialization
from ascsim.state.codegen_options import CodegenOptions
from ascsim.state.layout.core_state import CoreState

MAX_OPERANDS = 20


class Call(ctypes.Structure):
    """The arguments of one call. Passing this struct is several times as fast as ctypes' argument conversion."""

    _fields_ = (
        ("routine", ctypes.c_uint64),
        ("site", ctypes.c_uint64),
        ("operands", ctypes.c_uint64 * MAX_OPERANDS),
        ("core", ctypes.c_uint64),
        ("result", ctypes.c_uint64),
    )


def _emit_trampoline(address: ir.Value) -> None:
    call = ir.StructView(Call, address)
    request = CoreState[ir.Value].view_at(call.core).request
    request.python_site = call.site
    with ir.if_then(ir.call("_setjmp", ir.i32, request.escape.address(), attributes="returns_twice") == 0):
        # Under the C ABI, the callee ignores surplus arguments.
        call.result = ir.call(call.routine, ir.u64, call.core, *(call.operands[n] for n in range(MAX_OPERANDS)))


@functools.cache
def _get_loader(codegen_options: CodegenOptions) -> JitLinker:
    return JitLinker()


@functools.cache
def get_trampoline() -> Callable[[Any], None]:
    """Return the native trampoline, which executes a `Call`."""
    unit = ir.CompilationUnit("ascsim.enter", (ir.u64,), None, _emit_trampoline)
    objects = routines.get_routine_store(CodegenOptions()).get_object_files(
        unit.name + repr(Call._fields_), lambda: unit
    )
    function: Any = ctypes.PYFUNCTYPE(None)(_get_loader(CodegenOptions()).link_symbol(unit.name, objects))
    function.argtypes = None
    return function  # type: ignore[no-any-return]


def load_routine(specialization: Specialization, codegen_options: CodegenOptions) -> int:
    """Compile and load a routine, and return its address. Raises if the manual forbids the specialization."""
    symbol = specialization.symbol
    return _get_loader(codegen_options).link_symbol(symbol, routines.get_routine_objects([symbol], codegen_options))

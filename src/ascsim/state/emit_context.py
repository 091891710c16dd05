"""The implicit arguments of a routine (core, call site and instruction name), and upcalls to Python."""

import contextlib
import ctypes
import re
from collections.abc import Callable, Iterator

from ascsim import ir
from ascsim.ir.compilation_units import get_unit_builder
from ascsim.ir.function_builder import get_current_builder
from ascsim.state import upcalls
from ascsim.state.codegen_options import CodegenOptions
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.core_state import CoreState
from ascsim.state.layout.upcall_request import MAX_ARGUMENTS

UpcallHandler = Callable[..., int | None]


def begin_routine(core: ir.Value, instruction_name: str, *, from_python: bool = True) -> None:
    """Set the implicit arguments of the routine being emitted. LLVM removes those that it does not use."""
    get_unit_builder().implicit_arguments = (core,)
    site = ir.get_return_address()
    if from_python:
        python_site = get_core_state().request.python_site
        site = ir.select(python_site != 0, python_site, site)
    get_unit_builder().implicit_arguments = (core, site, ir.define_string_constant(instruction_name))


def get_core_state() -> CoreState[ir.Value]:
    return CoreState[ir.Value].view_at(get_unit_builder().implicit_arguments[0])


def get_call_site() -> ir.Value:
    """Return the routine's return address, which identifies the user's source line."""
    return get_unit_builder().implicit_arguments[1]


@contextlib.contextmanager
def override_call_site(site: ir.Value, instruction_name: str | None = None) -> Iterator[None]:
    """Attribute the enclosed checks to `site`, and to `instruction_name` if it is given."""
    builder = get_unit_builder()
    core, _, name = previous = builder.implicit_arguments
    builder.implicit_arguments = (core, site, ir.define_string_constant(instruction_name) if instruction_name else name)
    yield
    builder.implicit_arguments = previous


def get_codegen_options() -> CodegenOptions:
    options = get_current_builder().options
    assert isinstance(options, CodegenOptions)
    return options


def is_checking_enabled() -> bool:
    return get_codegen_options().checked


@ir.out_of_line(ir.u64, ir.u64, ir.u64, returns=ir.u64, attributes="cold")
def _perform_upcall(handler: ir.Value, arguments: ir.Value, count: ir.Value) -> ir.Value:
    request = get_core_state().request
    request.handler_name, request.count = handler, count
    request.site, request.instruction = get_unit_builder().implicit_arguments[1:]
    for index in ir.for_range(count):
        request.arguments[index] = ir.load(ir.u64, arguments + index * 8)
    with ir.if_then(ir.call(request.handler, ir.i32, ir.address_of(get_core_state())) != 0):
        ir.call("_longjmp", None, request.escape.address(), ir.const(ir.i32, 1))
    result: ir.Value = request.result
    return result


UPCALL_FUNCTION_NAME = f"{__name__}._perform_upcall"


def emit_upcall(handler: UpcallHandler, *arguments: ir.Value | int | str) -> ir.Value:
    """Emit a call to the Python function `handler(core, *arguments)` and return its result.

    Integer arguments keep their signedness, and a str is passed as a str.
    """
    assert len(arguments) <= MAX_ARGUMENTS
    words, kinds = ir.allocate_stack_bytes(8 * max(len(arguments), 1)), ""
    for index, argument in enumerate(arguments):
        word = ir.define_string_constant(argument) if isinstance(argument, str) else argument
        word = word if isinstance(word, ir.Value) else ir.const(ir.i64, word)
        kinds += "s" if isinstance(argument, str) else "i" if word.type.is_signed else "u"
        ir.store(words + index * ctypes.sizeof(ctypes.c_uint64), word.cast(ir.u64))
    return _perform_upcall(
        ir.define_string_constant(f"{handler.__module__}:{handler.__qualname__} {kinds}"), words, len(arguments)
    )


def emit_fatal_upcall(handler: UpcallHandler, *arguments: ir.Value | int | str) -> None:
    """Emit an upcall to a `handler` that always raises."""
    emit_upcall(handler, *arguments)
    ir.unreachable()


def check_or_abort(
    condition: ir.Value, message: str, *values: ir.Value | int, code: FindingCode = FindingCode.BAD_ARGUMENT
) -> None:
    """Abort the core unless `condition`, a documented constraint, holds. `values` fill the `{}` in `message`."""
    value_texts = (str(value) if isinstance(value, int) else "N" for value in values)
    get_current_builder().documented_constraints.append(
        re.sub(r"\{.*?\}", lambda _: next(value_texts, "N"), message)
    )  # for `ascsim explain`
    with ir.if_unlikely(~condition):
        emit_fatal_upcall(upcalls.raise_constraint_fault, code, message, *values)


def abort_as_unsupported(feature: str) -> None:
    """Abort the core with an `unsupported` fault that names `feature`."""
    emit_fatal_upcall(upcalls.raise_constraint_fault, FindingCode.UNSUPPORTED, "ascsim does not model {}", feature)

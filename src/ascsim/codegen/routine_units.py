"""The compilation unit of one specialization of an instruction."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ascsim import ir
from ascsim.codegen import trace_wrapper
from ascsim.isa.spec.operands import decode_operand, encode_result
from ascsim.isa.spec.overloads import Overload
from ascsim.isa.spec.specializations import Specialization
from ascsim.state import emit_context, upcalls
from ascsim.state.finding_codes import FindingCode


def _run_definition(overload: Overload, arguments: dict[str, Any], types: dict[str, Any]) -> Any:
    """Call the definition with every argument whose name does not start with an underscore."""
    accepted = inspect.signature(overload.body).parameters
    named = {name: value for name, value in arguments.items() if not name.startswith("_")}
    return overload.body(
        **{name: value for name, value in types.items() if name in accepted}, **named, **overload.fixed
    )


def emit_definition(specialization: Specialization, *words: ir.Value) -> ir.Operand:
    """Emit the definition of `specialization` for the argument `words`, and return its result as a word."""
    specialization.check_types()
    overload = specialization.overload
    operands = {
        parameter.name: decode_operand(specialization, parameter, word)
        for parameter, word in zip(overload.signature.operands, words, strict=True)
    }
    return encode_result(_run_definition(overload, operands | specialization.constants, specialization.types))


def _enter_routine(core: ir.Value, overload: Overload) -> None:
    is_named = overload.attributes.is_named_in_findings
    emit_context.begin_routine(core, overload.display_name if is_named else overload.signature.name)


def _make_unit(specialization: Specialization, body: Callable[..., ir.Operand | None]) -> ir.CompilationUnit:
    operand_count = len(specialization.overload.signature.operands)
    return ir.CompilationUnit(specialization.symbol, (ir.u64,) * (1 + operand_count), ir.u64, body)


def build_failing_unit(specialization: Specialization, message: str) -> ir.CompilationUnit:
    """Return a unit whose routine reports `message` when it is called."""

    def body(core: ir.Value, *_: ir.Value) -> None:
        _enter_routine(core, specialization.overload)
        emit_context.emit_fatal_upcall(upcalls.raise_constraint_fault, FindingCode.BAD_ARGUMENT, "{}", message)

    return _make_unit(specialization, body)


def build_routine_unit(specialization: Specialization) -> ir.CompilationUnit:
    """Return the routine's unit. Emitting it raises InvalidSpecializationError if the manual does not allow it."""
    overload, define = specialization.overload, functools.partial(emit_definition, specialization)

    def body(core: ir.Value, *words: ir.Value) -> ir.Operand | None:
        _enter_routine(core, overload)
        return (
            trace_wrapper.wrap_with_probes(specialization, define, words)
            if emit_context.get_codegen_options().traced
            else define(*words)
        )

    return _make_unit(specialization, body)

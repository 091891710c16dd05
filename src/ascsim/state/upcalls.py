"""Dispatch of upcalls from native code to Python handlers."""

import ctypes
import functools
import pkgutil
from collections.abc import Callable
from typing import Any

from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode


def _read_string(address: int) -> str:
    return ctypes.string_at(address).decode()


_DECODERS: dict[str, Callable[[int], Any]] = {"u": int, "i": lambda word: ctypes.c_int64(word).value, "s": _read_string}
_resolve_handler = functools.cache(pkgutil.resolve_name)


def get_instruction_name(core: CoreInstance) -> str:
    """Return the user-facing name of the instruction that made the current upcall."""
    return _read_string(core.state.request.instruction)


def dispatch_upcall(core: CoreInstance) -> None:
    """Run the handler of the core's pending upcall and store its result. Raise `Fault` if the fault is fatal."""
    request = core.state.request
    name, kinds = _read_string(request.handler_name).split(" ")
    arguments = [_DECODERS[kind](word) for kind, word in zip(kinds, request.arguments, strict=False)]
    try:
        request.result = _resolve_handler(name)(core, *arguments) or 0
    except Fault as fault:
        fault.site = fault.site or request.site
        raise


def _make_instruction_fault(core: CoreInstance, code: FindingCode, message: str) -> Fault:
    name = get_instruction_name(core)
    return Fault(code, message if name.startswith("op::") else f"{name}: {message}")


def raise_constraint_fault(core: CoreInstance, code: str, message: str, *values: object) -> None:
    raise _make_instruction_fault(core, FindingCode(code), message.format(*values))


def record_constraint_fault(core: CoreInstance, message: str, *values: object) -> None:
    core.record_fault(_make_instruction_fault(core, FindingCode.BAD_ARGUMENT, message.format(*values)))


def record_constraint_warning(core: CoreInstance, message: str, *values: object) -> None:
    fault = _make_instruction_fault(core, FindingCode.BAD_ARGUMENT, message.format(*values))
    fault.severity = "warning"
    core.record_fault(fault)

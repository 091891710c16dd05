"""Generates the Python wrapper of one routine as source code, so that a call does only the work that it needs."""

import ctypes
import functools
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascsim.api import scalar_encoding
from ascsim.api.instructions import trampoline
from ascsim.api.instructions.operands import MaskReg, Pointer, Ref
from ascsim.api.instructions.python_signatures import list_explicit_types
from ascsim.formats.element_types import Element
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.declarations import (
    Enumeration,
    Opaque,
    Record,
    evaluate_default,
    find_declaration,
)
from ascsim.isa.spec.mangling import RoutineGenerationError
from ascsim.isa.spec.signatures import Parameter
from ascsim.isa.spec.specializations import Specialization
from ascsim.state.codegen_options import CodegenOptions
from ascsim.state.layout.registers import MaskSlot, RegisterSlot
from ascsim.state.layout.unified_buffer import UB_BYTES

GUARD_FAILED = object()


class _WrapperBuilder:
    def __init__(self, specialization: Specialization) -> None:
        self.specialization = specialization
        self.globals: dict[str, Any] = {
            "addressof": ctypes.addressof,
            "memset": ctypes.memset,
            "GUARD_FAILED": GUARD_FAILED,
            "Ref": Ref,
        }
        self.cell_count = 0
        self.setup_lines: list[str] = []
        self.writeback_lines: list[str] = []

    def add_global(self, value: Any) -> str:
        name = f"global{len(self.globals)}"
        self.globals[name] = value
        return name

    def encode_operand(self, parameter: Parameter) -> str:
        name, declared = f"a_{parameter.name}", find_declaration(parameter.declared)
        element = self.specialization.get_element(parameter) if parameter.element else None
        if isinstance(declared, Record):
            fill = functools.partial(scalar_encoding.pack_record, declared, declared.make_structure(element), T=element)
            self.setup_lines.append(f"{name} = {self.add_global(fill)}({name})")
        if isinstance(declared, Record | Opaque):
            return f"addressof({name})"
        if element is None:
            return f"{name}.word" if parameter.kind == "mask" else f"{name} & 0xFFFFFFFF"
        match parameter.kind, parameter.indirection:
            case "ub" | "gm", "":
                return f"{name}.span.address"
            case "host", _:
                self.setup_lines.append(
                    f"{name} = {self.add_global(np.ascontiguousarray)}({name}, {self.add_global(element.dtype)})"
                )
                return f"{name}.ctypes.data"
            case "value" | "scalar", "":
                return self.encode_scalar(name, element, parameter.name)
            case "value", _:
                self.setup_lines += [
                    f"if type({name}) is not Ref: {name} = Ref({name})",
                    f"value = {name}.value",
                    f"cell_{name}, address_{name} = core.cells[{self.cell_count}]",
                    f"cell_{name}.value = {self.encode_scalar('value', element, parameter.name)}",
                ]
                self.writeback_lines.append(f"{name}.value = {self.decode_scalar(f'cell_{name}.value', element)}")
                self.cell_count += 1
                return f"address_{name}"
        return f"{name}.word"

    def encode_scalar(self, variable: str, element: Element, parameter_name: str) -> str:
        encoded = f"{self.add_global(scalar_encoding.get_encoder(element, parameter_name))}({variable})"
        if element.kind not in ("signed", "unsigned"):
            return encoded
        return f"({variable} if type({variable}) is int and 0 <= {variable} < {1 << (element.bits - 1)} else {encoded})"

    def decode_scalar(self, word: str, element: Element) -> str:
        decoded = f"{self.add_global(functools.partial(scalar_encoding.decode_scalar, element))}(word)"
        limit = 1 << (element.bits - 1) if element.dtype.kind in "iu" else 0
        return f"(word if (word := {word}) < {limit} else {decoded})"

    def mark_written(self, parameter: Parameter) -> None:
        """Clear the shadow of an output register. Unchecked routines do not, so it would print as undefined."""
        slot = RegisterSlot if parameter.kind == "reg" else MaskSlot
        for n in range(1 + (parameter.name in self.specialization.pairs)):
            offset = n * ctypes.sizeof(slot) + slot.undefined.offset
            self.writeback_lines.append(f"memset(a_{parameter.name}.word + {offset}, 0, {slot.undefined.size})")

    def decode_result(self, returns: Parameter) -> str:
        match find_declaration(returns.declared):
            case Enumeration(members=members):
                return f"{self.add_global(members)}(core.call.result & 0xFFFFFFFF)"
            case Opaque(structure=structure):
                self.setup_lines.append(f"a_result = {self.add_global(structure)}()")
                return "a_result"
        if returns.kind == "mask":
            self.setup_lines.append(f"a_result = {self.add_global(MaskReg)}()")
            return "a_result"
        element = self.specialization.get_element(returns)
        if returns.kind not in ("ub", "gm"):
            return self.decode_scalar("core.call.result", element)
        convert = functools.partial(Pointer.create, size=UB_BYTES, dtype=element, is_global=returns.kind == "gm")
        return f"{self.add_global(convert)}(core.call.result)"

    def list_parameters(self) -> list[tuple[str, str]]:
        """Return the name of each parameter, and the name of its default value or an empty string."""
        signature = self.specialization.overload.signature
        return [(name, "") for name in list_explicit_types(signature)] + [
            (
                f"a_{parameter.name}",
                parameter.default and self.add_global(evaluate_default(parameter.declared, parameter.default)),
            )
            for parameter in signature.parameters
        ]

    def compile_wrapper(
        self, codegen_options: CodegenOptions, parameters: Sequence[str], prologue: Sequence[str] = ()
    ) -> Callable[..., Any]:
        try:
            routine = trampoline.load_routine(self.specialization, codegen_options)
        except RoutineGenerationError as error:
            raise TypeError(error.message) from None
        signature = self.specialization.overload.signature
        operands = [self.encode_operand(parameter) for parameter in signature.operands]
        result = self.decode_result(signature.returns) if signature.returns else "None"
        for parameter in signature.operands:
            if (
                not codegen_options.checked
                and parameter.kind in ("reg", "mask")
                and (parameter.indirection or parameter is signature.returns)
            ):
                self.mark_written(parameter)
        # L has the width of Q on this platform, and packs faster.
        self.globals |= {"pack": struct.Struct(f"{2 + len(operands)}L").pack_into, "enter": trampoline.get_trampoline()}
        body = [
            *self.setup_lines,
            f"pack(core.call, 0, {routine}, site, {', '.join(operands)})",
            "enter(core.call_address)",
            "if core.has_pending_upcall: core.report_pending_faults()",
            *self.writeback_lines,
            f"return {result}",
        ]
        global_pointers = [parameter.name for parameter in signature.operands if parameter.kind in ("gm", "gmtensor")]
        if len(global_pointers) == 1:
            body = [f"with core.restrict_memory(a_{global_pointers[0]}):", *(f" {line}" for line in body)]
        if Scope.VF not in self.specialization.overload.attributes.scope:
            body = ["with core.vf_scope(site, in_vf=False):", *(f" {line}" for line in body)]
        lines = [f"def call(core, site, {', '.join(parameters)}):", "__tracebackhide__ = True", *prologue, *body]
        exec(compile("\n ".join(lines), __file__, "exec"), self.globals)
        function: Callable[..., Any] = self.globals["call"]
        return function


def bind_routine(specialization: Specialization, codegen_options: CodegenOptions) -> Callable[..., Any]:
    """Return the wrapper `function(core, site, *arguments)`."""
    builder = _WrapperBuilder(specialization)
    return builder.compile_wrapper(
        codegen_options, [name + f"={default}" * bool(default) for name, default in builder.list_parameters()]
    )


def bind_with_guard(
    specialization: Specialization, codegen_options: CodegenOptions, arguments: Sequence[Any], keywords: dict[str, Any]
) -> Callable[..., Any]:
    """Return the wrapper `function(core, site, arguments, keywords)`, guarded for these argument types and modes.

    For other arguments it returns `GUARD_FAILED` and has no effect. The guard is faster than a cache lookup.
    """
    builder, signature = _WrapperBuilder(specialization), specialization.overload.signature
    parameters = builder.list_parameters()
    names = [name for name, _ in parameters[: len(arguments)]]
    by_value = {
        *list_explicit_types(signature),
        *(f"a_{parameter.name}" for parameter in signature.parameters if parameter.static),
    }
    guards = [f"core.options_key is {builder.add_global(sys.intern(repr(codegen_options)))}"]
    for name, argument in zip(names, arguments, strict=True):
        guard = f"type({name}) is {builder.add_global(type(argument))}"
        if name in by_value:
            value = builder.add_global(argument)
            guard = f"({name} is {value} or {guard} and {name} == {value})"
        guards.append(guard)
    guards += [f"type(keywords.get({key!r})) is {builder.add_global(type(value))}" for key, value in keywords.items()]
    guards.append(f"keywords == {builder.add_global(keywords)}" if keywords else "not keywords")
    prologue = [
        f"try: [{', '.join(names)}] = arguments",
        "except ValueError: return GUARD_FAILED",
        f"if not ({' and '.join(guards)}): return GUARD_FAILED",
        *(f"{name} = {default}" for name, default in parameters[len(arguments) :]),
    ]
    return builder.compile_wrapper(codegen_options, ["arguments", "keywords"], prologue)

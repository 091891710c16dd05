"""Compilation units: functions that are compiled once and linked by name."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from ascsim.ir.calls import call
from ascsim.ir.function_builder import FunctionBuilder, get_current_builder
from ascsim.ir.targets import Target
from ascsim.ir.types import Type, u64
from ascsim.ir.values import Operand, Value, coerce


@dataclass
class UnitBuilder(FunctionBuilder):
    """The builder of a function that may call other compilation units."""

    implicit_arguments: tuple[Value, ...] = ()  # passed to every out-of-line function before its own parameters
    callees: dict[str, CompilationUnit] = field(default_factory=dict)


def get_unit_builder() -> UnitBuilder:
    builder = get_current_builder()
    assert isinstance(builder, UnitBuilder), "implicit arguments and out-of-line calls require a UnitBuilder"
    return builder


@dataclass(frozen=True)
class CompilationUnit:
    name: str
    parameters: tuple[Type, ...]
    returns: Type | None
    body: Callable[..., Operand | None]
    attributes: str = ""

    def emit_module(self, target: Target, options: Hashable) -> tuple[str, list[CompilationUnit]]:
        """Return the LLVM IR text of the unit's module, and the units that it calls."""
        function = UnitBuilder(target, options)
        arguments = [Value(type, f"%arg{index}") for index, type in enumerate(self.parameters)]
        with function.activate():
            result = self.body(*arguments)
            if not self.returns:
                function.emit("ret void")
            else:
                function.emit("unreachable" if result is None else f"ret {coerce(self.returns, result)}")
        function.declarations.pop(self.name, None)
        header = f'define {self.returns or "void"} @"{self.name}"({", ".join(map(str, arguments))})'
        # Findings need unwind tables for their call stacks.
        header += f" nounwind uwtable {self.attributes} {{"
        lines = [*function.declarations.values(), header, "entry:", *function.stack, *function.body, "}"]
        return "\n".join(lines), list(function.callees.values())


def out_of_line(
    *parameters: Type, returns: Type | None = None, attributes: str = ""
) -> Callable[[Callable[..., Operand | None]], Callable[..., Value]]:
    """Compile a module-level function once for all its callers instead of inlining it.

    Positional arguments are passed at run time; pass a vector wider than 256 bits through memory. Keyword arguments are
    compile-time constants, and each combination of their reprs is a separate function.
    """

    def decorate(body: Callable[..., Operand | None]) -> Callable[..., Value]:
        def unit_for(**constants: Any) -> CompilationUnit:
            implicit_arguments = get_unit_builder().implicit_arguments

            def emit_body(*received: Value) -> Operand | None:
                get_unit_builder().implicit_arguments = received[: len(implicit_arguments)]
                return body(*received[len(implicit_arguments) :], **constants)

            name = ".".join(
                [
                    body.__module__,
                    body.__qualname__,
                    *(f"{key}_{constant!r}" for key, constant in sorted(constants.items())),
                ]
            )
            name = "".join(
                character if character.isalnum() or character in "._" else f"${ord(character):x}" for character in name
            )
            types = (*(value.type for value in implicit_arguments), *parameters)
            get_unit_builder().callees[name] = unit = CompilationUnit(name, types, returns, emit_body, attributes)
            return unit

        def emit_call(*arguments: Operand, **constants: Any) -> Value:
            unit = unit_for(**constants)
            values = map(coerce, unit.parameters, (*get_unit_builder().implicit_arguments, *arguments), strict=False)
            assert len(arguments) == len(parameters), f"{unit.name} takes {len(parameters)} arguments"
            return call(unit.name, returns, *values, attributes=attributes)

        vars(emit_call).update(unit_for=unit_for)
        emit_call.__doc__ = body.__doc__
        return emit_call

    return decorate


def get_function_address(function: Callable[..., Value], **constants: Any) -> Value:
    """Return the address of a void out-of-line `function`, so that only the code that selects it links it."""
    unit: CompilationUnit = vars(function)["unit_for"](**constants)
    get_current_builder().declarations[unit.name] = (
        f'declare void @"{unit.name}"({", ".join(map(str, unit.parameters))})'
    )
    return Value(u64, f'ptrtoint (ptr @"{unit.name}" to i64)')


def call_indirect(entry: Value, *arguments: Value) -> None:
    call(entry, None, *get_unit_builder().implicit_arguments, *arguments)

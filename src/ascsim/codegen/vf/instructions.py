"""The inlinable, unchecked form of an instruction, and its properties that are read from its generated IR."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ascsim import ir
from ascsim.codegen import routine_units
from ascsim.codegen.vf.errors import IneligibleError
from ascsim.ir.compilation_units import get_unit_builder
from ascsim.ir.targets import get_host_target
from ascsim.isa.spec.attributes import CostClass
from ascsim.isa.spec.overloads import InvalidSpecializationError
from ascsim.isa.spec.specializations import Specialization
from ascsim.machine.memory import ub_direct_access
from ascsim.state import byte_mask, emit_context
from ascsim.state.codegen_options import CodegenOptions
from ascsim.state.layout.control_register import ControlState
from ascsim.state.layout.core_state import get_field_offset
from ascsim.state.layout.registers import RegisterSlot
from ascsim.state.layout.unified_buffer import UbState
from ascsim.support.llvm.module import find_closure

# In place of the core, the address of a copy of `ub.host`; in place of the site, the core; the instruction's name;
# whether this is a dry run; and the footprint's function.
_IMPLICIT_TYPES = (ir.u64, ir.u64, ir.u64, ir.boolean, ir.u64)
_OPTIONS = CodegenOptions(checked=False, whole_vf=True)
_CORE = "%arg0"
_CONTROL_OFFSET = get_field_offset("control") + ControlState.xor_with_launch_value.offset
_HOST_OFFSET = get_field_offset("ub") + UbState.host.offset

_ADDITION = re.compile(r"^(%\w+) = add i64 (%\w+), (\S+)$", re.MULTILINE)
_INTEGER_TO_POINTER = re.compile(r"^(%\w+) = inttoptr i64 (%\w+) to ptr$", re.MULTILINE)
_OPAQUE_DECLARATION = re.compile(rf'declare (<[^>]*>) (@"{ub_direct_access.OPAQUE_VALUE_PREFIX}.*)')
_NAME = re.compile(r"%\w+")


class _Addresses:
    """Splits each address in the text of a function into a base and its offsets."""

    def __init__(self, text: str) -> None:
        self._additions = {result: (base, offset) for result, base, offset in _ADDITION.findall(text)}
        self.by_pointer = {pointer: self._split(address) for pointer, address in _INTEGER_TO_POINTER.findall(text)}

    def _split(self, address: str) -> tuple[str, list[str]]:
        offsets = []
        while address in self._additions:
            address, offset = self._additions[address]
            offsets.append(offset)
        return address, offsets

    def get_location(self, pointer: str) -> tuple[str, int]:
        """Return the base of `pointer` and the sum of its constant offsets."""
        base, offsets = self.by_pointer.get(pointer, (pointer, []))
        return base, sum(int(offset) for offset in offsets if not offset.startswith("%"))


class InstructionLibrary:
    """The LLVM IR of the functions that one VF calls. `control` is the constant value of the control state."""

    def __init__(self, control: int) -> None:
        self._control = control
        self._definitions: dict[str, str] = {}
        self._declarations: dict[str, str] = {}

    def emit(self) -> str:
        declarations = (text for name, text in self._declarations.items() if name not in self._definitions)
        text = "\n".join([*declarations, *self._definitions.values(), ""])
        # LLVM makes no assumption about the result of a weak function.
        return _OPAQUE_DECLARATION.sub(r"define weak hidden \1 \2 {\nret \1 zeroinitializer\n}", text)

    def add_instruction(self, specialization: Specialization) -> str:
        """Define the inlinable function of `specialization`, and return its name."""

        def body(*arguments: ir.Value) -> ir.Operand:
            get_unit_builder().implicit_arguments = arguments[: len(_IMPLICIT_TYPES)]
            return routine_units.emit_definition(specialization, *arguments[len(_IMPLICIT_TYPES) :])

        name, operands = f"inline.{specialization.symbol}", specialization.overload.signature.operands
        try:
            self._add_unit(ir.CompilationUnit(name, (*_IMPLICIT_TYPES, *[ir.u64] * len(operands)), ir.u64, body))
        except (InvalidSpecializationError, IneligibleError) as error:
            raise IneligibleError(f"{specialization.overload.display_name}: {error}") from None
        return f'@"{name}"'

    def add_routine(self, unit: ir.CompilationUnit, options: CodegenOptions) -> str:
        """Define `unit` and its callees as they are on the per-instruction path, and return its name."""
        if unit.name not in self._definitions:
            text, callees = unit.emit_module(get_host_target(), options)
            self._store(unit.name, text, "")
            for callee in callees:
                self.add_routine(callee, options)
        return f'@"{unit.name}"'

    def _add_unit(self, unit: ir.CompilationUnit) -> None:
        if unit.name in self._definitions:
            return
        if unit.name == emit_context.UPCALL_FUNCTION_NAME:
            unit = replace(unit, body=_emit_unreached_upcall)
        text, callees = replace(unit, attributes="").emit_module(get_host_target(), _OPTIONS)
        # A dry run precedes the checks, so it must survive a fatal fault.
        text = text.replace("\nunreachable", f"\nret {f'{unit.returns} 0' if unit.returns else 'void'}")
        self._store(unit.name, self._recover_pointers(text), "alwaysinline")
        for callee in callees:
            self._add_unit(callee)

    def _store(self, name: str, text: str, attribute: str) -> None:
        # Each unit numbers its constant tables from 0.
        text = re.sub(r"@table(?=\d)", f"@table{len(self._definitions)}.", text)
        declarations, _, definition = f"\n{text}".partition("\ndefine ")
        for line in filter(None, declarations.split("\n")):
            self._declarations[re.findall(r'@"?([^"( ]+)', line)[0]] = line
        self._definitions[name] = "define internal " + definition.replace(" nounwind", f" {attribute} nounwind", 1)

    def _recover_pointers(self, text: str) -> str:
        """Turn integer address arithmetic into `getelementptr`, without which no register becomes an SSA value."""
        addresses = _Addresses(text)

        def rewrite(match: re.Match[str]) -> str:
            pointer = match[1]
            base, offsets = addresses.by_pointer[pointer]
            if base == _CORE:
                return self._format_core_access(pointer, addresses.get_location(pointer)[1])
            names = [*(f"{pointer}.{index}" for index in range(len(offsets))), pointer]
            steps = zip(names, names[1:], reversed(offsets), strict=False)
            lines = (f"{result} = getelementptr i8, ptr {source}, i64 {offset}" for source, result, offset in steps)
            return "\n".join([f"{names[0]} = inttoptr i64 {base} to ptr", *lines])

        return _INTEGER_TO_POINTER.sub(rewrite, text)

    def _format_core_access(self, pointer: str, offset: int) -> str:
        if offset == _CONTROL_OFFSET:
            self._declarations["control"] = f"@control = private constant i64 {self._control}"
            return f"{pointer} = getelementptr i8, ptr @control, i64 0"
        if offset == _HOST_OFFSET:  # a compiled function passes a local copy of this field in place of the core
            return f"{pointer} = inttoptr i64 {_CORE} to ptr"
        raise IneligibleError("it uses the state of the core")


def _emit_unreached_upcall(*arguments: ir.Value) -> int:
    """Replace an upcall. A VF with a summary makes none; the report lets the compiler see its condition."""
    get_unit_builder().implicit_arguments = arguments[: len(_IMPLICIT_TYPES)]
    with ub_direct_access.if_dry_run():
        ub_direct_access.report_access(ir.const(ir.u64, -1), byte_mask.make_full_mask(), is_write=True)
    return 0


@dataclass(frozen=True)
class ShadowDependencies:
    """What the checks of an instruction depend on, besides masks, addresses and shadow state."""

    on_data: bool  # the lanes of a register or the contents of UB flow into a mask, an address or a shadow
    on_scalars: bool  # a `scalar<T>` operand does, or has a constraint


def find_shadow_dependencies(specialization: Specialization) -> ShadowDependencies:
    """Return the dependencies of `specialization`, by slicing the IR of its checked routine."""
    overload, operands = specialization.overload, specialization.overload.signature.operands
    if any(operand.kind == "ub" for operand in operands):
        writes_mask = any(operand.kind == "mask" and operand.indirection for operand in operands)
        is_indexed = overload.attributes.cost_class is CostClass.GATHER_SCATTER
        return ShadowDependencies(writes_mask or is_indexed, on_scalars=True)
    text, _ = routine_units.build_routine_unit(specialization).emit_module(get_host_target(), CodegenOptions())
    kinds: dict[str, str] = {f"%arg{index + 1}": operand.kind for index, operand in enumerate(operands)}
    inputs: defaultdict[str, list[str]] = defaultdict(list)
    for target, sources in _iterate_data_flow(text, kinds):
        inputs[target] += sources
    reached = find_closure(["shadow"], inputs.__getitem__)
    return ShadowDependencies("data" in reached, any(kinds.get(name) == "scalar" for name in reached))


def _iterate_data_flow(text: str, kinds: dict[str, str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each value or memory location with those that it is computed from. Two are special: `data` and `shadow`."""
    addresses = _Addresses(text)
    slots = dict(re.findall(r"^(%\w+) = ptrtoint ptr (%slot\d+)", text, re.MULTILINE))

    def get_node(pointer: str, *, is_store: bool) -> str:
        base, offset = addresses.get_location(pointer)
        if kinds.get(base) == "reg":
            is_data = offset % ctypes.sizeof(RegisterSlot) < RegisterSlot.undefined.offset
            return ("output" if is_data else "shadow") if is_store else ("data" if is_data else "input")
        if kinds.get(base) == "mask":
            return "shadow" if is_store else "input"
        return f"{slots[base]}+{offset}" if base in slots else base if base.startswith("%slot") else "state"

    for line in text.split("\n"):
        names = _NAME.findall(line)
        if line.startswith("store "):
            yield get_node(names[-1], is_store=True), names[:-1]
        elif " = load " in line:
            yield names[0], [get_node(names[-1], is_store=False)]
        elif emit_context.UPCALL_FUNCTION_NAME in line:  # a constraint
            yield "shadow", [name for name, kind in kinds.items() if kind == "scalar"]
        elif line.startswith("%"):
            yield names[0], names[1:]

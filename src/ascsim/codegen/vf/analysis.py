"""A VF as one function of scalar code and instruction calls, and the analysis of its inputs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ascsim.codegen.vf import optimizer
from ascsim.codegen.vf.errors import IneligibleError
from ascsim.codegen.vf.instructions import find_shadow_dependencies
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.mangling import get_vf_name, is_instruction_routine
from ascsim.isa.spec.presets import REG_INTERNAL
from ascsim.isa.spec.signatures import Parameter
from ascsim.isa.spec.specializations import Specialization
from ascsim.isa.system import lifecycle
from ascsim.state.layout.compiled_vf import MAX_INPUTS
from ascsim.support.llvm.instructions import GLOBAL_NAME, SCALAR_TYPE, Instruction
from ascsim.support.llvm.module import Module, find_closure

CAPTURES = "%captures"
# The compilation time grows faster than the size.
_MAX_INSTRUCTION_CALLS = 1000
_POINTER_CONVERSIONS = (lifecycle.make_ub_pointer, lifecycle.get_hardware_address)
_SCOPE_MARKERS = (lifecycle.enter_vf, lifecycle.leave_vf)
# Checks of scalar code. Their operands join the key, so the recording of a summary covers them.
_SCALAR_CHECKS = (lifecycle.report_subscript,)
_UNSUPPORTED_OPCODES = ("atomicrmw", "cmpxchg", "fence", "va_arg", "unreachable", "resume")
_UNSPECULATABLE_OPCODES = ("phi", "alloca", "sdiv", "srem", "udiv", "urem")
_PARAMETER_ATTRIBUTE = re.compile(
    r" (?:noundef|nonnull|signext|zeroext|align \d+|(?:dereferenceable\w*|nofpclass|range)\([^)]*\))"
)


@dataclass(frozen=True)
class InstructionCall:
    specialization: Specialization
    arguments: list[str]  # each a type and a value, without the core

    @property
    def operands(self) -> Iterator[tuple[Parameter, str]]:
        return zip(self.specialization.overload.signature.operands, self.arguments, strict=True)


class VectorFunction:
    """The VF number `index` of the module `source`, with every function that it calls inlined.

    Its inputs are its loads from the enclosing function's memory, and its conversions of pointers. Each must have the
    same operands throughout an execution, so that all of them can be evaluated before it.
    """

    def __init__(self, source: str, index: int) -> None:
        self.module = Module(
            optimizer.run_passes(_mark_for_inlining(source, index), optimizer.INLINE + optimizer.NAME_VALUES)
        )
        self.function = self.module.functions[get_vf_name(index)]
        self._definitions = {item.result: item for item in self.function.instructions if item.result}
        self.calls: dict[Instruction, InstructionCall] = {}
        self.inputs: list[Instruction] = []
        self.output_stores: set[Instruction] = set()
        for block in self.function.blocks:
            block.instructions = [
                item for item in block.instructions if self._classify(item, block is self.function.blocks[0])
            ]
        if len(self.calls) > _MAX_INSTRUCTION_CALLS or len(self.inputs) > MAX_INPUTS:
            raise IneligibleError(f"it has {len(self.calls)} instructions and {len(self.inputs)} inputs")
        self.input_code = self._sort_input_code()
        specializations = {call.specialization.symbol: call.specialization for call in self.calls.values()}
        self._dependencies = {
            symbol: find_shadow_dependencies(specialization)
            for symbol, specialization in specializations.items()
            if specialization.overload.body not in _POINTER_CONVERSIONS
        }
        self.may_depend_on_data = any(item.on_data for item in self._dependencies.values())
        key_names = self._find_closure(self._iterate_key_names())
        self.key_input_count = sum(item.result in key_names for item in self.inputs)
        self.inputs.sort(key=lambda item: item.result not in key_names)

    def get_memory_kind(self, operand: str) -> str:
        """Return what the pointer `operand` addresses: `local`, `constant`, `captures` or `other`."""

        def get_bases(name: str) -> list[str]:
            if not (definition := self._definitions.get(name)):
                return []
            match definition.opcode:
                case "getelementptr":
                    return [_get_value(definition.split_operands()[1])]
                case "select":
                    return [_get_value(operand) for operand in definition.split_operands()[1:]]
                case "phi":
                    return [_get_value(value) for value in re.findall(r"\[ (.*?), %[\w.]+ \]", definition.arguments)]
            return []

        kinds = set()
        for name in find_closure([_get_value(operand)], get_bases):
            if name in self._definitions and self._definitions[name].opcode == "alloca":
                kinds.add("local")
            elif not get_bases(name):
                is_constant = re.search(r"\bconstant\b", self.module.globals.get(name, ""))
                kinds.add("captures" if name == CAPTURES else "constant" if is_constant else "other")
        return kinds.pop() if len(kinds) == 1 else "mixed"

    def _classify(self, instruction: Instruction, is_in_entry_block: bool) -> bool:
        """Record the role of `instruction`, and return whether to keep it. Raises IneligibleError."""
        callee = instruction.callee
        if instruction.opcode in _UNSUPPORTED_OPCODES or instruction.arguments.startswith(("atomic ", "volatile ")):
            raise IneligibleError(f"it has the operation `{instruction.opcode} {instruction.arguments[:20]}`")
        if instruction.opcode == "alloca" and not is_in_entry_block:
            raise IneligibleError("it has an array of variable length")
        if instruction.opcode == "load":
            kind = self.get_memory_kind(instruction.split_operands()[1])
            if kind not in ("local", "constant"):
                self.inputs.append(instruction)
        elif instruction.opcode == "store":
            kind = self.get_memory_kind(instruction.split_operands()[1])
            if kind == "captures":
                value = instruction.split_operands()[0]
                if value.startswith("ptr ") and self.get_memory_kind(value) != "other":
                    raise IneligibleError("a pointer to one of its variables or constants outlives it")
                self.output_stores.add(instruction)
            elif kind != "local":
                raise IneligibleError("it writes a variable through a pointer")
        elif is_instruction_routine(callee[1:]):
            return self._classify_call(instruction, is_in_entry_block)
        elif callee.startswith("@llvm.mem"):
            destination, source, *_ = instruction.split_call_arguments()
            self._require_local(destination, is_written=True)
            if source.startswith("ptr"):
                self._require_local(source, is_written=False)
        elif instruction.opcode == "call" and (not callee.startswith("@llvm.") or callee.endswith("trap")):
            raise IneligibleError(f"it calls {callee or 'assembly code'}")
        # These would let LLVM assume what a dry run has yet to establish, or order what it may delete.
        return not callee.startswith(("@llvm.assume", "@llvm.lifetime.", "@llvm.experimental.noalias"))

    def _classify_call(self, instruction: Instruction, is_in_entry_block: bool) -> bool:
        specialization = Specialization.from_symbol(instruction.callee[1:])
        overload = specialization.overload
        if overload.body in _SCOPE_MARKERS:
            return False
        arguments = [_PARAMETER_ATTRIBUTE.sub("", argument) for argument in instruction.split_call_arguments()[1:]]
        call = self.calls[instruction] = InstructionCall(specialization, arguments)
        if overload.body in _POINTER_CONVERSIONS:
            if not is_in_entry_block:
                raise IneligibleError("it converts between a pointer and an integer in a loop or branch")
            self.inputs.append(instruction)
        elif not (
            overload.attributes.scope is Scope.VF
            or overload.attributes == REG_INTERNAL
            or overload.body in _SCALAR_CHECKS
        ):
            raise IneligibleError(f"it calls {overload.display_name}")
        for operand, argument in call.operands:
            if operand.indirection or operand.kind in ("reg", "mask", "host", "record", "opaque"):
                self._require_local(argument, is_written=operand.kind != "record")
        return True

    def _require_local(self, operand: str, *, is_written: bool) -> None:
        if self.get_memory_kind(operand) not in (("local",) if is_written else ("local", "constant")):
            raise IneligibleError("it uses a register or variable that has a value outside it")

    def _sort_input_code(self) -> list[Instruction]:
        """Return the inputs and the instructions that compute their operands, in an order of evaluation."""
        inputs, ordered = set(self.inputs), dict[Instruction, None]()

        def visit(instruction: Instruction) -> None:
            if instruction in ordered:
                return
            has_constant_divisor = (
                instruction.opcode in ("udiv", "urem")
                and instruction.arguments[-1].isdigit()
                and len(instruction.local_names) == 1
            )
            is_pure = instruction.opcode not in ("load", *_UNSPECULATABLE_OPCODES) and instruction not in self.calls
            if not (instruction in inputs or is_pure or has_constant_divisor):
                raise IneligibleError("it reads memory outside UB at an address that varies")
            for name in instruction.local_names:
                if name in self._definitions:
                    visit(self._definitions[name])
            ordered[instruction] = None

        for instruction in self.inputs:
            if not SCALAR_TYPE.fullmatch(instruction.result_type):
                raise IneligibleError(f"it has an input of type {instruction.result_type}")
            visit(instruction)
        return list(ordered)

    def _iterate_key_names(self) -> Iterator[str]:
        """Yield the operands that can affect the checks. A scalar operand that only becomes lane data cannot."""
        inputs = set(self.inputs)
        for instruction in self.function.instructions:
            if instruction in inputs or instruction in self.output_stores:
                continue
            if call := self.calls.get(instruction):
                is_checked = self.may_depend_on_data or self._dependencies[call.specialization.symbol].on_scalars
                yield from (
                    _get_value(text) for operand, text in call.operands if operand.kind != "scalar" or is_checked
                )
            elif not instruction.result:
                yield from instruction.local_names

    def _find_closure(self, names: Iterator[str]) -> set[str]:
        """Return `names` and the values that they are computed from, up to the inputs."""
        operands = {name: item.local_names for name, item in self._definitions.items() if item not in self.inputs}
        return find_closure(names, lambda name: operands.get(name, ()))


def _get_value(operand: str) -> str:
    """Return the name in a typed operand. For a constant expression, that is its global variable."""
    match = GLOBAL_NAME.search(operand)
    return match[0] if match else operand.rpartition(" ")[2]


def _mark_for_inlining(source: str, index: int) -> str:
    """Return the module `source` with every function but the VF number `index` marked as inline."""
    module = Module(source)
    for name, function in module.functions.items():
        if "@ascsim_core" in function.original_body:  # device code always has a core
            function.original_body = "  ret ptr inttoptr (i64 1 to ptr)"
        if name != get_vf_name(index):
            signature = re.sub(
                r"^define ((linkonce|weak)\w* |internal |private |available_\w+ |dso_local |hidden )*",
                "",
                function.header,
            )
            signature = re.sub(r"\)[^()]*?( personality ptr \S+)? \{$", r") alwaysinline\1 {", signature)
            function.header = f"define internal {signature}"
    return module.emit()

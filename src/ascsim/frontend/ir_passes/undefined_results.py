"""Follows the undefined results of SIMT instructions, such as a shuffle from an inactive lane, to a store.

Receiving such a value is harmless, so each value and scalar variable of a calling function gets a shadow bit. The bit
crosses collectives and returns in a flag of the thread. It does not follow branches, arguments of the user's functions
or aggregates, nor integer `and` and `mul`, which may discard an operand.
"""

from ascsim.frontend.address_spaces import AddressSpace
from ascsim.frontend.annotations import UNDEFINED_RESULT
from ascsim.frontend.ir_passes.gm_tag_flow import is_annotation
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import Instruction, Pointer
from ascsim.support.llvm.module import Function

_PROPAGATING_OPCODES = frozenset(
    """add sub sdiv udiv srem urem shl lshr ashr or xor fadd fsub fmul fdiv fneg icmp fcmp trunc zext sext fptrunc fpext
    fptosi fptoui sitofp uitofp bitcast""".split()  # noqa: SIM905
)
_DEFINED = "false"


def track_undefined_results(unit: TranslationUnit) -> None:
    if sources := unit.module.annotations[UNDEFINED_RESULT]:
        names = (unit.module.find_referrers(sources) & unit.thread_names) | sources
        for name, function in unit.module.functions.items():
            if name in names and not unit.is_library(function):
                function.rewrite(_ShadowBuilder(unit, function, names).instrument)


class _ShadowBuilder:
    def __init__(self, unit: TranslationUnit, function: Function, flagging_names: set[str]) -> None:
        self._unit, self._function, self._flagging_names = unit, function, flagging_names
        self._shadows: dict[str, str] = {}
        self._variables = {name: function.create_name() for name in sorted(_find_scalar_variables(function))}

    def instrument(self, instruction: Instruction) -> list[Instruction]:
        before: list[str] = []
        after: list[str] = []
        match instruction.opcode:
            case "alloca" if variable := self._variables.get(instruction.result):
                after += f"{variable} = alloca i1", f"store i1 {_DEFINED}, ptr {variable}"
            case "load" if variable := self._variables.get(instruction.address.value):
                self._define(instruction, f"load i1, ptr {variable}", after)
            case "store":
                shadow, address = self._get_shadow(instruction.split_operands()[0]), instruction.address
                if variable := self._variables.get(address.value):
                    after.append(f"store i1 {shadow}, ptr {variable}")
                elif shadow != _DEFINED:
                    before += self._format_check(shadow, address)
            case "select":
                condition, *choices = instruction.split_operands()
                if condition.startswith("i1 "):
                    shadows = (f"i1 {self._get_shadow(choice)}" for choice in choices)
                    self._define(instruction, f"select {condition}, {', '.join(shadows)}", after)
            case "phi":
                pairs = (item.rpartition("[ ")[2].rstrip(" ]").rsplit(", ", 1) for item in instruction.split_operands())
                incoming = (f"[ {self._get_shadow(value)}, {label} ]" for value, label in pairs)
                self._define(instruction, f"phi i1 {', '.join(incoming)}", after)
            case "call":
                self._instrument_call(instruction, before, after)
            case "ret" if instruction.arguments != "void":
                before.append(self._format_flag_store(self._get_shadow(instruction.arguments)))
            case opcode if opcode in _PROPAGATING_OPCODES:
                self._shadows[instruction.result] = self._merge_operands(instruction, after)
        return [*instruction.derive(*before), instruction, *instruction.derive(*after)]

    def _instrument_call(self, call: Instruction, before: list[str], after: list[str]) -> None:
        callee = self._unit.module.functions.get(call.callee)
        is_library = bool(callee and self._unit.is_library(callee))
        if call.callee in self._flagging_names:
            before.append(self._format_flag_store(self._merge_operands(call, before) if is_library else _DEFINED))
            if call.result:
                self._define(call, self._unit.format_intrinsic_call("is_result_undefined", "i1"), after)
        elif is_library and call.result:
            self._shadows[call.result] = self._merge_operands(call, after)

    def _get_shadow(self, operand: str) -> str:
        return self._shadows.get(operand.rpartition(" ")[2], _DEFINED)

    def _define(self, instruction: Instruction, expression: str, lines: list[str]) -> None:
        name = self._shadows[instruction.result] = self._function.create_name()
        lines.append(f"{name} = {expression}")

    def _merge_operands(self, instruction: Instruction, lines: list[str]) -> str:
        merged = _DEFINED
        for shadow in map(self._get_shadow, instruction.local_names):
            if shadow != _DEFINED:
                merged, previous = self._function.create_name(), merged
                lines.append(f"{merged} = or i1 {previous}, {shadow}")
        return merged

    def _format_flag_store(self, shadow: str) -> str:
        return self._unit.format_intrinsic_call("set_result_undefined", "void", f"i1 zeroext {shadow}")

    def _format_check(self, shadow: str, address: Pointer) -> list[str]:
        pointer = Pointer(AddressSpace.ANY, self._function.create_name())
        cast = "bitcast" if address.address_space == AddressSpace.ANY else "addrspacecast"
        check = self._unit.format_intrinsic_call("check_stored_result", "void", f"i1 zeroext {shadow}, {pointer}")
        return [f"{pointer.value} = {cast} {address} to {pointer.type}", check]


def _find_scalar_variables(function: Function) -> set[str]:
    """Return the local variables of number type whose address does not escape."""
    allocations = (item for item in function.instructions if item.opcode == "alloca")
    names = {item.result for item in allocations if item.arguments.startswith(("i", "float", "half", "bfloat", "<"))}
    for instruction in function.instructions:
        if instruction.opcode == "store":
            names.discard(instruction.split_operands()[0].rpartition(" ")[2])
        elif instruction.opcode != "load" and not is_annotation(instruction):
            names.difference_update(instruction.local_names)
    return names

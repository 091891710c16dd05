"""Makes conversions, differences and comparisons of UB pointers operate on the hardware address.

At run time a UB pointer holds its core and its buffer above bit 31. A `__ubuf__` pointer is recognized by its type. A
cast can also make it a generic pointer, so generic pointers of device code get a run-time test of those bits.
"""

import re
from itertools import pairwise

from ascsim.frontend.address_spaces import AddressSpace
from ascsim.frontend.build_errors import BuildError
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import Instruction, Pointer, parse_pointer, split_top_level
from ascsim.support.llvm.module import Function

UB_POINTER = Pointer(AddressSpace.UBUF, "").type

_GENERIC_OPERATION = re.compile(r"= (ptrtoint|icmp \w+) ptr ")
_CONSTANT_CAST = f"addrspacecast ({UB_POINTER} "
_INTRINSIC_PREFIXES: dict[int, str] = {AddressSpace.UBUF: "ub", AddressSpace.GENERIC: "generic"}


def reject_unallocated_variables(unit: TranslationUnit) -> None:
    """Raise `BuildError` for a UB variable that was not allocated in UB."""
    for name, definition in unit.module.globals.items():
        if re.match(rf"[\w ]*addrspace\({AddressSpace.UBUF}\) global ", definition):
            raise BuildError(f"error: cannot allocate the variable {name[1:]} in UB; write __ubuf__ in its declaration")


def lower_pointer_operations(unit: TranslationUnit) -> None:
    for function in unit.module.functions.values():
        body = function.original_body
        has_generic = bool(_GENERIC_OPERATION.search(body)) and function.name in unit.device_names
        # In a thread, the integer value of a generic pointer is no UB address, and it converts back.
        has_generic &= function.name not in unit.thread_names
        if (has_generic or UB_POINTER in body) and not unit.is_library(function):
            function.rewrite(_Lowering(unit, function, has_generic).lower)


def format_mapping(unit: TranslationUnit, result: str, pointer: Pointer) -> str:
    """Return the instruction that makes `pointer` dereferenceable, since a constant has only its hardware address."""
    return f"{result} = {unit.format_intrinsic_call('ub_map', UB_POINTER, str(pointer))}"


class _Lowering:
    def __init__(self, unit: TranslationUnit, function: Function, includes_generic: bool) -> None:
        self._unit, self._function = unit, function
        self._spaces = {AddressSpace.UBUF, AddressSpace.GENERIC} if includes_generic else {AddressSpace.UBUF}
        # The operands of pointer differences, which may be negative and do not expose the buffer.
        self._difference_operands = {
            operand
            for (left, right), (_, difference) in pairwise(pairwise(function.instructions))
            if difference.opcode == "sub" and left.opcode == right.opcode == "ptrtoint"
            if difference.arguments == f"i64 {left.result}, {right.result}"
            for operand in (left, right)
        }

    def lower(self, instruction: Instruction) -> list[Instruction] | None:
        hoisted = self._hoist_constant_casts(instruction)
        lines = None
        if instruction.opcode == "icmp":
            lines = self._lower_comparison(instruction)
        elif instruction.opcode in ("ptrtoint", "inttoptr", "addrspacecast"):
            lines = self._lower_cast(instruction)
        return [*instruction.derive(*hoisted), *(instruction.derive(*lines) if lines else [instruction])]

    def _lower_cast(self, instruction: Instruction) -> list[str] | None:
        operand, _, target_type = instruction.arguments.rpartition(" to ")
        pointer, result = parse_pointer(operand), instruction.result
        if instruction.opcode == "inttoptr" and target_type == UB_POINTER:
            return [f"{result} = {self._unit.format_intrinsic_call('ub_from_integer', UB_POINTER, operand)}"]
        if not pointer or pointer.address_space not in self._spaces:
            return None
        if instruction.opcode == "ptrtoint":
            integer = self._function.create_name()
            operation = "order" if instruction in self._difference_operands else "to_integer"
            conversion = {"i64": "bitcast", "i128": "zext"}.get(target_type, "trunc")
            return [
                self._convert(integer, operation, pointer),
                f"{result} = {conversion} i64 {integer} to {target_type}",
            ]
        if pointer.address_space == AddressSpace.UBUF and target_type == "ptr":
            return self._cast_to_generic(result, pointer)
        return None

    def _lower_comparison(self, instruction: Instruction) -> list[str] | None:
        predicate, _, operands = instruction.arguments.partition(" ")
        if not operands.startswith("ptr"):
            return None
        first, second = split_top_level(operands)
        left = parse_pointer(first)
        if not left or left.address_space not in self._spaces or (not left.address_space and second == "null"):
            return None
        names = self._function.create_name(), self._function.create_name()
        return [
            self._convert(names[0], "order", left),
            self._convert(names[1], "order", Pointer(left.address_space, second)),
            # The comparison is signed, so that a pointer just below address 0 precedes it.
            f"{instruction.result} = icmp {predicate.replace('u', 's')} i64 {names[0]}, {names[1]}",
        ]

    def _hoist_constant_casts(self, instruction: Instruction) -> list[str]:
        """Replace each operand that casts a constant UB address to a generic pointer. Return the new instructions."""
        lines: list[str] = []
        for match in list(re.finditer(f"(?<=[^(]){re.escape(_CONSTANT_CAST)}", instruction.arguments))[::-1]:
            before, after = instruction.arguments[: match.start()], instruction.arguments[match.end() :]
            expression = split_top_level(after)[0]
            is_nested = before.count("(") - before.count(")") > bool(instruction.callee)
            if expression.endswith(" to ptr") and instruction.opcode != "phi" and not is_nested:
                name = self._function.create_name()
                lines += self._cast_to_generic(name, Pointer(AddressSpace.UBUF, expression.removesuffix(" to ptr")))
                instruction.arguments = before + name + after[len(expression) + 1 :]
        return lines

    def _cast_to_generic(self, result: str, pointer: Pointer) -> list[str]:
        mapped = self._function.create_name()
        return [format_mapping(self._unit, mapped, pointer), f"{result} = addrspacecast {UB_POINTER} {mapped} to ptr"]

    def _convert(self, result: str, operation: str, pointer: Pointer) -> str:
        name = f"{_INTRINSIC_PREFIXES[pointer.address_space]}_{operation}"
        return f"{result} = {self._unit.format_intrinsic_call(name, 'i64', str(pointer))}"

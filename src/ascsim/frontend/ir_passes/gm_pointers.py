"""Hides the tags of global memory pointers (state/global_pointer.py) from device code.

A tag is removed where its pointer is compared, converted to an integer or stored beyond the launch, and where a generic
pointer leaves the flow that gm_tag_flow.py follows. memory_accesses.py removes it for an access.
"""

import re
from collections import Counter

from ascsim.frontend.address_spaces import AddressSpace
from ascsim.frontend.ir_passes import gm_tag_flow
from ascsim.frontend.ir_passes.gm_tag_flow import LOCAL_NAME, TAGGED_SPACES, TAGGED_TYPE, TagFlow
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import Instruction, Pointer, parse_pointer
from ascsim.support.llvm.module import Function

_ANY_POINTER, _GM_POINTER, _UB_POINTER = (
    Pointer(space, "").type for space in (AddressSpace.ANY, AddressSpace.GM, AddressSpace.UBUF)
)
_TAGGED_OPERAND = re.compile(rf"{TAGGED_TYPE}(?: \w+(?:\(\d+\))?)* (%[\w.]+)")
_CHECKED_INTRINSIC = re.compile(r"@llvm\.(memcpy|memmove|memset)\.p")


def hide_tags(unit: TranslationUnit) -> None:
    for flow in gm_tag_flow.analyze_device_code(unit):
        function = flow.function
        function.rewrite(_Lowering(flow).lower)
        if flow.has_tagged_arguments and " linkonce_odr " in function.header:
            # The linker could otherwise select another unit's copy, which expects no tags.
            header = re.sub(r" linkonce_odr( dso_local)?( hidden)?", " internal", function.header, count=1)
            function.header = re.sub(r" comdat\b(\(.*?\))?", "", header)


def emit_tag_removal(unit: TranslationUnit, function: Function, pointer: Pointer, lines: list[str]) -> Pointer:
    """Return `pointer` without its tag. Extends `lines`."""
    argument, result = _emit_cast(function, pointer, AddressSpace.ANY, lines), function.create_name()
    lines.append(f"{result} = {unit.format_intrinsic_call('gm_remove_tag', _ANY_POINTER, str(argument))}")
    return _emit_cast(function, Pointer(AddressSpace.ANY, result), pointer.address_space, lines)


def _emit_cast(function: Function, pointer: Pointer, address_space: int, lines: list[str]) -> Pointer:
    if pointer.address_space == address_space:
        return pointer
    result = Pointer(address_space, function.create_name())
    lines.append(f"{result.value} = addrspacecast {pointer} to {result.type}")
    return result


def _split_cast(cast: Instruction) -> tuple[str, str]:
    operand, _, target_type = cast.arguments.rpartition(" to ")
    return operand, target_type


class _Lowering:
    def __init__(self, flow: TagFlow) -> None:
        self._flow, self._unit, self._function = flow, flow.unit, flow.function
        conversions = [each for each in flow.function.instructions if each.opcode == "ptrtoint"]
        self._origins = {each.result: parse_pointer(_split_cast(each)[0]) for each in conversions}
        # The integers, and their variables, that are computed from an address.
        self._pointer_integers = gm_tag_flow.find_derived_names(
            self._origins, flow.function.instructions if conversions else ()
        )

    def lower(self, instruction: Instruction) -> list[Instruction] | None:
        lines: list[str] = []
        if instruction.opcode == "inttoptr" and not self._flow.is_library:
            return self._restore_tag(instruction)
        if self._exposes_address(instruction):
            operands = {name: int(space) for space, name in _TAGGED_OPERAND.findall(instruction.arguments)}
            if instruction.opcode == "icmp" and (match := re.search(TAGGED_TYPE, instruction.arguments)):
                operands = dict.fromkeys(instruction.local_names, int(match[1]))
            elif instruction.opcode == "store" and not instruction.arguments.startswith("atomic "):
                operands.pop(instruction.address.value, None)
            self._remove_tags(instruction, operands, lines)
        if self._flow.tagged and not self._flow.propagates(instruction) and not _keeps_tag(instruction):
            self._qualify_access(instruction, lines)
            if not (self._flow.is_library and instruction.opcode == "store"):  # a GlobalTensor keeps the tag
                names = Counter(name for name in instruction.local_names if name in self._flow.tagged)
                names -= Counter(value for *_, value in self._flow.iterate_tagged_arguments(instruction))
                self._remove_tags(instruction, dict.fromkeys(names, AddressSpace.GENERIC), lines)
        return [*instruction.derive(*lines), instruction]

    def _exposes_address(self, instruction: Instruction) -> bool:
        """Test whether `instruction` needs the host address of its qualified operands."""
        arguments = instruction.arguments
        match instruction.opcode:
            case "ptrtoint" | "atomicrmw" | "cmpxchg":
                return True
            case "addrspacecast":  # a mistaken cast, which the finding describes by its address
                return arguments.startswith(_GM_POINTER) and arguments.endswith(_UB_POINTER)
            case "icmp":
                return not arguments.endswith(", null")
            case "load":
                return arguments.startswith("atomic ")
            case "store":
                address = instruction.address
                return arguments.startswith("atomic ") or bool(address.address_space) or "@" in address.value
            case "call":
                return instruction.callee.startswith("@llvm.") and not _CHECKED_INTRINSIC.match(instruction.callee)
        return False

    def _qualify_access(self, access: Instruction, lines: list[str]) -> None:
        """Make an access through a tagged generic pointer use a `__gm__` pointer, so that its check sees the tag."""
        is_plain_access = access.opcode in ("load", "store") and not access.arguments.startswith("atomic ")
        if is_plain_access and access.address.value in self._flow.tagged:
            operands = access.split_operands()
            operands[1] = str(_emit_cast(self._function, access.address, AddressSpace.GM, lines))
            access.arguments = ", ".join(operands)
            self._unit.requalified_names.add(self._function.name)

    def _remove_tags(self, instruction: Instruction, address_spaces: dict[str, int], lines: list[str]) -> None:
        names = {
            name: emit_tag_removal(self._unit, self._function, Pointer(address_space, name), lines).value
            for name, address_space in address_spaces.items()
        }
        instruction.arguments = LOCAL_NAME.sub(lambda match: names.get(match[0], match[0]), instruction.arguments)

    def _restore_tag(self, cast: Instruction) -> list[Instruction] | None:
        """Give `(T*)(uint64_t(pointer) + offset)` the tag of `pointer`."""
        operand, target_type = _split_cast(cast)
        target = parse_pointer(f"{target_type} {cast.result}")
        origin = self._find_origin(operand.removeprefix("i64 "))
        if not (origin and target) or {origin.address_space, target.address_space} - {0, *TAGGED_SPACES}:
            return None
        lines: list[str] = []
        arguments = f"{operand}, {_emit_cast(self._function, origin, AddressSpace.ANY, lines)}"
        tagged = self._function.create_name()
        lines.append(f"{tagged} = {self._unit.format_intrinsic_call('gm_copy_tag', 'i64', arguments)}")
        cast.arguments = f"i64 {tagged} to {target_type}"
        return [*cast.derive(*lines), cast]

    def _find_origin(self, integer: str) -> Pointer | None:
        """Return the pointer whose address `integer` offsets, unless the offset is computed from a pointer too."""
        if integer in self._origins:
            return self._origins[integer]
        definition = self._flow.definitions.get(integer)
        if not definition or definition.opcode not in ("add", "sub"):
            return None
        left, right = (operand.rpartition(" ")[2] for operand in definition.split_operands())
        if right not in self._pointer_integers:
            return self._find_origin(left)
        return self._find_origin(right) if definition.opcode == "add" and left not in self._pointer_integers else None


def _keeps_tag(instruction: Instruction) -> bool:
    is_cast = instruction.opcode == "addrspacecast" and re.search(f"{TAGGED_TYPE}$", instruction.arguments)
    return bool(is_cast) or gm_tag_flow.is_annotation(instruction)

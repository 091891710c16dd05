"""Instruments each load, store, memset and memcpy through a qualified pointer; see codegen/tsan_callbacks.py.

This precedes optimization, so the findings do not depend on it. Most generic pointers address the stack and disappear
in optimization; -fsanitize=thread instruments those that remain, and ignores the other address spaces.
"""

import re
from functools import partial

from ascsim.frontend.address_spaces import AddressSpace
from ascsim.frontend.ir_passes.gm_pointers import emit_tag_removal
from ascsim.frontend.ir_passes.gm_tag_flow import TAGGED_SPACES
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.frontend.ir_passes.ub_pointers import format_mapping
from ascsim.isa.spec.mangling import TSAN_PREFIX
from ascsim.support.llvm.instructions import Instruction, Pointer, parse_pointer
from ascsim.support.llvm.module import Function

_QUALIFIED_ACCESS = re.compile(r", ptr addrspace\(|@llvm\.mem\w+\.(?:p0\.)?p[1-9]")
_MEMORY_INTRINSIC = re.compile(r"@llvm\.(memcpy|memmove|memset)\.(?:p0\.)?p[1-9]")
_PARAMETER_ATTRIBUTE = re.compile(r" align \d+")
_SCALAR_SIZES = {"i8": 1, "i16": 2, "half": 2, "bfloat": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}
# A hook stays ordered with the access that it checks, and keeps its own source line.
_HOOK_ATTRIBUTES = "nounwind nomerge memory(argmem: readwrite, inaccessiblemem: readwrite)"


def instrument_accesses(unit: TranslationUnit) -> None:
    for function in unit.module.functions.values():
        if function.name in unit.requalified_names or _QUALIFIED_ACCESS.search(function.original_body):
            function.rewrite(partial(_instrument, unit, function))


def _instrument(unit: TranslationUnit, function: Function, instruction: Instruction) -> list[Instruction] | None:
    if "addrspace(" not in instruction.arguments:
        return None
    if instruction.opcode in ("load", "store") and not instruction.arguments.startswith("atomic "):
        return _instrument_access(unit, function, instruction) if instruction.address.address_space else None
    if match := _MEMORY_INTRINSIC.match(instruction.callee):
        return _replace_memory_intrinsic(unit, function, instruction, match[1])
    return None


def _instrument_access(unit: TranslationUnit, function: Function, access: Instruction) -> list[Instruction]:
    lines: list[str] = []
    operands = access.split_operands()
    pointer, generic = _prepare_pointer(unit, function, access.address, lines)
    if pointer.address_space in TAGGED_SPACES:
        pointer = emit_tag_removal(unit, function, pointer, lines)
    access.arguments = ", ".join([operands[0], str(pointer), *operands[2:]])
    value = operands[0].removeprefix("volatile ")
    kind = "read" if access.opcode == "load" else "write"
    if size := _SCALAR_SIZES.get(value.partition(" ")[0], 8 * value.startswith("ptr")):
        hook = f"@{TSAN_PREFIX}{'volatile_' * (value != operands[0])}{kind}{size}"
        unit.module.declare(hook, "void", "ptr")
        lines.append(f"call void {hook}({generic}) {_HOOK_ATTRIBUTES}")
    else:
        value_type = re.findall(r"<[^>]*>|\{[^}]*\}|\S+", value)[0]
        hook, size_expression = f"@{TSAN_PREFIX}{kind}_range", _format_size(value_type)
        unit.module.declare(hook, "void", "ptr, i64")
        lines.append(f"call void {hook}({generic}, i64 {size_expression}) {_HOOK_ATTRIBUTES}")
    return [*access.derive(*lines), access]


def _format_size(value_type: str) -> str:
    """Return the size of `value_type` in bytes. A bit field is accessed as an integer of any whole number of bytes."""
    if match := re.fullmatch(r"i(\d+)", value_type):
        return str((int(match[1]) + 7) // 8)
    return f"ptrtoint (ptr getelementptr ({value_type}, ptr null, i64 1) to i64)"


def _replace_memory_intrinsic(
    unit: TranslationUnit, function: Function, call: Instruction, name: str
) -> list[Instruction]:
    lines: list[str] = []
    arguments = [_PARAMETER_ATTRIBUTE.sub("", argument) for argument in call.split_call_arguments()[:3]]
    for index, argument in enumerate(arguments[:2]):
        if pointer := parse_pointer(argument):
            arguments[index] = str(_prepare_pointer(unit, function, pointer, lines)[1])
        else:
            byte = function.create_name()
            lines.append(f"{byte} = zext {argument} to i32")
            arguments[index] = f"i32 {byte}"
    hook = f"@{TSAN_PREFIX}{name}"
    unit.module.declare(hook, "ptr", ", ".join(argument.partition(" ")[0] for argument in arguments))
    return call.derive(*lines, f"{function.create_name()} = call ptr {hook}({', '.join(arguments)}) nounwind nomerge")


def _prepare_pointer(
    unit: TranslationUnit, function: Function, pointer: Pointer, lines: list[str]
) -> tuple[Pointer, Pointer]:
    """Return `pointer` with UB mapped, in its own address space and as a generic pointer. Extends `lines`."""
    if not pointer.address_space:
        return pointer, pointer
    if pointer.address_space == AddressSpace.UBUF:
        mapped = Pointer(pointer.address_space, function.create_name())
        lines.append(format_mapping(unit, mapped.value, pointer))
        pointer = mapped
    generic = Pointer(AddressSpace.GENERIC, function.create_name())
    lines.append(f"{generic.value} = addrspacecast {pointer} to ptr")
    return pointer, generic

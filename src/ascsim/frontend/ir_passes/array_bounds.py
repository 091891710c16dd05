"""Checks the subscripts with which device code loads from and stores to an array of constant length.

These are the arrays on the kernel's stack, also as members of objects, which have no shadow memory.
"""

import re
from functools import partial

from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import Instruction

_SUBSCRIPT = re.compile(r"\[(?P<length>\d+) x [^][\n]+\], ptr (?P<array>%[\w.]+), i64 0, i64 (?P<index>%[\w.]+|-?\d+)")
# A shorter member array may stand for a flexible one.
_MIN_MEMBER_LENGTH = 2


def check_subscripts(unit: TranslationUnit) -> None:
    for name, function in unit.module.functions.items():
        if name in unit.scalar_names and _SUBSCRIPT.search(function.original_body) and not unit.is_library(function):
            definitions = {each.result: each for each in function.instructions if each.result}
            function.rewrite(partial(_check_access, unit, definitions))


def _check_access(
    unit: TranslationUnit, definitions: dict[str, Instruction], access: Instruction
) -> list[Instruction] | None:
    if access.opcode not in ("load", "store") or access.arguments.startswith("atomic "):
        return None
    address = definitions.get(access.address.value)
    subscript = address and address.opcode == "getelementptr" and _SUBSCRIPT.search(address.arguments)
    if not subscript or not (array := definitions.get(subscript["array"])):
        return None
    # A row of a matrix is excluded, because kernels index a whole matrix through its first row.
    is_member = array.opcode == "getelementptr" and "i32 0, i32 " in array.arguments
    if array.opcode != "alloca" and not (is_member and int(subscript["length"]) >= _MIN_MEMBER_LENGTH):
        return None
    arguments = f"i64 {subscript['index']}, i64 {subscript['length']}, i32 {int(access.opcode == 'store')}"
    return [*access.derive(unit.format_intrinsic_call("check_subscript", arguments=arguments)), access]

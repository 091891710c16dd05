"""Gives scalar loads and stores through `__gm__` pointers hooks of their own, which try a cursor first.

The hook of a store also gets the value. Otherwise the race check reads the bytes back, with one block at a time.
"""

import re
from itertools import pairwise

from ascsim.frontend.address_spaces import AddressSpace
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.isa.spec.mangling import TSAN_PREFIX
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.llvm.module import Function

_HOOK = re.compile(rf"@{TSAN_PREFIX}(?:read|write)([1248])")


def specialize_hooks(unit: TranslationUnit) -> None:
    for function in unit.module.functions.values():
        if function.name in unit.requalified_names or f", ptr addrspace({AddressSpace.GM}) " in function.original_body:
            replacements = {
                hook: _specialize(unit, function, hook, access, int(match[1]))
                for hook, access in pairwise(function.instructions)
                if access.opcode in ("load", "store") and (match := _HOOK.fullmatch(hook.callee))
                if access.address.address_space == AddressSpace.GM and not access.arguments.startswith("ptr")
            }
            function.rewrite(replacements.get)


def _specialize(
    unit: TranslationUnit, function: Function, hook: Instruction, access: Instruction, size: int
) -> list[Instruction]:
    lines, word, callee = [], "poison", f"{hook.callee}_global"
    if access.opcode == "store":
        bits, word = function.create_name(), function.create_name()
        lines.append(f"{bits} = bitcast {access.split_operands()[0]} to i{8 * size}")
        lines.append(f"{word} = {'bitcast' if size == 8 else 'zext'} i{8 * size} {bits} to i64")
    unit.module.declare(callee, "void", "ptr, i64")
    pointer = hook.split_call_arguments()[0]
    hook.arguments = hook.arguments.replace(f"{hook.callee}({pointer}", f"{callee}({pointer}, i64 {word}")
    return [*hook.derive(*lines), hook]

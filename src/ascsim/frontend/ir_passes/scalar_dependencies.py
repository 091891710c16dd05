"""Marks where the scalar unit has waited for the value of a scalar read of UB.

Instructions are issued in order. After a branch on a value that was read, or a call that takes it, the read is
complete, so no later write can race with it. A value that leaves the function counts as used there.

The data flow analysis is flow-insensitive. A use only sets a local flag, which is tested before each call or return
that may lead to a write, so that a scalar loop makes no further calls.
"""

import re
from collections import defaultdict

from ascsim.frontend.address_spaces import AddressSpace
from ascsim.frontend.annotations import SCALAR_WRITE, UB_READ, VF_ENTER, VF_LEAVE
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import GLOBAL_NAME, Instruction
from ascsim.support.llvm.module import Function, find_closure

_UB_LOAD = re.compile(rf"= load [^,\n]*, ptr addrspace\({AddressSpace.UBUF}\)")


def mark_completed_reads(unit: TranslationUnit) -> None:
    module = unit.module
    for name, function in module.functions.items():
        if name not in unit.scalar_names:
            continue
        body = function.original_body
        reads_ub = _UB_LOAD.search(body) or not module.annotations[UB_READ].isdisjoint(GLOBAL_NAME.findall(body))
        if reads_ub and not unit.is_library(function):
            _FunctionMarker(unit, function).mark_uses()


class _FunctionMarker:
    def __init__(self, unit: TranslationUnit, function: Function) -> None:
        self._unit, self._function, self._flag = unit, function, function.create_name()
        self._readers = unit.module.annotations[UB_READ]
        self._scalar_accessors = self._readers | unit.module.annotations[SCALAR_WRITE]
        self._definitions = {each.result: each for each in function.instructions if each.result}
        self._dependent_names = self._find_dependent_names()
        self._is_in_vf = False

    def mark_uses(self) -> None:
        if any(map(self._is_use, self._function.instructions)):
            self._function.rewrite(self._mark_instruction)
            lines = f"{self._flag} = alloca i8", f"store i8 0, ptr {self._flag}"
            self._function.blocks[0].instructions[:0] = map(Instruction.parse, lines)

    def _find_dependent_names(self) -> set[str]:
        """Return the values that depend on a read, and the addresses of the local variables that hold one."""
        users = defaultdict(list)
        for instruction in self._function.instructions:
            result = self._find_variable(instruction) if instruction.opcode == "store" else instruction.result
            for name in instruction.local_names if result else ():
                if name in self._definitions:
                    users[name].append(result)
        reads = (name for name, each in self._definitions.items() if self._is_read(each))
        return find_closure(reads, users.__getitem__)

    def _is_read(self, instruction: Instruction) -> bool:
        return instruction.callee in self._readers or bool(_UB_LOAD.search(str(instruction)))

    def _find_variable(self, store: Instruction) -> str:
        """Return the local variable that `store` writes, or an empty string."""
        definition = self._definitions.get(store.address.value)
        while definition and definition.opcode == "getelementptr":
            definition = self._definitions.get(definition.split_operands()[1].rpartition(" ")[2])
        return definition.result if definition and definition.opcode == "alloca" else ""

    def _may_issue_write(self, instruction: Instruction) -> bool:
        callee = instruction.callee
        is_scalar = callee in self._scalar_accessors or callee.startswith("@llvm.")
        return instruction.opcode == "ret" or (bool(callee) and not is_scalar)

    def _is_use(self, instruction: Instruction) -> bool:
        if instruction.callee in self._unit.module.annotations[VF_ENTER]:
            return True  # the VF may take any variable as an operand
        if self._dependent_names.isdisjoint(instruction.local_names):
            return False
        if instruction.opcode == "store":
            return not (instruction.address.address_space or self._find_variable(instruction))
        return instruction.opcode in ("br", "switch") or self._may_issue_write(instruction)

    def _mark_instruction(self, instruction: Instruction) -> list[Instruction]:
        annotations, was_in_vf = self._unit.module.annotations, self._is_in_vf
        if instruction.callee in annotations[VF_ENTER] or instruction.callee in annotations[VF_LEAVE]:
            self._is_in_vf = instruction.callee in annotations[VF_ENTER]
        if was_in_vf:  # a marker there would keep the VF from being compiled as a whole
            return [instruction]
        lines = [f"store i8 1, ptr {self._flag}"] * self._is_use(instruction)
        if self._may_issue_write(instruction):
            lines.append(self._unit.format_intrinsic_call("complete_scalar_reads", arguments=f"ptr {self._flag}"))
        return [*instruction.derive(*lines), instruction]

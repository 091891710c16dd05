"""Finds the generic pointers of device code that may have a global memory tag (state/global_pointer.py).

Most generic pointers address the stack, where removing a tag at each access would prevent optimization. So a generic
pointer keeps its tag only in values, local variables and arguments of direct calls, which this analysis follows.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ascsim.frontend.address_spaces import AddressSpace
from ascsim.frontend.annotations import KERNEL
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import Instruction, Pointer, split_top_level
from ascsim.support.llvm.module import Function, find_closure

TAGGED_SPACES = (AddressSpace.GM, AddressSpace.ANY)
TAGGED_TYPE = rf"ptr addrspace\(({AddressSpace.GM}|{AddressSpace.ANY})\)"
LOCAL_NAME = re.compile(r"%[\w.]+")

_MAY_HAVE_TAGS = re.compile(rf"{TAGGED_TYPE}|= inttoptr |= getelementptr [a-z ]*ptr,")
_GENERIC_OPERAND = re.compile(r"ptr (?!.*(addrspace|byval|sret))")
_GENERIC_VALUE_TYPE = re.compile(r"ptr(,| (?!addrspace))")
_GENERIC_RESULT = re.compile(r"(?:\w+(?:\(\d+\))? |align \d+ )*ptr @")


class TagFlow:
    """The analysis of one function. `tagged` has the names of the generic pointers that may have a tag."""

    def __init__(self, unit: TranslationUnit, function: Function) -> None:
        self.unit, self.function, self.is_library = unit, function, unit.is_library(function)
        self.definitions = {instruction.result: instruction for instruction in function.instructions}
        self.tagged: set[str] = set()
        self.has_tagged_arguments = False
        self._variables: set[str] | None = None
        self.add_roots(instruction.result for instruction in function.instructions if self._may_create_tag(instruction))

    def add_roots(self, names: Iterable[str]) -> bool:
        """Mark `names` and the pointers that are derived from them. Return whether any was unmarked."""
        if not (roots := set(names) - self.tagged):
            return False
        if self._variables is None:
            self._variables = self._find_pointer_variables()
        self.tagged |= find_derived_names(roots, filter(self.propagates, self.function.instructions)) - self._variables
        return True

    def propagates(self, instruction: Instruction) -> bool:
        """Test whether `instruction` passes a generic pointer on to another value or variable of the function."""
        if instruction.opcode in ("load", "store"):
            return instruction.address.value in (self._variables or ())
        return instruction.opcode in ("getelementptr", "phi", "select")

    def iterate_tagged_arguments(self, call: Instruction) -> Iterator[tuple[Function, str, str]]:
        """Yield the callee, the parameter and the value of each argument that keeps its tag in `call`."""
        callee = self.unit.module.functions.get(call.callee)
        if callee and " weak" not in callee.header and "..." not in callee.header and not self.unit.is_library(callee):
            for parameter, argument in zip(_list_parameters(callee), call.split_call_arguments(), strict=False):
                if _GENERIC_OPERAND.match(argument) and (value := argument.rpartition(" ")[2]) in self.tagged:
                    yield callee, parameter.rpartition(" ")[2], value

    def _may_create_tag(self, instruction: Instruction) -> bool:
        arguments = instruction.arguments
        match instruction.opcode:
            case "addrspacecast":
                return arguments.endswith(" to ptr") and bool(re.match(TAGGED_TYPE, arguments))
            case _ if self.is_library:
                return False
            case "inttoptr":
                return arguments.endswith(" to ptr")
            case "load":
                return arguments.startswith("ptr, ") and self._may_be_list_entry(instruction.address)
            case "call" | "invoke" if _has_generic_gm(self.unit) and _GENERIC_RESULT.match(arguments):
                callee = self.unit.module.functions.get(instruction.callee)
                return bool(callee and self.unit.is_library(callee))
        return False

    def _may_be_list_entry(self, address: Pointer) -> bool:
        """Test whether `address` is a `__gm__` pointer, a cast of one, or points into an array of pointers."""
        source = self.definitions.get(address.value)
        if address.address_space or not source:
            return address.address_space in TAGGED_SPACES
        if source.opcode == "getelementptr":
            return source.split_operands()[0].rpartition(" ")[2] == "ptr"
        return source.opcode == "addrspacecast"

    def _find_pointer_variables(self) -> set[str]:
        """Return the local variables of generic pointer type whose address does not escape."""
        instructions = list(self.function.instructions)
        variables = {each.result for each in instructions if each.opcode == "alloca" and each.arguments[:4] == "ptr,"}
        for instruction in instructions:
            if instruction.opcode in ("load", "store") and _GENERIC_VALUE_TYPE.match(instruction.arguments):
                variables.difference_update(LOCAL_NAME.findall(instruction.split_operands()[0]))
            elif not is_annotation(instruction):
                variables.difference_update(instruction.local_names)
        return variables


def analyze_device_code(unit: TranslationUnit) -> list[TagFlow]:
    """Return the analysis of each function that may have a tagged pointer of any type."""
    flows: dict[str, TagFlow] = {}
    for name, function in unit.module.functions.items():
        is_kernel = name in unit.module.annotations[KERNEL]
        if name in unit.device_names and (
            is_kernel or _has_generic_gm(unit) or _MAY_HAVE_TAGS.search(function.original_body)
        ):
            flows[name] = TagFlow(unit, function)
            parameters = filter(_GENERIC_OPERAND.match, _list_parameters(function) if is_kernel else ())
            flows[name].add_roots(parameter.rpartition(" ")[2] for parameter in parameters)
    pending = [flow for flow in flows.values() if flow.tagged]
    while pending:
        caller = pending.pop()
        for call in caller.function.instructions:
            for callee, parameter, _ in list(caller.iterate_tagged_arguments(call)):
                flow = flows[callee.name] = flows.get(callee.name) or TagFlow(unit, callee)
                flow.has_tagged_arguments = True
                pending += [flow] if flow.add_roots([parameter]) else []
    return list(flows.values())


def find_derived_names(roots: Iterable[str], instructions: Iterable[Instruction]) -> set[str]:
    """Return `roots` and the values and variables that they flow to through `instructions`."""
    users = defaultdict(list)
    for instruction in instructions:
        names, result = instruction.local_names, instruction.result
        if instruction.opcode == "store":
            names, result = LOCAL_NAME.findall(instruction.split_operands()[0]), instruction.address.value
        elif instruction.opcode == "getelementptr":
            names = LOCAL_NAME.findall(instruction.split_operands()[1])
        for name in names:
            users[name].append(result)
    return find_closure(roots, lambda name: users.get(name, ()))


def is_annotation(instruction: Instruction) -> bool:
    return instruction.opcode.startswith("#") or instruction.callee.startswith("@llvm.lifetime.")


def _list_parameters(function: Function) -> list[str]:
    return split_top_level(function.header.partition(f"{function.name}(")[2])


def _has_generic_gm(unit: TranslationUnit) -> bool:
    """Test whether `__gm__` is empty (toolchain/translation.py). The library then returns tagged generic pointers."""
    return "addrspace" not in unit.module.functions["@ascsim_ir_gm_type"].header

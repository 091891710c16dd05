"""Decides whether the footprint of a VF depends on the data that it loads, from its optimized dry run."""

import re
from collections import defaultdict

from ascsim.machine.memory.ub_direct_access import OPAQUE_VALUE_PREFIX
from ascsim.support.llvm.module import Function, find_closure

_POINTER_OPERAND = re.compile(r"ptr (%[\w.]+)")


def is_footprint_data_dependent(dry_run: Function) -> bool:
    """Return whether a loaded value reaches a branch or a reported access. It may pass through stack memory."""
    definitions = {item.result: item for item in dry_run.instructions if item.result}
    sources = defaultdict(list, {name: item.local_names for name, item in definitions.items()})

    def get_bases(name: str) -> list[str]:
        definition = definitions.get(name)
        if not definition or definition.opcode in ("load", "alloca"):
            return []
        is_offset = definition.opcode == "getelementptr"
        return _POINTER_OPERAND.findall(definition.arguments) if is_offset else definition.local_names

    def find_contents(pointer_operand: str) -> list[str]:
        """Return a node for the contents of each stack object that the pointer may address."""
        bases = find_closure([pointer_operand.rpartition(" ")[2]], get_bases) & definitions.keys()
        return [f"*{name}" for name in bases if definitions[name].opcode == "alloca"]

    roots = []
    for item in dry_run.instructions:
        if item.opcode == "load":
            sources[item.result] += find_contents(item.split_operands()[1])
        elif item.opcode == "store":
            for contents in find_contents(item.split_operands()[1]):
                sources[contents] += item.local_names
        elif item.callee.startswith("@llvm.mem"):
            destination, source, *_ = item.split_call_arguments()
            for contents in find_contents(destination):
                sources[contents] += [*item.local_names, *find_contents(source)]
        elif not (item.result or item.callee.startswith("@llvm.")):
            roots += item.local_names
    reached = find_closure(roots, sources.__getitem__) & definitions.keys()
    return any(OPAQUE_VALUE_PREFIX in definitions[name].callee for name in reached)

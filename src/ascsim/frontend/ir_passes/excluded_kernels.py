"""Finds the kernels that have no effect because an architecture test excludes their code."""

import re
from collections.abc import Iterator

from ascsim.frontend.annotations import GM_ACCESS, KERNEL
from ascsim.frontend.build_errors import EXCLUDED_KERNEL_MESSAGE
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.module import Function
from ascsim.support.symbolizer import read_source_line

_ARCHITECTURE_TEST = re.compile(r"\b(?:el)?if(?:def)?\b.*\b(__CCE_AICORE__|__NPU_ARCH__|__DAV_\w+)")
_GM_WRITE = re.compile(r"store .*, ptr addrspace\(1\) |@llvm\.mem\w+\.p1|atomicrmw|cmpxchg")
_OTHER_EFFECT = re.compile(r"printf|assertion_failed|report_unsupported|DumpTensor|[tT]rap")


def format_warnings(unit: TranslationUnit) -> Iterator[str]:
    """Yield a warning, as clang would print it, for each such kernel."""
    module = unit.module
    for kernel in sorted(module.annotations[KERNEL] & module.functions.keys()):
        names = module.find_reachable([kernel])
        if names & module.annotations[GM_ACCESS] or any(map(_OTHER_EFFECT.search, names)):
            continue
        functions = [module.functions[name] for name in sorted(names & module.functions.keys())]
        functions = [function for function in functions if not unit.is_library(function)]
        has_typed_gm = "addrspace(1)" in module.functions[kernel].header
        if any(_may_write_gm(function, has_typed_gm) for function in functions):
            continue
        if location := next((found for function in functions if (found := _find_test(unit, function))), None):
            yield f"{location}: warning: {EXCLUDED_KERNEL_MESSAGE}\n"


def _may_write_gm(function: Function, has_typed_gm: bool) -> bool:
    if has_typed_gm:
        return bool(_GM_WRITE.search(function.original_body)) or "addrspacecast" in function.original_body
    variables = {instruction.result for instruction in function.instructions if instruction.opcode == "alloca"}
    return any(item.opcode == "store" and item.address.value not in variables for item in function.instructions)


def _find_test(unit: TranslationUnit, function: Function) -> str | None:
    """Return the `file:line` of the first architecture test in the source of `function`."""
    file, first_line = unit.module.get_location(function)
    locations = map(unit.module.get_location, function.instructions)
    last_line = max((line for name, line in locations if name == file), default=0)
    lines = range(first_line, last_line + 1)
    return next((f"{file}:{n}" for n in lines if _ARCHITECTURE_TEST.search(read_source_line(file, n) or "")), None)

"""Specializes the functions that SIMT threads run: their access checks, and their divisions.

The generic hooks also work in a thread. These have a fixed size, and without checks they test the bounds inline.
"""

import itertools
import re

from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.isa.spec.mangling import TSAN_PREFIX
from ascsim.state.layout.simt import WINDOW_COUNT
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.llvm.module import Function

_HOOK = re.compile(rf"@{TSAN_PREFIX}(volatile_)?(read|write)(\d+|_range)")
_VECTOR_TYPE = re.compile(r"<(\d) x (\w+)>")
_ELEMENT_SIZES = {"i8": 1, "i16": 2, "half": 2, "bfloat": 2, "i32": 4, "float": 4, "i64": 8}
_INTEGER_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_VARIABLE_DIVISION = re.compile(r"(i\d+) (\S+), (%\S+)")
_MAX_SIZE = 16
_BEGIN_POLL = "@ascsim_ir_begin_poll"


def specialize_thread_code(unit: TranslationUnit) -> None:
    functions = [function for name, function in unit.module.functions.items() if name in unit.thread_names]
    polling = (item.name for item in functions if any(each.callee == _BEGIN_POLL for each in item.instructions))
    # A polling read must reach its routine, which yields to other threads.
    polling_names, window_numbers = unit.module.find_reachable(polling), itertools.count()

    def replace(function: Function, instruction: Instruction) -> list[Instruction] | None:
        if (
            instruction.opcode == "fdiv"
            and instruction.arguments.startswith("float ")
            and not unit.is_library(function)
        ):
            call = unit.format_intrinsic_call("thread_divide", "float", instruction.arguments.replace(", ", ", float "))
            return instruction.derive(f"{instruction.result} = {call}")
        if instruction.opcode in _INTEGER_DIVISIONS and (match := _VARIABLE_DIVISION.fullmatch(instruction.arguments)):
            return instruction.derive(*_format_division(function, instruction, *match.groups()))
        if not (match := _HOOK.fullmatch(instruction.callee)):
            return None
        pointer, is_write = instruction.split_call_arguments()[0], match[2] == "write"
        size, lines = 0 if match[3] == "_range" else int(match[3]), []
        if vector := _VECTOR_TYPE.search(instruction.arguments):
            size = int(vector[1]) * _ELEMENT_SIZES.get(vector[2], 0)
            alignment = min(1 << max(size - 1, 0).bit_length(), _MAX_SIZE)
            lines.append(unit.format_intrinsic_call("check_vector_alignment", "void", f"{pointer}, i32 {alignment}"))
        if size.bit_count() != 1 or size > _MAX_SIZE:
            return [*instruction.derive(*lines), instruction]
        window = next(window_numbers) % WINDOW_COUNT + WINDOW_COUNT * is_write
        window = window if is_write or function.name not in polling_names else -1
        name = f"thread_{'' if is_write else match[1] or ''}{match[2]}{size}"
        return instruction.derive(*lines, unit.format_intrinsic_call(name, "void", f"{pointer}, i32 {window}"))

    for function in functions:
        function.rewrite(lambda instruction, function=function: replace(function, instruction))  # type: ignore[misc]


def _format_division(function: Function, division: Instruction, type: str, dividend: str, divisor: str) -> list[str]:
    """Return a `division` that does not trap: a zero divisor gives all ones, and the minimum divided by -1 wraps."""
    is_zero, is_negation, is_special, safe_divisor, plain, negated, wrapped = (function.create_name() for _ in range(7))
    return [
        f"{is_zero} = icmp eq {type} {divisor}, 0",
        f"{is_negation} = icmp eq {type} {divisor}, {-1 if division.opcode[0] == 's' else 0}",
        f"{is_special} = or i1 {is_zero}, {is_negation}",
        f"{safe_divisor} = select i1 {is_special}, {type} 1, {type} {divisor}",
        f"{plain} = {division.opcode} {type} {dividend}, {safe_divisor}",
        f"{negated} = sub {type} 0, {plain}",
        f"{wrapped} = select i1 {is_negation}, {type} {negated}, {type} {plain}",
        f"{division.result} = select i1 {is_zero}, {type} -1, {type} {wrapped}",
    ]

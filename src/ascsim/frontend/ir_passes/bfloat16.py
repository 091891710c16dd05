"""Rounds each scalar `bfloat16_t` result with the function of toolchain/support/float_conversions.cpp.

LLVM's own lowering rounds an integer twice, and its library call must keep NaN payloads, since it also moves values.
"""

import re
from functools import partial

from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.llvm.module import Function

_ROUNDING_FUNCTION = "@ascsim_round_to_bfloat16"
_ROUNDING_OPERATION = re.compile(r" to bfloat\b|= f(?:add|sub|mul|div) bfloat ")
_CONVERSIONS = ("fptrunc", "sitofp", "uitofp")
_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv")


def round_explicitly(unit: TranslationUnit) -> None:
    for function in unit.module.functions.values():
        if "bfloat" in function.original_body and _ROUNDING_OPERATION.search(function.original_body):
            unit.module.declare(_ROUNDING_FUNCTION, "i16", "double")
            function.rewrite(partial(_replace_operation, function))


def _replace_operation(function: Function, instruction: Instruction) -> list[Instruction] | None:
    opcode, arguments = instruction.opcode, instruction.arguments
    wide, bits = function.create_name(), function.create_name()
    if opcode in _CONVERSIONS and arguments.endswith(" to bfloat"):
        operand = arguments.removesuffix(" to bfloat")
        widening = {"double": "bitcast", "float": "fpext"}.get(operand.partition(" ")[0], opcode)
        lines = [f"{wide} = {widening} {operand} to double"]
    elif opcode in _ARITHMETIC and arguments.startswith("bfloat "):
        operands = {function.create_name(): value for value in arguments.removeprefix("bfloat ").split(", ")}
        lines = [f"{name} = fpext bfloat {value} to double" for name, value in operands.items()]
        lines.append(f"{wide} = {opcode} double {', '.join(operands)}")
    else:
        return None
    call = f"{bits} = call i16 {_ROUNDING_FUNCTION}(double {wide}) nounwind memory(none)"
    return instruction.derive(*lines, call, f"{instruction.result} = bitcast i16 {bits} to bfloat")

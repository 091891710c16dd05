"""Removes the canonicalization of a NaN whose bits nothing observes, which costs twice as much as an addition."""

import re

from ascsim.support.llvm.module import Function

_NAN_TEST = re.compile(r"uno <\d+ x float> (%[\w.]+), zeroinitializer")
_NAN_SELECTION = re.compile(r"<\d+ x i1> (%[\w.]+), <\d+ x float> splat \(float 0x7FFF\w+\), <\d+ x float> (%[\w.]+)")
_NAME = re.compile(r"%[\w.]+")
# Hosts differ in the payload that these give a NaN, so no instruction's definition lets that payload reach a result.
_PAYLOAD_INSENSITIVE_OPCODES = ("fadd", "fsub", "fmul", "fdiv", "fcmp", "fptrunc")
_PAYLOAD_INSENSITIVE_CALLEES = ("@llvm.fma.", "@llvm.sqrt.")


def bypass_canonicalization(function: Function) -> None:
    """Make floating-point operations read the value before `select(isnan(x), NaN, x)`."""
    tested = {
        item.result: match[1]
        for item in function.instructions
        if item.opcode == "fcmp" and (match := _NAN_TEST.fullmatch(item.arguments))
    }
    originals = {
        item.result: match[2]
        for item in function.instructions
        if item.opcode == "select" and (match := _NAN_SELECTION.fullmatch(item.arguments))
        if tested.get(match[1]) == match[2]
    }
    for item in function.instructions:
        if item.opcode in _PAYLOAD_INSENSITIVE_OPCODES or item.callee.startswith(_PAYLOAD_INSENSITIVE_CALLEES):
            item.arguments = _NAME.sub(lambda match: originals.get(match[0], match[0]), item.arguments)

"""Instruments the implicit conversions that give a 16-bit copy parameter its value; see isa/dma/truncation.py.

In the IR an implicit conversion looks like an explicit cast, but `SANITIZER_FLAGS` make clang follow it with a check.
This pass removes all those checks, and adds its own where the result is a parameter of a copy.
"""

import re
from collections.abc import Iterator
from functools import partial

from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.llvm.module import Function

SANITIZER_FLAGS = ("-fsanitize=implicit-integer-truncation", "-fno-sanitize-recover=implicit-integer-truncation")

_HANDLER = "@__ubsan_handle_implicit_conversion_abort"
_CHECK = re.compile(
    r"  br i1 (?P<is_exact>\S+), label (?P<continuation>%[\w.]+), .*!nosanitize.*\n\n[\w.]+:.*\n"
    r"(?P<extensions>(?:  (?:%|store ).*\n)*)"  # a 128-bit source is passed through memory
    rf"  call void {_HANDLER}\(ptr \S+, i64 (?P<source>\S+), i64 (?P<result>[^)]+)\).*\n"
    r"  unreachable.*\n(?P<label>\n[\w.]+:.*\n)"
)
_MARKER = "@ascsim.truncation"
_STRUCT_NAMES = "(?:DataCopyParams|DataCopyExtParams|Nd2NzParams|Nz2NdParamsFull)"
_FIELD_ADDRESS = re.compile(rf'%"struct\.AscendC::{_STRUCT_NAMES}", (ptr [^ ]+), i32 0, i32 (\d+)')
_CONSTRUCTOR = re.compile(rf"@_ZN7AscendC\d+{_STRUCT_NAMES}C[12]E")
_C_API_COPY = re.compile(r"@_Z\d+asc_copy_(?:gm2ub|ub2gm|ub2ub)")
_ROW_COUNT_INDEX, _LENGTH_INDEX = 2, 3  # among the arguments of a C API copy; strides follow


def instrument_truncations(unit: TranslationUnit) -> None:
    for function in unit.module.functions.values():
        body = function.original_body
        has_sink = any(pattern.search(body) for pattern in (_FIELD_ADDRESS, _CONSTRUCTOR, _C_API_COPY))
        has_sink = has_sink and not unit.is_library(function)
        if _HANDLER in body:
            function.original_body = _CHECK.sub(partial(_replace_check, has_sink), body)
            assert _HANDLER not in function.original_body, f"unrecognized conversion check in {function.name}"
        if has_sink:
            function.rewrite(_SinkInstrumenter(unit, function).instrument)
            for block in function.blocks:
                block.instructions = [each for each in block.instructions if each.callee != _MARKER]


def _replace_check(needs_marker: bool, check: re.Match[str]) -> str:
    marker = f"{check['extensions']}  call void {_MARKER}({check['is_exact']}, {check['source']}, {check['result']})\n"
    is_phi_operand = f"{check['continuation']} ]" in check.string
    return marker * needs_marker + f"  br label {check['continuation']}\n{check['label']}" * is_phi_operand


class _SinkInstrumenter:
    def __init__(self, unit: TranslationUnit, function: Function) -> None:
        self._unit = unit
        self._definitions = {each.result: each for each in function.instructions}
        # For each i16 result that has not been used yet: the arguments that say whether it is exact, and its source.
        self._conversions: dict[str, str] = {}

    def instrument(self, instruction: Instruction) -> list[Instruction] | None:
        if instruction.callee == _MARKER:
            self._add_conversion(*instruction.split_call_arguments())
            return None
        return [*instruction.derive(*self._format_checks(instruction)), instruction]

    def _add_conversion(self, is_exact: str, source: str, result: str) -> None:
        if extension := self._definitions.get(result):
            result_type, name = extension.arguments.split()[:2]
            if result_type == "i16":
                self._conversions[name] = f"i1 zeroext {is_exact}, i64 {source}"
        elif is_exact == "false":  # the IR writes constants as signed numbers
            self._conversions[str((int(result) + 0x8000) % 0x10000 - 0x8000)] = f"i1 zeroext false, i64 {source}"

    def _format_checks(self, instruction: Instruction) -> Iterator[str]:
        format_call, callee = self._unit.format_intrinsic_call, instruction.callee
        if instruction.opcode != "store" and not callee:
            return
        operands = instruction.split_call_arguments() if callee else instruction.split_operands()[:1]
        values = [operand.rpartition(" ")[2] for operand in operands]
        conversions = {
            index: self._conversions.pop(value)
            for index, value in enumerate(values)
            if operands[index].startswith("i16 ") and value in self._conversions
        }
        if _CONSTRUCTOR.match(callee) and values[0].startswith("%"):
            yield format_call("clear_truncations", arguments=f"ptr {values[0]}, i32 -1")
            for index, conversion in conversions.items():
                yield format_call("record_truncation", arguments=f"{conversion}, ptr {values[0]}, i32 {index - 1}")
        elif _C_API_COPY.match(callee) and conversions and operands[_ROW_COUNT_INDEX].startswith("i16 "):
            for index, conversion in conversions.items():
                arguments = f"{conversion}, i32 {int(index > _LENGTH_INDEX)}, i16 zeroext {values[_ROW_COUNT_INDEX]}"
                yield format_call("check_truncation", arguments=arguments)
        elif not callee and operands[0].startswith("i16 "):
            address = self._definitions.get(instruction.address.value)
            if field := address and _FIELD_ADDRESS.search(address.arguments):
                yield format_call("clear_truncations", arguments=f"{field[1]}, i32 {1 << int(field[2])}")
                for conversion in conversions.values():
                    yield format_call("record_truncation", arguments=f"{conversion}, {field[1]}, i32 {field[2]}")

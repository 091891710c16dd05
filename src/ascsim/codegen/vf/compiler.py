"""Generates the three functions of a compiled VF, and links them as a shared object.

Each takes the core, the array of inputs, and one more word. `vf_read_inputs` fills the array from the captures.
`vf_dry_run` reports each access to the footprint's function. `vf_run` computes the results, with no checks.
"""

import json
import re
import subprocess
from pathlib import Path

from ascsim import ir
from ascsim.codegen import routine_units
from ascsim.codegen.vf import optimizer
from ascsim.codegen.vf.analysis import CAPTURES, InstructionCall, VectorFunction
from ascsim.codegen.vf.cache_entry import LIBRARY_NAME, PROPERTIES_NAME
from ascsim.codegen.vf.data_dependence import is_footprint_data_dependent
from ascsim.codegen.vf.errors import IneligibleError
from ascsim.codegen.vf.instructions import InstructionLibrary
from ascsim.codegen.vf.mask_versioning import version_on_full_masks
from ascsim.codegen.vf.nan_elimination import bypass_canonicalization
from ascsim.state.codegen_options import CodegenOptions
from ascsim.state.layout.core_state import CoreState
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.llvm.module import Block, Module

_ATTRIBUTES = 'nounwind uwtable "probe-stack"="inline-asm" "min-legal-vector-width"="512"'


def compile_vf(source: str, index: int, control: int, checked: bool, directory: Path) -> None:
    """Write the library and the properties of the VF number `index` of `source` to `directory`.

    For a VF that cannot be compiled, the only property is `ineligible`, with the reason.
    """
    properties: dict[str, object]
    try:
        vf = VectorFunction(source, index)
        text = _ModuleWriter(vf, control, checked).format_module()
        module = Module(optimizer.run_passes(text, optimizer.INLINE))
        bypass_canonicalization(module.functions["@vf_run"])
        optimized_text, object_code = optimizer.optimize_fully(module.emit())
        if is_footprint_data_dependent(Module(optimized_text).functions["@vf_dry_run"]):
            raise IneligibleError("its addresses or the masks of its accesses depend on data")
        _link(object_code, directory)
        properties = {"key_input_count": vf.key_input_count, "may_depend_on_data": vf.may_depend_on_data}
    except IneligibleError as reason:
        properties = {"ineligible": str(reason)}
    (directory / PROPERTIES_NAME).write_text(json.dumps(properties))


def _link(object_code: bytes, directory: Path) -> None:
    (directory / "vf.o").write_bytes(object_code)
    command = ["ld", "-shared", "--eh-frame-hdr", "-z", "noexecstack", "vf.o", "-o", LIBRARY_NAME]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if process.returncode:
        raise OSError(process.stderr)


def _get_ub_host(core: ir.Value) -> ir.Value:
    return CoreState[ir.Value].view_at(core).ub.host


def _is_on_stack(core: ir.Value, address: ir.Value) -> ir.Value:
    stack = CoreState[ir.Value].view_at(core).raw
    return address - stack.stack_begin < stack.stack_size - 8


class _ModuleWriter:
    def __init__(self, vf: VectorFunction, control: int, checked: bool) -> None:
        self._vf, self._options, self._library = vf, CodegenOptions(checked), InstructionLibrary(control)
        self._slots = {instruction: f"%input.{index}" for index, instruction in enumerate(vf.inputs)}

    def format_module(self) -> str:
        blocks, module = self._vf.function.blocks, self._vf.module
        functions = [
            self._format_input_reader(),
            self._format_body("vf_dry_run", blocks, is_dry_run=True),
            self._format_body("vf_run", version_on_full_masks(self._vf), is_dry_run=False),
        ]
        module.functions.clear()
        # What remains declared is a routine, which is replaced, or an intrinsic, which LLVM declares implicitly.
        types_and_constants = re.sub(r"^declare .*\n", "", module.emit(), flags=re.MULTILINE)
        return "\n".join([types_and_constants, *functions, self._library.emit()])

    def _format_function(self, name: str, return_type: str, lines: list[str]) -> str:
        header = f"define {return_type} @{name}(i64 %core, ptr noalias %inputs, ptr {CAPTURES}) {_ATTRIBUTES} {{"
        slots = [
            f"{slot} = getelementptr i64, ptr %inputs, i64 {index}" for index, slot in enumerate(self._slots.values())
        ]
        return "\n".join([header, "prologue:", *slots, *lines, "}"])

    def _format_input_reader(self) -> str:
        """Return `vf_read_inputs`. It fails on a load from outside the stack, which may need a check."""
        is_on_stack = self._add_helper(ir.CompilationUnit("is_on_stack", (ir.u64, ir.u64), ir.boolean, _is_on_stack))
        lines = []
        for instruction in self._vf.input_code:
            name, slot = instruction.result, self._slots.get(instruction)
            if call := self._vf.calls.get(instruction):
                callee = self._library.add_routine(routine_units.build_routine_unit(call.specialization), self._options)
                lines += _format_call(name, callee, "i64 %core", call)
            elif slot and self._vf.get_memory_kind(pointer := instruction.split_operands()[1]) != "captures":
                lines += [
                    f"{name}.address = ptrtoint {pointer} to i64",
                    f"{name}.is_local = call i1 {is_on_stack}(i64 %core, i64 {name}.address)",
                    f"br i1 {name}.is_local, label {name}.load, label %failure",
                    f"{name[1:]}.load:",
                    f"{name} = load {instruction.result_type}, {pointer}, align 1",
                ]
            else:
                lines.append(f"{name} = {instruction.opcode} {instruction.arguments}")
            if slot:
                lines += [f"store i64 0, ptr {slot}", f"store {instruction.result_type} {name}, ptr {slot}"]
        return self._format_function("vf_read_inputs", "i64", [*lines, "ret i64 1", "failure:", "ret i64 0"])

    def _format_body(self, name: str, blocks: list[Block], *, is_dry_run: bool) -> str:
        get_host = self._add_helper(ir.CompilationUnit("get_ub_host", (ir.u64,), ir.u64, _get_ub_host))
        lines = [
            "%host.slot = alloca i64",
            f"%host = call i64 {get_host}(i64 %core)",
            "store i64 %host, ptr %host.slot",
            "%host.address = ptrtoint ptr %host.slot to i64",
            f"%last.argument = ptrtoint ptr {CAPTURES} to i64",
        ]
        implicit = f"i64 %host.address, i64 %core, i64 0, i1 {int(is_dry_run)}, i64 %last.argument"
        # The allocas must stay in the entry block.
        lines += [str(item) for item in blocks[0].instructions if item.opcode == "alloca"]
        lines.append(f"br label {blocks[0].label}")
        for block in blocks:
            lines.append(f"{block.label[1:]}:")
            for instruction in block.instructions:
                if instruction.opcode != "alloca" and not (is_dry_run and instruction in self._vf.output_stores):
                    lines += self._lower(instruction, implicit)
        return self._format_function(name, "void", lines)

    def _lower(self, instruction: Instruction, implicit: str) -> list[str]:
        if slot := self._slots.get(instruction):
            return [f"{instruction.result} = load {instruction.result_type}, ptr {slot}"]
        if call := self._vf.calls.get(instruction):
            return _format_call(instruction.result, self._library.add_instruction(call.specialization), implicit, call)
        return [str(instruction)]

    def _add_helper(self, unit: ir.CompilationUnit) -> str:
        return self._library.add_routine(unit, self._options)


def _format_call(result: str, callee: str, implicit: str, call: InstructionCall) -> list[str]:
    """Return a call that passes each argument of `call` as a 64-bit word."""
    lines, words = [], [implicit]
    for index, argument in enumerate(call.arguments):
        if argument.startswith("i64 "):
            words.append(argument)
        else:
            lines.append(
                f"{result}.word{index} = {'ptrtoint' if argument.startswith('ptr') else 'zext'} {argument} to i64"
            )
            words.append(f"i64 {result}.word{index}")
    return [*lines, f"{result} = call i64 {callee}({', '.join(words)})"]

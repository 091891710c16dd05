"""Marks the reads with which a loop polls global memory.

If a core polls for an earlier block, its first read succeeds and is indistinguishable from a race at run time, so the
loop is found statically. A loop polls if one of its exit conditions depends on a read of global memory in
the loop, directly or through a copy to UB, and on no variable that the loop steps.

The analysis is flow-insensitive within a loop. A call depends on all its arguments.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from ascsim.frontend.address_spaces import AddressSpace
from ascsim.frontend.annotations import GM_ACCESS, KERNEL, UB_READ
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.control_flow import ControlFlowGraph
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.llvm.module import Block, Function, find_closure

_GM_LOAD = re.compile(rf"= load (?:volatile |atomic |[^,\n]*, ptr addrspace\({AddressSpace.GM}\))")
_UB_LOAD = re.compile(rf"= load [^,\n]*, ptr addrspace\({AddressSpace.UBUF}\)")
_PHI_LABEL = re.compile(r", (%[\w.]+) \]")


def mark_polling_reads(unit: TranslationUnit) -> None:
    module = unit.module
    functions = [function for name, function in module.functions.items() if name in unit.device_names]
    gm_readers, ub_readers = (
        module.find_referrers(module.annotations[role] | {f.name for f in functions if load.search(f.original_body)})
        for role, load in ((GM_ACCESS, _GM_LOAD), (UB_READ, _UB_LOAD))
    )
    polling_names = []
    for function in functions:
        if function.name in gm_readers and "!llvm.loop" in function.original_body and not unit.is_library(function):
            analysis = _FunctionAnalysis(function, gm_readers, ub_readers)
            loops = (_LoopAnalysis(analysis, blocks) for blocks in analysis.graph.find_loops().values())
            if reads := {read for loop in loops for read in loop.find_polling_reads()}:
                _bracket_reads(unit, analysis, reads)
                polling_names.append(function.name)
    # How often a loop polls depends on the timing of the other cores, unless the blocks run in order.
    for name in module.find_referrers(polling_names) & module.annotations[KERNEL]:
        instructions = module.functions[name].blocks[0].instructions
        index = next(index for index, instruction in enumerate(instructions) if instruction.debug_location)
        instructions[index:index] = instructions[index].derive(unit.format_intrinsic_call("serialize_blocks"))


class _FunctionAnalysis:
    def __init__(self, function: Function, gm_readers: set[str], ub_readers: set[str]) -> None:
        self.function, self.graph = function, ControlFlowGraph(function)
        self.definitions = {
            instruction.result: instruction for instruction in function.instructions if instruction.result
        }
        self._gm_readers, self._ub_readers = gm_readers, ub_readers
        self.identify_variable = cache(self._identify_variable)

    def reads_gm(self, instruction: Instruction) -> bool:
        if instruction.opcode == "load":
            return bool(_GM_LOAD.search(str(instruction))) and not self.reads_ub(instruction)
        return instruction.callee in self._gm_readers

    def reads_ub(self, instruction: Instruction) -> bool:
        if instruction.opcode == "load":
            return bool(_UB_LOAD.search(str(instruction)))
        return instruction.callee in self._ub_readers

    def _identify_variable(self, address: str) -> str:
        """Return a key that is equal for equal address expressions, such as each `this->member`."""
        definition = self.definitions.get(address)
        if not definition or definition.opcode not in ("load", "getelementptr"):
            return address
        arguments = re.sub(r"%\d+", lambda name: self.identify_variable(name[0]), definition.arguments)
        return f"{definition.opcode}({arguments})"


class _LoopAnalysis:
    def __init__(self, function: _FunctionAnalysis, blocks: set[Block]) -> None:
        self._function, self._blocks = function, blocks
        self._block_of = {instruction: block for block in blocks for instruction in block.instructions}
        self._gm_reads = set(filter(function.reads_gm, self._block_of))
        self._stores: defaultdict[str, list[Instruction]] = defaultdict(list)
        self._output_calls: defaultdict[str, list[Instruction]] = defaultdict(list)  # reads with an output parameter
        # Other calls without a result, by their first argument: setters, constructors and copies of objects.
        self._setter_calls: defaultdict[str, list[Instruction]] = defaultdict(list)
        for instruction in self._block_of if self._gm_reads else ():
            if instruction.opcode == "store":
                self._stores[function.identify_variable(instruction.address.value)].append(instruction)
            elif instruction.callee and (instruction in self._gm_reads or function.reads_ub(instruction)):
                for name in instruction.local_names:
                    self._output_calls[name].append(instruction)
            elif instruction.callee and not instruction.result:
                for name in [name for name in instruction.local_names if name in function.definitions][:1]:
                    self._setter_calls[function.identify_variable(name)].append(instruction)
        self._get_inputs = cache(self._find_inputs)
        self._is_stepped = cache(self._test_stepped)

    def find_polling_reads(self) -> set[Instruction]:
        if not self._gm_reads:
            return set()
        successors = self._function.graph.successors
        branches = [block.instructions[-1] for block in self._blocks if not self._blocks.issuperset(successors[block])]
        exits = [branch for branch in branches if branch.opcode != "invoke"]
        reads = set()
        for condition in find_closure(exits, self._find_alternatives):
            dependencies = find_closure([condition], self._get_inputs)
            if dependencies & self._gm_reads and not any(map(self._is_stepped, self._list_variables(dependencies))):
                reads |= dependencies & self._gm_reads
        return reads

    def _find_alternatives(self, instruction: Instruction) -> list[Instruction]:
        """Return the conditions that can each decide `instruction`: operands of `&&`, or tests that set a flag."""
        if instruction.opcode == "phi":
            blocks = map(self._function.graph.blocks.get, _PHI_LABEL.findall(instruction.arguments))
            return [*self._find_operands(instruction), *(b.instructions[-1] for b in blocks if b in self._blocks)]
        if instruction.opcode == "load":
            stores = self._stores[self._function.identify_variable(instruction.address.value)]
            is_flag = not any("%" in store.split_operands()[0] for store in stores)
            return [guard for store in stores for guard in self._find_guards(store)] if is_flag else []
        operands = self._find_operands(instruction)
        is_unary = instruction.opcode in ("br", "switch", "icmp", "xor", "trunc", "zext") and len(operands) == 1
        return operands if is_unary else []

    def _find_guards(self, instruction: Instruction) -> list[Instruction]:
        """Return the nearest conditional branches of the loop that lead to `instruction`."""

        def get_unconditional(block: Block) -> list[Block]:
            return [
                predecessor
                for predecessor in predecessors[block]
                if predecessor in self._blocks and not _is_conditional(predecessor)
            ]

        predecessors = self._function.graph.predecessors
        blocks = find_closure([self._block_of[instruction]], get_unconditional)
        guards = (predecessor for block in blocks for predecessor in predecessors[block] if predecessor in self._blocks)
        return [guard.instructions[-1] for guard in guards if _is_conditional(guard)]

    def _find_operands(self, instruction: Instruction) -> list[Instruction]:
        definitions = map(self._function.definitions.get, instruction.local_names)
        return [definition for definition in definitions if definition in self._block_of]

    def _find_inputs(self, instruction: Instruction) -> list[Instruction]:
        """Return the instructions of the loop whose values or stored values `instruction` may use."""
        inputs = self._find_operands(instruction)
        for variable in self._list_variables([instruction]):
            inputs += self._stores[variable] + self._setter_calls[variable]
        if instruction.opcode == "load":
            inputs += self._output_calls[instruction.address.value]
        return [*inputs, *self._gm_reads] if self._function.reads_ub(instruction) else inputs

    def _list_variables(self, instructions: Iterable[Instruction]) -> set[str]:
        """Return the variables that `instructions` load, or pass by reference."""
        addresses = []
        for instruction in instructions:
            if instruction.opcode == "load":
                addresses.append(instruction.address.value)
            elif instruction.callee:
                addresses += instruction.local_names
        return set(map(self._function.identify_variable, addresses))

    def _test_stepped(self, variable: str) -> bool:
        """Test whether the loop stores to `variable`, and each stored value derives from its previous value."""
        closures = [find_closure([store], self._get_inputs) for store in self._stores[variable]]
        return bool(closures) and all(variable in self._list_variables(closure) for closure in closures)


def _is_conditional(block: Block) -> bool:
    return block.instructions[-1].opcode != "invoke" and len(block.successors) > 1


def _bracket_reads(unit: TranslationUnit, analysis: _FunctionAnalysis, reads: set[Instruction]) -> None:
    begin, end = unit.format_intrinsic_call("begin_poll"), unit.format_intrinsic_call("end_poll")
    for block in analysis.function.blocks:
        if (invoke := block.instructions[-1]) in reads:
            instructions = analysis.graph.successors[block][0].instructions
            index = sum(instruction.opcode == "phi" for instruction in instructions)
            instructions[index:index] = invoke.derive(end)

    def bracket(read: Instruction) -> list[Instruction] | None:
        if read not in reads:
            return None
        return [*read.derive(begin), read, *([] if read.opcode == "invoke" else read.derive(end))]

    analysis.function.rewrite(bracket)

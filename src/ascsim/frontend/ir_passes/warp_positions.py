"""Numbers the warp collectives in program order, so that diverged lanes reconverge as on the chip.

Each call path to a collective has one position, which a thread stores before the call. The scheduler releases the lanes
with the lowest position first. A loop with a collective gets another one on each back edge, so that no lane starts the
next iteration before the others. Return addresses cannot serve: optimization duplicates calls, and callees are shared.
"""

from collections import defaultdict

from ascsim.frontend.annotations import WARP_COLLECTIVE
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.control_flow import ControlFlowGraph
from ascsim.support.llvm.module import Block, Function


def number_collectives(unit: TranslationUnit) -> None:
    if collectives := unit.module.annotations[WARP_COLLECTIVE]:
        numbering = _Numbering(unit, collectives)
        for name in unit.module.functions:
            if name in unit.device_names:
                numbering.count_positions(name)


class _Numbering:
    def __init__(self, unit: TranslationUnit, collectives: set[str]) -> None:
        self._unit, self._counts = unit, dict.fromkeys(collectives, 1)
        # The library's thread loop is not numbered, nor its callers: each thread starts at position 0.
        roots = unit.module.find_referrers(unit.thread_entry_names) - unit.thread_entry_names
        self._callers = unit.module.find_referrers(collectives) - roots

    def count_positions(self, name: str) -> int:
        """Return the number of positions in the function `name`, and number it at the first call."""
        if name not in self._counts and name in self._callers and name in self._unit.module.functions:
            self._counts[name] = 1  # for recursive calls
            self._counts[name] = self._number_function(self._unit.module.functions[name])
        return self._counts.get(name, 0)

    def _number_function(self, function: Function) -> int:
        graph, base, count = ControlFlowGraph(function), function.create_name(), 0
        # For each block, the latches of the loops that end with it, inner loops first.
        latches_after: defaultdict[Block, list[list[Block]]] = defaultdict(list)
        for header, blocks in sorted(graph.find_loops().items(), key=lambda loop: len(loop[1])):
            if any(self.count_positions(item.callee) for block in blocks for item in block.instructions):
                last = max(blocks, key=function.blocks.index)
                latches_after[last].append([block for block in graph.predecessors[header] if block in blocks])

        def format_position() -> str:
            return self._unit.format_intrinsic_call("set_warp_position", "void", f"i32 {base}, i32 {count}")

        for block in function.blocks:
            instructions, block.instructions = block.instructions, []
            for instruction in instructions:
                if callee_count := self.count_positions(instruction.callee):
                    block.instructions += instruction.derive(format_position())
                    count += callee_count
                block.instructions.append(instruction)
            for latches in latches_after[block]:
                for latch in latches:
                    convergence = format_position(), self._unit.format_intrinsic_call("converge_warp")
                    latch.instructions[-1:-1] = latch.instructions[-1].derive(*convergence)
                count += 1
        entry = function.blocks[0].instructions
        index = next(index for index, instruction in enumerate(entry) if instruction.opcode != "alloca")
        entry[index:index] = entry[-1].derive(
            f"{base} = {self._unit.format_intrinsic_call('get_warp_position', 'i32')}"
        )
        return count

"""The control flow graph of a function, and its natural loops."""

from collections import defaultdict

from ascsim.support.llvm.module import Block, Function, find_closure


class ControlFlowGraph:
    def __init__(self, function: Function) -> None:
        self.entry = function.blocks[0]
        self.blocks = {block.label: block for block in function.blocks}
        self.successors = {block: [self.blocks[label] for label in block.successors] for block in function.blocks}
        self.predecessors: defaultdict[Block, list[Block]] = defaultdict(list)
        for block, successors in self.successors.items():
            for successor in successors:
                self.predecessors[successor].append(block)

    def find_loops(self) -> dict[Block, set[Block]]:
        """Map the header of each loop to its blocks, those of nested loops included."""
        return {header: self._find_body(header, latches) for header, latches in self._find_back_edges().items()}

    def _find_body(self, header: Block, latches: list[Block]) -> set[Block]:
        return find_closure([header, *latches], lambda block: () if block is header else self.predecessors[block])

    def _find_back_edges(self) -> dict[Block, list[Block]]:
        """Map each loop header to its latches, by depth-first search."""
        latches = defaultdict(list)
        visited, path = {self.entry}, {self.entry: iter(self.successors[self.entry])}
        while path:
            block = next(reversed(path))
            successor = next(path[block], None)
            if successor is None:
                del path[block]
            elif successor in path:
                latches[successor].append(block)
            elif successor not in visited:
                visited.add(successor)
                path[successor] = iter(self.successors[successor])
        return latches

"""Inline checks for a block-aligned UB access of a few vectors, whose kind is known when the routine is generated.

They only prove that an access is correct. If they fail, the caller takes a general path, which reports the fault.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ascsim import ir
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.pipe_races import access_history, timestamps, ub_fast_path
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.state.block_addresses import count_blocks, get_block_index
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.target.memory_spaces import MemorySpace

MAX_CONTIGUOUS_BYTES = 8 * VL  # beyond this, `check_and_record_access` is faster
_ROW_BLOCKS = VL // BLOCK


@dataclass(frozen=True)
class ShortAccess:
    """Rows of `row_bytes` (1 to 256) every `stride` bytes, cut off `span` bytes after `pointer`. Rows are disjoint."""

    kind: AccessKind
    pointer: ir.Value
    span: ir.Value
    row_bytes: ir.Value | int = VL
    stride: ir.Value | int = VL

    def is_aligned_and_in_bounds(self) -> ir.Value:
        return (self.pointer % BLOCK == 0) & buffer_table.is_in_bounds(self.pointer, self.span)

    def is_race_free_and_defined(self) -> ir.Value:
        """Test an access that is aligned and in bounds. Only a read must be defined."""
        if not is_checking_enabled():
            return ir.const(ir.boolean, 1)
        begin, undefined = self.pointer.cast(ir.i32), ir.LocalVariable(ir.const(ir.u32[_ROW_BLOCKS], 0))
        if not self._is_write:
            for block, _, masks in self._iterate_rows():
                undefined.value |= get_core_state().shadow.undefined.vector(block, _ROW_BLOCKS) & masks
        blocks = get_block_index(begin), count_blocks(begin + self.span.cast(ir.i32))
        may_race = ub_fast_path.may_conflict(ir.const(ir.u32, self.kind.descriptor_bits), *blocks)
        return ~(may_race | undefined.value.any())

    def record(self) -> None:
        """Record an access that has passed both tests. Written bytes become defined."""
        if not is_checking_enabled():
            return
        access_class, words = self.kind.access_class, get_core_state().shadow.undefined
        epoch = access_history.advance_clock(access_class)
        for block, size, masks in self._iterate_rows():
            timestamps.record_prefix(access_class, epoch, block, size)
            if self._is_write:
                undefined = words.vector(block, _ROW_BLOCKS)
                with ir.if_then((undefined & masks).any()):
                    words[block] = undefined & ~masks

    @property
    def _is_write(self) -> bool:
        return self.kind.access_class.writes_to(MemorySpace.UB)

    def _iterate_rows(self) -> Iterator[tuple[ir.Value, ir.Value, ir.Value]]:
        """Emit a loop that yields each row's first block, its size (i32), and the byte mask of each of its blocks."""
        for offset in ir.for_range(self.span, step=self.stride):
            size = ir.minimum(self.span - offset, self.row_bytes).cast(ir.i32)
            counts = ir.maximum(size - ir.const(ir.i32, range(0, VL, BLOCK)), 0).as_unsigned()
            masks = ir.select(counts >= BLOCK, ir.const(counts.type, -1), (1 << (counts % BLOCK)) - 1)
            yield ((self.pointer + offset).cast(ir.u32) // BLOCK).cast(ir.i32), size, masks

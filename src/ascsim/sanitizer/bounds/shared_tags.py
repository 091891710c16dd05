"""Buffers beyond the number of tags. Disjoint buffers that are far apart share a tag.

The tag's entry in `Buffers` caches one of them, and the others are spilled. An access to a spilled buffer misses the
fast path, and the slow path swaps in the buffer that is nearest to its pointer. A tag stays shared until the block
ends.
"""

from collections.abc import Iterator

from ascsim import ir
from ascsim.state.block_addresses import round_up_to_block
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.unified_buffer import (
    BUFFER_FIELDS,
    FIRST_TAG,
    MAX_SPILLED_BUFFERS,
    TAG_COUNT,
    UNTAGGED,
    SpilledBuffer,
)


def _iterate_spilled() -> Iterator[SpilledBuffer[ir.Value]]:
    for index in ir.for_range(get_core_state().buffers.spilled_count):
        yield get_core_state().shadow.spilled_buffers[index]


def _get_gap(begin: ir.Value, size: ir.Value, other_begin: ir.Value, other_end: ir.Value) -> ir.Value:
    """Return the i32 distance in bytes between a buffer and a range; negative if they overlap."""
    end = round_up_to_block(begin + size).cast(ir.i32)
    return ir.maximum(begin.cast(ir.i32) - other_end.cast(ir.i32), other_begin.cast(ir.i32) - end)


def _swap_entry(spilled: SpilledBuffer[ir.Value]) -> None:
    for name in BUFFER_FIELDS:
        column, value = getattr(get_core_state().buffers, name), getattr(spilled, name)
        setattr(spilled, name, column[spilled.tag])
        column[spilled.tag] = value


def is_shared(tag: ir.Value) -> ir.Value:
    result: ir.Value = ((get_core_state().buffers.shared >> tag) & 1) != 0
    return result


@ir.out_of_line(ir.u64, ir.u32, attributes="cold")
def swap_in_nearest(tag: ir.Value, address: ir.Value) -> None:
    """Make the entry of `tag` describe the one of its buffers that is nearest to `address`."""
    buffers = get_core_state().buffers
    for spilled in _iterate_spilled():
        with ir.if_then(spilled.tag == tag):
            cached_gap = _get_gap(buffers.begin[tag], buffers.size[tag], address, address + 1)
            with ir.if_then(_get_gap(spilled.begin, spilled.size, address, address + 1) < cached_gap):
                _swap_entry(spilled)


def swap_in_equal(address: ir.Value, size: ir.Value) -> None:
    """Swap in the spilled buffer with exactly this `address` and `size`, if there is one."""
    for spilled in _iterate_spilled():
        with ir.if_then((spilled.begin == address) & (spilled.size == size)):
            _swap_entry(spilled)


@ir.out_of_line(ir.u32, ir.u32, returns=ir.u64, attributes="cold")
def share_tag(begin: ir.Value, end: ir.Value) -> ir.Value:
    """Spill the entry of the tag whose buffers are farthest from `begin` to `end`, and return that tag.

    Return UNTAGGED if every tag has a buffer that overlaps or adjoins the range, or if the spill table is full.
    """
    buffers, gaps = get_core_state().buffers, ir.allocate_stack_bytes(4 * TAG_COUNT)
    ir.store(
        gaps, _get_gap(buffers.begin.vector(), buffers.size.vector(), begin.splat(TAG_COUNT), end.splat(TAG_COUNT))
    )
    for spilled in _iterate_spilled():
        gap = _get_gap(spilled.begin, spilled.size, begin, end)
        ir.store(gaps + 4 * spilled.tag, ir.minimum(ir.load(ir.i32, gaps + 4 * spilled.tag), gap))
    best_tag, best_gap = ir.LocalVariable(UNTAGGED), ir.LocalVariable(ir.const(ir.i32, 0))
    for tag in ir.for_range(TAG_COUNT, start=FIRST_TAG):
        gap = ir.load(ir.i32, gaps + 4 * tag)
        with ir.if_then((gap > best_gap.value) & (buffers.spilled_count < MAX_SPILLED_BUFFERS)):
            best_tag.value, best_gap.value = tag, gap
    with ir.if_then(best_tag.value != UNTAGGED):
        spilled = get_core_state().shadow.spilled_buffers[buffers.spilled_count]
        spilled.tag = best_tag.value
        _swap_entry(spilled)
        buffers.spilled_count += 1
        buffers.shared |= 1 << best_tag.value
    return best_tag.value

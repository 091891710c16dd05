"""The footprint of a VF: the bytes of UB that it reads and writes, as a dry run reports them."""

from ascsim import ir
from ascsim.sanitizer.bounds import buffer_table
from ascsim.state import byte_mask, tagged_pointer
from ascsim.state.block_addresses import get_block_index
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unified_buffer import FIRST_TAG, UB_BLOCK_COUNT, UB_BYTES, USABLE_BYTES

_VECTOR_WIDTH = 16  # blocks; an unaligned register covers 9


def clear_footprint() -> None:
    footprint = get_core_state().summaries.footprint
    with ir.if_then(footprint.first < footprint.stop):
        for masks in (footprint.input_masks, footprint.written_masks):
            ir.fill(masks.address(footprint.first), 0, ((footprint.stop - footprint.first) * 4).cast(ir.u64))
    footprint.first, footprint.stop, footprint.tags, footprint.is_outside_ub = UB_BLOCK_COUNT, 0, 0, 0


@ir.out_of_line(ir.u64, byte_mask.BYTE_MASK_TYPE, ir.u32)
def add_access(pointer: ir.Value, active_bytes: ir.Value, is_write: ir.Value) -> None:
    """Add the `active_bytes` of the 256 bytes from `pointer` to the footprint."""
    footprint, buffers = get_core_state().summaries.footprint, get_core_state().buffers
    address, tag = tagged_pointer.get_ub_offset(pointer), buffer_table.get_pointer_tag(pointer)
    with ir.if_then(~active_bytes.any()):
        ir.ret()
    # Whether an untagged write to the reserved part of UB is reported depends on the earlier ones.
    is_reserved = (tag < FIRST_TAG) & (address + byte_mask.get_bit_length(active_bytes) > USABLE_BYTES)
    with ir.if_unlikely((address.as_unsigned() >= UB_BYTES) | (is_reserved & (is_write != 0))):
        footprint.is_outside_ub = 1
        ir.ret()
    block = get_block_index(address).cast(ir.i32)
    footprint.first = ir.minimum(footprint.first, block)
    footprint.stop = ir.maximum(footprint.stop, block + VL // BLOCK + 1)
    if not is_checking_enabled():
        return
    footprint.tags |= 1 << tag
    written = footprint.written_masks.vector(block, _VECTOR_WIDTH)
    with ir.if_else(is_write != 0) as otherwise:
        footprint.written_masks[block] = written | byte_mask.align_to_blocks(active_bytes, address)
        otherwise()
        # A byte outside the buffer is undefined whatever its shadow is.
        begin, end = (bound[tag].cast(ir.i64) - address for bound in (buffers.begin, buffers.end))
        inside = byte_mask.make_prefix_mask(end) & ~byte_mask.make_prefix_mask(begin)
        read_bytes = ir.select(buffers.size[tag] != 0, active_bytes & inside, active_bytes)
        inputs = byte_mask.align_to_blocks(read_bytes, address) & ~written
        footprint.input_masks[block] = footprint.input_masks.vector(block, _VECTOR_WIDTH) | inputs

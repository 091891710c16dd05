"""Counting and logging of the current step's memory accesses. Addresses are not yet bounds-checked here."""

from ascsim import ir
from ascsim.probes import bank_conflicts, counters, trace_log
from ascsim.state import byte_mask
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.pipe_order import CORE_KIND
from ascsim.state.layout.probes import TraceEvent
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unified_buffer import UB_BLOCK_COUNT
from ascsim.target.access_classes import AccessClass, make_class_set
from ascsim.target.memory_spaces import MemorySpace

_OFFSETS_PER_ENTRY = BLOCK // 4
_UB_WRITING_CLASSES = make_class_set(CORE_KIND.get_writing_classes(MemorySpace.UB))


def count_set_bits(mask: ir.Value) -> ir.Value:
    return ir.reduce("add", ir.intrinsic("ctpop", mask))


def _is_write(access_class: ir.Value) -> ir.Value:
    return ((_UB_WRITING_CLASSES >> access_class) & 1) != 0


def _count_bytes(memory: str, size: ir.Value, is_write: ir.Value) -> None:
    counters.increment_counter(f"{memory}_written", ir.select(is_write, size, 0))
    counters.increment_counter(f"{memory}_read", ir.select(is_write, 0, size))


def _get_block_index(pointer: ir.Value) -> ir.Value:
    return pointer.cast(ir.u32).cast(ir.u64) // BLOCK


@ir.out_of_line(ir.u64, ir.u64)
def mark_bytes_written(pointer: ir.Value, size: ir.Value) -> None:
    """Mark `size` UB bytes at `pointer` as used and possibly modified."""
    begin = _get_block_index(pointer)
    end = ir.minimum(begin + (pointer % BLOCK + size + BLOCK - 1) // BLOCK, UB_BLOCK_COUNT)
    with ir.if_then(begin < end):
        counters.mark_blocks_used(begin, end)
        trace_log.mark_blocks_changed(begin, end)


def _begin_block_access(
    pointer: ir.Value, stride: ir.Value | int, active_bytes: ir.Value, access_class: ir.Value
) -> ir.Value:
    """Log and count an access, and return a boolean per block: whether it is active. Emit a return if none is."""
    with ir.if_unlikely(trace_log.is_recording()):
        trace_log.add_entry(TraceEvent.BLOCKS, active_bytes, detail=access_class, address=pointer, stride=stride)
    with ir.if_then(~active_bytes.any()):
        ir.ret()
    _count_bytes("ub", count_set_bits(active_bytes), _is_write(access_class))
    return active_bytes.bitcast(ir.u32) != 0


@ir.out_of_line(ir.u64, byte_mask.BYTE_MASK_TYPE, ir.u32)
def record_contiguous_access(pointer: ir.Value, active_bytes: ir.Value, access_class: ir.Value) -> None:
    used = _begin_block_access(pointer, BLOCK, active_bytes, access_class).bitcast(ir.u8).cast(ir.u16)
    size = VL - ir.count_leading_zeros(active_bytes.bitcast(ir.unsigned(VL))).cast(ir.u64)
    spanned_blocks = (1 << ((pointer % BLOCK + size + BLOCK - 1) // BLOCK).cast(ir.u16)) - 1
    bank_conflicts.record_consecutive_blocks(
        _get_block_index(pointer),
        ir.select(pointer % BLOCK == 0, used, spanned_blocks),
        _is_write(access_class),
        ir.const(ir.u64, 1),
    )
    with ir.if_then(_is_write(access_class)):
        mark_bytes_written(pointer, size)


@ir.out_of_line(ir.u64, ir.u64, byte_mask.BYTE_MASK_TYPE, ir.u32)
def record_strided_access(pointer: ir.Value, stride: ir.Value, active_bytes: ir.Value, access_class: ir.Value) -> None:
    used = _begin_block_access(pointer, stride, active_bytes, access_class)
    bank_conflicts.record_strided_blocks(_get_block_index(pointer), stride // BLOCK, used, _is_write(access_class))
    with ir.if_then(_is_write(access_class)):
        for index in ir.for_each_set_bit(used.bitcast(ir.u8)):
            mark_bytes_written(pointer + index.cast(ir.u64) * stride, BLOCK)


@ir.out_of_line(ir.u64, ir.u64, ir.u64, byte_mask.BYTE_MASK_TYPE, ir.u32)
def record_indexed_access(
    pointer: ir.Value, element_bytes: ir.Value, lanes: ir.Value, active_bytes: ir.Value, access_class: ir.Value
) -> None:
    """Record a gather or scatter whose offsets are in `shadow.offsets`."""
    offsets, subbanks = get_core_state().shadow.offsets, bank_conflicts.SubbankAccesses(VL)
    with ir.if_unlikely(trace_log.is_recording()):
        trace_log.add_entry(
            TraceEvent.PIECES, active_bytes, detail=access_class, address=pointer, size=element_bytes, count=lanes
        )
        for lane in ir.for_range(lanes, step=_OFFSETS_PER_ENTRY):
            trace_log.add_entry(TraceEvent.OFFSETS, offsets.vector(lane, _OFFSETS_PER_ENTRY))
    _count_bytes("ub", count_set_bits(active_bytes), _is_write(access_class))
    for lane in ir.for_range(lanes):
        with ir.if_then(((active_bytes[lane * element_bytes // 64] >> (lane * element_bytes % 64)) & 1) != 0):
            address = pointer + offsets[lane].cast(ir.u64)
            subbanks.add_address(address)
            with ir.if_then(_is_write(access_class)):
                mark_bytes_written(address, element_bytes)
    subbanks.count_conflicts()


@ir.out_of_line(ir.u64, ir.u64, ir.u32)
def record_ub_range(pointer: ir.Value, size: ir.Value, access_class: ir.Value) -> None:
    with ir.if_then(size == 0):
        ir.ret()
    with ir.if_unlikely(trace_log.is_recording()):
        trace_log.add_rows(TraceEvent.UB_ROWS, access_class, pointer, size, _is_write(access_class))
    _count_bytes("ub", size, _is_write(access_class))
    with ir.if_then(
        (get_core_state().probes.banks.per_repeat != 0)
        & ((access_class == AccessClass.VEC_LOAD) | (access_class == AccessClass.VEC_STORE))
    ):
        used = (1 << ((ir.minimum(size, VL) + BLOCK - 1) // BLOCK).cast(ir.u16)) - 1
        bank_conflicts.record_consecutive_blocks(
            _get_block_index(pointer), used, _is_write(access_class), (size + VL - 1) // VL
        )
    with ir.if_then(_is_write(access_class)):
        mark_bytes_written(pointer, size)


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.u64, ir.u32, ir.boolean)
def record_gm_rows(
    address: ir.Value, size: ir.Value, stride: ir.Value, count: ir.Value, access_class: ir.Value, is_write: ir.Value
) -> None:
    _count_bytes("gm", size * count, is_write)
    with ir.if_unlikely(trace_log.is_recording()):
        for index in ir.for_range(count):
            trace_log.add_rows(TraceEvent.GM_ROWS, access_class, address + index * stride, size, is_write)


def record_lanes(active: ir.Value | int, total: ir.Value | int) -> None:
    counters.increment_counter("active_lanes", active)
    counters.increment_counter("lanes", total)
    with ir.if_unlikely(trace_log.is_recording()):
        trace_log.add_entry(TraceEvent.LANES, size=active, count=total)

"""Records a summary: its preconditions before an execution on the per-instruction path, and its effects after it."""

import ctypes
from collections.abc import Callable

from ascsim import ir
from ascsim.sanitizer.pipe_races import timestamps
from ascsim.sanitizer.pipe_races.access_history import get_record
from ascsim.sanitizer.pipe_races.epochs import (
    get_history_index,
    get_sequence_number,
    get_synchronized_epoch,
    is_partial,
)
from ascsim.sanitizer.vf_summaries.records import ORDERED_PAIRS, REGISTER_CLASSES, RecordKind, get_payload_address
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.layout.compiled_vf import BlockShadow, SummaryHeader, SummaryRecord
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.shadow_memory import EPOCH_STEP, HISTORY_LENGTH
from ascsim.state.layout.unified_buffer import UB_BLOCK_COUNT, USABLE_BYTES
from ascsim.target.access_classes import AccessClass

# Per block: an input, an output, and for each class a timestamp and byte epochs. The rest is under 64 KiB.
MAX_SUMMARY_BYTES = UB_BLOCK_COUNT * 400 + (1 << 16)
MAX_EPOCHS_PER_VF = 1 << 24
# A gather or scatter changes the form of the timestamps up to this many blocks beyond its footprint.
_SPLIT_MARGIN = 16


def _append_record(kind: int, first: ir.Operand, stop: ir.Operand = 0, payload_size: ir.Value | int = 0) -> ir.Value:
    """Append a record to the summary, and return the address of its payload."""
    cache = get_core_state().summaries
    record = SummaryRecord[ir.Value].view_at(cache.cursor)
    size = ir.coerce(ir.u32, payload_size + ctypes.sizeof(SummaryRecord))
    record.kind, record.size = kind, size
    record.first, record.stop = ir.coerce(ir.i32, first), ir.coerce(ir.i32, stop)
    cache.cursor += size.cast(ir.u64)
    return get_payload_address(record)


def _scan_runs(
    first: ir.Value,
    stop: ir.Value,
    visit_block: Callable[[ir.Value], ir.Value],
    append_run: Callable[[ir.Value, ir.Value], object],
) -> None:
    """Call `append_run(first, stop)` for each maximal run of blocks for which `visit_block` returns true."""
    start = ir.LocalVariable(first)
    for block in ir.for_range(stop + 1, start=first):
        is_in_run = ir.LocalVariable(False, ir.boolean)
        with ir.if_then(block < stop):
            is_in_run.value = visit_block(block)
        with ir.if_then(~is_in_run.value):
            with ir.if_then(start.value < block):
                append_run(start.value, block)
            start.value = block + 1


def _record_definedness(get_mask: Callable[[ir.Value], ir.Value], run_kind: RecordKind, block_kind: RecordKind) -> None:
    """Record the shadow of the bytes that `get_mask(block)` selects."""
    shadow, footprint = get_core_state().shadow, get_core_state().summaries.footprint

    def visit_block(block: ir.Value) -> ir.Value:
        mask = get_mask(block)
        is_defined: ir.Value = (mask != 0) & (shadow.undefined[block] == 0)
        with ir.if_then((mask != 0) & ~is_defined):
            payload = BlockShadow[ir.Value].view_at(_append_record(block_kind, block, 0, ctypes.sizeof(BlockShadow)))
            is_input = block_kind is RecordKind.BLOCK_INPUT
            payload.mask = footprint.input_masks[block] if is_input else mask
            payload.undefined, payload.origin = shadow.undefined[block] & payload.mask, shadow.origins[block]
        return is_defined

    _scan_runs(footprint.first, footprint.stop, visit_block, lambda *run: _append_record(run_kind, *run))


def record_preconditions() -> None:
    """Append the preconditions of the footprint at the cursor, and note the state that the effects are relative to."""
    if not is_checking_enabled():
        return
    core = get_core_state()
    cache, footprint, buffers = core.summaries, core.summaries.footprint, core.buffers
    for tag in ir.for_each_set_bit(footprint.tags):
        payload = _append_record(RecordKind.BUFFER, tag.cast(ir.i32), 0, 12)
        for index, field in enumerate((buffers.begin, buffers.end, buffers.size)):
            ir.store(payload + 4 * index, field[tag])

    def get_input_mask(block: ir.Value) -> ir.Value:
        # The other bytes of a partly written block keep their shadow, which the output records describe.
        written = footprint.written_masks[block]
        return footprint.input_masks[block] | ir.select(written != 0, ~written, 0)

    _record_definedness(get_input_mask, RecordKind.DEFINED_INPUT, RecordKind.BLOCK_INPUT)
    for index, access_class in enumerate(REGISTER_CLASSES):
        cache.start_clocks[index] = core.shadow.clocks[access_class]
    # A partial mask before the VF's first load marks the preceding load, which may already be marked.
    history_index = get_history_index(cache.start_clocks[0])
    cache.previous_masked_epoch = core.shadow.masked_load_epochs[history_index]
    core.shadow.masked_load_epochs[history_index] = -1


def record_effects(header: SummaryHeader[ir.Value]) -> ir.Value:
    """Append the changes to the shadow state since `record_preconditions`. Return whether the summary is valid."""
    core = get_core_state()
    cache, footprint = core.summaries, core.summaries.footprint
    header.dirty_end = ir.minimum(footprint.stop * BLOCK, USABLE_BYTES).as_unsigned()
    if not is_checking_enabled():
        return ir.const(ir.boolean, 1)
    header.is_past_data = core.ub.is_past_data
    load_epochs, store_epochs = (
        core.shadow.clocks[access_class] - cache.start_clocks[index]
        for index, access_class in enumerate(REGISTER_CLASSES)
    )
    header.load_epochs, header.store_epochs = load_epochs, store_epochs
    is_valid: ir.Value = (core.vf.has_fault == 0) & (core.pending_stores.taken == 0)
    is_valid &= (cache.may_depend_on_data & core.vf.has_data_dependent_shadow) == 0
    is_valid &= ir.maximum(load_epochs.as_unsigned(), store_epochs.as_unsigned()) < MAX_EPOCHS_PER_VF
    with ir.if_then(is_valid):
        _record_definedness(
            lambda block: footprint.written_masks[block], RecordKind.DEFINED_OUTPUT, RecordKind.BLOCK_OUTPUT
        )
        for index, access_class in enumerate(REGISTER_CLASSES):
            _record_timestamps(index, access_class)
            _record_sites(index, access_class)
        _record_masked_loads()
        payload = _append_record(RecordKind.LOCAL_ORDER, 0, 0, 4 * len(ORDERED_PAIRS))
        for number, (access_class, index) in enumerate(ORDERED_PAIRS):
            epoch = get_synchronized_epoch(access_class, REGISTER_CLASSES[index])
            ir.store(payload + 4 * number, epoch - cache.start_clocks[index])
    masked_epochs, history_index = core.shadow.masked_load_epochs, get_history_index(cache.start_clocks[0])
    with ir.if_then(masked_epochs[history_index] == -1):
        masked_epochs[history_index] = cache.previous_masked_epoch
    return is_valid


def _record_timestamps(index: int, access_class: AccessClass) -> None:
    cache, block_timestamps = get_core_state().summaries, get_core_state().shadow.timestamps[access_class]
    start_clock = cache.start_clocks[index]

    def visit_block(block: ir.Value) -> ir.Value:
        is_accessed: ir.Value = block_timestamps[block] > start_clock
        with ir.if_then(is_accessed & is_partial(block_timestamps[block])):
            epochs = ir.maximum(timestamps.load_byte_epochs(access_class, block) - start_clock, 0)
            ir.store(_append_record(RecordKind.BYTE_EPOCHS + index, block, 0, epochs.type.size), epochs)
        return is_accessed

    def append_run(first: ir.Value, stop: ir.Value) -> None:
        payload = _append_record(RecordKind.TIMESTAMPS + index, first, stop, (stop - first) * 4)
        for block in ir.for_range(stop, start=first):
            ir.store(payload + (block - first).cast(ir.u64) * 4, block_timestamps[block] - start_clock)

    first, stop = cache.footprint.first - _SPLIT_MARGIN, cache.footprint.stop + _SPLIT_MARGIN
    _scan_runs(ir.maximum(first, 0), stop, visit_block, append_run)


def _record_sites(index: int, access_class: AccessClass) -> None:
    start_clock = get_core_state().summaries.start_clocks[index]
    stop = get_sequence_number(get_core_state().shadow.clocks[access_class] - start_clock) + 1
    first = ir.maximum(stop - HISTORY_LENGTH, 1)
    payload = _append_record(RecordKind.SITES + index, first, stop, (stop - first) * 8)
    for number in ir.for_range(stop, start=first):
        site = get_record(access_class, start_clock + number * EPOCH_STEP).site
        ir.store(payload + (number - first).cast(ir.u64) * 8, site)


def _record_masked_loads() -> None:
    cache, shadow = get_core_state().summaries, get_core_state().shadow
    start_clock, payload = cache.start_clocks[0], cache.cursor + ctypes.sizeof(SummaryRecord)
    count = ir.LocalVariable(0, ir.i32)
    for epoch in ir.for_range(shadow.clocks[AccessClass.VEC_LOAD] + 1, start=start_clock, step=EPOCH_STEP):
        with ir.if_then(shadow.masked_load_epochs[get_history_index(epoch)] == epoch):
            ir.store(payload + count.value.cast(ir.u64) * 4, epoch - start_clock)
            count.value += 1
    _append_record(RecordKind.MASKED_LOADS, 0, count.value, count.value * 4)

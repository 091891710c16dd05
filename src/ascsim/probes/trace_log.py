"""The trace log. It is delta-encoded: a cell is logged only if it differs from its last logged value."""

from ascsim import ir
from ascsim.probes import collector
from ascsim.state.emit_context import emit_upcall, get_core_state, is_checking_enabled
from ascsim.state.layout.probes import (
    BUFFER_CELLS,
    CACHED_REGISTER_CELLS,
    CELL_BYTES,
    ENTRY_BYTES,
    MAX_LOG_ENTRIES,
    REGISTER_CELLS,
    LogEntry,
    TraceEvent,
    TraceLimits,
)
from ascsim.state.layout.registers import BLOCK, UNINITIALIZED_BYTE, MaskSlot, RegisterSlot
from ascsim.state.layout.unified_buffer import FIRST_TAG, TAG_COUNT, UB_BLOCK_COUNT

BEFORE, AFTER = 0, 1
_CELL = ir.u64[BLOCK // 8]
_MAX_ROW_STRIDE = 1 << 31


def is_recording() -> ir.Value:
    recording: ir.Value = get_core_state().probes.is_recording != 0
    return recording


def get_limits() -> TraceLimits[ir.Value]:
    return TraceLimits[ir.Value].view_at(get_core_state().probes.limits_address)


@ir.out_of_line(ir.u16, returns=ir.u64)
def _allocate_entry(event: ir.Value) -> ir.Value:
    probes = get_core_state().probes
    with ir.if_unlikely(probes.logged == MAX_LOG_ENTRIES):
        emit_upcall(collector.flush_log)
    entry = probes.log[probes.logged]
    ir.store(ir.address_of(entry), ir.const(ir.u64[8], 0))
    entry.event = event
    probes.logged += 1
    get_limits().bytes -= ir.select(event == TraceEvent.CELL, ir.const(ir.i64, CELL_BYTES), ENTRY_BYTES)
    return ir.address_of(entry)


def add_entry(event: TraceEvent, data: ir.Value | None = None, **fields: ir.Value | int) -> None:
    entry = LogEntry[ir.Value].view_at(_allocate_entry(int(event)))
    for name, value in fields.items():
        setattr(entry, name, value.cast(getattr(entry, name).type) if isinstance(value, ir.Value) else int(value))
    if data is not None:
        ir.store(entry.data.address(), data)


def add_rows(event: TraceEvent, access_class: ir.Value, address: ir.Value, size: ir.Value, is_write: ir.Value) -> None:
    """Log one row, or extend the last entry if the row continues its stride."""
    probes = get_core_state().probes
    last = probes.log[ir.maximum(probes.logged, 1) - 1]
    is_mergeable = (probes.logged != 0) & (last.event == event) & (last.detail == access_class.cast(ir.u16))
    is_mergeable &= (last.size.cast(ir.u64) == size) & (last.extra == is_write.cast(ir.u32))
    distance = (address - last.address).cast(ir.i64)
    stride = ir.select(last.count == 1, distance, last.stride)
    # Do not merge the operands of a tensor-level instruction, or rows of different buffers.
    is_mergeable &= (probes.banks.per_repeat == 0) & (stride > 0) & (stride < _MAX_ROW_STRIDE)
    with ir.if_else(is_mergeable & (distance == stride * last.count.cast(ir.i64))) as otherwise:
        last.stride, last.count = stride, last.count + 1
        otherwise()
        add_entry(event, detail=access_class, address=address, size=size, count=1, extra=is_write)


@ir.out_of_line(ir.u32, ir.u32, _CELL, ir.u32, ir.u16, ir.boolean)
def _add_cell(
    cache_index: ir.Value, key: ir.Value, data: ir.Value, undefined: ir.Value, phase: ir.Value, is_default: ir.Value
) -> None:
    """Log a cell if it changed. `is_default` means that the trace page assumes this value for a cell never logged."""
    probes = get_core_state().probes
    last_logged = probes.last_logged_values[cache_index]
    differs = (ir.load(_CELL, last_logged.data.address()) ^ data).any() | (last_logged.undefined != undefined)
    with ir.if_then(ir.select((last_logged.epoch == probes.epoch) & (last_logged.key == key), differs, ~is_default)):
        ir.store(last_logged.data.address(), data)
        last_logged.undefined, last_logged.key, last_logged.epoch = undefined, key, probes.epoch
        add_entry(TraceEvent.CELL, data, address=key, extra=undefined, detail=phase)


def _add_register_cell(address: ir.Value, undefined: ir.Value | int, phase: ir.Value) -> None:
    key = address.cast(ir.u32) | REGISTER_CELLS
    _add_cell(
        key // BLOCK % CACHED_REGISTER_CELLS + (UB_BLOCK_COUNT + TAG_COUNT),
        key,
        ir.load(_CELL, address),
        undefined,
        phase,
        0,
    )


@ir.out_of_line(ir.u64, ir.u16)
def add_register(address: ir.Value, phase: ir.Value) -> None:
    slot = RegisterSlot[ir.Value].view_at(address)
    for index in ir.for_range(slot.data.length // BLOCK):
        undefined = ir.load(ir.u32, slot.undefined.address() + 4 * index) if is_checking_enabled() else 0
        _add_register_cell(address + index * BLOCK, undefined, phase)


@ir.out_of_line(ir.u64, ir.u16)
def add_mask(address: ir.Value, phase: ir.Value) -> None:
    """Log a mask register as two cells: its bits, then its shadow bits."""
    _add_register_cell(address, 0, phase)
    if is_checking_enabled():
        _add_register_cell(address + MaskSlot.undefined.offset, 0, phase)


def mark_blocks_changed(begin: ir.Value, end: ir.Value) -> None:
    """Mark UB blocks [`begin`, `end`) as possibly modified by this step."""
    probes = get_core_state().probes
    begin, end = begin.cast(ir.u32), end.cast(ir.u32)
    probes.changed_begin = ir.select(probes.changed_end == 0, begin, ir.minimum(probes.changed_begin, begin))
    probes.changed_end = ir.maximum(probes.changed_end, end)


@ir.out_of_line(ir.u16)
def add_ub_changes(phase: ir.Value) -> None:
    """Log the UB blocks that changed."""
    probes = get_core_state().probes
    for block in ir.for_range(probes.changed_end, start=probes.changed_begin):
        data = ir.load(_CELL, get_core_state().ub.host + block.cast(ir.u64) * BLOCK)
        undefined = get_core_state().shadow.undefined[block] if is_checking_enabled() else ir.const(ir.u32, 0)
        is_initial = (data.bitcast(ir.u8) == UNINITIALIZED_BYTE).all() & (undefined == -is_checking_enabled())
        _add_cell(block, block, data, undefined, phase, is_initial)
    probes.changed_begin = probes.changed_end = 0


@ir.out_of_line(ir.u16)
def add_buffer_changes(phase: ir.Value) -> None:
    buffers = get_core_state().buffers
    for tag in ir.for_range(ir.const(ir.u32, TAG_COUNT), start=FIRST_TAG):
        fields = (
            buffers.begin[tag],
            ir.maximum(buffers.size[tag].cast(ir.i32), 0),
            buffers.freed_site[tag] != 0,
            buffers.site[tag],
        )
        data = ir.const(_CELL, 0)
        for index, field in enumerate(fields):
            data = data.with_lane(index, field.cast(ir.u64))
        _add_cell(tag + BUFFER_CELLS, tag + BUFFER_CELLS, data, 0, phase, buffers.size[tag] == 0)

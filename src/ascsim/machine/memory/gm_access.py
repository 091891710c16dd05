"""Checked global memory accesses: bounds, pipe races, and the access log for races between cores."""

from ascsim import ir, probes
from ascsim.machine.memory import gm_cursors
from ascsim.machine.sync import serialization
from ascsim.sanitizer.bounds import write_check
from ascsim.sanitizer.bounds.global_provenance import is_allocated
from ascsim.sanitizer.core_races import access_log, pipe_waits
from ascsim.sanitizer.definedness import gm_shadow
from ascsim.sanitizer.definedness.ub_shadow import cast_to_size
from ascsim.sanitizer.messages import gm_bounds
from ascsim.sanitizer.pipe_races import gm_races
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.sanitizer.scalar_cache import cache_model
from ascsim.sanitizer.strided_ranges import StridedRange
from ascsim.state.emit_context import emit_fatal_upcall, get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.global_memory import ATOMIC, CACHED, SCALAR, WRITES
from ascsim.target.pipes import Pipe

_MIN_BULK_ROWS = 8


def check_and_record_access(
    address: ir.Value,
    size: ir.Value | int,
    pipe: Pipe,
    write: bool,
    atomic: bool | ir.Value = False,
    *,
    data: ir.Value | None = None,
    auto_sync: bool = False,
    cached: bool = False,
) -> None:
    """Check and record one row before it is accessed. Rows at a constant stride are merged into one range.

    Atomic accesses do not race with each other. An atomic read is a polling read: like a scalar atomic operation, it is
    ordered after the other cores' writes to its bytes.

    `data` is the host address of the bytes to be written; their checksum identifies cores that write equal values. If
    it is None, the bytes are read back later. For `auto_sync`, see `ub_access.check_and_record_access`.
    A `cached` access goes through the scalar data cache.
    """
    is_atomic = atomic.cast(ir.u32) if isinstance(atomic, ir.Value) else ir.const(ir.u32, atomic)
    access_flags = ((is_atomic != 0).cast(ir.u32) * ATOMIC) | (WRITES * write) | (SCALAR * (pipe == Pipe.S))
    access_flags |= CACHED * cached
    descriptor = AccessKind.from_pipe(pipe, write, auto_sync=auto_sync).descriptor_bits
    serialization.track_polling(address, cast_to_size(size), write)
    check_and_record_dynamic_access(address, cast_to_size(size), descriptor, access_flags, 0 if data is None else data)


@ir.out_of_line(ir.u64, ir.u64, ir.u32, ir.u32, ir.u64)
def check_and_record_dynamic_access(
    address: ir.Value, size: ir.Value, descriptor: ir.Value, access_flags: ir.Value, data: ir.Value
) -> None:
    """As `check_and_record_access`, for an access `descriptor` that is known only at run time."""
    with ir.if_then(size == 0):
        ir.ret()
    probes.record_gm_range(address, size, descriptor, access_flags)
    check_bounds(address, size, access_flags)
    if is_checking_enabled():
        gm_cursors.age_cursors(access_flags, data)
        gm_races.check_and_record_access(address, size, descriptor, access_flags)
        with ir.if_then(gm_shadow.has_regions()):
            gm_shadow.check_and_record_access(address, size, access_flags)
        with ir.if_then(get_core_state().gm.logging != 0):
            with ir.if_then((data == 0) & ((access_flags & (WRITES | ATOMIC)) == WRITES)):
                serialization.wait_for_earlier_blocks()  # otherwise the read-back could return another core's bytes
            access_log.log_access(address, size, access_flags | pipe_waits.get_access_flag(descriptor), data)
        cache_model.check_and_record_access(address, size, access_flags)


def check_bounds(address: ir.Value, size: ir.Value, access_flags: ir.Value) -> None:
    """Check that an access lies in its allocation, and that a write is allowed."""
    with ir.if_unlikely(~is_allocated(address, size)):
        with ir.if_then(~is_allocated(address, size, get_core_state().gm.redzone_bytes)):
            emit_fatal_upcall(gm_bounds.raise_out_of_bounds, address, size, access_flags & WRITES)
        report_once(gm_bounds.report_overrun, address, size, access_flags & WRITES)
    with ir.if_then((access_flags & WRITES) != 0):
        write_check.check_write(address, size)


def check_and_record_rows(rows: StridedRange, source_data: tuple[ir.Value, ir.Value] | None = None) -> None:
    """Check and record the `rows` of a copy, usually at the cost of one row.

    For a write, `source_data` is the host address and the stride of the source.
    """
    gm, (address, size, stride, count) = get_core_state().gm, rows
    pipe, is_write = (Pipe.MTE3, True) if source_data else (Pipe.MTE2, False)
    access_class = AccessKind.from_pipe(pipe, is_write).access_class
    is_bulk = ir.LocalVariable((count >= _MIN_BULK_ROWS) & (stride.cast(ir.i64) > size.cast(ir.i64)))
    with ir.if_then(is_bulk.value):
        is_bulk.value = is_allocated(address, rows.end - address) & ~gm_races.may_conflict(rows, access_class, is_write)
        is_bulk.value &= ~cache_model.may_conflict(address, rows.end, is_write)
        with ir.if_then(is_bulk.value):  # the first row starts new ranges, which are extended below
            gm.extensible_rings = 0
            access_log.close_range()
    for row in ir.for_range(ir.select(is_bulk.value, 1, count)):
        check_and_record_access(
            address + row * stride,
            size,
            pipe,
            is_write,
            data=source_data[0] + row * source_data[1] if source_data else None,
        )
    with ir.if_then(is_bulk.value):
        serialization.track_polling(address, rows.end - address, is_write)
        if source_data:
            write_check.check_write(address, rows.end - address)
        probes.record_gm_rows(address + stride, size, stride, count - 1, access_class, is_write)
        if is_checking_enabled():
            gm_races.extend_last_range(rows, access_class)
            if source_data:
                gm_shadow.mark_rows_defined(rows)
            with ir.if_then(gm.logging != 0):
                access_log.extend_last_range(rows, source_data)

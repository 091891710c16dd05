"""Races on the tail of a load that extends past its data. They are reported only if the racing bytes are used.

The end of a view or row is unknown. So if a load races with an earlier write, but not on its first byte, the racing
bytes become undefined and are not recorded as read; a use of them reports the race. A later write is not reported if it
starts above the start of the load and a partial mask followed that load.
"""

from ascsim import ir
from ascsim.sanitizer.pipe_races.epochs import get_history_index
from ascsim.state.block_addresses import get_block_index, get_block_offset
from ascsim.state.emit_context import get_call_site, get_core_state
from ascsim.state.layout.global_memory import ROW_HASH_MULTIPLIER
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.shadow_memory import (
    EPOCH_STEP,
    MAX_DEFERRED_RACES,
    ORIGIN_BLOCK_SHIFT,
    ORIGIN_CAUSE_SHIFT,
    READ_IN_RACE,
)
from ascsim.target.access_classes import AccessClass

_MAX_LOADS_BEFORE_MASK = 8


def _get_race_index() -> ir.Value:
    return ((get_call_site() * ROW_HASH_MULTIPLIER) >> 32) % MAX_DEFERRED_RACES


def record_access_start(address: ir.Value) -> None:
    """Record the start `address` of the current load or contiguous write."""
    get_core_state().shadow.current_access.begin = address.cast(ir.i32)


def record_partial_mask() -> None:
    """Record that an instruction masks off some lanes after the latest load."""
    epoch = get_core_state().shadow.clocks[AccessClass.VEC_LOAD]
    get_core_state().shadow.masked_load_epochs[get_history_index(epoch)] = epoch


def was_load_masked(epoch: ir.Value) -> ir.Value:
    """Return whether a partial mask followed the load at `epoch` within _MAX_LOADS_BEFORE_MASK loads."""
    is_masked = ir.LocalVariable(False, ir.boolean)
    for later_epoch in ir.for_range(epoch + EPOCH_STEP * _MAX_LOADS_BEFORE_MASK, start=epoch, step=EPOCH_STEP):
        is_masked.value |= get_core_state().shadow.masked_load_epochs[get_history_index(later_epoch)] == later_epoch
    return is_masked.value


def record_remaining_lanes(lane_count: ir.Value) -> None:
    """Record the `lane_count` of an UpdateMask. If it is 0, the following loads lie entirely past the data."""
    get_core_state().ub.is_past_data = (lane_count == 0).cast(ir.u32)


def excludes_first_byte(block: ir.Value, racing_bytes: ir.Value) -> ir.Value:
    first: ir.Value = get_core_state().shadow.current_access.begin
    return (block != get_block_index(first)) | (((racing_bytes >> get_block_offset(first).as_unsigned()) & 1) == 0)


def defer_race(
    conflicting_class: ir.Value, conflicting_site: ir.Value, block: ir.Value, racing_bytes: ir.Value
) -> None:
    """Record a deferred race on the `racing_bytes` (one bit per byte) of `block`."""
    access, record = get_core_state().shadow.current_access, get_core_state().shadow.deferred_races[_get_race_index()]
    start = (block * BLOCK).as_unsigned()
    with ir.if_then(access.has_deferred_race == 0):
        record.site, record.conflicting_site, record.conflicting_class = (
            get_call_site(),
            conflicting_site,
            conflicting_class,
        )
        record.begin, record.end = start + ir.count_trailing_zeros(racing_bytes), 0
    record.end = ir.maximum(record.end, start + BLOCK - ir.count_leading_zeros(racing_bytes))
    access.racing_bytes[block - get_block_index(access.begin)] |= racing_bytes
    access.has_deferred_race = get_core_state().vf.has_fault = 1


def mark_racing_bytes_undefined() -> None:
    """Mark the racing bytes of the load in `shadow.staging_register` as undefined, with the race as their origin."""
    access, staging_register = get_core_state().shadow.current_access, get_core_state().shadow.staging_register
    with ir.if_unlikely(access.has_deferred_race != 0):
        racing_bytes = ir.intrinsic(
            "fshr",
            access.racing_bytes.vector(1, VL // BLOCK),
            access.racing_bytes.vector(0, VL // BLOCK),
            access.begin.as_unsigned(),
        )
        staging_register.undefined[0] = staging_register.undefined.vector() | racing_bytes.bitcast(ir.u64)
        staging_register.origin = (
            get_call_site() | (_get_race_index() << ORIGIN_BLOCK_SHIFT) | (READ_IN_RACE << ORIGIN_CAUSE_SHIFT)
        )
        access.racing_bytes[0], access.has_deferred_race = ir.const(ir.u32[access.racing_bytes.length], 0), 0

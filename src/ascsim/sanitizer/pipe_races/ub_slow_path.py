"""The exact, byte-by-byte race check for UB. It runs for a block whose timestamp is unordered with an access."""

from ascsim import ir
from ascsim.sanitizer.messages import pipe_races
from ascsim.sanitizer.pipe_races import (
    access_descriptor,
    access_history,
    class_sets,
    deferred_races,
    timestamps,
    vector_clocks,
)
from ascsim.sanitizer.pipe_races.epochs import get_synchronized_epoch
from ascsim.state.block_addresses import count_blocks, get_block_index
from ascsim.state.emit_context import get_core_state
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.target.access_classes import AccessClass, make_class_set

_REGISTER_CLASSES = make_class_set((AccessClass.VEC_LOAD, AccessClass.VEC_STORE))


@ir.out_of_line(ir.u32, ir.u32, ir.i32, ir.u32, returns=ir.u32)
def check_races(descriptor: ir.Value, conflicting_class: ir.Value, block: ir.Value, mask: ir.Value) -> ir.Value:
    """Check the current access to the `mask` bytes of `block` against the accesses of `conflicting_class`.

    Return the bytes to record as accessed, which exclude those of a deferred race.
    """
    access_class = access_descriptor.get_access_class(descriptor)
    synchronized_epoch = get_synchronized_epoch(access_class, conflicting_class)
    epochs = ir.LocalVariable(
        ir.select(mask.bitcast(ir.boolean), timestamps.load_byte_epochs(conflicting_class, block), 0)
    )
    with ir.while_loop(lambda: (epochs.value > synchronized_epoch).any()):
        with ir.if_then(access_descriptor.is_auto_synchronized(descriptor)):
            access_descriptor.emit_auto_sync(conflicting_class)
            ir.ret(mask)
        epoch = ir.reduce("smax", epochs.value)
        overlapping_bytes = epochs.value == epoch
        is_ordered = ir.LocalVariable(
            _is_ordered_in_vf(access_class, conflicting_class, epoch, block, overlapping_bytes)
        )
        may_defer = access_descriptor.may_defer_races(descriptor)
        with ir.if_then(~is_ordered.value & may_defer & (conflicting_class == AccessClass.VEC_LOAD)):
            is_ordered.value = _overlaps_masked_tail(epoch)
        with ir.if_then(~is_ordered.value):
            racing_bytes = (epochs.value > synchronized_epoch).bitcast(ir.u32)
            is_tail = access_descriptor.continues_load(descriptor) | (get_core_state().ub.is_past_data != 0)
            is_tail |= deferred_races.excludes_first_byte(block, racing_bytes)
            with ir.if_then(may_defer & (access_class == AccessClass.VEC_LOAD) & is_tail):
                conflicting_site = access_history.get_recorded_site(conflicting_class, epoch)
                deferred_races.defer_race(conflicting_class, conflicting_site, block, racing_bytes)
                ir.ret(mask & ~racing_bytes)
            report_race(descriptor, conflicting_class, epoch, block, racing_bytes)
            ir.ret(mask)
        epochs.value = ir.select(overlapping_bytes, 0, epochs.value)
    return mask


def _is_ordered_in_vf(
    access_class: ir.Value, conflicting_class: ir.Value, epoch: ir.Value, block: ir.Value, overlapping_bytes: ir.Value
) -> ir.Value:
    """Return whether register dependencies order the current access after that of `conflicting_class` at `epoch`."""
    both_use_registers = class_sets.is_in_class_set(access_class, _REGISTER_CLASSES)
    both_use_registers &= class_sets.is_in_class_set(conflicting_class, _REGISTER_CLASSES)
    is_ordered = ir.LocalVariable(
        both_use_registers
    )  # an access that has left the history counts as ordered, with a warning
    with (
        ir.if_then(both_use_registers),
        ir.if_else(~access_history.is_in_history(conflicting_class, epoch)) as otherwise,
    ):
        access_history.report_history_limit()
        otherwise()
        opposite_class = ir.select(
            conflicting_class == AccessClass.VEC_LOAD, ir.const(ir.u32, AccessClass.VEC_STORE), AccessClass.VEC_LOAD
        )
        opposite_epochs = timestamps.load_byte_epochs(opposite_class, block)
        intervening_epoch = ir.reduce("smin", ir.select(overlapping_bytes, opposite_epochs, vector_clocks.MAX_EPOCH))
        is_ordered.value = access_history.is_ordered_by_registers(
            access_class, conflicting_class, epoch, intervening_epoch
        )
    return is_ordered.value


@ir.out_of_line(ir.i32, returns=ir.boolean)
def _overlaps_masked_tail(epoch: ir.Value) -> ir.Value | int:
    """Return whether the load at `epoch` starts below the current write, and was followed by a partial mask."""
    begin = get_core_state().shadow.current_access.begin
    for block in ir.for_range(count_blocks(begin), start=ir.maximum(get_block_index(begin - VL), 0)):
        is_before = ir.const(ir.i32, range(BLOCK)) < begin - block * BLOCK
        with ir.if_then((is_before & (timestamps.load_byte_epochs(AccessClass.VEC_LOAD, block) == epoch)).any()):
            ir.ret(deferred_races.was_load_masked(epoch))
    return 0


@ir.out_of_line(ir.u32, ir.u32, ir.i32, ir.i32, ir.u32, attributes="cold")
def report_race(
    descriptor: ir.Value, conflicting_class: ir.Value, epoch: ir.Value, block: ir.Value, racing_bytes: ir.Value
) -> None:
    """Report a race on the `racing_bytes` of `block`.

    Among the conflicting accesses, select the last in happens-before order, because synchronizing with it also orders
    the others.
    """
    access_class = access_descriptor.get_access_class(descriptor)
    reported_class, reported_epoch = ir.LocalVariable(conflicting_class), ir.LocalVariable(epoch)
    same_pipe_classes = class_sets.get_pipe_classes(class_sets.get_class_pipe(access_class)).cast(ir.u32)
    for other_class in ir.for_each_set_bit(access_descriptor.get_unordered_classes(descriptor) & ~same_pipe_classes):
        epochs = ir.select(racing_bytes.bitcast(ir.boolean), timestamps.load_byte_epochs(other_class, block), 0)
        latest_epoch = ir.reduce("smax", epochs)
        is_racing = latest_epoch > get_synchronized_epoch(access_class, other_class)
        with ir.if_then(
            is_racing & (get_synchronized_epoch(other_class, reported_class.value) >= reported_epoch.value)
        ):
            reported_class.value, reported_epoch.value = other_class, latest_epoch
    previous_site = access_history.get_recorded_site(reported_class.value, reported_epoch.value)
    begin = block * BLOCK + ir.count_trailing_zeros(racing_bytes).cast(ir.i32)
    arguments = access_class, reported_class.value, previous_site, begin
    report_once(pipe_races.report_ub_race, *arguments, related_site=previous_site, per_access=True)
    vector_clocks.suppress_follow_up_races(reported_class.value, access_class)
    with ir.if_then(access_class == AccessClass.VEC_LOAD):
        access_history.record_load_ordering(get_core_state().shadow.clocks[access_class])

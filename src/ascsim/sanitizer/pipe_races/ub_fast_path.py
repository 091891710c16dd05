"""The race check for UB, on the block timestamps in shadow memory.

An access is compared with the timestamps of its conflicting classes, and then recorded in those of its own class. A
timestamp later than the access's vector clock is a possible race, which `ub_slow_path.check_races` decides.
"""

import functools
import operator
from collections.abc import Iterable

from ascsim import ir
from ascsim.sanitizer.pipe_races import access_history, timestamps, ub_slow_path, vector_clocks
from ascsim.sanitizer.pipe_races.access_descriptor import (
    AccessKind,
    allow_deferred_races,
    get_access_class,
    get_unordered_classes,
    is_auto_synchronized,
    is_ub_write,
    remove_conflicting_class,
)
from ascsim.sanitizer.pipe_races.class_sets import SCALAR_CLASSES, is_in_class_set
from ascsim.sanitizer.pipe_races.epochs import get_sequence_number, get_synchronized_epoch, is_partial
from ascsim.sanitizer.pipe_races.timestamps import BLOCKS_PER_VECTOR
from ascsim.state.block_addresses import (
    count_blocks,
    get_block_index,
    get_block_offset,
    make_block_mask,
    round_down_to_block,
)
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.shadow_memory import get_padded_index
from ascsim.target.access_classes import AccessClass

BLOCK_MASKS_TYPE = ir.u32[BLOCKS_PER_VECTOR]  # one byte mask for each block of a vector register


def _is_load_dependency(block_timestamps: ir.Value, loads: ir.Value) -> ir.Value:
    """For `block_timestamps` of VEC_LOAD, return whether one load covered the block and is in `loads`."""
    # Select a half of `loads` first, so that the lanes stay 32 bits wide.
    load_number, word_bits = get_sequence_number(block_timestamps).as_unsigned(), ir.u32.bits
    word = ir.select((load_number & word_bits) != 0, (loads >> word_bits).cast(ir.u32), loads.cast(ir.u32))
    return (((word >> (load_number % word_bits)) & 1) != 0) & ~is_partial(block_timestamps)


def is_race_free_fast(kind: AccessKind, block: ir.Value, block_count: int, loads: ir.Value | None = None) -> ir.Value:
    """Return True if an access to `block_count` whole blocks cannot race. False is inconclusive.

    For a store in a VF, `loads` is the set of loads on which the stored value depends.
    """

    def load_timestamps(conflicting_class: AccessClass) -> ir.Value:
        return get_core_state().shadow.timestamps[conflicting_class].vector(block, block_count)

    is_unordered = {
        conflicting_class: load_timestamps(conflicting_class)
        > get_synchronized_epoch(kind.access_class, conflicting_class)
        for conflicting_class in kind.conflicting_classes
        if not conflicting_class.is_scalar  # the state has one flag for all scalar classes
    }
    has_conflict = ir.LocalVariable(functools.reduce(operator.or_, is_unordered.values()).any())
    if loads is not None:
        with ir.if_then(has_conflict.value):
            is_unordered[AccessClass.VEC_LOAD] &= ~_is_load_dependency(load_timestamps(AccessClass.VEC_LOAD), loads)
            has_conflict.value = functools.reduce(operator.or_, is_unordered.values()).any()
    return ~has_conflict.value & (get_core_state().pipes.has_unordered_scalar_access == 0)


def is_block_race_free(kind: AccessKind, block: ir.Value) -> ir.Value:
    block_timestamps, synchronized_clocks = (
        get_core_state().shadow.timestamps,
        get_core_state().pipes.synchronized_clocks[kind.access_class],
    )
    is_free: list[ir.Value] = [
        block_timestamps[conflicting_class][block] <= synchronized_clocks[conflicting_class]
        for conflicting_class in kind.conflicting_classes
    ]
    return functools.reduce(operator.and_, is_free)


def check_and_record_vector(
    descriptor: ir.Value, epoch: ir.Value, address: ir.Value, active_bytes: ir.Value, loads: ir.Value
) -> None:
    """Check and record an access to the `active_bytes` (a byte mask) of the 256 bytes from the i64 `address`."""
    shift, words = get_block_offset(address).cast(ir.u32), active_bytes.bitcast(ir.u32)
    masks = ir.intrinsic("fshl", words, words[range(-1, BLOCKS_PER_VECTOR - 1)], shift)
    _check_and_record_blocks(descriptor, epoch, get_block_index(address).cast(ir.i32), masks, loads)
    overflow_mask = ir.intrinsic("fshl", ir.const(ir.u32, 0), words[-1], shift)
    with ir.if_then(overflow_mask != 0):
        get_core_state().shadow.access_end = (
            round_down_to_block(address).cast(ir.u32) + VL + BLOCK - ir.count_leading_zeros(overflow_mask)
        )
        check_and_record_block(
            descriptor, epoch, get_block_index(address).cast(ir.i32) + BLOCKS_PER_VECTOR, overflow_mask
        )


@ir.out_of_line(ir.u32, ir.i32, ir.i32, BLOCK_MASKS_TYPE, ir.u64)
def _check_and_record_blocks(
    descriptor: ir.Value, epoch: ir.Value, block: ir.Value, masks: ir.Value, loads: ir.Value
) -> None:
    shadow, access_class, is_accessed = get_core_state().shadow, get_access_class(descriptor), masks != 0
    shadow.masks[0] = masks
    for conflicting_class in ir.for_each_set_bit(get_unordered_classes(descriptor)):
        block_timestamps = shadow.timestamps[conflicting_class].vector(block, BLOCKS_PER_VECTOR)
        is_unordered = is_accessed & (block_timestamps > get_synchronized_epoch(access_class, conflicting_class))
        with ir.if_then(is_unordered.any()):
            is_dependency = _is_load_dependency(
                block_timestamps, ir.select(conflicting_class == AccessClass.VEC_LOAD, loads, 0)
            )
            for index in ir.for_each_set_bit((is_unordered & ~is_dependency).bitcast(ir.u8).cast(ir.i32)):
                trailing_bytes = ir.count_leading_zeros(masks.bitcast(ir.unsigned(VL))).cast(ir.u32)
                shadow.access_end = block.as_unsigned() * BLOCK + VL - trailing_bytes
                shadow.masks[index] = ub_slow_path.check_races(
                    descriptor, conflicting_class, block + index, shadow.masks[index]
                )
    timestamps.record_masked_blocks(access_class, epoch, block, shadow.masks.vector())


def may_conflict(descriptor: ir.Value, first: ir.Value, stop: ir.Value) -> ir.Value:
    """Return whether a conflicting class has an unordered access to any block from `first` up to `stop`."""
    has_conflict = ir.LocalVariable(False, ir.boolean)
    for conflicting_class in ir.for_each_set_bit(get_unordered_classes(descriptor)):
        has_conflict.value |= timestamps.has_later_access(
            conflicting_class, first, stop, get_synchronized_epoch(get_access_class(descriptor), conflicting_class)
        )
    return has_conflict.value


@ir.out_of_line(ir.u32, ir.i32, ir.i32, ir.u32)
def check_and_record_block(descriptor: ir.Value, epoch: ir.Value, block: ir.Value, mask: ir.Value) -> None:
    """Check and record an access to the `mask` bytes of `block`."""
    block_timestamps, access_class, recorded_mask = (
        get_core_state().shadow.timestamps,
        get_access_class(descriptor),
        ir.LocalVariable(mask),
    )
    for conflicting_class in ir.for_each_set_bit(get_unordered_classes(descriptor)):
        with ir.if_unlikely(
            block_timestamps[conflicting_class][block] > get_synchronized_epoch(access_class, conflicting_class)
        ):
            recorded_mask.value = ub_slow_path.check_races(descriptor, conflicting_class, block, recorded_mask.value)
    with ir.if_then(~is_auto_synchronized(descriptor)):
        timestamps.record_block(access_class, epoch, block, recorded_mask.value)


def exclude_own_class(
    descriptor: ir.Value, access_class: AccessClass, addresses: Iterable[ir.Value], size: int
) -> ir.Value:
    """Remove `access_class` from the conflict set unless it has an unordered access at one of `addresses`.

    Each element has `size` bytes, and its block must already be split into per-byte epochs.
    """
    latest_epoch = ir.LocalVariable(ir.const(ir.i32[size], 0))
    with ir.if_then(is_in_class_set(ir.const(ir.u32, access_class), get_unordered_classes(descriptor))):
        for address in addresses:
            latest_epoch.value = ir.maximum(
                latest_epoch.value,
                get_core_state().shadow.byte_epochs[access_class].vector(get_padded_index(address), size),
            )
    has_unordered_access = (latest_epoch.value > get_synchronized_epoch(access_class, access_class)).any()
    return ir.select(has_unordered_access, descriptor, remove_conflicting_class(descriptor, access_class))


def check_races_in_pieces(
    descriptor: ir.Value,
    pieces: Iterable[tuple[ir.Value, ir.Value, ir.Value]],
    size: int,
    extent: tuple[ir.Value, ir.Value],
    max_scan_blocks: int,
    loads: ir.Value,
) -> None:
    """Check a gather or scatter. `pieces` emits a loop over (lane, address, byte mask within the block).

    `extent` is the first and last block accessed. If they are fewer than `max_scan_blocks` apart, the whole range is
    scanned before any piece is checked.
    """
    shadow, (low, high) = get_core_state().shadow, extent
    for conflicting_class in ir.for_each_set_bit(get_unordered_classes(descriptor)):
        synchronized_epoch = get_synchronized_epoch(get_access_class(descriptor), conflicting_class)
        depends_on = ir.select(conflicting_class == AccessClass.VEC_LOAD, loads, 0)
        needs_check = ir.LocalVariable(high - low >= max_scan_blocks)
        with ir.if_then(~needs_check.value):
            needs_check.value = timestamps.has_later_access(conflicting_class, low, high + 1, synchronized_epoch)
        with ir.if_then(needs_check.value):
            for _, address, mask in pieces:
                timestamp = shadow.timestamps[conflicting_class][get_block_index(address)]
                with ir.if_then(timestamp > synchronized_epoch):
                    # Adjacent scatters usually share blocks but not bytes.
                    is_byte_unordered = (
                        shadow.byte_epochs[conflicting_class].vector(get_padded_index(address), size)
                        > synchronized_epoch
                    )
                    with ir.if_unlikely(
                        ir.select(
                            is_partial(timestamp), is_byte_unordered.any(), ~_is_load_dependency(timestamp, depends_on)
                        )
                    ):
                        shadow.access_end = (address + size).cast(ir.u32)
                        ub_slow_path.check_races(
                            descriptor, conflicting_class, get_block_index(address).cast(ir.i32), mask
                        )


@ir.out_of_line(ir.u32, ir.i32, ir.i32)
def check_and_record_range(descriptor: ir.Value, begin: ir.Value, end: ir.Value) -> None:
    """Check and record one access to the bytes from the address `begin` up to `end`."""
    shadow, access_class = get_core_state().shadow, get_access_class(descriptor)
    vector_clocks.reset_clocks_before_overflow()
    epoch = access_history.advance_clock(access_class)
    shadow.access_end = end.as_unsigned()
    descriptor = ir.select(is_ub_write(descriptor), allow_deferred_races(descriptor, begin), descriptor)
    with ir.if_then(is_in_class_set(access_class, SCALAR_CLASSES) & ~is_auto_synchronized(descriptor)):
        get_core_state().pipes.has_unordered_scalar_access = 1
    with ir.if_then(get_block_index(begin) == get_block_index(end - 1)):
        check_and_record_block(
            descriptor,
            epoch,
            get_block_index(begin),
            make_block_mask(get_block_offset(begin), end - round_down_to_block(begin)),
        )
        ir.ret()
    first, stop = count_blocks(begin), get_block_index(end)
    with ir.if_then(get_block_offset(begin) != 0):
        check_and_record_block(descriptor, epoch, first - 1, -1 << get_block_offset(begin))
    for conflicting_class in ir.for_each_set_bit(get_unordered_classes(descriptor)):
        with ir.if_unlikely(
            timestamps.has_later_access(
                conflicting_class, first, stop, get_synchronized_epoch(access_class, conflicting_class)
            )
        ):
            for block in ir.for_range(stop, start=first):
                ub_slow_path.check_races(descriptor, conflicting_class, block, -1)
    with ir.if_then(~is_auto_synchronized(descriptor)):
        timestamps.record_block_range(access_class, epoch, first, stop)
    with ir.if_then(get_block_offset(end) != 0):
        check_and_record_block(descriptor, epoch, stop, ~(-1 << get_block_offset(end)))

"""Shadow memory for the race check: the epoch of each class's last access to each block, or byte, of UB."""

from collections.abc import Iterable

from ascsim import ir
from ascsim.sanitizer.pipe_races import access_history, vector_clocks
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.sanitizer.pipe_races.epochs import is_partial, make_partial_timestamp
from ascsim.state.block_addresses import get_block_index
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.shadow_memory import get_padded_index
from ascsim.target.access_classes import AccessClass

BLOCKS_PER_VECTOR = VL // BLOCK
_SCAN_WIDTH = 16


def record_whole_blocks(kind: AccessKind, epoch: ir.Value, block: ir.Value, block_count: int) -> None:
    get_core_state().shadow.timestamps[kind.access_class][block] = epoch.splat(block_count)


def record_masked_blocks(access_class: ir.Value, epoch: ir.Value, block: ir.Value, masks: ir.Value) -> None:
    """Record an access to the blocks of one vector from `block` on. `masks` must also be in `shadow.masks`."""
    shadow, is_accessed, is_whole = get_core_state().shadow, masks != 0, masks == -1
    old_timestamps = shadow.timestamps[access_class].vector(block, BLOCKS_PER_VECTOR)
    for index in ir.for_each_set_bit((is_accessed & ~is_whole).bitcast(ir.u8).cast(ir.i32)):
        _record_bytes(access_class, epoch, block + index, shadow.masks[index])
    shadow.timestamps[access_class][block] = ir.select(
        is_whole, epoch, ir.select(is_accessed, make_partial_timestamp(epoch), old_timestamps)
    )


def record_rows(access_class: ir.Value, blocks: Iterable[ir.Value], masks: ir.Value) -> None:
    """Record one access to the same `masks` bytes of the vector that starts at each of `blocks`."""
    vector_clocks.reset_clocks_before_overflow()
    epoch = access_history.advance_clock(access_class)
    get_core_state().shadow.masks[0] = masks
    for block in blocks:
        record_masked_blocks(access_class, epoch, block, masks)


def record_prefix(access_class: AccessClass, epoch: ir.Value, block: ir.Value, size: ir.Value) -> None:
    """Record an access to the first `size` bytes (i32, at most 256) from `block` on."""
    timestamps, whole_count = get_core_state().shadow.timestamps[access_class], get_block_index(size)
    with ir.if_else(size == VL) as otherwise:
        timestamps[block] = epoch.splat(BLOCKS_PER_VECTOR)
        otherwise()
        tail_mask, indices = (1 << (size.as_unsigned() % BLOCK)) - 1, ir.const(ir.i32, range(BLOCKS_PER_VECTOR))
        tail_timestamp = ir.select(tail_mask != 0, make_partial_timestamp(epoch), 0)
        with ir.if_then(tail_mask != 0):
            _record_bytes(access_class, epoch, block + whole_count, tail_mask)
        new = ir.select(indices < whole_count, epoch, ir.select(indices == whole_count, tail_timestamp, 0))
        timestamps[block] = ir.maximum(new, timestamps.vector(block, BLOCKS_PER_VECTOR))  # see `record_block_range`


def record_block(access_class: ir.Value | int, epoch: ir.Value, block: ir.Value, mask: ir.Value) -> None:
    with ir.if_then(mask != -1):
        _record_bytes(access_class, epoch, block, mask)
    get_core_state().shadow.timestamps[access_class][block] = ir.select(
        mask != -1, make_partial_timestamp(epoch), epoch
    )


def load_byte_epochs(access_class: ir.Value | int, block: ir.Value) -> ir.Value:
    """Return the epoch of the last access of `access_class` to each byte of `block`."""
    timestamp = get_core_state().shadow.timestamps[access_class][block]
    byte_epochs = get_core_state().shadow.byte_epochs[access_class].vector(get_padded_index(block * BLOCK), BLOCK)
    return ir.select(is_partial(timestamp), byte_epochs, timestamp)


def _record_bytes(access_class: ir.Value | int, epoch: ir.Value, block: ir.Value, mask: ir.Value) -> None:
    epochs = ir.select(mask.bitcast(ir.boolean), epoch, load_byte_epochs(access_class, block))
    get_core_state().shadow.byte_epochs[access_class][get_padded_index(block * BLOCK)] = epochs


def _split_scan_tail(first: ir.Value, stop: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Return the first block after the whole scan vectors of a range, and the lanes of the remainder."""
    tail = stop - ((stop - first) & (_SCAN_WIDTH - 1))
    return tail, ir.const(ir.i32, range(_SCAN_WIDTH)) < stop - tail


def has_later_access(access_class: ir.Value, first: ir.Value, stop: ir.Value, synchronized_epoch: ir.Value) -> ir.Value:
    """Return whether `access_class` accessed a block from `first` up to `stop` after `synchronized_epoch`."""
    timestamps, (tail, in_tail) = get_core_state().shadow.timestamps[access_class], _split_scan_tail(first, stop)
    latest_epoch = ir.LocalVariable(ir.select(in_tail, timestamps.vector(tail, _SCAN_WIDTH), 0))
    for block in ir.for_range(tail, start=first, step=_SCAN_WIDTH):
        latest_epoch.value = ir.maximum(latest_epoch.value, timestamps.vector(block, _SCAN_WIDTH))
    return (latest_epoch.value > synchronized_epoch).any()


def record_block_range(access_class: ir.Value, epoch: ir.Value, first: ir.Value, stop: ir.Value) -> None:
    timestamps, (tail, in_tail) = get_core_state().shadow.timestamps[access_class], _split_scan_tail(first, stop)
    for block in ir.for_range(tail, start=first, step=_SCAN_WIDTH):
        timestamps[block] = epoch.splat(_SCAN_WIDTH)
    with ir.if_then(tail != stop):
        # No timestamp exceeds `epoch`. A `select` would become a masked store, which is slow on many hosts.
        timestamps[tail] = ir.maximum(ir.select(in_tail, epoch, 0), timestamps.vector(tail, _SCAN_WIDTH))


def record_piece(access_class: AccessClass, epoch: ir.Value, address: ir.Value, mask: ir.Value, size: int) -> ir.Value:
    """Record an element of `size` bytes, or the `mask` bytes of a block. Return whether it is a duplicate."""
    if size < BLOCK:
        split_block(access_class, epoch, get_block_index(address))
        return record_element(access_class, epoch, address, size)
    record_block(access_class, epoch, get_block_index(address), mask)
    return ir.const(ir.boolean, 0)


def split_block(access_class: AccessClass, epoch: ir.Value, block: ir.Value) -> None:
    """Switch `block` to per-byte epochs, as `record_element` requires. No byte's epoch changes."""
    timestamps = get_core_state().shadow.timestamps[access_class]
    with ir.if_unlikely(~is_partial(timestamps[block])):
        get_core_state().shadow.byte_epochs[access_class][get_padded_index(block * BLOCK)] = timestamps[block].splat(
            BLOCK
        )
    timestamps[block] = make_partial_timestamp(epoch)


def split_block_range(access_class: AccessClass, epoch: ir.Value, first: ir.Value, stop: ir.Value) -> None:
    """Apply `split_block` to the blocks from `first` up to `stop`, rounded out to whole scan vectors."""
    timestamps = get_core_state().shadow.timestamps[access_class]
    for block in ir.for_range(stop, start=first & -_SCAN_WIDTH, step=_SCAN_WIDTH):
        with ir.if_unlikely((~is_partial(timestamps.vector(block, _SCAN_WIDTH))).any()):
            for scanned_block in ir.for_range(block + _SCAN_WIDTH, start=block):
                split_block(access_class, epoch, scanned_block)
        timestamps[block] = make_partial_timestamp(epoch).splat(_SCAN_WIDTH)


def record_element(access_class: AccessClass, epoch: ir.Value, address: ir.Value, size: int) -> ir.Value:
    """Record `size` bytes in a split block. Return whether the same access has already recorded them."""
    byte_epochs = get_core_state().shadow.byte_epochs[access_class]
    is_repeated: ir.Value = byte_epochs[get_padded_index(address)] == epoch
    byte_epochs[get_padded_index(address)] = epoch.splat(size)
    return is_repeated

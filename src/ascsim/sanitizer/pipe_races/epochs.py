"""Epochs, and the timestamps in which shadow memory packs them.

An epoch is an i32 that numbers an access within its class. Epochs are even. The timestamp of a block is the epoch of
the last access if that covered the whole block. Otherwise it is that epoch minus 1, and `byte_epochs` has one epoch
per byte. Either form is greater than a synchronized epoch exactly if the access is unordered.
"""

from ascsim import ir
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.shadow_memory import EPOCH_STEP, HISTORY_LENGTH

_PARTIAL_BIT = 1


def is_partial(timestamp: ir.Value) -> ir.Value:
    return (timestamp & _PARTIAL_BIT) != 0


def make_partial_timestamp(epoch: ir.Value) -> ir.Value:
    return epoch - _PARTIAL_BIT


def get_sequence_number(epoch: ir.Value) -> ir.Value:
    """Return the number of accesses of a class up to `epoch`."""
    return epoch >> (EPOCH_STEP.bit_length() - 1)


def get_history_index(epoch: ir.Value) -> ir.Value:
    return get_sequence_number(epoch) & (HISTORY_LENGTH - 1)


def get_synchronized_epoch(access_class: ir.Value | int, other_class: ir.Value | int) -> ir.Value:
    """Return the latest epoch of `other_class` that happens before the next access of `access_class`."""
    epoch: ir.Value = get_core_state().pipes.synchronized_clocks[access_class][other_class]
    return epoch

"""The kinds of record in a summary. Epochs in a payload are relative to their clock at the start of the VF."""

import ctypes
import enum
import itertools

from ascsim import ir
from ascsim.state.layout.compiled_vf import SummaryRecord
from ascsim.state.layout.pipe_order import CORE_KIND
from ascsim.target.access_classes import AccessClass
from ascsim.target.pipes import Pipe

REGISTER_CLASSES = (AccessClass.VEC_LOAD, AccessClass.VEC_STORE)
# Each class of the V pipe, with the index of each class that a barrier in a VF can order before it.
ORDERED_PAIRS = list(itertools.product(CORE_KIND.get_pipe_classes(Pipe.V), range(len(REGISTER_CLASSES))))


class RecordKind(enum.IntEnum):
    """A kind that concerns one access class has two numbers: add the index of the class in REGISTER_CLASSES."""

    # Preconditions.
    BUFFER = 0  # the tag `first` has the begin, end and size of the payload
    DEFINED_INPUT = 1  # the blocks `first` to `stop` are defined
    BLOCK_INPUT = 2  # the block `first` has the BlockShadow of the payload
    # Both: no other pipe has an unordered access to the blocks `first` to `stop`, which get the payload's timestamps.
    TIMESTAMPS = 4
    # Effects.
    BYTE_EPOCHS = 6  # of the block `first`; 0 for a byte that is not accessed
    SITES = 8  # of the accesses with the sequence numbers `first` to `stop`
    DEFINED_OUTPUT = 10
    BLOCK_OUTPUT = 11
    MASKED_LOADS = 12  # the `stop` epochs of the loads that a partial mask follows
    LOCAL_ORDER = 13  # what barriers have ordered: an epoch for each of ORDERED_PAIRS


def get_payload_address(record: SummaryRecord[ir.Value]) -> ir.Value:
    return ir.address_of(record) + ctypes.sizeof(SummaryRecord)

"""Counters and log entries for the profile and the trace page. Only traced routines access them."""

import enum
from typing import Annotated

from ascsim.state.layout.fields import I64, U8, U16, U32, U64, Array, Struct
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.unified_buffer import TAG_COUNT, UB_BLOCK_COUNT

MAX_COUNTER_ROWS = 2048
MAX_LOG_ENTRIES = 8192
MAX_RECORDED_FINDINGS = 256
MAX_LOAD_PAIRS = 4  # maximum number of load pairs not yet matched with a store

# A cell is 32 bytes whose changes are logged. Its key is a UB block index, a buffer tag or a register address.
BUFFER_CELLS = UB_BLOCK_COUNT  # key of tag 0
REGISTER_CELLS = 1 << 31
CACHED_REGISTER_CELLS = 4096
RETURN_OPERAND_INDEX = 255  # operand index of a routine's return value

# Approximate size that an entry adds to the trace page.
CELL_BYTES, ENTRY_BYTES = 48, 16


class BankConflict(enum.IntEnum):
    READ_READ = 0
    WRITE_WRITE = 1
    READ_WRITE = 2
    SUBBANK = 3


class SyncOperation(enum.IntEnum):
    """The kinds of synchronization operation."""

    SET = 0
    WAIT = 1
    LOCK = 2
    UNLOCK = 3
    HAND_OVER = 4  # this and the next transfer a queue's buffer between pipes
    TAKE_OVER = 5
    BARRIER = 6


class TraceEvent(enum.IntEnum):
    """The kinds of `LogEntry`, and the meaning of its fields for each."""

    # A STEP's data starts with `GlobalMemory.time` as a u32.
    STEP = 0  # address: site; stride: name; count: step number; size: VF number, or 0; extra: block index
    CELL = 1  # address: key; data; extra: its undefined bytes; detail: 0 before the step, 1 after
    OPERAND = 2  # detail: operand index; address: its value; data: the first bytes of a struct
    RESULT = 3  # as OPERAND, after the step
    BLOCKS = 4  # eight blocks at address + n * stride; data: byte mask; detail: AccessClass
    PIECES = 5  # count elements of size bytes at address + the following OFFSETS; data, detail: as BLOCKS
    OFFSETS = 6  # data: eight i32 offsets
    UB_ROWS = 7  # count rows of size bytes at address + n * stride; detail: AccessClass
    GM_ROWS = 8  # as UB_ROWS; extra: whether the access is a write
    LAYOUT = 9  # address: C string with the lane size and the source index of each lane
    SYNC = 10  # detail: SyncOperation; size: pipe; count: a flag's other pipe or a mutex's depth; address: id
    LANES = 11  # size: active lanes; count: all lanes
    CONFLICT = 12  # detail: BankConflict; count: extra cycles
    RESET = 13  # size bytes of UB from address are allocated or become undefined
    UNDEFINED_READ = 14  # address: the block; stride: the site of its origin; extra: whether this read is the origin


class LogEntry[V = int](Struct[V]):
    event: U16
    detail: U16
    extra: U32
    address: U64
    size: U32
    count: U32
    stride: I64
    data: Annotated[Array[U8], BLOCK]


COUNTERS = ("executed", "active_lanes", "lanes", "ub_read", "ub_written", "gm_read", "gm_written")


class CounterRow[V = int](Struct[V]):
    """The profile counters of one instruction at one call site."""

    site: U64
    name: U64  # C string: the routine's symbol; 0 for the beginning of a VF
    is_selected: U64  # the user selected it for recording
    executed: U64
    active_lanes: U64
    lanes: U64
    ub_read: U64
    ub_written: U64
    gm_read: U64
    gm_written: U64
    conflicts: Annotated[Array[U64], len(BankConflict)]


class LastLoggedValue[V = int](Struct[V]):
    """The most recently logged value of a cell."""

    data: Annotated[Array[U8], BLOCK]
    undefined: U32
    key: U32
    epoch: U64


class TraceLimits[V = int](Struct[V]):
    """The remaining step and byte limits of a trace, shared by all cores."""

    steps: I64
    bytes: I64


class BankHistory[V = int](Struct[V]):
    last_load: U64  # first block and stride of the last load
    loads: U64  # loads since the last store
    unmatched_pair_count: U64  # load pairs not yet matched with a store
    has_stored: U64
    occupied: Annotated[Array[U16], MAX_LOAD_PAIRS]  # per load pair, a bit mask of the banks that block a store
    per_repeat: U64  # the tensor-level instruction accesses its operands one register at a time


class ProbeState[V = int](Struct[V]):
    """The probe state of a core. `ProbeCollector` zeroes all fields before `epoch`."""

    # Options, set by Python.
    limits_address: U64  # address of the TraceLimits; 0 if only profiling
    peaks: U64  # address of a u32 array: the peak count of UB blocks, by vector core index
    selected_core: U64  # 1 + the index of the only vector core to record, or 0 for all
    skip: U64
    has_line_filter: U8
    has_vf_filter: U8
    # State of the current step.
    is_recording: U8
    has_pending_store: U8  # the last step was a scalar store, which executes after its check returns
    is_repeat: U8  # the fault being recorded was already reported
    row: U32  # 0 between steps; row 0 is never read
    steps: U64  # steps in this block, including the current one
    vfs: U32
    selected_vf_depth: U32  # depth of the selected VF that is running, or 0
    changed_begin: U32  # the range of UB blocks that may differ from their last logged values
    changed_end: U32
    buffer_name: U64  # C string: the variable that the next allocation in UB initializes, or 0
    finding_count: U32
    finding_keys: Annotated[Array[U64], MAX_RECORDED_FINDINGS]  # keys of the findings that occurred in a recorded step
    banks: BankHistory[V]
    rows_used: U32
    logged: U32
    index: Annotated[Array[U16], 2 * MAX_COUNTER_ROWS]  # open-addressing hash table of row indices
    used: Annotated[Array[U8], UB_BLOCK_COUNT]  # 1 for each block of UB that is in a buffer or has been written
    epoch: U64  # count of started blocks; a logged value from an earlier epoch is stale
    rows: Annotated[Array[CounterRow[V]], MAX_COUNTER_ROWS]
    log: Annotated[Array[LogEntry[V]], MAX_LOG_ENTRIES]
    last_logged_values: Annotated[Array[LastLoggedValue[V]], UB_BLOCK_COUNT + TAG_COUNT + CACHED_REGISTER_CELLS]

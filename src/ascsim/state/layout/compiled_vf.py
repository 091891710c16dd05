"""The descriptor of a VF that may be compiled as a whole, and a core's cache of access summaries."""

from typing import Annotated

from ascsim.state.layout.fields import I32, U8, U32, U64, Array, Struct
from ascsim.state.layout.unified_buffer import UB_BLOCK_COUNT

MAX_INPUTS = 128
SUMMARY_TABLE_SIZE = 4096
SUMMARY_ARENA_BYTES = 8 << 20


class VfDescriptor[V = int](Struct[V]):
    """A global variable of the program, one per VF. The front end initializes the first three fields."""

    source: U64  # the address of the compressed IR of all VFs of the translation unit
    source_size: U64
    index: U64  # of this VF in that IR
    # The compiled functions. `run` is set last, and is 0 until then.
    read_inputs: U64
    dry_run: U64
    run: U64
    serial_number: U64  # unique in the process
    control: U64  # the value of `ControlState.xor_with_launch_value` that the functions are compiled for
    key_input_count: U64  # the leading inputs, which can affect addresses, masks or branches
    may_depend_on_data: U8  # whether loaded data can reach a mask, an address or a shadow
    is_initialized: U8
    is_disabled: U8
    is_forced: U8
    nanoseconds: U64  # the estimated time on the per-instruction path since the last upcall
    # Counted only if `is_forced`.
    compiled_run_count: U64
    fallback_count: U64


class SummaryKey[V = int](Struct[V]):
    """What determines the accesses of one execution of a VF. Only the key inputs among `inputs` are compared."""

    serial_number: U64
    site: U64
    is_past_data: U64
    inputs: Annotated[Array[U64], MAX_INPUTS]


class SummaryHeader[V = int](Struct[V]):
    """The start of a summary in the arena. Its key and its records follow."""

    end: U64  # the address after the last record
    load_epochs: I32  # the advance of the VEC_LOAD clock
    store_epochs: I32
    dirty_end: U32
    is_past_data: U32


class SummaryRecord[V = int](Struct[V]):
    """A precondition or an effect of a summary. Its payload follows."""

    kind: U32
    size: U32  # in bytes, with the payload
    first: I32
    stop: I32


class BlockShadow[V = int](Struct[V]):
    """The payload that describes the definedness of the `mask` bytes of a block."""

    mask: U32
    undefined: U32
    origin: U64


class SummaryTableEntry[V = int](Struct[V]):
    hash: U64  # 0 for an empty entry
    summary: U64  # the address of a SummaryHeader, or 0
    miss_count: U64


class Footprint[V = int](Struct[V]):
    """The bytes that a dry run has accessed. The masks are zero outside the blocks `first` to `stop`."""

    first: I32
    stop: I32
    tags: U64
    is_outside_ub: U32
    input_masks: Annotated[Array[U32], UB_BLOCK_COUNT + 32]  # read within their buffer, before any write
    written_masks: Annotated[Array[U32], UB_BLOCK_COUNT + 32]


class VfLaunchState[V = int](Struct[V]):
    """The part of the state that is zeroed for each launch."""

    launch_id: U64  # assigned by the first upcall of codegen/vf/loader.py
    timed_vf: U64  # the descriptor of the running VF, if it is being timed
    start_time: U64
    recording_entry: U64  # the table entry of the running VF, if its summary is being recorded
    has_fault: U32  # a non-fatal fault or a deferred race has occurred since recording began
    has_data_dependent_shadow: U32  # loaded data may have decided the shadow of a result since then


class SummaryCache[V = int](Struct[V]):
    """It outlives launches. Pages that are never accessed cost nothing."""

    cold_call_count: U64
    entry_count: U64
    arena_used: U64
    # The state of the recording.
    cursor: U64
    start_clocks: Annotated[Array[I32], 2]
    previous_masked_epoch: I32
    may_depend_on_data: U32
    key: SummaryKey[V]
    footprint: Footprint[V]
    table: Annotated[Array[SummaryTableEntry[V]], SUMMARY_TABLE_SIZE]
    arena: Annotated[Array[U64], SUMMARY_ARENA_BYTES // 8]

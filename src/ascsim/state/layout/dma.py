"""The DMA registers and the per-core state of TPipe. All fields are zero at the start of a block."""

from typing import Annotated

from ascsim.state.layout.fields import U8, U32, U64, Array, Struct

MAX_DIMS = 5  # dimensions of an NDDMA copy
MAX_EVENTS = 64  # one per (source pipe, target pipe) pair


class DmaLoop[V = int](Struct[V]):
    """A DMA loop: the iteration count, and the destination and source strides."""

    count: U64
    destination: U64
    source: U64


class LoopMode[V = int](Struct[V]):
    loops: Annotated[Array[DmaLoop[V]], 2]
    set_site: U64  # both counts are 1 if the site is 0


class AtomicMode[V = int](Struct[V]):
    operation: U64
    combine: U64  # address of the function for the element type; 0 if atomic mode is off
    set_site: U64
    scalar_type: U32
    scalar_operation: U32


class Truncation[V = int](Struct[V]):
    """The latest value that lost bits in a field of a struct of copy parameters."""

    value: U64
    struct_address: U64
    site: U64


class DmaState[V = int](Struct[V]):
    loop_modes: Annotated[Array[LoopMode[V]], 2]  # by DataCopyMVType
    atomic: AtomicMode[V]
    pad: U64
    pad_is_set: U64
    nd_loops: Annotated[Array[DmaLoop[V]], MAX_DIMS]  # strides are in elements
    nd_pad: U64
    nd_pad_counts: U64
    pipe: U64  # address of the TPipe
    pipe_pool: U64
    workspace: U64
    cycles: U64
    truncations: Annotated[Array[Truncation[V]], 8]  # by field index
    truncated_fields: U32  # bit mask of the valid entries of `truncations`
    issued_event_ids: U32  # bit mask of the ids that AllocEventID and FetchEventID have returned
    allocated_tensor_counts: Annotated[Array[U32], 2]  # for VECIN and VECOUT
    queued_tensor_counts: Annotated[Array[U32], 2]
    mutexes: U32  # bit mask of the allocated mutex ids
    user_mutexes: U32  # bit mask of unreleased ids from AllocMutexID; TPipe does not reset it
    events: Annotated[Array[U8], MAX_EVENTS]

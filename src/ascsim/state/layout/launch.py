"""The position of a core in its launch. All fields are zero for a standalone core."""

from typing import Annotated

from ascsim.state.layout.fields import U8, U32, U64, Array, Struct

CROSS_CORE_FLAG_COUNT = 16
MAX_POLL_BYTES = 4096  # a longer read does not count as polling


class LaunchState[V = int](Struct[V]):
    task: U32  # the result of GetBlockIdx; set by the runtime library
    last_block: U32
    has_two_vector_cores: U32  # each block has two vector cores
    is_vector_only: U32  # the kernel declares that it uses no cube core
    is_batch_mode: U32  # the kernel has `__schedmode__(1)`
    flag_pipes: Annotated[Array[U8], CROSS_CORE_FLAG_COUNT]  # the pipe that last set each cross-core flag
    # Earlier blocks may still be running. Set by the runtime library; see machine/sync/serialization.py.
    has_pending_predecessors: U32
    # The count of short global memory reads since any other global access, and the range of the latest.
    polling_read_count: U32
    lowest_read: U64
    highest_read: U64
    parameters: U64  # address of the packed kernel arguments, if the launch has them
    workspace: U64  # address of the user workspace, if known

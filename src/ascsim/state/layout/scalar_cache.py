"""The model of a core's scalar data cache. It holds no data: it only records which bytes differ from global memory."""

from typing import Annotated

from ascsim.state.layout.fields import U32, U64, Array, Struct

LINE_BYTES = 64
LINE_COUNT = (32 << 10) // LINE_BYTES
BUCKET_COUNT = 2 * LINE_COUNT
RESIDENCY_LOG_CAPACITY = 256


class LineResidency[V = int](Struct[V]):
    """One stay of a line in the cache. A byte mask has a bit per byte of the line; times are `GlobalMemory.time`."""

    begin: U64
    end: U64
    dirty_bytes: U64
    late_bytes: U64  # read after an acquire operation that followed the fill
    store_site: U64  # of the latest store
    block: U32
    fill_time: U32
    release_time: U32  # of the last release operation before `exit_time`
    exit_time: U32


class CacheEntry[V = int](Struct[V]):
    residency: LineResidency[V]
    next: U64  # the sequence number of the previous entry in the bucket
    stale_bytes: U64  # written by this core past the cache since the fill
    stale_site: U64
    is_valid: U64


class CacheLines[V = int](Struct[V]):
    """A FIFO of entries with a hash index. Sequence numbers only grow, so nothing has to be cleared."""

    newest: U64  # the sequence number of the newest entry
    buckets: Annotated[Array[U64], BUCKET_COUNT]
    entries: Annotated[Array[CacheEntry[V]], LINE_COUNT]
    residency_log: Annotated[Array[LineResidency[V]], RESIDENCY_LOG_CAPACITY]


class CacheState[V = int](Struct[V]):
    entry_count: U64  # the newest entries, which belong to the current block
    dirty_count: U64
    low: U64  # the span of those entries
    high: U64
    acquire_time: U32  # of the last operation that may order the block after another core
    release_time: U32  # of the last operation that may order another core after the block
    residency_count: U32

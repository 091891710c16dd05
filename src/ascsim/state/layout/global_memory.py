"""A core's view of global memory: the allocations of the launch, and the ranges that the core has accessed."""

from typing import Annotated

from ascsim.state.layout.fields import I32, U32, U64, Array, Struct
from ascsim.state.layout.pipe_order import CLOCK_WIDTH
from ascsim.state.layout.scalar_cache import CacheState

GM_TAG_SHIFT, GM_MARKER_SHIFT, GM_MARKER = 48, 61, 0b101  # see state/global_pointer.py
GM_TAG_COUNT = 1 << (GM_MARKER_SHIFT - GM_TAG_SHIFT)
RING_CAPACITY = 1024
MAX_ARCHIVED_RANGES = 1 << 20
MAX_ARCHIVED_SCALAR_RANGES = 1 << 13  # a range of scalar accesses is many times the size of their data
SITE_SPAN_COUNT = 8
MAX_OPEN_RANGES = 32
LOG_CAPACITY = 4096
MAX_EXACT_LOGS = 16  # full logs that a block keeps before its reads are summarized
SMALL_LOG_RANGE_COUNT = 1000  # logs below this count are joined before NumPy reads them

WRITES, ATOMIC, SCALAR = 1, 2, 4  # the bits of AccessRange.kind
SUMMARY = 8  # also a bit of `kind`: the range spans plain reads whose own ranges were discarded
CACHED = 16  # a scalar access through the data cache
AHEAD_OF_WAIT = 32  # the access's pipe is not ordered after the block's latest wait for other cores

# The write checksum weights each word by its index in the row, and each row by its address.
WORD_HASH_MULTIPLIER, ROW_HASH_MULTIPLIER = 0x9E3779B1, 0x9E3779B97F4A7C15


class AccessRange[V = int](Struct[V]):
    """`count` rows of `size` bytes, `stride` bytes apart, accessed by one site."""

    begin: U64
    size: U64
    stride: U64
    count: U64
    site: U64
    checksum: U64  # of the bytes written
    block: U32
    kind: U32
    first: U32  # the block's `time` at the first row
    last: U32


class WatchedRange[V = int](Struct[V]):
    begin: U64
    end: U64
    is_read_only: U32
    is_written: U32


class RecentAccessRing[V = int](Struct[V]):
    """The latest ranges of one class. It is never cleared: ranges of an earlier launch precede every vector clock."""

    begins: Annotated[Array[U64], RING_CAPACITY]
    ends: Annotated[Array[U64], RING_CAPACITY]
    timestamps: Annotated[Array[I32], RING_CAPACITY]
    ranges: Annotated[Array[AccessRange[V]], RING_CAPACITY]


class RingSummary[V = int](Struct[V]):
    """The address span of each hash bucket of sites. An access outside all spans skips the ring."""

    negated_lows: Annotated[Array[U64], SITE_SPAN_COUNT]
    highs: Annotated[Array[U64], SITE_SPAN_COUNT]
    newest: U32


class ArchivedRange[V = int](Struct[V]):
    access_range: AccessRange[V]
    end: U64
    epoch: I32
    next: U32  # 1 + the index of the previous entry in its bucket


class RangeArchive[V = int](Struct[V]):
    """The ranges evicted from one class's ring while still unordered; see sanitizer/pipe_races/gm_archive.py."""

    entries: U64  # ArchivedRun[capacity], oldest first
    buckets: U64  # u32[capacity]: 1 + the index of the newest entry in each
    levels: U64  # a bit for each level that has an indexed entry
    capacity: U32
    count: U32
    indexed_count: U32
    newest_epoch: I32
    discarded_epoch: I32  # of the newest range that was discarded at a limit


class GlobalMemory[V = int](Struct[V]):
    # `AllocationTable.attach_to` writes the first six fields in this order.
    begins: U64  # sorted u64 array
    ends: U64
    max_ends: U64  # the maximum end of the allocations up to each index
    allocations: U64
    first_tag: U64  # the tag of allocation 0
    redzone_bytes: U64  # the size of the mapped redzone after each allocation
    selected_index: U64  # the allocation that bounds the accesses of the call at `selected_site`
    selected_site: U64
    logging: U32  # whether there are other cores to race with
    time: U32  # accesses so far
    log_length: U32
    # For each of `open_sites`, 1 + the log index of its extensible range.
    open_ranges: Annotated[Array[U32], MAX_OPEN_RANGES]
    open_sites: Annotated[Array[U32], MAX_OPEN_RANGES]
    newest_open: U32
    pending_checksum_range: U64  # the range whose checksum lacks the last write
    pending_checksum_address: U64
    pending_checksum_size: U64
    checksum_routine: U64  # the address of `_recompute_checksum` in sanitizer/core_races/access_log.py
    log_test: U64  # the address of `check_logs` in sanitizer/core_races/disjointness.py
    extensible_rings: U32  # the classes whose newest range has not been covered by a release
    ring_summaries: Annotated[Array[RingSummary[V]], CLOCK_WIDTH]
    archives: Annotated[Array[RangeArchive[V]], CLOCK_WIDTH]
    watched: U64  # the sorted WatchedRange array of sanitizer/bounds/write_watch.py
    watched_count: U64
    shadow_regions: U64  # the sorted ShadowRegion array of sanitizer/definedness/gm_shadow_table.py
    shadow_region_count: U64
    cache: CacheState[V]
    # The latest wait for other cores, if it blocks one pipe only: a class of that pipe, and its epoch at the wait.
    wait_class: U32
    wait_epoch: I32

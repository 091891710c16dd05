"""The state of machine/memory/gm_cursors.py."""

from typing import Annotated

from ascsim.state.layout.fields import U64, Array, Struct

CURSOR_COUNT = 64
# In accesses by the general path. It is below the capacity of a ring, so a cursor's range is never evicted.
CURSOR_LIFETIME = 256


class AccessCursor[V = int](Struct[V]):
    site: U64
    next_pointer: U64  # with its tag
    pointer_limit: U64  # exclusive; 0 unless the cursor is open
    expiry: U64  # a value of `AccessCursors.clock`
    ring_range: U64  # this and `log_range` are the `AccessRange` objects that the next access extends
    log_range: U64  # 0 if accesses are not logged
    cache_entry: U64  # the `CacheEntry` of the previous access
    padding: U64


class AccessCursors[V = int](Struct[V]):
    clock: U64  # only grows, so nothing has to be cleared
    cursors: Annotated[Array[AccessCursor[V]], CURSOR_COUNT]


def close_cursors[V](state: AccessCursors[V]) -> None:
    state.clock += CURSOR_LIFETIME  # type: ignore[operator]

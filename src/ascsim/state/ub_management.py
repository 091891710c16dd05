"""UB reset and buffer table updates. Each function runs in Python on a ctypes struct, or emits IR for a view."""

import ctypes

from ascsim.state.layout.core_state import CoreState, get_field_offset
from ascsim.state.layout.registers import BLOCK, UNINITIALIZED_BYTE
from ascsim.state.layout.shadow_memory import ShadowMemory
from ascsim.state.layout.unified_buffer import UB_BYTES, UNTAGGED, BufferTable, UbArrays
lazy from ascsim import ir

_UNDEFINED_OFFSET = get_field_offset("shadow") + ShadowMemory.undefined.offset
_ORIGINS_OFFSET = get_field_offset("shadow") + ShadowMemory.origins.offset
_ORIGIN_BYTES = ctypes.sizeof(ctypes.c_uint64)


def reset_ub[V: (int, ir.Value)](state: CoreState[V], state_address: V, *, has_shadow: bool = True) -> None:
    """Fill the dirty range of UB with `UNINITIALIZED_BYTE`, mark it undefined, and free all buffers and arrays."""
    dirty_bytes = _widen(state.buffers.end[UNTAGGED])
    _fill(state.ub.host, UNINITIALIZED_BYTE, dirty_bytes)
    if has_shadow:
        _fill(state_address + _UNDEFINED_OFFSET, 0xFF, dirty_bytes // 8)
        origin_bytes = dirty_bytes // BLOCK * _ORIGIN_BYTES * _widen(state.ub.has_origins)  # `has_origins` is 0 or 1
        _fill(state_address + _ORIGINS_OFFSET, 0, origin_bytes)
        state.ub.has_origins = 0
    _fill(state_address + get_field_offset("buffers"), 0, ctypes.sizeof(BufferTable))
    _fill(state_address + get_field_offset("arrays"), 0, UbArrays.dynamic_size.offset)


def extend_dirty_range[V: (int, ir.Value)](buffers: BufferTable[V], end: V) -> None:
    """Record that UB below the u32 address `end` may be modified, so that `reset_ub` covers it."""
    ends, block_end = buffers.end, get_buffer_end(end, 0)
    if isinstance(block_end, int):
        ends[0] = ends[UNTAGGED] = max(ends[UNTAGGED], min(block_end, UB_BYTES))
    else:
        ends[0] = ends[UNTAGGED] = ir.maximum(ends[UNTAGGED], ir.minimum(block_end, UB_BYTES))


def get_buffer_end[V: (int, ir.Value)](begin: V, size: V | int) -> V:
    """Return the end address of a buffer of `size` bytes, rounded up to a whole block."""
    return (begin + size + (BLOCK - 1)) & -BLOCK


def assign_tag[V: (int, ir.Value)](buffers: BufferTable[V], tag: V, begin: V, end: V, size: V, site: V) -> None:
    """Make the entry `tag` describe a new buffer that was allocated at `site`."""
    buffers.retired &= ~(1 << tag)
    buffers.begin[tag], buffers.end[tag], buffers.size[tag], buffers.site[tag] = begin, end, size, site
    buffers.freed_site[tag] = buffers.invalidated_site[tag] = buffers.exposed[tag] = 0


def _widen[V: (int, ir.Value)](number: V) -> V:
    return number if isinstance(number, int) else number.cast(ir.u64)


def _fill[V: (int, ir.Value)](address: V, byte: int, size: V | int) -> None:
    if isinstance(address, int):
        ctypes.memset(address, byte, size)
    else:
        ir.fill(address, byte, size)

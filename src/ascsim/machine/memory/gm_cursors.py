"""The fast path for a statement that reads or writes consecutive elements of global memory through a raw pointer.

After two such accesses, the bounds and the races of the following bytes are checked once, and a cursor is opened. An
access at the cursor then only extends the statement's ranges. Whatever could change the outcome of those checks closes
all cursors: a release, a synchronization between cores, a poll, SIMT threads, and any other kind of access
to global memory.
"""

from ascsim import ir
from ascsim.machine.sync import serialization
from ascsim.sanitizer.bounds import global_provenance, write_check
from ascsim.sanitizer.core_races import access_log
from ascsim.sanitizer.definedness import gm_shadow
from ascsim.sanitizer.pipe_races import gm_races
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.sanitizer.scalar_cache import cache_model
from ascsim.state import global_pointer
from ascsim.state.emit_context import get_call_site, get_codegen_options, get_core_state
from ascsim.state.layout.access_cursors import CURSOR_COUNT, CURSOR_LIFETIME, AccessCursor
from ascsim.state.layout.global_memory import CACHED, SCALAR, WRITES, AccessRange
from ascsim.target.pipes import Pipe

_WINDOW_BYTES = 4096
_SITE_SPACING = 8  # calls that are at least this many bytes apart get different cursors


def are_enabled() -> bool:
    options = get_codegen_options()
    return options.checked and not options.traced


def _get_cursor() -> AccessCursor[ir.Value]:
    return get_core_state().shadow.access_cursors.cursors[get_call_site() // _SITE_SPACING % CURSOR_COUNT]


def _get_flags(write: bool) -> int:
    return SCALAR | CACHED | (WRITES * write)


def age_cursors(access_flags: ir.Value, data: ir.Value) -> None:
    """Call this before each access by the general path. Only an access that a cursor could make leaves them open."""
    is_plain = (access_flags == _get_flags(False)) | ((access_flags == _get_flags(True)) & (data != 0))
    get_core_state().shadow.access_cursors.clock += ir.select(is_plain, ir.const(ir.u64, 1), CURSOR_LIFETIME)


def return_if_at_cursor(pointer: ir.Value, size: int, value: ir.Value | None) -> None:
    """Record a read, or a write of the u64 `value`, and return 0 from the callback, if it is at the site's cursor."""
    core, cursor, write = get_core_state(), _get_cursor(), value is not None
    with (
        ir.if_else((cursor.next_pointer == pointer) & (cursor.site == get_call_site()), likely=True),
        ir.if_else((pointer < cursor.pointer_limit) & (core.shadow.access_cursors.clock < cursor.expiry), likely=True),
    ):
        address = global_pointer.get_address_bits(pointer)
        cursor.next_pointer = pointer + size
        AccessRange[ir.Value].view_at(cursor.ring_range).count += 1
        with ir.if_then(cursor.log_range != 0):
            access_log.append_element(AccessRange[ir.Value].view_at(cursor.log_range), address, size, value)
        if write:  # a loop that polls is detected by the reads that reopen its cursor
            serialization.track_polling(address, ir.const(ir.u64, size), write)
        has_tables = (core.gm.shadow_region_count | (core.gm.watched_count if write else 0)) != 0
        with ir.if_else(
            ~has_tables & cache_model.is_clean_hit(cursor.cache_entry, address, size), likely=True
        ) as otherwise:
            cache_model.record_clean_hit(cursor.cache_entry, address, size, ir.const(ir.u32, _get_flags(write)))
            otherwise()
            _complete_access(address, size, write=write)
        ir.ret(ir.const(ir.u64, 0))


@ir.out_of_line(ir.u64, ir.u64)
def _complete_access(address: ir.Value, size: ir.Value, *, write: bool) -> None:
    cursor, access_flags = _get_cursor(), ir.const(ir.u32, _get_flags(write))
    if write:
        write_check.check_write(address, size)
    with ir.if_then(gm_shadow.has_regions()):
        gm_shadow.check_and_record_access(address, size, access_flags)
    cursor.cache_entry = cache_model.access_through_cache(address, address + size, access_flags)


def follow_access(pointer: ir.Value, size: ir.Value, *, write: bool) -> None:
    """Move the site's cursor past a plain access that the general path has recorded, and open it if possible."""
    core, cursor, address = get_core_state(), _get_cursor(), global_pointer.remove_tag(pointer)
    is_consecutive = (cursor.site == get_call_site()) & (cursor.next_pointer == pointer)
    cursor.site, cursor.next_pointer, cursor.pointer_limit = get_call_site(), pointer + size, 0
    with ir.if_then(is_consecutive & (core.gm.wait_epoch == 0) & (core.raw.poll_depth == 0)):
        end = ir.minimum(global_provenance.find_allocation(address)[1], address + _WINDOW_BYTES)
        cursor.log_range = 0
        with ir.if_then(core.gm.logging != 0):
            cursor.log_range = access_log.find_range_ending_with(address, size)
        with ir.if_then((address + size < end) & ((cursor.log_range != 0) | (core.gm.logging == 0))):
            access_class = AccessKind.from_pipe(Pipe.S, write).access_class
            cursor.ring_range = gm_races.reserve_rows(address, size, end, access_class, _get_flags(write))
            with ir.if_then(cursor.ring_range != 0):
                cursor.pointer_limit = pointer + (end - address) - (size - 1)
                cursor.expiry = core.shadow.access_cursors.clock + CURSOR_LIFETIME
                cursor.cache_entry = cache_model.get_newest_entry()

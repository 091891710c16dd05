"""Checks for the memory accesses of a SIMT thread.

Bounds, definedness and races between threads are checked at once. `access_summary` does the rest after the call.
"""

from typing import NamedTuple

from ascsim import ir
from ascsim.machine.memory import gm_access, scalar_access
from ascsim.machine.sync import serialization
from ascsim.machine.threads import access_summary, scheduler
from ascsim.sanitizer.bounds import buffer_table, global_provenance
from ascsim.sanitizer.definedness import gm_shadow, ub_shadow
from ascsim.sanitizer.messages import threads, ub_bounds
from ascsim.sanitizer.messages.limits import report_limit
from ascsim.sanitizer.thread_races import race_check, shadow_pages, stamps, warp_clocks
from ascsim.sanitizer.thread_races.shadow_pages import MAX_CELL_SHIFT, PAGE_BYTES
from ascsim.sanitizer.thread_races.stamps import get_group, get_shadow
from ascsim.state import tagged_pointer
from ascsim.state.emit_context import (
    emit_fatal_upcall,
    get_call_site,
    get_core_state,
    is_checking_enabled,
    override_call_site,
)
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.global_memory import SCALAR, WRITES
from ascsim.state.layout.simt import MAX_PAGES, PAGE_SHIFT, AccessSite, ShadowCell, ThreadAccess
from ascsim.state.layout.unified_buffer import UB_BYTES

_MAX_SCALAR_BYTES = 8
_NO_WINDOW = 0xFFFFFFFF
_LIMIT = f"{MAX_PAGES << PAGE_SHIFT >> 20} MiB of data or 384 accessing statements in one SIMT call"


class _Buffer(NamedTuple):
    """The host address of an access, and the host addresses of its allocation or UB buffer."""

    address: ir.Value
    begin: ir.Value
    end: ir.Value


def check_access(
    pointer: ir.Value, size: int, *, write: bool, volatile: bool = False, window: ir.Value | int = _NO_WINDOW
) -> None:
    """Check a load or store of a power of two up to 16 bytes. Without checks, fill the inline cache `window`."""
    _check_fixed_access(pointer, size, _prepare_access(pointer, write, ir.const(ir.boolean, volatile)), write, window)


@ir.out_of_line(ir.u64, ir.u64, ir.boolean, ir.boolean)
def check_dynamic_access(pointer: ir.Value, size: ir.Value, is_write: ir.Value, volatile: ir.Value) -> None:
    """Check any access through a raw pointer. This is the `access_handler` of the core's state."""
    with ir.if_then(~scheduler.is_on_thread_stack(pointer)), ir.if_else(is_write) as otherwise:
        _check_any_access(pointer, size, _prepare_access(pointer, True, volatile), _NO_WINDOW)
        otherwise()
        _check_any_access(pointer, size, _prepare_access(pointer, False, volatile), _NO_WINDOW)


@ir.out_of_line(ir.u64, ir.u64)
def check_atomic_access(pointer: ir.Value, size: ir.Value) -> None:
    is_synchronizing = (get_shadow().has_fenced != 0) | (get_core_state().raw.poll_depth != 0)
    if is_checking_enabled():
        warp_clocks.acquire_accesses()
    kind = is_synchronizing.cast(ir.u32) + ThreadAccess.ATOMIC
    for fixed_size in (4, 8, 2):
        with ir.if_then(size == fixed_size):
            _check_fixed_access(pointer, fixed_size, kind, True, _NO_WINDOW, is_atomic=True)


def _prepare_access(pointer: ir.Value, write: bool, volatile: ir.Value) -> ir.Value:
    """Return the kind of a load or store. A load that may wait for another thread first yields, and then acquires."""
    if write:
        return get_shadow().write_kind if is_checking_enabled() else ir.const(ir.u32, ThreadAccess.WRITE)
    is_polling = get_core_state().raw.poll_depth != 0
    with ir.if_unlikely(is_polling | volatile):
        scheduler.yield_if_spinning(pointer, ir.const(ir.u64, 0))
        if is_checking_enabled():
            warp_clocks.acquire_accesses()
    return ir.select(is_polling, ThreadAccess.POLLING_READ, volatile.cast(ir.u32))


def _check_fixed_access(
    pointer: ir.Value, size: int, kind: ir.Value, write: bool, window: ir.Value | int, is_atomic: bool = False
) -> None:
    """Emit the fast path: the site has accessed this buffer before, and the page has cells of `size` bytes."""
    is_done = ir.LocalVariable(False, ir.boolean)
    if is_checking_enabled():
        key = shadow_pages.make_site_key(get_call_site(), kind)
        index, shift = shadow_pages.hash_site_key(key), size.bit_length() - 1
        site = get_shadow().sites[index]
        offset = pointer - site.window.begin
        with ir.if_else((site.key == key) & (offset < site.window.size), likely=True):
            address = site.host_begin + offset
            page = shadow_pages.get_first_candidate(address >> PAGE_SHIFT)
            is_hit = (page.number == address >> PAGE_SHIFT) & (page.shift == shift) & (address % size == 0)
            with ir.if_else(is_hit, likely=True):
                cell = shadow_pages.get_cell(page, address, shift)
                is_defined = _is_defined(site, cell, address, size) if is_atomic or not write else None
                with ir.if_else(ir.const(ir.boolean, 1) if is_defined is None else is_defined, likely=True):
                    stamp, is_done.value = get_shadow().stamp | index | stamps.WRITE_BIT * write, True
                    is_recorded = (
                        cell.writer == stamp if is_atomic else race_check.try_record_fast(cell, stamp, write=write)
                    )
                    with ir.if_unlikely(~is_recorded):
                        _check_cell(ir.address_of(cell), stamp, address, address, size)
                    if is_defined is None:
                        with ir.if_then(site.is_ub != 0):
                            word_address, mask = _locate_bits(site, address, size)
                            ir.store(word_address, ir.load(ir.u32, word_address) & ~mask)
    with ir.if_unlikely(~is_done.value):
        _check_any_access(pointer, size, kind, window)


def _locate_bits(site: AccessSite[ir.Value], address: ir.Value, size: int) -> tuple[ir.Value, ir.Value]:
    """Return the address of a u32 of the site's definedness bitmap, and the mask of `size` bytes at `address` in it."""
    offset = address - site.region_begin
    return site.bitmap + offset // 8, ((1 << size) - 1) << (offset % 8).cast(ir.u32)


def _is_defined(site: AccessSite[ir.Value], cell: ShadowCell[ir.Value], address: ir.Value, size: int) -> ir.Value:
    is_defined = ir.LocalVariable((site.bitmap == 0) | (cell.writer != 0))
    with ir.if_then(~is_defined.value):
        word_address, mask = _locate_bits(site, address, size)
        is_defined.value = (ir.load(ir.u32, word_address) & mask) == ir.select(site.is_ub != 0, 0, mask)
    return is_defined.value


@ir.out_of_line(ir.u64, ir.u32, ir.u64, ir.u64, ir.u64)
def _check_cell(cell: ir.Value, stamp: ir.Value, access: ir.Value, address: ir.Value, size: ir.Value) -> None:
    race_check.check_and_record(ShadowCell[ir.Value].view_at(cell), stamp, access, address, size)


@ir.out_of_line(ir.u64, ir.u64, ir.u32, ir.u32)
def _check_any_access(pointer: ir.Value, size: ir.Value, kind: ir.Value, window: ir.Value) -> None:
    with ir.if_then(scheduler.is_on_thread_stack(pointer) | scalar_access.is_on_core_stack(pointer)):
        ir.ret()
    with override_call_site(get_call_site(), access_summary.THREAD_NAME):
        is_ub, is_write = tagged_pointer.is_ub_pointer(pointer), kind >= ThreadAccess.WRITE
        variables = [ir.LocalVariable(0) for _ in _Buffer._fields]
        with ir.if_else(is_ub) as otherwise:
            for variable, value in zip(variables, _check_ub_bounds(pointer, size, is_write), strict=True):
                variable.value = value
            otherwise()
            for variable, value in zip(variables, _check_gm_bounds(pointer, size, is_write), strict=True):
                variable.value = value
        buffer = _Buffer(*(variable.value for variable in variables))
        window_begin, window_size = pointer - (buffer.address - buffer.begin), buffer.end - buffer.begin - size + 1
        if is_checking_enabled():
            index = _add_site(kind, buffer, is_ub)
            site = get_shadow().sites[index]
            site.window.begin, site.window.size = window_begin, window_size
            _record_access(pointer, buffer.address, size, kind, index)
        else:
            with ir.if_then(window != _NO_WINDOW):
                # Sites of any size may share a window.
                entry, margin = get_core_state().simt.windows[window], (1 << MAX_CELL_SHIFT) - size
                entry.begin, entry.size = window_begin, ir.maximum(window_size, margin) - margin


def _check_ub_bounds(pointer: ir.Value, size: ir.Value, is_write: ir.Value) -> _Buffer:
    """Return the buffer of a UB access. Emit a return if the access is out of bounds."""
    offset, host = tagged_pointer.get_ub_offset(pointer), get_core_state().ub.host
    with ir.if_unlikely((offset < 0) | (size > UB_BYTES) | (offset + size > UB_BYTES)):
        emit_fatal_upcall(ub_bounds.raise_out_of_bounds, pointer, size, is_write)
    buffer_table.extend_dirty_range(offset + size)
    buffers, tag = get_core_state().buffers, buffer_table.get_pointer_tag(pointer)
    if not is_checking_enabled():
        return _Buffer(host + offset, host, host + buffers.end[tag].cast(ir.u64))
    (begin, padded_end), declared_size = buffer_table.get_buffer_bounds(pointer), buffers.size[tag].cast(ir.i64)
    with ir.if_then(declared_size == 0):
        with ir.if_unlikely(offset + size > get_group().untagged_ub_limit.cast(ir.i64)):
            report_once(threads.report_undeclared_ub, offset, size)
            ir.ret()
        buffer_table.extend_dirty_range(get_group().untagged_ub_limit)
    end = ir.select(declared_size == 0, get_group().untagged_ub_limit.cast(ir.i64), begin + declared_size)
    # A copy may fill the padding of a buffer's last block, so a thread may read it.
    with ir.if_unlikely(
        (offset < begin) | (offset + size > ir.select(is_write | (declared_size == 0), end, padded_end))
    ):
        report_once(ub_bounds.report_overrun, pointer, size)
        ir.ret()
    return _Buffer(host + offset, host + begin, host + ir.maximum(end, offset + size))


def _check_gm_bounds(pointer: ir.Value, size: ir.Value, is_write: ir.Value) -> _Buffer:
    """Return the allocation of an access outside UB. Emit a return if it is out of bounds or accesses static data."""
    address = global_provenance.select_allocation(pointer)
    scalar_access.return_unless_global(address, size, is_write)
    gm_access.check_bounds(address, size, is_write.cast(ir.u32) * WRITES)
    begin, end = global_provenance.find_allocation(address)
    with ir.if_unlikely(address + size > end):
        ir.ret()
    return _Buffer(address, begin, end)


def _add_site(kind: ir.Value, buffer: _Buffer, is_ub: ir.Value) -> ir.Value:
    with ir.if_unlikely(shadow_pages.is_site_table_full() | shadow_pages.is_page_table_full()):
        report_once(report_limit, _LIMIT, "a thread-race across this access is not reported")
        access_summary.flush_shadow()
    index = shadow_pages.find_or_add_site(shadow_pages.make_site_key(get_call_site(), kind))
    site = get_shadow().sites[index]
    with ir.if_then(site.host_begin != buffer.begin):
        site.host_begin, site.is_ub = buffer.begin, is_ub
        get_shadow().has_synchronizing_site |= access_summary.is_synchronizing(kind).cast(ir.u32)
        with ir.if_else(is_ub) as otherwise:
            site.bitmap, site.region_begin = get_core_state().shadow.undefined.address(), get_core_state().ub.host
            otherwise()
            site.bitmap, site.region_begin = gm_shadow.find_bitmap(buffer.address)
            with ir.if_then((kind >= ThreadAccess.WRITE) & (get_core_state().gm.logging != 0)):
                serialization.wait_for_earlier_blocks()  # the log reads the written bytes back
    return index


def _record_access(pointer: ir.Value, address: ir.Value, size: ir.Value, kind: ir.Value, index: ir.Value) -> None:
    is_write, site = kind >= ThreadAccess.WRITE, get_shadow().sites[index]
    stamp = get_shadow().stamp | index | is_write.cast(ir.u32) * stamps.WRITE_BIT
    shift = ir.count_trailing_zeros(address | size | (1 << MAX_CELL_SHIFT)).cast(ir.u32)
    # A wider load copies a struct, which may have padding.
    checked_size = ir.select(is_write & (kind < ThreadAccess.ATOMIC), 0, ir.select(size > _MAX_SCALAR_BYTES, 1, size))
    position = ir.LocalVariable(address)
    with ir.while_loop(lambda: position.value < address + size):
        page = shadow_pages.find_or_add_page(position.value >> PAGE_SHIFT, shift)
        cell_shift, stop = page.shift.cast(ir.u64), ir.minimum((position.value | (PAGE_BYTES - 1)) + 1, address + size)
        for begin in ir.for_range(stop, start=position.value, step=1 << cell_shift):
            cell = shadow_pages.get_cell(page, begin, cell_shift)
            # The shadow of global memory is updated only at the end of the call.
            with ir.if_then((begin < address + checked_size) & (cell.writer == 0) & (site.bitmap != 0)):
                cell_size = ir.minimum(1 << cell_shift, checked_size)
                with ir.if_else(site.is_ub != 0) as otherwise:
                    ub_shadow.check_defined(pointer + (begin - address), cell_size, access_summary.THREAD_NAME)
                    otherwise()
                    gm_shadow.check_and_record_access(begin, cell_size, SCALAR)
            _check_cell(ir.address_of(cell), stamp, address, begin, 1 << cell_shift)
        position.value = stop
    with ir.if_then(is_write & (site.is_ub != 0)):
        ub_shadow.mark_defined(pointer, size)

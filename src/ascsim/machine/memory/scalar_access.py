"""Checks for the loads and stores that a kernel's C++ code makes through raw pointers to any memory."""

import ctypes

from ascsim import ir, probes
from ascsim.machine.memory import gm_access, gm_cursors, ub_access
from ascsim.machine.sync import serialization
from ascsim.sanitizer.bounds import buffer_table, global_provenance
from ascsim.sanitizer.definedness import ub_shadow
from ascsim.sanitizer.messages import gm_bounds, ub_bounds
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.state import tagged_pointer
from ascsim.state.core_instance import CoreInstance
from ascsim.state.emit_context import emit_upcall, get_call_site, get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.access_cursors import close_cursors
from ascsim.state.layout.global_memory import ATOMIC, CACHED, SCALAR, WRITES
from ascsim.target.access_classes import AccessClass
from ascsim.target.pipes import Pipe

_PAGE_SHIFT = 12
_NULL_REGION_BYTES = 1 << 16
_MAX_SCALAR_BYTES = 8


def is_on_core_stack(address: ir.Value) -> ir.Value:
    return address - get_core_state().raw.stack_begin < get_core_state().raw.stack_size


def check_access(address: ir.Value, size: ir.Value | int, *, write: bool, volatile: bool = False) -> None:
    with ir.if_unlikely(~is_on_core_stack(address)):
        _check_non_stack_access(address, size, int(volatile), 0, write=write)


def check_global_element(pointer: ir.Value, size: int, value: ir.Value | None) -> None:
    """Check a read, or a write of the u64 `value`, whose pointer is probably into global memory. This may return."""
    if gm_cursors.are_enabled():
        gm_cursors.return_if_at_cursor(pointer, size, value)
    _check_element(pointer, size, 0 if value is None else value, write=value is not None)


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _check_element(pointer: ir.Value, size: ir.Value, value: ir.Value, *, write: bool) -> None:
    with ir.if_then(~is_on_core_stack(pointer)):
        ir.store(data := ir.allocate_stack_bytes(_MAX_SCALAR_BYTES), value)
        _check_non_stack_access(pointer, size, 0, data if write else 0, write=write)


def record_auto_synced_address(address: ir.Value) -> None:
    """Record that a tensor returned a reference to `address`, so that auto sync covers the following access."""
    synced = get_core_state().raw.synced
    close_cursors(get_core_state().shadow.access_cursors)
    synced[0] = synced.vector()[0, 0, 1, 2].with_lane(0, address)


@ir.out_of_line(ir.u64, ir.u64, ir.boolean, ir.u64)
def _check_non_stack_access(
    pointer: ir.Value, size: ir.Value, volatile: ir.Value, data: ir.Value, *, write: bool
) -> None:
    with ir.if_unlikely(get_core_state().simt.access_handler != 0):
        ir.call_indirect(get_core_state().simt.access_handler, pointer, size, ir.const(ir.boolean, write), volatile)
        ir.ret()
    address = global_provenance.select_allocation(pointer)
    is_synced = (get_core_state().raw.synced.vector() == address).any()
    unsynced, synced = (
        AccessKind.from_pipe(Pipe.S, write, auto_sync=auto_sync).descriptor_bits for auto_sync in (False, True)
    )
    descriptor = ir.select(is_synced, ir.const(ir.u32, synced), unsynced)
    with ir.if_then(tagged_pointer.is_ub_pointer(pointer)):
        in_vf = AccessKind(AccessClass.VF_SCALAR_STORE if write else AccessClass.VF_SCALAR_LOAD, in_vf=True)
        with probes.record_scalar_step(write):
            _check_ub_access(
                address, size, ir.select(get_core_state().pipes.vf_depth != 0, in_vf.descriptor_bits, descriptor), write
            )
        ir.ret()
    return_unless_global(address, size, int(write))
    serialization.track_polling(address, size, write)
    is_polling = ir.const(ir.boolean, 0) if write else volatile
    with probes.record_scalar_step(write):
        gm_access.check_and_record_dynamic_access(
            address, size, descriptor, (is_polling.cast(ir.u32) * ATOMIC) | SCALAR | CACHED | (WRITES * write), data
        )
    if gm_cursors.are_enabled():
        with ir.if_then(~(is_synced | volatile) & ((data != 0) | (not write))):
            gm_cursors.follow_access(pointer, size, write=write)


def return_unless_global(address: ir.Value, size: ir.Value, is_write: ir.Value | int) -> None:
    """Emit a return for an access to static data or through a null pointer. Abort if `address` is in no memory."""
    with ir.if_then(~global_provenance.has_selected_allocation()):
        pages, page = get_core_state().shadow.program_pages, address >> _PAGE_SHIFT
        with ir.if_unlikely(address < _NULL_REGION_BYTES):
            get_core_state().raw.null_site = get_call_site()
            ir.ret()
        with ir.if_then(pages[page % pages.length] == page):
            ir.ret()
        with ir.if_unlikely(~global_provenance.is_allocated(address, size, get_core_state().gm.redzone_bytes)):
            emit_upcall(check_static_data_access, address, size, is_write)
            pages[page % pages.length] = page
            ir.ret()


def _check_ub_access(pointer: ir.Value, size: ir.Value, descriptor: ir.Value, write: bool) -> None:
    ub_access.check_and_record_dynamic_access(pointer, size, descriptor, int(write))
    if not is_checking_enabled():
        return
    if write:
        # Unlike a copy, a scalar store may not write the padding in a buffer's last block.
        (begin, end), declared_size = (
            buffer_table.get_buffer_bounds(pointer),
            get_core_state().buffers.size[buffer_table.get_pointer_tag(pointer)].cast(ir.i64),
        )
        access_end = tagged_pointer.get_ub_offset(pointer) + size
        with ir.if_unlikely((declared_size != 0) & (access_end > begin + declared_size) & (access_end <= end)):
            report_once(ub_bounds.report_overrun, pointer, size)
        ub_shadow.mark_defined(pointer, size)
    else:
        # A wider load copies a struct, which may have padding.
        ub_shadow.check_defined(pointer, ir.select(size > _MAX_SCALAR_BYTES, 1, size), "scalar code")


def check_static_data_access(core: CoreInstance, address: int, size: int, is_write: int) -> None:
    """Raise a bounds fault unless `address`, which is not in UB, the stack or global memory, is static data."""
    if not ctypes.CDLL(None).dladdr(ctypes.c_size_t(address), (ctypes.c_size_t * 4)()):
        gm_bounds.raise_out_of_bounds(core, address, size, is_write)

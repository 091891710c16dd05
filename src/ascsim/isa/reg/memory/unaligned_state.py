"""The unaligned register, which buffers a partial block between accesses, and the checks of its use."""

from ascsim import ir
from ascsim.isa.spec.declarations import Alias, Opaque
from ascsim.machine.memory import ub_access
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.messages import formatting
from ascsim.sanitizer.pipe_races import access_history, timestamps
from ascsim.sanitizer.pipe_races.epochs import get_synchronized_epoch
from ascsim.sanitizer.pipe_races.vector_clocks import MAX_EPOCH
from ascsim.state import emit_context, tagged_pointer, upcalls
from ascsim.state.api_references import LOAD_UNALIGN_PRE, STORE_UNALIGN_POST, FaultText
from ascsim.state.block_addresses import get_block_index, round_down_to_block
from ascsim.state.core_instance import CoreInstance
from ascsim.state.fault_deduplication import report_once
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.unaligned_register import MAX_PENDING_STORES, UnalignedRegister
from ascsim.target.access_classes import AccessClass

_PREPARE_HELP = t"call {LOAD_UNALIGN_PRE} with this address first, and again after each jump"
_POST_HELP = t"end each run of unaligned stores with {STORE_UNALIGN_POST} at the address where it ends"

Opaque("Reg::UnalignReg", UnalignedRegister)
for _name in ("Reg::UnalignRegForLoad", "Reg::UnalignRegForStore", "vector_load_unalign", "vector_store_unalign"):
    Alias(_name, "UnalignReg")
Alias("vector_align", "UnalignReg")


def addresses_differ(first: ir.Value, second: ir.Value) -> ir.Value:
    """Return whether two pointers have different addresses, ignoring their tags."""
    return first.cast(ir.u32) != second.cast(ir.u32)


def _format_bytes(core: CoreInstance, pointer: int, size: int) -> str:
    return formatting.describe_ub_range(
        core, tagged_pointer.get_ub_offset(pointer), size, tagged_pointer.get_pointer_tag(pointer)
    )


def _emit_fault(core: CoreInstance, message: str, related: formatting.RelatedNotes, help: FaultText) -> None:
    core.record_fault(
        Fault(
            FindingCode.UNALIGNED_STATE, f"{upcalls.get_instruction_name(core)} {message}", related=related, help=help
        )
    )


def _report_not_prepared(core: CoreInstance, address: int, loading: int, cached_address: int, site: int) -> None:
    message = f"reads from UB address {tagged_pointer.get_ub_offset(address)}, but its unaligned register "
    if loading:
        message += f"holds the block at {tagged_pointer.get_ub_offset(cached_address)}"
        _emit_fault(core, message, [(site, "the register is filled here")], _PREPARE_HELP)
    else:
        _emit_fault(core, message + "has not been prepared", [], _PREPARE_HELP)


def _report_used_for_load(core: CoreInstance, site: int) -> None:
    related = [(site, "it is used for a load here")]
    _emit_fault(
        core, "uses an unaligned register that still holds a load's bytes", related, "give stores their own register"
    )


def _report_discarded(core: CoreInstance, address: int, pointer: int, size: int, site: int) -> None:
    message = f"moves to UB address {tagged_pointer.get_ub_offset(address)} while its unaligned register still holds "
    _emit_fault(
        core, message + _format_bytes(core, pointer, size), [(site, "these bytes are left pending here")], _POST_HELP
    )


def _report_left_pending(core: CoreInstance, pointer: int, size: int, site: int) -> None:
    message = f"the VF ends while an unaligned register still holds {_format_bytes(core, pointer, size)}"
    fault = Fault(FindingCode.UNALIGNED_STATE, f"{message}, which never reach UB", site, help=_POST_HELP)
    core.record_fault(fault.set_ub_range(tagged_pointer.get_ub_offset(pointer), size))


def check_prepared(ureg: UnalignedRegister[ir.Value], address: ir.Value) -> None:
    """Report a load at `address` that `ureg` is not prepared for. A block-aligned load may use any address."""
    if emit_context.is_checking_enabled():
        jumped = (address % BLOCK != 0) & addresses_differ(round_down_to_block(address), ureg.address)
        with ir.if_unlikely((ureg.loading == 0) | jumped):
            report_once(_report_not_prepared, address, ureg.loading, ureg.address, ureg.site)


def _report_late_barrier(core: CoreInstance, address: int, site: int, store_site: int) -> None:
    location = _format_bytes(core, address, BLOCK - address % BLOCK)
    related = [(store_site, "the store"), (core.state.request.site, "this load uses the buffered bytes")]
    advice = t"call {LOAD_UNALIGN_PRE} after the barrier that follows the store"
    message = f"the unaligned register buffers {location} before a store to them is complete"
    core.record_fault(Fault(FindingCode.MISSING_BARRIER, message, site, related, advice))


def record_preparation(ureg: UnalignedRegister[ir.Value]) -> None:
    if emit_context.is_checking_enabled():
        ureg.ordered_store_epoch = get_synchronized_epoch(AccessClass.VEC_LOAD, AccessClass.VEC_STORE)


def check_preparation_order(ureg: UnalignedRegister[ir.Value], address: ir.Value) -> None:
    """At the first load after a Pre, report a store to the buffered bytes whose barrier follows the Pre."""
    if emit_context.is_checking_enabled():
        barrier_epoch = emit_context.get_core_state().pipes.last_barrier_clock[AccessClass.VEC_STORE]
        with ir.if_unlikely((barrier_epoch > ureg.ordered_store_epoch) & (ureg.loading != 0) & (address % BLOCK != 0)):
            _check_buffered_bytes(address, ureg.ordered_store_epoch, barrier_epoch, ureg.site)
        ureg.ordered_store_epoch = MAX_EPOCH


@ir.out_of_line(ir.u64, ir.i32, ir.i32, ir.u64, attributes="cold")
def _check_buffered_bytes(address: ir.Value, ordered_epoch: ir.Value, barrier_epoch: ir.Value, site: ir.Value) -> None:
    block = get_block_index(tagged_pointer.get_ub_offset(address))
    epoch = timestamps.load_byte_epochs(AccessClass.VEC_STORE, block)[(address % BLOCK).cast(ir.u32)]
    last_epoch = ir.minimum(barrier_epoch, get_synchronized_epoch(AccessClass.VEC_LOAD, AccessClass.VEC_STORE))
    with ir.if_then((epoch > ordered_epoch) & (epoch <= last_epoch)):
        store_site = access_history.get_recorded_site(ir.const(ir.u32, AccessClass.VEC_STORE), epoch)
        report_once(_report_late_barrier, address, site, store_site)


def check_not_loading(ureg: UnalignedRegister[ir.Value]) -> None:
    with ir.if_unlikely(ureg.loading != 0):
        if emit_context.is_checking_enabled():
            report_once(_report_used_for_load, ureg.site)
        ureg.loading = 0


def _mark_lost_bytes_defined(address: ir.Value, size: ir.Value) -> None:
    """Mark bytes that were reported as lost as defined, to avoid a second finding."""
    with ir.if_then(buffer_table.is_in_bounds(address, size)):
        ub_access.mark_defined(address, size)


def discard_pending_if(condition: ir.Value, ureg: UnalignedRegister[ir.Value], address: ir.Value) -> None:
    """If `condition` holds, report and discard the pending bytes of `ureg`, which do not end at `address`."""
    with ir.if_unlikely((ureg.pending != 0) & condition):
        if emit_context.is_checking_enabled():
            report_once(_report_discarded, address, ureg.address, ureg.pending, ureg.site)
            _mark_lost_bytes_defined(ureg.address, ureg.pending)
        set_pending(ureg, address, ir.const(ir.u64, 0))


def set_pending(ureg: UnalignedRegister[ir.Value], address: ir.Value, size: ir.Value) -> None:
    """Record that `ureg` holds `size` bytes to be stored at `address`."""
    ureg.address, ureg.pending = address, size
    if emit_context.is_checking_enabled():
        stores = emit_context.get_core_state().pending_stores
        used_slots = stores.taken & ~ureg.pending_store_bit
        entry = ir.count_trailing_zeros(~used_slots | 1 << MAX_PENDING_STORES - 1)
        slot_bit = ir.select(size != 0, 1 << entry, 0)
        stores.taken, ureg.pending_store_bit, ureg.site = used_slots | slot_bit, slot_bit, emit_context.get_call_site()
        stores.sites[entry], stores.pointers[entry], stores.sizes[entry] = emit_context.get_call_site(), address, size


@ir.out_of_line(attributes="cold")
def report_pending() -> None:
    """Report the bytes that are still pending at the end of a VF."""
    stores = emit_context.get_core_state().pending_stores
    with ir.while_loop(lambda: stores.taken != 0):
        entry = ir.count_trailing_zeros(stores.taken)
        stores.taken &= stores.taken - 1
        site = stores.sites[entry]
        report_once(_report_left_pending, stores.pointers[entry], stores.sizes[entry], site, related_site=site)
        _mark_lost_bytes_defined(stores.pointers[entry], stores.sizes[entry])

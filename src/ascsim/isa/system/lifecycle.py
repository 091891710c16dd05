"""Entry and exit of blocks and VFs, and the creation of UB pointers for compiled code."""

from ascsim import ir
from ascsim.isa.dma import mode_reset
from ascsim.isa.reg import ar_register
from ascsim.isa.reg.memory import unaligned_state
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine import control_register
from ascsim.machine.registers import Pointer
from ascsim.machine.sync import flags_and_mutexes
from ascsim.probes import instruction_events
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.core_races import access_log, pipe_waits
from ascsim.sanitizer.messages import ub_bounds
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.sanitizer.scalar_cache import cache_model
from ascsim.state import ub_management
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.vector_registers import VectorState
from ascsim.target.pipes import Pipe


@instruction(Overload("op::begin_block()"), attributes=presets.SYSTEM_INTERNAL, probe=instruction_events.begin_block)
def begin_block() -> None:
    """Reset all core state that an earlier block may have changed, because core instances are reused."""
    with ir.if_then(get_core_state().ub.prepared == 0):
        ub_management.reset_ub(get_core_state(), ir.address_of(get_core_state()), has_shadow=is_checking_enabled())
    get_core_state().ub.prepared = get_core_state().pipes.vf_depth = get_core_state().ub.reserved_tensor_site = 0
    get_core_state().gm.time = get_core_state().launch.polling_read_count = 0
    for counts in (get_core_state().pipes.flags_set, get_core_state().pipes.mutex_depths):
        ir.fill(counts.address(), 0, counts.length)
    get_core_state().pending_stores.taken = get_core_state().raw.poll_depth = 0
    control_register.begin_block()
    ar_register.reset_ar()
    mode_reset.begin_block()
    ir.fill(ir.address_of(get_core_state().vector), 0, VectorState.addresses.offset)
    if is_checking_enabled():
        vector_clocks.reset_clocks_between_blocks()
        vector_clocks.add_pipe_barrier()


@instruction(Overload("op::end_block()"), attributes=presets.SYSTEM_INTERNAL, probe=instruction_events.end_block)
def end_block() -> None:
    """Report the flags, mutexes and modes that the kernel leaves set."""
    if is_checking_enabled():
        access_log.flush_pending_checksum()
        cache_model.end_block()
        pipe_waits.clear_wait()
    flags_and_mutexes.check_final_sync_state()
    mode_reset.end_block()
    control_register.end_block()


@instruction(Overload("op::enter_vf()"), attributes=presets.SYSTEM_INTERNAL, probe=instruction_events.enter_vf)
def enter_vf() -> None:
    """Order the VF after all earlier instructions of the V pipe."""
    get_core_state().pipes.vf_depth += 1
    if is_checking_enabled():
        with ir.if_then(get_core_state().pipes.vf_depth == 1):
            vector_clocks.reset_clocks_before_overflow()
            vector_clocks.add_pipe_barrier(Pipe.V)


@instruction(Overload("op::leave_vf()"), attributes=presets.SYSTEM_INTERNAL, probe=instruction_events.leave_vf)
def leave_vf() -> None:
    """Report unaligned stores that the VF has not flushed."""
    get_core_state().pipes.vf_depth -= 1
    if is_checking_enabled():
        with ir.if_unlikely((get_core_state().pending_stores.taken != 0) & (get_core_state().pipes.vf_depth == 0)):
            unaligned_state.report_pending()


@instruction(
    Overload("ub<uint8_t> op::allocate_static_array(uint64_t id, uint32_t size, uint32_t alignment)"),
    attributes=presets.SYSTEM_INTERNAL,
)
def get_static_buffer(id: ir.Value, size: ir.Value, alignment: ir.Value) -> ir.Value:
    return buffer_table.allocate_static_array(id, size, alignment)


@instruction(Overload("ub<uint8_t> op::get_dynamic_array()"), attributes=presets.SYSTEM_INTERNAL)
def get_dynamic_buffer() -> ir.Value:
    return buffer_table.allocate_dynamic_array()


@instruction(Overload("ub<uint8_t> op::make_ub_pointer(uint64_t address)"), attributes=presets.SYSTEM_INTERNAL)
def make_ub_pointer(address: ir.Value) -> ir.Value:
    return buffer_table.restore_provenance(address)


@instruction(
    Overload("uint64_t op::get_hardware_address(ub<void> pointer)"),
    attributes=presets.SYSTEM_INTERNAL,
    scope=Scope.OUTSIDE_VF,
)
def get_hardware_address(pointer: Pointer) -> ir.Value:
    return buffer_table.expose_provenance(pointer.address)


@instruction(Overload("op::complete_scalar_reads()"), attributes=presets.SYSTEM_INTERNAL)
def complete_scalar_reads() -> None:
    """Order all later accesses after the scalar reads so far; see frontend/ir_passes/scalar_dependencies.py."""
    if is_checking_enabled():
        vector_clocks.complete_scalar_reads()


@instruction(
    Overload("op::report_subscript(int64_t index, uint64_t length, uint32_t is_write)"),
    attributes=presets.SYSTEM_INTERNAL,
)
def report_subscript(index: ir.Value, length: ir.Value, is_write: ir.Value) -> None:
    if is_checking_enabled():
        report_once(ub_bounds.report_array_subscript, index, length, is_write)

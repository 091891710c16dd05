"""Initialization, destruction and reset of a TPipe."""

from ascsim import ir
from ascsim.ir import Value
from ascsim.isa.buffers.allocators import Pool, get_next_address, initialize_pool
from ascsim.isa.dma import mode_reset
from ascsim.isa.dma.checked_copy import round_up_to_block
from ascsim.isa.dma.loop_nest import to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer
from ascsim.machine.sync import flags_and_mutexes
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import emit_context
from ascsim.state.finding_codes import FindingCode
from ascsim.target.pipes import Pipe


@instruction(
    Overload("op::initialize_pipe(Pool& pool, host<void> pipe)"),
    fidelity="The manual allows one TPipe at a time. As in production operators, a second may supersede one "
    "that never allocates a buffer.",
    attributes=presets.BUFFER_INTERNAL,
)
def initialize_pipe(pool: ir.StructView, pipe: Pointer) -> None:
    """Implement TPipe::Init."""
    dma = emit_context.get_core_state().dma
    with ir.if_then((dma.pipe != 0) & (dma.pipe != pipe.address)):
        other = ir.StructView(Pool, dma.pipe_pool)
        is_unused = other.next == other.begin
        emit_context.check_or_abort(
            is_unused, "another TPipe is still in use; call its Destroy first", code=FindingCode.QUEUE_MISUSE
        )
        other.is_superseded = 1
    dma.pipe, dma.pipe_pool = pipe.address, ir.address_of(pool)
    ir.fill(dma.events.address(), 0, dma.events.length)
    dma.mutexes = 0
    dma.allocated_tensor_counts[0] = dma.queued_tensor_counts[0] = ir.const(ir.u32[2], 0)
    initialize_pool(pool, to_u64(0))
    mode_reset.init_state()


@instruction(Overload("op::destroy_pipe<bool drains>(Pool& pool)"), attributes=presets.BUFFER_INTERNAL)
def destroy_pipe(pool: ir.StructView, drains: bool) -> None:
    """Implement TPipe::Destroy. It is idempotent, because the destructor also calls it."""
    dma = emit_context.get_core_state().dma
    with ir.if_then(dma.pipe_pool == ir.address_of(pool)):
        dma.pipe = dma.pipe_pool = 0
        dma.mutexes = 0
        buffer_table.release_tags_in_range(pool.begin.cast(ir.u32), pool.next.cast(ir.u32))
        if drains:
            vector_clocks.add_pipe_barrier()


@instruction(
    Overload("op::reset_pipe(Pool& pool, host<void> pipe)"), attributes=presets.BUFFER_METHOD, display_name="Reset"
)
def reset_pipe(pool: ir.StructView, pipe: Pointer) -> None:
    """Implement TPipe::Reset: MTE3 waits for V through mutex 0, and each copy pipe has a barrier."""
    for mutex_pipe in (Pipe.V, Pipe.MTE3):
        flags_and_mutexes.lock_mutex(int(mutex_pipe), 0, int(mutex_pipe is Pipe.MTE3))
        flags_and_mutexes.unlock_mutex(int(mutex_pipe), 0)
    for copy_pipe in (Pipe.MTE2, Pipe.MTE3):
        vector_clocks.add_pipe_barrier(copy_pipe)
    destroy_pipe(pool, drains=False)
    initialize_pipe(pool, pipe)


@instruction(Overload("host<void> op::get_current_pipe()"), attributes=presets.BUFFER_INTERNAL)
def get_current_pipe() -> Value:
    return to_u64(emit_context.get_core_state().dma.pipe)


@instruction(Overload("uint32_t op::get_first_unused_address()"), attributes=presets.BUFFER_INTERNAL)
def get_first_unused_address() -> Value:
    """Return the lowest unallocated UB address, for PopStackBuffer."""
    pool = emit_context.get_core_state().dma.pipe_pool
    with ir.if_then(pool != 0):
        ir.ret(get_next_address(ir.StructView(Pool, pool)))
    return round_up_to_block(buffer_table.seal_static_arrays())

"""TPipe, TBufPool and LocalMemAllocator: bump allocators over ranges of UB."""

import ctypes
from ctypes import c_uint32, c_uint64
from enum import IntEnum

from ascsim import ir
from ascsim.ir import Value
from ascsim.isa.buffers import event_ids, queues
from ascsim.isa.common.vendor_constants import UB_POSITIONS, Hardware, TPosition
from ascsim.isa.dma.checked_copy import round_up_to_block
from ascsim.isa.dma.loop_nest import to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Opaque
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import emit_context
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.unified_buffer import UB_BYTES, UNTAGGED
from ascsim.target.pipes import Pipe

_CUBE_MEMORY = "the buffers of the cube core (such as L1 and L0)"


class Pool(ctypes.Structure):
    _fields_ = (
        ("begin", c_uint64),
        ("next", c_uint64),
        ("size", c_uint64),
        ("is_unbounded", c_uint64),  # the pool extends to the end of UB, and `size` is unused
        ("used_slot_count", c_uint64),
        ("is_superseded", c_uint64),  # a later TPipe was initialized before this one allocated a buffer
        ("free_mutexes", c_uint32),  # TBufPool only: bit set of the mutex ids available to its queues
    )


Opaque("op::Pool", Pool)


def initialize_pool(pool: ir.StructView, begin: Value, size: Value | None = None) -> None:
    pool.begin = pool.next = to_u64(begin)
    pool.is_superseded = 0
    pool.size, pool.is_unbounded, pool.used_slot_count = 0 if size is None else size, int(size is None), 0


def _resolve_start_address(pool: ir.StructView) -> None:
    """Resolve the start address of `pool` on first use, because UB arrays may be declared after a TPipe."""
    with ir.if_then((pool.is_unbounded != 0) & (pool.next == 0)):
        pool.begin = pool.next = round_up_to_block(buffer_table.seal_static_arrays())


@instruction(Overload("uint32_t op::get_next_address(Pool pool)"), attributes=presets.BUFFER_INTERNAL)
def get_next_address(pool: ir.StructView) -> Value:
    _resolve_start_address(pool)
    return to_u64(pool.next)


@instruction(Overload("op::set_next_address(Pool& pool, uint32_t address)"), attributes=presets.BUFFER_INTERNAL)
def set_next_address(pool: ir.StructView, address: Value) -> None:
    pool.next = to_u64(address)


@instruction(Overload("uint32_t op::allocate_from_pool(Pool& pool, uint64_t size)"), attributes=presets.BUFFER_INTERNAL)
def allocate_from_pool(pool: ir.StructView, size: Value) -> Value:
    """Allocate `size` bytes, rounded up to whole blocks, and return their UB address."""
    emit_context.check_or_abort(
        pool.is_superseded == 0, "this TPipe was superseded by a later TPipe", code=FindingCode.QUEUE_MISUSE
    )
    address = get_next_address(pool)
    pool.next = end = address + round_up_to_block(size)
    with ir.if_else(pool.is_unbounded != 0) as otherwise:
        buffer_table.check_ub_capacity(end, size)
        otherwise()
        used_size, message = (
            end - pool.begin,
            "allocating {} bytes raises the total to {}, which exceeds the pool size {}",
        )
        emit_context.check_or_abort(
            used_size <= pool.size, message, size, used_size, pool.size, code=FindingCode.UB_EXHAUSTED
        )
    return address


def _check_extent(address: Value, size: Value) -> None:
    ub_access.check_alignment(to_u64(address))
    end = to_u64(address) + size
    emit_context.check_or_abort(
        end <= UB_BYTES,
        f"the buffer would end at address {{}}, but UB has {UB_BYTES} bytes",
        end,
        code=FindingCode.UB_BOUNDS,
    )


@instruction(
    Overload("ub<void> op::register_tensor(TPosition position, uint32_t address, uint64_t size)"),
    fidelity="A LocalTensor may be declared to extend beyond UB, as the vendor's templates do. Only an access there, "
    "or a write to the reserved part, is a finding.",
    attributes=presets.BUFFER_INTERNAL,
)
def register_tensor(position: Value, address: Value, size: Value) -> Value:
    """Register the buffer of a LocalTensor that is constructed at `address`."""
    with ir.if_unlikely((position < min(UB_POSITIONS)) | (position > max(UB_POSITIONS))):
        emit_context.abort_as_unsupported(_CUBE_MEMORY)
    size = ir.select(address < UB_BYTES, ir.minimum(size, UB_BYTES - to_u64(address)), size)
    _check_extent(address, size)
    ub = emit_context.get_core_state().ub
    # Without a tag, the first write to the reserved part takes the slow path, which reports it.
    with ir.if_unlikely(
        to_u64(address) + size > to_u64(ir.maximum(ub.usable, emit_context.get_core_state().buffers.end[UNTAGGED]))
    ):
        ub.reserved_tensor_site = emit_context.get_call_site()
        ir.ret(buffer_table.make_tagged_pointer(address))
    return buffer_table.register_buffer(address, size)


@instruction(
    Overload("op::initialize_slot<TPosition position>(host<void> handle, uint32_t address, uint32_t size)"),
    attributes=presets.BUFFER_INTERNAL,
)
def initialize_slot(handle: Pointer, address: Value, size: Value, position: TPosition) -> None:
    if position not in UB_POSITIONS:
        emit_context.abort_as_unsupported(_CUBE_MEMORY)
    slot = queues.get_slot(handle.address)
    ir.fill(handle.address, 0, ctypes.sizeof(queues.Slot))
    slot.size = round_up_to_block(size)
    # A buffer without a mutex id is ordered after all earlier work.
    slot.clock[0] = vector_clocks.release_clock(Pipe.ALL)
    _check_extent(address, slot.size)
    with ir.if_else(slot.size != 0, likely=True) as otherwise:
        slot.pointer = buffer_table.register_buffer(address, slot.size)
        otherwise()
        slot.pointer = buffer_table.register_empty_buffer(address)


@instruction(
    Overload("host<void> op::get_slot_address(host<void> slots, uint32_t capacity, uint32_t index)"),
    attributes=presets.BUFFER_INTERNAL,
)
def get_slot_address(slots: Pointer, capacity: Value, index: Value) -> Value:
    message = "{} buffers are required, but the capacity of the TPipe or TBufPool is {}"
    emit_context.check_or_abort(index < capacity, message, index + 1, capacity, code=FindingCode.QUEUE_MISUSE)
    return ir.address_of(queues.get_slot(slots.address, index))


_SLOT_PARAMETERS = "Pool& pool, host<void> slots, uint32_t capacity, Queue& queue, uint32_t count"


@instruction(Overload(f"host<void> op::allocate_slots({_SLOT_PARAMETERS})"), attributes=presets.BUFFER_INTERNAL)
def allocate_slots(pool: ir.StructView, slots: Pointer, capacity: Value, queue: ir.StructView, count: Value) -> Value:
    emit_context.check_or_abort(count != 0, "the buffer count of a queue must be at least 1, got 0")
    first_slot = ir.address_of(queues.get_slot(slots.address, pool.used_slot_count))
    pool.used_slot_count += to_u64(count)
    get_slot_address(slots, capacity, pool.used_slot_count.cast(ir.u32) - 1)
    queues.attach_slots(queue, Pointer(first_slot, slots.element), count)
    return first_slot


@instruction(
    Overload("op::assign_mutex<int32_t mutex_count>(Pool& pool, host<void> handle)"),
    fidelity="A TBufPool does not regain its mutex ids at Reset. A queue buffer for which no id is free, or that is "
    "placed with InitBufHandle, is ordered after all work before its initialization.",
    attributes=presets.BUFFER_INTERNAL,
)
def assign_mutex(pool: ir.StructView, handle: Pointer, mutex_count: int) -> None:
    """Assign the lowest free mutex id of `pool` to a queue buffer."""
    slot = queues.get_slot(handle.address)
    with ir.if_else(pool.is_unbounded != 0) as otherwise:
        slot.mutex_bit = event_ids.reserve_queue_mutexes(mutex_count)
        otherwise()
        slot.mutex_bit = pool.free_mutexes & -pool.free_mutexes
        pool.free_mutexes &= ~slot.mutex_bit


@instruction(
    Overload(
        f"bool op::allocate_queue_buffers<TPosition position, int32_t mutex_count>({_SLOT_PARAMETERS}, uint32_t size)"
    ),
    attributes=presets.BUFFER_METHOD,
    display_name="InitBuffer",
)
def allocate_queue_buffers(
    pool: ir.StructView,
    slots: Pointer,
    capacity: Value,
    queue: ir.StructView,
    count: Value,
    size: Value,
    position: TPosition,
    mutex_count: int,
) -> int:
    """Implement InitBuffer: allocate `count` buffers of `size` bytes for `queue`."""
    if position not in UB_POSITIONS:
        emit_context.abort_as_unsupported(_CUBE_MEMORY)
    first_slot = allocate_slots(pool, slots, capacity, queue, count)
    for n in ir.for_range(count):
        handle = Pointer(ir.address_of(queues.get_slot(first_slot, n)), slots.element)
        initialize_slot(handle, allocate_from_pool(pool, to_u64(size)), size, position)
        if mutex_count:
            assign_mutex(pool, handle, mutex_count)
    return 1


@instruction(
    Overload("bool op::allocate_pool(Pool& parent, Pool& pool, uint32_t size, uint32_t capacity)"),
    attributes=presets.BUFFER_INTERNAL,
)
def allocate_pool(parent: ir.StructView, pool: ir.StructView, size: Value, capacity: Value) -> int:
    """Implement InitBufPool. A pool of a TPipe reserves `capacity` mutex ids; a nested pool shares its parent's."""
    initialize_pool(pool, allocate_from_pool(parent, to_u64(size)), round_up_to_block(size))
    pool.free_mutexes = parent.free_mutexes
    with ir.if_then(parent.is_unbounded != 0):
        pool.free_mutexes = event_ids.reserve_mutexes(capacity)
    return 1


@instruction(Overload("bool op::share_pool(Pool other, Pool& pool, uint32_t size)"), attributes=presets.BUFFER_INTERNAL)
def share_pool(other: ir.StructView, pool: ir.StructView, size: Value) -> int:
    """Implement InitBufPool for a `pool` that shares the address range and the free mutex ids of `other`."""
    emit_context.check_or_abort(
        to_u64(size) <= other.size,
        "the pool size ({} bytes) exceeds the size of the shared pool ({} bytes)",
        size,
        other.size,
    )
    initialize_pool(pool, other.begin, other.size)
    pool.free_mutexes = other.free_mutexes
    return 1


@instruction(Overload("op::order_pipes<pipe_t source, pipe_t target>()"), attributes=presets.BUFFER_INTERNAL)
def order_pipes(source: IntEnum, target: IntEnum) -> None:
    """Make later work of `target` wait for earlier work of `source`."""
    vector_clocks.add_happens_before(Pipe(source), Pipe(target))


@instruction(Overload("op::reset_pool(Pool& pool)"), attributes=presets.BUFFER_METHOD, display_name="Reset")
def reset_pool(pool: ir.StructView) -> None:
    """Implement TBufPool::Reset: a barrier within each pipe. Buffers stay valid until their bytes are reallocated."""
    for pipe in (Pipe.MTE2, Pipe.MTE3, Pipe.V):
        vector_clocks.add_pipe_barrier(pipe)
    buffer_table.retire_tags_in_range(pool.begin.cast(ir.u32), pool.next.cast(ir.u32))
    pool.next, pool.used_slot_count = pool.begin, 0


@instruction(Overload("op::initialize_allocator<Hardware hardware>(Pool& pool)"), attributes=presets.BUFFER_INTERNAL)
def initialize_allocator(pool: ir.StructView, hardware: Hardware) -> None:
    if hardware is not Hardware.UB:
        emit_context.abort_as_unsupported(_CUBE_MEMORY)
    initialize_pool(pool, to_u64(0))

"""TQue and TQueBind. A buffer cycles through four states, and its vector clock orders each pipe after the last."""

import ctypes
from collections.abc import Iterator
from ctypes import c_int32, c_uint32, c_uint64
from enum import IntEnum

from ascsim import ir, probes
from ascsim.ir import Value
from ascsim.isa.common.vendor_constants import TPosition
from ascsim.isa.dma.loop_nest import to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Opaque
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.machine.sync import queue_rules
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.definedness import ub_shadow
from ascsim.sanitizer.messages import queues
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import emit_context, fault_deduplication
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.fields import get_ctype
from ascsim.state.layout.pipe_order import VectorClock
from ascsim.state.layout.registers import BLOCK
from ascsim.target.pipes import MUTEX_COUNT, Pipe


class SlotState(IntEnum):
    FREE, ALLOCATED, QUEUED, DEQUEUED = range(4)


class Slot(ctypes.Structure):
    """Descriptor of one buffer of a queue or TBuf."""

    _fields_ = (
        ("pointer", c_uint64),  # tensor.h reads `pointer` and `size`
        ("size", c_uint64),
        ("state", c_uint64),
        ("site", c_uint64),  # call site of the last state change
        ("queue", c_uint64),  # in state QUEUED: the containing queue; `next` is the following slot
        ("next", c_uint64),
        ("clock", get_ctype(VectorClock)),
        ("defined_prefix_size", c_uint64),  # length in bytes of the prefix that was defined at the last allocation
        ("user_tag", c_int32),
        ("mutex_bit", c_uint32),  # 1 << the buffer's mutex id, whose clock replaces `clock`; 0 if it has none
    )


class Queue(ctypes.Structure):
    _fields_ = (
        ("slots", c_uint64),
        ("count", c_uint64),
        ("next_index", c_uint64),
        ("head", c_uint64),
        ("length", c_uint64),
    )


Opaque("op::Slot", Slot)
Opaque("op::Queue", Queue)
_POSITION_PARAMETERS = "<TPosition source, TPosition target>"
_ROUTE_PARAMETERS = (
    "<TPosition source, TPosition target, bool is_explicit>"  # true if EnQue or DeQue names the positions
)


def get_slot(first_slot: Value, index: Value | int = 0) -> ir.StructView:
    return ir.StructView(Slot, first_slot + to_u64(index) * ctypes.sizeof(Slot))


def _iterate_slots(queue: ir.StructView) -> Iterator[ir.StructView]:
    for n in ir.for_range(queue.count):
        yield get_slot(queue.slots, n)


def _get_pipe_at(position: TPosition, other_position: TPosition) -> Pipe:
    """Return the pipe at one end of a route that EnQue or DeQue names explicitly."""
    if position is TPosition.GM:
        return Pipe.MTE2 if other_position is TPosition.VECIN else Pipe.MTE3
    if TPosition.GM is other_position or position is TPosition.VECCALC:
        return Pipe.V
    return Pipe.MTE2 if position is TPosition.VECIN else Pipe.MTE3


def _get_route_pipes(source: TPosition, target: TPosition, is_explicit: bool = False) -> tuple[Pipe, Pipe]:
    """Return the producer and consumer pipes. A route from VECIN to VECOUT goes from MTE2 directly to MTE3."""
    if is_explicit:
        return _get_pipe_at(source, target), _get_pipe_at(target, source)
    if source is TPosition.GM:
        return Pipe.MTE2, Pipe.V
    return (Pipe.V if target is TPosition.GM else Pipe.MTE2), Pipe.MTE3


def _get_position_name(source: TPosition, target: TPosition) -> str:
    return (source if target is TPosition.GM else target).name


def _abort_on_misuse(
    is_misuse: Value, message: str, *values: Value, related_site: Value | int = 0, note: str = ""
) -> None:
    with ir.if_unlikely(is_misuse):
        emit_context.emit_fatal_upcall(queues.raise_queue_misuse, message, related_site, note, *values)


def _get_clock_address(slot: ir.StructView) -> Value:
    """Return the address of the buffer's vector clock. A mutex keeps its clock when a later buffer reuses its id."""
    state, id, has_mutex = (
        emit_context.get_core_state(),
        ir.count_trailing_zeros(slot.mutex_bit) % MUTEX_COUNT,
        slot.mutex_bit != 0,
    )
    with ir.if_unlikely(has_mutex & (state.pipes.mutex_depths[id] != 0)):
        fault_deduplication.report_once(queues.report_locked_mutex, id)
    return ir.select(has_mutex, state.shadow.mutexes[id].clock.address(), slot.clock.address())


def _release_slot(slot: ir.StructView, pipe: Pipe, state: SlotState) -> None:
    slot.state, slot.site = int(state), emit_context.get_call_site()
    probes.record_sync(probes.SyncOperation.HAND_OVER, pipe, slot)
    if emit_context.is_checking_enabled():
        address = _get_clock_address(slot)
        ir.store(
            address, ir.maximum(ir.load(vector_clocks.VECTOR_CLOCK_TYPE, address), vector_clocks.release_clock(pipe))
        )


def _acquire_slot(slot: ir.StructView, pipe: Pipe, state: SlotState) -> Value:
    slot.state, slot.site = int(state), emit_context.get_call_site()
    probes.record_sync(probes.SyncOperation.TAKE_OVER, pipe, slot)
    if emit_context.is_checking_enabled():
        vector_clocks.acquire_clock(pipe, ir.load(vector_clocks.VECTOR_CLOCK_TYPE, _get_clock_address(slot)))
    return ir.address_of(slot)


def _require_buffers(queue: ir.StructView) -> None:
    _abort_on_misuse(queue.count == 0, "this queue or TBuf has no buffer: InitBuffer was not called for it")


def _get_allocated_slot(handle: Pointer, call_name: str) -> ir.StructView:
    _abort_on_misuse(handle.address == 0, f"{call_name} is given a tensor that was not allocated from a queue")
    slot = get_slot(handle.address)
    _abort_on_misuse(
        slot.state == SlotState.FREE,
        f"{call_name} is given a tensor that is already free",
        related_site=slot.site,
        note="it was freed here",
    )
    return slot


def _find_link(queue: ir.StructView, slot: Value | int) -> Value:
    """Return the address of the link in `queue` that points to `slot`; for `slot` 0, of the terminating link."""
    link = ir.LocalVariable(ir.address_of(queue, "head"))
    with ir.while_loop(lambda: (ir.load(ir.u64, link.value) != slot) & (ir.load(ir.u64, link.value) != 0)):
        link.value = ir.load(ir.u64, link.value) + Slot.next.offset
    return link.value


def _unlink_slot(slot: ir.StructView) -> None:
    queue = ir.StructView(Queue, slot.queue)
    ir.store(_find_link(queue, ir.address_of(slot)), slot.next)
    queue.length -= 1


@instruction(
    Overload("op::attach_slots(Queue& queue, host<void> slots, uint32_t count)"), attributes=presets.BUFFER_INTERNAL
)
def attach_slots(queue: ir.StructView, slots: Pointer, count: Value) -> None:
    queue.slots, queue.count = slots.address, to_u64(count)
    queue.next_index = queue.head = queue.length = 0


@instruction(
    Overload(f"host<void> op::allocate{_POSITION_PARAMETERS}(Queue& queue)"),
    attributes=presets.QUEUE_METHOD,
    display_name="AllocTensor",
)
def allocate_tensor(queue: ir.StructView, source: TPosition, target: TPosition) -> None:
    """Implement AllocTensor: return the next free buffer in round-robin order, with undefined contents."""
    _require_buffers(queue)
    for _ in ir.for_range(queue.count):
        slot = get_slot(queue.slots, queue.next_index)
        queue.next_index = ir.select(queue.next_index + 1 == queue.count, 0, queue.next_index + 1)
        with ir.if_then(slot.state == SlotState.FREE):
            queue_rules.count_allocated_tensor(_get_position_name(source, target), 1)
            buffer_table.unpoison_buffer(slot.pointer)
            if source is TPosition.GM and emit_context.is_checking_enabled():
                slot.defined_prefix_size = ub_shadow.count_defined_prefix(slot.pointer, slot.size)
            ub_access.mark_undefined(slot.pointer, slot.size)
            ir.ret(_acquire_slot(slot, _get_route_pipes(source, target)[0], SlotState.ALLOCATED))
    message = "AllocTensor would block forever: all {} buffers of the queue are in use"
    oldest_site = get_slot(queue.slots, queue.next_index).site
    emit_context.emit_fatal_upcall(
        queues.raise_queue_misuse, message, oldest_site, "one of them last changed state here", queue.count
    )


@instruction(
    Overload(f"bool op::enqueue{_ROUTE_PARAMETERS}(Queue& queue, host<void> handle, int32_t depth)"),
    attributes=presets.QUEUE_METHOD,
    display_name="EnQue",
)
def enqueue(
    queue: ir.StructView, handle: Pointer, depth: Value, source: TPosition, target: TPosition, is_explicit: bool
) -> int:
    """Implement EnQue. A full queue is a `queue-misuse`: the 950 returns true and loses a tensor.

    An input tensor that is queued with no byte written keeps the previous contents of its buffer.
    """
    slot = _get_allocated_slot(handle, "EnQue")
    _abort_on_misuse(
        slot.state == SlotState.QUEUED,
        "EnQue is given a tensor that is already queued",
        related_site=slot.site,
        note="it was queued here",
    )
    with ir.if_unlikely((depth != 0) & (queue.length >= to_u64(depth))):
        message = "EnQue on a full queue of depth {}"
        emit_context.emit_fatal_upcall(
            queues.raise_queue_misuse,
            message,
            get_slot(queue.head).site,
            "the oldest queued tensor was queued here",
            depth,
        )
    if source is TPosition.GM and emit_context.is_checking_enabled():
        with (
            ir.if_then(slot.defined_prefix_size != 0),
            ir.if_unlikely(ub_shadow.is_range_undefined(slot.pointer, slot.size)),
        ):
            ub_access.mark_defined(slot.pointer, slot.defined_prefix_size)
    ir.store(_find_link(queue, 0), handle.address)
    slot.queue, slot.next = ir.address_of(queue), 0
    queue.length += 1
    queue_rules.count_queued_tensor(_get_route_pipes(source, target), 1)
    _release_slot(slot, _get_route_pipes(source, target, is_explicit)[0], SlotState.QUEUED)
    return 1


@instruction(
    Overload(f"host<void> op::dequeue{_ROUTE_PARAMETERS}(Queue& queue, host<void> handle)"),
    attributes=presets.QUEUE_METHOD,
    display_name="DeQue",
)
def dequeue(queue: ir.StructView, handle: Pointer, source: TPosition, target: TPosition, is_explicit: bool) -> Value:
    """Implement DeQue: return the oldest tensor or, in a queue of depth 0, the one that `handle` names."""
    _abort_on_misuse(queue.head == 0, "DeQue on an empty queue")
    slot = get_slot(ir.select(handle.address != 0, handle.address, queue.head))
    _abort_on_misuse(slot.state != SlotState.QUEUED, "DeQue is given a tensor that is not in the queue")
    _unlink_slot(slot)
    queue_rules.count_queued_tensor(_get_route_pipes(source, target), -1)
    return _acquire_slot(slot, _get_route_pipes(source, target, is_explicit)[1], SlotState.DEQUEUED)


@instruction(
    Overload(f"op::release{_POSITION_PARAMETERS}(Queue& queue, host<void> handle)"),
    attributes=presets.QUEUE_METHOD,
    display_name="FreeTensor",
)
def free_tensor(queue: ir.StructView, handle: Pointer, source: TPosition, target: TPosition) -> None:
    """Implement FreeTensor."""
    with ir.if_then(handle.address != 0), ir.if_unlikely(get_slot(handle.address).state == SlotState.FREE):
        if emit_context.is_checking_enabled():
            fault_deduplication.report_once(queues.report_double_free, get_slot(handle.address).site)
        ir.ret(to_u64(0))
    slot = _get_allocated_slot(handle, "FreeTensor")
    with ir.if_unlikely(slot.state == SlotState.QUEUED):
        _unlink_slot(slot)
        queue_rules.count_queued_tensor(_get_route_pipes(source, target), -1)
    if emit_context.is_checking_enabled():
        with ir.if_unlikely(handle.address - queue.slots >= queue.count * ctypes.sizeof(Slot)):
            fault_deduplication.report_once(queues.report_foreign_free, slot.site)
    queue_rules.count_allocated_tensor(_get_position_name(source, target), -1)
    _release_slot(slot, _get_route_pipes(source, target)[1], SlotState.FREE)
    buffer_table.poison_buffer(slot.pointer)


@instruction(Overload("int32_t op::get_queue_length(Queue queue)"), attributes=presets.BUFFER_INTERNAL)
def get_queue_length(queue: ir.StructView) -> Value:
    length: Value = queue.length
    return length


@instruction(Overload("bool op::has_idle_buffer(Queue queue)"), attributes=presets.BUFFER_INTERNAL)
def has_idle_buffer(queue: ir.StructView) -> int:
    for slot in _iterate_slots(queue):
        with ir.if_then(slot.state == SlotState.FREE):
            ir.ret(to_u64(1))
    return 0


@instruction(
    Overload("host<void> op::get_single_slot(Queue queue, uint32_t offset, uint64_t size)"),
    attributes=presets.BUFFER_INTERNAL,
)
def get_single_slot(queue: ir.StructView, offset: Value, size: Value) -> Value:
    """Return the buffer of a TBuf, after checking that it contains `size` bytes at `offset`."""
    _require_buffers(queue)
    slot, end = get_slot(queue.slots), to_u64(offset) + size
    emit_context.check_or_abort(
        offset % BLOCK == 0, f"the offset {{}} is not a multiple of {BLOCK}", offset, code=FindingCode.MISALIGNED
    )
    emit_context.check_or_abort(
        end <= slot.size, "the tensor would end at byte {} of a TBuf of {} bytes", end, slot.size
    )
    slot.state = int(SlotState.ALLOCATED)
    buffer_table.unpoison_buffer(slot.pointer)  # a queue of another pool may have freed the same bytes
    return ir.address_of(slot)


@instruction(Overload("op::set_user_tag(host<void> handle, int32_t tag)"), attributes=presets.BUFFER_INTERNAL)
def set_user_tag(handle: Pointer, tag: Value) -> None:
    _get_allocated_slot(handle, "SetUserTag").user_tag = tag


@instruction(Overload("int32_t op::get_user_tag(host<void> handle)"), attributes=presets.BUFFER_INTERNAL)
def get_user_tag(handle: Pointer) -> Value:
    tag: Value = _get_allocated_slot(handle, "GetUserTag").user_tag
    return tag

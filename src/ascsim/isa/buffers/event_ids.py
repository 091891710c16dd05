"""Allocation of event ids and mutex ids. Queues allocate mutex ids only."""

from ascsim import ir
from ascsim.ir import Value
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.sanitizer.messages import queues
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import report_once
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.dma import MAX_EVENTS
from ascsim.target.pipes import EVENT_ID_COUNT

_USER_MUTEX_COUNT = 28


def _find_lowest_free_id(allocated_ids: Value, count: int, description: str) -> Value:
    id = ir.count_trailing_zeros(~allocated_ids.cast(ir.u32))
    emit_context.check_or_abort(
        id < count, f"all {count} {description} are allocated; release one first", code=FindingCode.FLAG_MISUSE
    )
    return id


def _clear_allocated_id(allocated_ids: Value, id: Value, description: str) -> Value:
    bit = ir.select(id.cast(ir.u32) < 32, 1 << id.cast(ir.u32), 0)
    emit_context.check_or_abort(
        (allocated_ids.cast(ir.u32) & bit) != 0,
        f"{description} {{}} is released but was not allocated",
        id,
        code=FindingCode.FLAG_MISUSE,
    )
    return allocated_ids & ~bit.cast(allocated_ids.type)


@instruction(Overload("int8_t op::find_free_event(uint32_t event, bool takes)"), attributes=presets.BUFFER_INTERNAL)
def find_free_event(event: Value, takes: Value) -> Value:
    """Return the lowest free id of `event`, and allocate it if `takes` is true (AllocEventID, FetchEventID)."""
    events, index = emit_context.get_core_state().dma.events, event % MAX_EVENTS
    id = _find_lowest_free_id(events[index], EVENT_ID_COUNT, "ids of this event")
    emit_context.get_core_state().dma.issued_event_ids |= 1 << id
    events[index] |= (takes.cast(ir.u32) << id).cast(ir.u8)
    return id


@instruction(Overload("op::release_event(uint32_t event, int8_t id)"), attributes=presets.BUFFER_INTERNAL)
def release_event(event: Value, id: Value) -> None:
    """Implement ReleaseEventID. A free id is accepted, because kernels also release ids from FetchEventID."""
    events, index = emit_context.get_core_state().dma.events, event % MAX_EVENTS
    emit_context.check_or_abort(
        id.cast(ir.u8) < EVENT_ID_COUNT, f"the event id is {{}}, and must be 0 to {EVENT_ID_COUNT - 1}", id
    )
    events[index] &= ~(1 << id.cast(ir.u8))


@instruction(Overload("uint8_t AscendC::AllocMutexID()"), attributes=presets.COPY_STATE)
def allocate_mutex() -> Value:
    """Allocate the lowest free mutex id. Queue buffers and TBufPools allocate from the same 28 ids."""
    dma = emit_context.get_core_state().dma
    id = _find_lowest_free_id(dma.mutexes, _USER_MUTEX_COUNT, "mutex ids")
    dma.mutexes |= 1 << id
    dma.user_mutexes |= 1 << id
    return id


@instruction(Overload("AscendC::ReleaseMutexID(uint8_t id)"), attributes=presets.COPY_STATE)
def release_mutex(id: Value) -> None:
    """Release an id that AllocMutexID returned."""
    dma = emit_context.get_core_state().dma
    dma.user_mutexes = _clear_allocated_id(dma.user_mutexes, id, "mutex id")
    dma.mutexes &= ~(1 << id.cast(ir.u32))


def reserve_mutexes(count: Value | int) -> Value:
    """Reserve the lowest `count` free mutex ids, or all remaining ones, and return them as a u32 bit set."""
    dma = emit_context.get_core_state().dma
    previous_ids: Value = dma.mutexes
    for _ in ir.for_range(count):
        dma.mutexes |= dma.mutexes + 1
    return ~previous_ids & dma.mutexes


def reserve_queue_mutexes(count: int) -> Value:
    """Reserve the ids of one queue buffer, and report `queue-misuse` if they exceed the user range."""
    reserved = reserve_mutexes(count)
    if emit_context.is_checking_enabled():
        with ir.if_unlikely((reserved == 0) | ((reserved >> _USER_MUTEX_COUNT) != 0)):
            report_once(queues.report_exhausted_mutexes, _USER_MUTEX_COUNT)
    return reserved

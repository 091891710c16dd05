"""Warnings for the manual's rules on queues that only other chips need. Their queues take event ids."""

from ascsim import ir
from ascsim.sanitizer.messages import queues
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.target.pipes import EVENT_ID_COUNT, Pipe

_POSITIONS = ("VECIN", "VECOUT")
# The flags that a queue sets at EnQue on those chips.
_QUEUE_ROUTES = ((Pipe.MTE2, Pipe.V), (Pipe.V, Pipe.MTE3))


def count_allocated_tensor(position: str, step: int) -> None:
    """Add `step`, 1 or -1, to the number of tensors that the queues of `position` have allocated."""
    if is_checking_enabled() and position in _POSITIONS:
        counts, index = get_core_state().dma.allocated_tensor_counts, _POSITIONS.index(position)
        counts[index] = ir.intrinsic("uadd.sat" if step > 0 else "usub.sat", counts[index], 1)
        if step > 0:
            with ir.if_unlikely(counts[index] == EVENT_ID_COUNT + 1):
                report_once(queues.warn_about_tensor_count, position, EVENT_ID_COUNT)


def count_queued_tensor(route: tuple[Pipe, Pipe], step: int) -> None:
    """Add `step`, 1 or -1, to the number of tensors that are queued between the pipes of `route`."""
    if is_checking_enabled() and route in _QUEUE_ROUTES:
        counts, index = get_core_state().dma.queued_tensor_counts, _QUEUE_ROUTES.index(route)
        counts[index] = ir.intrinsic("uadd.sat" if step > 0 else "usub.sat", counts[index], 1)


def check_event_id(source: ir.Value, target: ir.Value, id: ir.Value) -> None:
    """Warn about a flag with an `id` that the TPipe has not issued, and that a queued tensor would hold."""
    if is_checking_enabled():
        dma = get_core_state().dma
        for index, (producer, consumer) in enumerate(_QUEUE_ROUTES):
            is_held = (
                (id < dma.queued_tensor_counts[index].cast(id.type))
                & (source == int(producer))
                & (target == int(consumer))
            )
            with ir.if_unlikely(is_held), ir.if_then(((dma.issued_event_ids >> id.cast(ir.u32)) & 1) == 0):
                report_once(queues.warn_about_literal_event_id, f"{producer.name}_{consumer.name}", id)

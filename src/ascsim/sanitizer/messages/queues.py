"""Faults for misused queues."""

from ascsim.sanitizer.messages import formatting
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode


def raise_queue_misuse(core: CoreInstance, message: str, related_site: int, related_message: str, *values: int) -> None:
    raise _make_misuse_fault(message.format(*values), related_site, related_message)


def report_double_free(core: CoreInstance, related_site: int) -> None:
    core.record_fault(
        _make_misuse_fault("FreeTensor is given a tensor that is already free", related_site, "it was freed here")
    )


def report_foreign_free(core: CoreInstance, related_site: int) -> None:
    fault = _make_misuse_fault("FreeTensor is given a tensor of another queue", related_site, "it is obtained here")
    fault.help = "free each tensor into the queue that allocated it, which orders the buffer's next use"
    core.record_fault(fault)


def warn_about_tensor_count(core: CoreInstance, position: str, limit: int) -> None:
    message = f"more than {limit} tensors of {position} queues are allocated at once, which the manual forbids"
    advice = "free a tensor first, or use a TBuf; the 950 tolerates this, but other chips run out of event ids"
    core.record_fault(Fault(FindingCode.QUEUE_MISUSE, message, help=advice, severity="warning"))


def warn_about_literal_event_id(core: CoreInstance, event: str, event_id: int) -> None:
    message = f"flag {event} is set with id {event_id}, which the TPipe has not issued, while a tensor is queued"
    advice = (
        "take the id from FetchEventID, as the manual requires; on chips other than the 950 the queue holds this id"
    )
    core.record_fault(Fault(FindingCode.FLAG_MISUSE, message, help=advice, severity="warning"))


def _make_misuse_fault(message: str, related_site: int, related_message: str) -> Fault:
    return Fault(
        FindingCode.QUEUE_MISUSE,
        message,
        related=[(related_site, related_message)] if related_site else [],
        help="take each tensor through AllocTensor, EnQue, DeQue and FreeTensor, once each and in that order",
    )


def report_exhausted_mutexes(core: CoreInstance, limit: int) -> None:
    message = f"InitBuffer needs a mutex id for each buffer of the queue, but all {limit} ids are taken"
    advice = "use fewer queue buffers or a TBuf, which takes no id; a TBufPool reserves bufIDSize ids"
    core.record_fault(Fault(FindingCode.QUEUE_MISUSE, message, help=advice))


def report_locked_mutex(core: CoreInstance, mutex_id: int) -> None:
    message = f"the queue synchronizes this buffer with mutex {mutex_id}, which the kernel has locked"
    related = [(core.state.shadow.mutexes[mutex_id].site, "it is locked here")]
    advice = "take mutex ids from AllocMutexID: queue buffers use the lowest ids"
    core.record_fault(Fault(FindingCode.FLAG_MISUSE, message, related=related, help=advice))


def report_use_after_free(core: CoreInstance, tag: int) -> None:
    related = [(core.state.buffers.freed_site[tag], "it was freed here"), *formatting.make_buffer_notes(core, tag)]
    advice = "move FreeTensor after the last use: the queue orders the next tile only against what comes before it"
    fault = Fault(FindingCode.QUEUE_MISUSE, "a tensor is used after FreeTensor", related=related, help=advice)
    fault.causes = [("freed", core.state.buffers.freed_site[tag])]
    core.record_fault(fault.set_ub_range(core.state.buffers.begin[tag], formatting.get_buffer_size(core, tag)))

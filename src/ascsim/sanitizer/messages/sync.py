"""Faults for misused flags and mutexes."""

from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault, StepQuery
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.pipe_order import decode_flag_index
from ascsim.state.layout.probes import SyncOperation
from ascsim.target.pipes import Pipe


def _make_flag_query(sync: SyncOperation, flag_index: int) -> StepQuery:
    source, target, event_id = decode_flag_index(flag_index)
    pipe, other = (source, target) if sync is SyncOperation.SET else (target, source)
    return StepQuery(sync=(sync, pipe, event_id, other))


def _make_lock_query(mutex_id: int, depth: int = 0) -> StepQuery:
    """`depth` is 0 for the lock that holds the mutex, and 1 for the first that waits for it."""
    return StepQuery(sync=(SyncOperation.LOCK, Pipe.ALL, mutex_id, depth))


def _describe_flag(flag_index: int) -> str:
    source, target, event_id = decode_flag_index(flag_index)
    return f"flag {source.name}_{target.name} with id {event_id}"


def _find_unawaited_flags(core: CoreInstance) -> list[int]:
    return [flag_index for flag_index, count in enumerate(bytes(core.state.pipes.flags_set)) if count]


def report_double_set(core: CoreInstance, flag_index: int) -> None:
    core.record_fault(
        Fault(
            FindingCode.FLAG_MISUSE,
            f"{_describe_flag(flag_index)} is set again before anything has waited for it",
            related=[(core.state.shadow.flags[flag_index].site, "it is already set here")],
            help="a flag holds one signal: wait for it first, or use another id",
        ).set_queries(None, _make_flag_query(SyncOperation.SET, flag_index))
    )


def raise_unset_flag(core: CoreInstance, flag_index: int) -> None:
    flags = core.state.shadow.flags
    raise Fault(
        FindingCode.DEADLOCK,
        f"this waits for {_describe_flag(flag_index)}, which nothing sets",
        flags[flag_index].site,
        [
            (flags[other].site, f"this sets {_describe_flag(other)}, which nothing has waited for")
            for other in _find_unawaited_flags(core)[:3]
        ],
        "set the flag, with the same event and id, before each wait; a wait at the top of a loop needs a set before it",
    ).set_queries(
        _make_flag_query(SyncOperation.WAIT, flag_index) if core.state.pipes.flags_awaited[flag_index] else None,
        *(_make_flag_query(SyncOperation.SET, other) for other in _find_unawaited_flags(core)),
    )


def raise_circular_wait(core: CoreInstance, flag_index: int) -> None:
    raise Fault(
        FindingCode.DEADLOCK,
        f"this waits for {_describe_flag(flag_index)}, which is set only by work that is itself behind this wait",
        core.state.shadow.flags[flag_index].site,
        [(core.state.request.site, "the first set, which can never run")],
        "set the flag once before the first wait, and wait for it once more after the last set",
    ).set_queries(_make_flag_query(SyncOperation.WAIT, flag_index), StepQuery(includes_current=True))


def raise_blocked_wait(core: CoreInstance) -> None:
    raise_unset_flag(core, bytes(core.state.pipes.flags_awaited).index(1))


def report_double_lock(core: CoreInstance, mutex_id: int, pipe: int) -> None:
    mutex = core.state.shadow.mutexes[mutex_id]
    core.record_fault(
        Fault(
            FindingCode.FLAG_MISUSE,
            f"pipe {Pipe(pipe).name} locks mutex {mutex_id}, which pipe {Pipe(mutex.pipe).name} has not unlocked",
            related=[(mutex.site, "it is locked here")],
            help="locks of one mutex must not nest: unlock it first, or use another id",
        ).set_queries(None, _make_lock_query(mutex_id))
    )


def report_unheld_unlock(core: CoreInstance, mutex_id: int, pipe: int) -> None:
    mutex, is_held = core.state.shadow.mutexes[mutex_id], core.state.pipes.mutex_depths[mutex_id]
    core.record_fault(
        Fault(
            FindingCode.FLAG_MISUSE,
            f"pipe {Pipe(pipe).name} unlocks mutex {mutex_id}, which it does not hold",
            related=[(mutex.site, f"pipe {Pipe(mutex.pipe).name} locks it here")] if is_held else [],
            help="each unlock must follow a lock with the same pipe and id",
        ).set_queries(None, _make_lock_query(mutex_id))
    )


def report_final_sync_state(core: CoreInstance) -> None:
    pipes, shadow = core.state.pipes, core.state.shadow
    if pipes.blocked_wait_count:
        raise_blocked_wait(core)
    held_mutexes = [(mutex_id, shadow.mutexes[mutex_id]) for mutex_id, depth in enumerate(pipes.mutex_depths) if depth]
    for mutex_id, mutex in held_mutexes:
        if mutex.waiter_site:
            related = [(mutex.site, "it is locked here")]
            message = f"this waits for mutex {mutex_id}, which is never unlocked"
            fault = Fault(
                FindingCode.DEADLOCK, message, mutex.waiter_site, related, "unlock it on the pipe that locked it"
            )
            raise fault.set_queries(_make_lock_query(mutex_id, depth=1), _make_lock_query(mutex_id))
    if not core.checked:
        return
    for mutex_id, mutex in held_mutexes:
        message = f"mutex {mutex_id} is still locked when the kernel ends"
        advice = "unlock it on the pipe that locked it"
        core.record_fault(
            Fault(FindingCode.FLAG_MISUSE, message, mutex.site, help=advice, query=_make_lock_query(mutex_id))
        )
    for flag_index in _find_unawaited_flags(core):
        message = f"{_describe_flag(flag_index)} is set and never awaited, so the next kernel finds it set"
        advice = "wait for it before the kernel ends, or do not set it after the last tile"
        query = _make_flag_query(SyncOperation.SET, flag_index)
        core.record_fault(
            Fault(FindingCode.FLAG_MISUSE, message, shadow.flags[flag_index].site, help=advice, query=query)
        )

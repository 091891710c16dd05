"""Creates the fault for a launch in which all started tasks are blocked."""

from collections.abc import Mapping, Sequence

from ascsim.machine.sync.mailboxes import CoreBlocked
from ascsim.state.faults import Fault, StepQuery
from ascsim.target.dav3510 import VECTOR_CORE_COUNT

_MAX_LISTED_CORES = 6


def create_deadlock_fault(waits: Mapping[int, Fault], started_count: int, task_count: int) -> Fault:
    """Return the deadlock fault. `waits` maps each blocked task index to its fault.

    The lowest index gives the primary location, and the other wait sites become related notes.
    """
    fault = waits[min(waits)]
    tasks_by_site: dict[int, list[int]] = {}
    for task in sorted(waits):
        tasks_by_site.setdefault(waits[task].site, []).append(task)
    queries = {
        site: StepQuery(
            blocks=tuple(tasks[:_MAX_LISTED_CORES]), is_polling=not isinstance(waits[tasks[0]], CoreBlocked)
        )
        for site, tasks in tasks_by_site.items()
    }
    fault.query = queries[fault.site]
    details = [_format_cores(tasks_by_site.pop(fault.site), "waits here", "wait here")]
    for site, tasks in tasks_by_site.items():
        fault.add_related(site, _format_cores(tasks, "waits here", "wait here"), queries[site])
    if ended_tasks := [task for task in range(started_count) if task not in waits]:
        details.append(_format_cores(ended_tasks, "has ended", "have ended"))
    if started_count < task_count:
        details.append(f"the other {task_count - started_count} blocks have no core to start on")
        fault.help = f"blocks that wait for each other must all run at once, so launch at most {VECTOR_CORE_COUNT}"
    fault.message = t"{fault.message} ({'; '.join(details)})"
    return fault


def _format_cores(tasks: Sequence[int], singular: str, plural: str) -> str:
    if len(tasks) == 1:
        return f"core {tasks[0]} {singular}"
    if len(tasks) > 2 and tasks[-1] - tasks[0] == len(tasks) - 1:
        return f"cores {tasks[0]} to {tasks[-1]} {plural}"
    suffix = f" and {len(tasks) - _MAX_LISTED_CORES} more" * (len(tasks) > _MAX_LISTED_CORES)
    return f"cores {', '.join(map(str, tasks[:_MAX_LISTED_CORES]))}{suffix} {plural}"

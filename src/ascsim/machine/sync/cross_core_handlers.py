"""Upcall handlers for isa/sync/cross_core.py. Each synchronization primitive is built from arrivals and mailboxes."""

import ctypes
from collections.abc import Hashable

from ascsim.machine.sync import mailboxes
from ascsim.machine.sync.mailboxes import get_task_count, get_task_index
from ascsim.sanitizer.definedness import gm_shadow_table
from ascsim.sanitizer.messages.formatting import describe_gm_range
from ascsim.state import upcalls
from ascsim.state.api_references import CROSS_CORE_WAIT_FLAG
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.registers import BLOCK

MAX_PENDING_SIGNALS = 15
GROUP_SLOT_BYTES = 512


def enable_core_pairs(core: CoreInstance) -> None:
    """Record that each block of the launch has two vector cores."""
    core.state.launch.has_two_vector_cores = core.state.gm.logging = True


def _check_workspace(core: CoreInstance, address: int, size: int, *, requires_zeros: bool = True) -> None:
    """Check the `size` bytes at `address` in which the hardware keeps its signals. The simulator never writes them."""
    instruction_name, counters = upcalls.get_instruction_name(core), mailboxes.get_cross_core_sync(core).counters
    counters["workspace", address, size] += 1
    if counters["workspace", address, size] > 1:
        return
    allocation = core.allocations.find_nearest(address)
    if not allocation or allocation.freed or not allocation.address <= address <= allocation.end - size:
        raise Fault(
            FindingCode.GM_BOUNDS,
            f"{instruction_name} needs {describe_gm_range(core.allocations, address, size)} as its workspace",
        )
    if requires_zeros and not gm_shadow_table.is_range_defined(core.state, address, size):
        message = f"{instruction_name} polls its workspace in global memory, which nothing has written in full"
        core.record_fault(Fault(FindingCode.UNDEFINED_DATA, message, help="fill the workspace with zeros first"))
    elif requires_zeros and any(ctypes.string_at(address, size)):
        raise Fault(FindingCode.BAD_ARGUMENT, f"{instruction_name}: the workspace in global memory must start as zeros")


def arrive_at_barrier(core: CoreInstance, workspace: int, core_count: int) -> None:
    """Arrive at a barrier of `core_count` cores. A `workspace` of 0 selects the hardware barrier."""
    if workspace:
        _check_workspace(core, workspace, core_count * BLOCK)
    if get_task_index(core) >= core_count:
        raise Fault(
            FindingCode.BAD_ARGUMENT, f"SyncAll: core {get_task_index(core)} is not below usedCores ({core_count})"
        )
    key = "barrier", workspace
    mailboxes.get_cross_core_sync(core).arrive(
        core, key, core_count, ((key, task) for task in range(core_count)), is_barrier=True
    )


def arrive_on_pipe(core: CoreInstance, copy_epoch: int) -> None:
    """Arrive at the hardware barrier on one pipe, which is ordered after the core's copies to GM up to `copy_epoch`."""
    cross_core_sync, key, core_count = mailboxes.get_cross_core_sync(core), ("barrier", 0), get_task_count(core)
    if cross_core_sync.race_detector:
        cross_core_sync.race_detector.exclude_unordered_copies(core, copy_epoch)
    cross_core_sync.arrive(core, key, core_count, ((key, task) for task in range(core_count)))


def leave_barrier(core: CoreInstance, workspace: int) -> None:
    advice = "every core must make the same calls to SyncAll, also a core that has no work to do"
    mailboxes.get_cross_core_sync(core).wait(
        core, (("barrier", workspace), get_task_index(core)), "not all cores reach it", advice
    )


def set_flag(core: CoreInstance, is_launch_wide: int, flag: int, copy_epoch: int) -> None:
    """Set a cross-core flag. The setting pipe is ordered after the core's copies to GM up to `copy_epoch`."""
    cross_core_sync, task, group_size = (
        mailboxes.get_cross_core_sync(core),
        get_task_index(core),
        1 << core.state.launch.has_two_vector_cores,
    )
    first_task = task - task % group_size
    group = range(get_task_count(core)) if is_launch_wide else range(first_task, first_task + group_size)
    cross_core_sync.counters["pending", flag, task] += 1
    if cross_core_sync.counters["pending", flag, task] > MAX_PENDING_SIGNALS:
        message = f"cross-core flag {flag} overflows: it is set more than {MAX_PENDING_SIGNALS} times without a wait"
        raise Fault(FindingCode.FLAG_MISUSE, message)
    if cross_core_sync.race_detector:
        if flag not in cross_core_sync.unawaited_flags:
            cross_core_sync.unawaited_flags[flag] = _make_unawaited_flag_fault(core, flag)
        cross_core_sync.race_detector.exclude_unordered_copies(core, copy_epoch)
    recipients = (("flag", flag, member) for member in group)
    cross_core_sync.arrive(core, ("flag", flag, group), len(group), recipients, is_within_block=not is_launch_wide)


def wait_flag(core: CoreInstance, flag: int) -> None:
    cross_core_sync, task = mailboxes.get_cross_core_sync(core), get_task_index(core)
    advice = "a wait ends once every core of the mode, this one included, has set the flag"
    cross_core_sync.wait(core, ("flag", flag, task), f"not all cores set flag {flag}", advice)
    cross_core_sync.counters["pending", flag, task] -= 1
    cross_core_sync.unawaited_flags[flag] = None


def _make_unawaited_flag_fault(core: CoreInstance, flag: int) -> Fault:
    message = f"cross-core flag {flag} is set and no core waits for it, so the next kernel finds it set"
    advice = t"pair it with {CROSS_CORE_WAIT_FLAG}"
    return core.record_position(
        Fault(FindingCode.FLAG_MISUSE, message, core.state.request.site, help=advice, block=get_task_index(core))
    )


def _send_signal(core: CoreInstance, mailbox: Hashable) -> None:
    mailboxes.get_cross_core_sync(core).arrive(core, mailbox, 1, [mailbox])


def set_slot(core: CoreInstance, slot: int) -> None:
    _check_workspace(core, slot, BLOCK)
    _send_signal(core, ("slot", slot))


def wait_slot(core: CoreInstance, slot: int) -> None:
    _check_workspace(core, slot, BLOCK)
    mailboxes.get_cross_core_sync(core).wait(
        core, ("slot", slot), "no core calls IBSet with the same workspace, blockIdx and eventID"
    )


def begin_chain(core: CoreInstance, workspace: int) -> None:
    _check_workspace(core, workspace, get_task_count(core) * BLOCK, requires_zeros=False)
    mailboxes.get_cross_core_sync(core).counters["chain begun", workspace, get_task_index(core)] = 1


def _check_chain(core: CoreInstance, workspace: int) -> None:
    if not mailboxes.get_cross_core_sync(core).counters["chain begun", workspace, get_task_index(core)]:
        message = (
            f"{upcalls.get_instruction_name(core)}: InitDetermineComputeWorkspace has not been called on this workspace"
        )
        raise Fault(FindingCode.BAD_ARGUMENT, message)


def notify_next_block(core: CoreInstance, workspace: int) -> None:
    _check_chain(core, workspace)
    _send_signal(core, ("chain", workspace, get_task_index(core) + 1))


def wait_for_previous_block(core: CoreInstance, workspace: int) -> None:
    _check_chain(core, workspace)
    if task := get_task_index(core):
        mailboxes.get_cross_core_sync(core).wait(
            core, ("chain", workspace, task), f"core {task - 1} makes fewer calls to NotifyNextBlock"
        )


def arrive_in_group(core: CoreInstance, workspace: int, arrival_count: int, waiter_count: int) -> None:
    _check_workspace(core, workspace, max(arrival_count, waiter_count) * GROUP_SLOT_BYTES)
    mailboxes.get_cross_core_sync(core).arrive(
        core, ("group", workspace), arrival_count, (("group", workspace, index) for index in range(waiter_count))
    )


def wait_in_group(core: CoreInstance, workspace: int, arrival_count: int, index: int) -> None:
    mailboxes.get_cross_core_sync(core).wait(
        core, ("group", workspace, index), f"fewer than the group's {arrival_count} cores arrive"
    )

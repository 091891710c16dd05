"""Flags and mutexes between the pipes of one core. Pipes and ids are u32 values that the caller has validated."""

from ascsim import ir, probes
from ascsim.machine.sync import queue_rules
from ascsim.sanitizer.messages import sync
from ascsim.sanitizer.pipe_races import access_history, class_sets, vector_clocks
from ascsim.state.emit_context import emit_fatal_upcall, emit_upcall, get_call_site, get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.target.pipes import EVENT_ID_COUNT, PIPES, Pipe


def _encode_flag_index(source: ir.Value, target: ir.Value, id: ir.Value) -> ir.Value:
    """Return the index into the flag arrays; `decode_flag_index` is the inverse."""
    pair_index = class_sets.get_pipe_index(source) * len(PIPES) + class_sets.get_pipe_index(target)
    return pair_index * EVENT_ID_COUNT + id


@ir.out_of_line(ir.u32, ir.u32, ir.u32)
def set_flag(source: ir.Value, target: ir.Value, id: ir.Value) -> None:
    pipes, flag_index = get_core_state().pipes, _encode_flag_index(source, target, id)
    flag, clock = get_core_state().shadow.flags[flag_index], vector_clocks.release_clock(source)
    probes.record_sync(probes.SyncOperation.SET, source, id, target)
    queue_rules.check_event_id(source, target, id)
    with ir.if_unlikely(pipes.flags_awaited[flag_index] != 0):
        if is_checking_enabled():
            with ir.if_then(
                (class_sets.get_pipe_classes(target) != 0) & (clock[_get_first_class(target)] >= flag.blocked_epoch)
            ):
                emit_fatal_upcall(sync.raise_circular_wait, flag_index)
        pipes.flags_awaited[flag_index] = 0
        pipes.blocked_wait_count -= 1
        vector_clocks.acquire_clock(target, clock)
        ir.ret()
    if is_checking_enabled():
        with ir.if_unlikely(pipes.flags_set[flag_index] != 0):
            report_once(sync.report_double_set, flag_index, related_site=flag.site)
    pipes.flags_set[flag_index] = ir.intrinsic("uadd.sat", pipes.flags_set[flag_index], 1)
    flag.clock[0], flag.site = clock, get_call_site()


@ir.out_of_line(ir.u32, ir.u32, ir.u32)
def wait_flag(source: ir.Value, target: ir.Value, id: ir.Value) -> None:
    pipes, flag_index = get_core_state().pipes, _encode_flag_index(source, target, id)
    flag = get_core_state().shadow.flags[flag_index]
    probes.record_sync(probes.SyncOperation.WAIT, target, id, source)
    with ir.if_else(pipes.flags_set[flag_index] != 0, likely=True) as otherwise:
        pipes.flags_set[flag_index] -= 1
        vector_clocks.acquire_clock(target, flag.clock.vector())
        otherwise()
        # Only the target pipe blocks, so a later set can release it unless that set is ordered after this wait.
        with ir.if_then(pipes.flags_awaited[flag_index] == 0):
            flag.site = get_call_site()
        with ir.if_then((pipes.flags_awaited[flag_index] != 0) | (target == Pipe.S)):
            emit_fatal_upcall(sync.raise_unset_flag, flag_index)
        pipes.flags_awaited[flag_index] = 1
        pipes.blocked_wait_count += 1
        vector_clocks.add_happens_before(source, target)
        if is_checking_enabled():
            flag.blocked_epoch = access_history.advance_clock(_get_first_class(target))


def _get_first_class(pipe: ir.Value) -> ir.Value:
    return class_sets.get_first_class(class_sets.get_pipe_classes(pipe))


def drain_pipes() -> None:
    """Wait for all pipes, as PipeBarrier<PIPE_ALL> does."""
    with ir.if_unlikely(get_core_state().pipes.blocked_wait_count != 0):
        emit_fatal_upcall(sync.raise_blocked_wait)
    vector_clocks.add_pipe_barrier()


@ir.out_of_line(ir.u32, ir.u32, ir.boolean)
def lock_mutex(pipe: ir.Value, id: ir.Value, blocking: ir.Value) -> None:
    depths, mutex = get_core_state().pipes.mutex_depths, get_core_state().shadow.mutexes[id]
    probes.record_sync(probes.SyncOperation.LOCK, pipe, id)
    with ir.if_else(depths[id] == 0, likely=True) as otherwise:
        # A pipe does not wait for its own unlock.
        with ir.if_then(blocking & (mutex.pipe != pipe)):
            vector_clocks.acquire_clock(pipe, mutex.clock.vector())
        mutex.site, mutex.waiter_site, mutex.pipe = get_call_site(), 0, pipe
        otherwise()
        mutex.waiter_site = ir.select(mutex.waiter_site == 0, get_call_site(), mutex.waiter_site)
        if is_checking_enabled():
            report_once(sync.report_double_lock, id, pipe)
    depths[id] = ir.intrinsic("uadd.sat", depths[id], 1)


@ir.out_of_line(ir.u32, ir.u32)
def unlock_mutex(pipe: ir.Value, id: ir.Value) -> None:
    depths, mutex = get_core_state().pipes.mutex_depths, get_core_state().shadow.mutexes[id]
    probes.record_sync(probes.SyncOperation.UNLOCK, pipe, id)
    if is_checking_enabled():
        with ir.if_unlikely((depths[id] == 0) | ((mutex.pipe != pipe) & (mutex.waiter_site == 0))):
            report_once(sync.report_unheld_unlock, id, pipe)
        mutex.clock[0] = ir.maximum(mutex.clock.vector(), vector_clocks.release_clock(pipe))
    depths[id] = ir.intrinsic("usub.sat", depths[id], 1)


def check_final_sync_state() -> None:
    """Check, at the end of a block, that no pipe is blocked, no flag is set and no mutex is held."""
    pipes = get_core_state().pipes
    has_leftover_state = pipes.blocked_wait_count != 0
    for words in (pipes.flags_set, pipes.mutex_depths):
        has_leftover_state |= ir.reduce("or", ir.load(ir.u64[words.length // ir.u64.size], words.address())) != 0
    with ir.if_unlikely(has_leftover_state):
        emit_upcall(sync.report_final_sync_state)

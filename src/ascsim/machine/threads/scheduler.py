"""Runs the threads of a block in index order, as a plain loop on the core's stack.

A thread that blocks keeps the stack that it is on, and the loop continues on another fiber. A fiber whose thread has
finished is reused. The order of execution depends only on the program.
"""

import ctypes

from ascsim import ir
from ascsim.machine.sync import mailboxes, serialization
from ascsim.machine.threads import access_summary
from ascsim.sanitizer.messages import threads
from ascsim.sanitizer.thread_races import race_check, stamps, warp_clocks
from ascsim.sanitizer.thread_races.stamps import get_group, get_shadow
from ascsim.state.emit_context import get_call_site, get_core_state, is_checking_enabled, override_call_site
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.simt import NO_THREAD, RECENT_POLL_COUNT, THREAD_STACK_BYTES, WARP_COUNT, BuiltIn, RecentPoll
from ascsim.state.thread_group import STACKS_BYTES
from ascsim.target.dav3510 import MAX_THREAD_COUNT, WARP_SIZE

_ALL_LANES = 0xFFFFFFFF
_SPIN_THRESHOLD = 16  # repeated reads of an unchanged value, after which a thread yields


def get_thread_count() -> ir.Value:
    return get_core_state().simt.built_ins[BuiltIn.THREAD_COUNT]


def get_lane() -> ir.Value:
    return get_group().current % WARP_SIZE


def is_on_thread_stack(address: ir.Value) -> ir.Value:
    return address - get_group().stacks < STACKS_BYTES


def _get_absent_lanes() -> ir.Value:
    """Return, for each warp, the lanes beyond the last thread."""
    lane_counts = get_thread_count().cast(ir.i32).splat(WARP_COUNT) - ir.const(
        ir.i32, range(0, MAX_THREAD_COUNT, WARP_SIZE)
    )
    return ir.select(lane_counts >= WARP_SIZE, 0, -1 << (ir.maximum(lane_counts, 0) & (WARP_SIZE - 1))).as_unsigned()


def reset_scheduler() -> None:
    group = get_group()
    group.current = NO_THREAD
    group.started_count = group.fiber_count = group.idle_count = group.ready_head = group.ready_tail = 0
    group.previous_barrier_site = 0
    group.inactive_lanes[0] = group.finished_lanes[0] = _get_absent_lanes()
    ir.fill(group.recent_polls.address(), 0, RECENT_POLL_COUNT * ctypes.sizeof(RecentPoll))


def _select_thread(thread: ir.Value) -> None:
    get_group().current, built_ins = thread, get_core_state().simt.built_ins
    width, height = built_ins[BuiltIn.BLOCK_SIZE], built_ins[BuiltIn.BLOCK_SIZE + 1]
    with ir.if_else(width == get_thread_count(), likely=True) as otherwise:
        built_ins[BuiltIn.THREAD_INDEX] = thread
        otherwise()
        for axis, index in enumerate((thread % width, thread // width % height, thread // width // height)):
            built_ins[BuiltIn.THREAD_INDEX + axis] = index
    if is_checking_enabled():
        warp_clocks.select_thread(thread)


def _switch_stack(context_address: ir.Value, target: ir.Value) -> None:
    ir.call("ascsim_switch_stack", None, context_address, target)


def start_next_thread() -> None:
    """Finish the current thread. Emit a return of 1 with a new thread selected, or of 0 once all have finished."""
    group = get_group()
    with ir.if_then(group.current != NO_THREAD):
        group.finished_lanes[group.current // WARP_SIZE] |= 1 << get_lane()
        get_core_state().launch.polling_read_count = 0
        _deactivate_lane()

    def must_resume() -> ir.Value:
        return (group.ready_head != group.ready_tail) | (group.started_count == get_thread_count())

    with ir.while_loop(must_resume), ir.if_then(~_resume_blocked_thread()):
        ir.ret(ir.const(ir.u64, 0))
    thread = group.started_count
    group.started_count, group.positions[thread], group.spin_counts[thread] = thread + 1, 0, 0
    _select_thread(thread)


@ir.out_of_line(returns=ir.boolean)
def _resume_blocked_thread() -> int:
    """Leave this fiber, which has no thread, until it is needed. Return False on the core's stack at the end."""
    group, is_core_stack = get_group(), ~is_on_thread_stack(ir.allocate_stack_bytes(1))
    thread = _take_ready_thread()
    with ir.if_then(thread == NO_THREAD):
        group.current = NO_THREAD
        with ir.if_then(is_core_stack):
            ir.ret(ir.const(ir.boolean, 0))
        _switch_stack(group.idle_contexts.address(), group.core_context)
    context = ir.select(
        is_core_stack, ir.address_of(group, "core_context"), group.idle_contexts.address(group.idle_count)
    )
    group.idle_count += (~is_core_stack).cast(ir.u32)
    _select_thread(thread)
    _switch_stack(context, group.contexts[thread])
    return 1


@ir.out_of_line()
def _suspend_thread() -> None:
    """Run other threads until the current one is ready again."""
    group, raw = get_group(), get_core_state().raw
    poll_depth, raw.poll_depth, own_thread = raw.poll_depth, 0, group.current
    context, thread = group.contexts.address(own_thread), _take_ready_thread()
    with ir.if_else(thread != NO_THREAD) as otherwise:
        _select_thread(thread)
        with ir.if_then(thread != own_thread):
            _switch_stack(context, group.contexts[thread])
        otherwise()
        group.current = NO_THREAD
        with ir.if_else(group.idle_count != 0) as without_idle_fiber:
            group.idle_count -= 1
            _switch_stack(context, group.idle_contexts[group.idle_count])
            without_idle_fiber()
            group.fiber_count += 1
            top = group.stacks + group.fiber_count.cast(ir.u64) * THREAD_STACK_BYTES
            ir.call("ascsim_start_stack", None, context, top, group.launch.run_threads, group.launch.closure)
    raw.poll_depth = poll_depth


def _make_ready(thread: ir.Value) -> None:
    group = get_group()
    group.ready[group.ready_tail % MAX_THREAD_COUNT] = thread.cast(ir.u16)
    group.ready_tail += 1


def _take_ready_thread() -> ir.Value:
    """Return the next thread to resume, or NO_THREAD if a new thread comes first or all have finished."""
    group, thread = get_group(), ir.LocalVariable(NO_THREAD, ir.u32)
    with ir.if_unlikely((group.ready_head == group.ready_tail) & (group.started_count == get_thread_count())):
        _wake_threads()
    with ir.if_then(group.ready_head != group.ready_tail):
        thread.value = group.ready[group.ready_head % MAX_THREAD_COUNT].cast(ir.u32)
        group.ready_head += 1
    return thread.value


@ir.out_of_line()
def _wake_threads() -> None:
    """Make the spinning threads ready or, if there are none, those at the barrier."""
    group = get_group()
    with ir.if_then((group.spinning_count != 0) | (group.barrier_count == 0)):
        for index in ir.for_range(group.spinning_count):
            _make_ready(group.spinning[index])
        group.spinning_count = 0
        ir.ret()
    with ir.if_unlikely(group.barrier_count != get_thread_count()), override_call_site(group.barrier_site):
        report_once(threads.report_divergent_barrier)
    for warp in ir.for_range((get_thread_count() + WARP_SIZE - 1) // WARP_SIZE):
        for lane in ir.for_each_set_bit(~group.finished_lanes[warp]):
            _make_ready(warp * WARP_SIZE + lane)
    group.inactive_lanes[0], group.previous_barrier_site = group.finished_lanes.vector(), group.barrier_site
    group.barrier_count = get_core_state().launch.polling_read_count = 0
    if is_checking_enabled():
        # A flush at a barrier hides no race, so it is done early.
        access_summary.prevent_clock_overflow(warp_clocks.get_latest_clock(), stamps.MAX_CLOCK // 2)
        warp_clocks.add_barrier()


def _deactivate_lane() -> None:
    group, warp = get_group(), get_group().current // WARP_SIZE
    if is_checking_enabled():
        race_check.resolve_pending_race()
    group.inactive_lanes[warp] |= 1 << get_lane()
    with ir.if_unlikely((group.waiting_lanes[warp] != 0) & (group.inactive_lanes[warp] == _ALL_LANES)):
        _release_collective(warp)


@ir.out_of_line(ir.u32)
def _release_collective(warp: ir.Value) -> None:
    """Release the lanes at the earliest collective in program order, so that they catch up with the others."""
    group, first = get_group(), warp * WARP_SIZE
    positions = ir.select(group.waiting_lanes[warp].bitcast(ir.boolean), group.positions.vector(first, WARP_SIZE), -1)
    lanes = (positions == ir.reduce("umin", positions)).bitcast(ir.u32) & group.waiting_lanes[warp]
    group.released_lanes[warp], group.released_operands[first] = lanes, group.operands.vector(first, WARP_SIZE)
    group.waiting_lanes[warp] ^= lanes
    group.inactive_lanes[warp] ^= lanes
    for lane in ir.for_each_set_bit(lanes):
        _make_ready(first + lane)
    if is_checking_enabled():
        group.undefined_lanes[warp] = (group.undefined_flags.vector(first, WARP_SIZE) != 0).bitcast(ir.u32) & lanes
        access_summary.prevent_clock_overflow(get_shadow().clocks[warp])
        warp_clocks.add_warp_collective(warp)


def wait_at_barrier() -> None:
    group = get_group()
    with ir.if_unlikely(group.barrier_count == 0):
        group.barrier_thread, group.barrier_site = group.current, get_call_site()
    group.barrier_count += 1
    _deactivate_lane()
    _suspend_thread()


def exchange_in_warp(operand: ir.Value | int = 0) -> tuple[ir.Value, ir.ArrayView]:
    """Wait for the warp to converge. Return the mask of the active lanes, and the u64 `operand` of each lane."""
    group = get_group()
    group.operands[group.current], warp = operand, group.current // WARP_SIZE
    group.waiting_lanes[warp] |= 1 << get_lane()
    _deactivate_lane()
    _suspend_thread()
    operands = ir.ArrayView(ctypes.c_uint64 * WARP_SIZE, group.released_operands.address(warp * WARP_SIZE))
    return group.released_lanes[warp], operands


@ir.out_of_line(ir.u64, ir.u64)
def yield_if_spinning(address: ir.Value, value: ir.Value) -> None:
    """Run the other threads if this one keeps reading the same `value` (u64) at `address`."""
    group = get_group()
    poll = group.recent_polls[address // 4 % RECENT_POLL_COUNT]
    with ir.if_else((poll.address == address) & (poll.value == value)) as otherwise:
        group.spin_counts[group.current] += 1
        with ir.if_unlikely(group.spin_counts[group.current] == _SPIN_THRESHOLD):
            _yield_thread()
        otherwise()
        poll.address, poll.value = address, value


@ir.out_of_line(attributes="cold")
def _yield_thread() -> None:
    group = get_group()
    group.spin_counts[group.current], group.spinning[group.spinning_count] = 0, group.current.cast(ir.u16)
    group.spinning_count += 1
    if is_checking_enabled():
        race_check.resolve_pending_race()
        with ir.if_then((get_core_state().launch.polling_read_count + 1) % mailboxes.POLL_WINDOW == 0):
            access_summary.publish_definedness()
    # If the threads only yield, the runtime switches to another core or reports a deadlock.
    serialization.track_polling(group.stacks, ir.const(ir.u64, 1), False)
    _suspend_thread()


def add_fence() -> None:
    if is_checking_enabled():
        access_summary.prevent_clock_overflow(get_shadow().clocks[get_group().current // WARP_SIZE])
        warp_clocks.release_accesses()

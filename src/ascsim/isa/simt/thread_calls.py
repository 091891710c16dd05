"""The routines behind `asc_vf_call` and the launch of a SIMT kernel; see include/ascsim/simt_launch.h."""

import ctypes

from ascsim import ir, probes
from ascsim.isa.simt.thread_context import are_threads_running
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.system import block_index
from ascsim.machine.memory import scalar_access
from ascsim.machine.registers import Pointer
from ascsim.machine.threads import access_summary, scheduler, thread_access
from ascsim.sanitizer.messages import threads
from ascsim.sanitizer.thread_races import warp_clocks
from ascsim.sanitizer.thread_races.stamps import get_group, get_shadow
from ascsim.state import thread_group
from ascsim.state.emit_context import (
    check_or_abort,
    emit_fatal_upcall,
    emit_upcall,
    get_call_site,
    get_core_state,
    is_checking_enabled,
    override_call_site,
)
from ascsim.state.fault_deduplication import check_or_report, report_once
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.access_cursors import close_cursors
from ascsim.state.layout.simt import WINDOW_COUNT, AccessWindow, BuiltIn, ThreadLaunch
from ascsim.state.layout.unified_buffer import USABLE_BYTES
from ascsim.target.dav3510 import MAX_THREAD_COUNT, SIMT_UB_BYTES


def _get_ub_limit() -> ir.Value:
    return get_core_state().ub.usable - (USABLE_BYTES - SIMT_UB_BYTES)


def _set_built_ins(launch: ThreadLaunch[ir.Value]) -> None:
    sizes = [launch.block[axis] for axis in range(3)]
    width, height, depth = (ir.minimum(size, MAX_THREAD_COUNT + 1).cast(ir.u64) for size in sizes)
    with ir.if_unlikely(width * height * depth - 1 >= MAX_THREAD_COUNT), override_call_site(launch.site):
        emit_fatal_upcall(threads.raise_invalid_block_size, *sizes)
    core_count = (block_index.get_block_count() * block_index.get_sub_block_count()).cast(ir.u32)
    vf_grid: list[ir.Value | int] = [core_count, 1, 1]
    grid = [ir.select(access_summary.is_simt_vf(), size, launch.grid[axis]) for axis, size in enumerate(vf_grid)]
    task = block_index.get_task_index().cast(ir.u32)
    block = task % grid[0], task // grid[0] % grid[1], task // grid[0] // grid[1]
    values: list[ir.Value | int] = [0, 0, 0, *sizes, *block, *grid, (width * height * depth).cast(ir.u32)]
    for index, value in enumerate(values):
        get_core_state().simt.built_ins[BuiltIn.THREAD_INDEX + index] = value


@instruction(Overload("op::begin_threads(host<void> launch)"), attributes=presets.SYSTEM_INTERNAL)
def begin_threads(launch: Pointer) -> None:
    simt = get_core_state().simt
    check_or_abort(simt.access_handler == 0, "a SIMT thread cannot start threads")
    is_attached = ir.LocalVariable(simt.group != 0)
    with ir.if_then(is_attached.value):
        is_attached.value = get_group().is_running == 0
    with ir.if_unlikely(~is_attached.value):
        emit_upcall(thread_group.attach_thread_group)
    group = get_group()
    ir.copy(ir.address_of(group.launch), launch.address, ctypes.sizeof(ThreadLaunch))
    group.launch.site = ir.select(access_summary.is_simt_vf(), get_call_site(), group.launch.site)
    group.function_site = 0
    _set_built_ins(group.launch)
    # A SIMT kernel has no allocator, so all its UB pointers come from arrays.
    group.is_running, group.untagged_ub_limit = 1, ir.select(access_summary.is_simt_vf(), _get_ub_limit(), 0)
    close_cursors(get_core_state().shadow.access_cursors)
    simt.access_handler = ir.get_function_address(thread_access.check_dynamic_access)
    simt.atomic_handler = ir.get_function_address(thread_access.check_atomic_access)
    simt.spin_handler = ir.get_function_address(scheduler.yield_if_spinning)
    scheduler.reset_scheduler()
    if is_checking_enabled():
        get_shadow().has_fenced = 0
        warp_clocks.reset_clocks()
        warp_clocks.clear_fences()


@instruction(Overload("bool op::start_next_thread()"), attributes=presets.SYSTEM_INTERNAL)
def start_next_thread() -> int:
    scheduler.start_next_thread()
    return 1


@instruction(Overload("op::end_threads()"), attributes=presets.SYSTEM_INTERNAL)
def end_threads() -> None:
    """End a SIMT call. In a trace, one step at the call or at the kernel has the accesses of all its threads."""
    group = get_group()
    site = ir.select(access_summary.is_simt_vf(), group.launch.site, group.function_site)
    with override_call_site(site), probes.record_simt_step():
        _finish_call()


def _finish_call() -> None:
    state, arrays = get_core_state(), get_core_state().arrays
    state.simt.access_handler = 0
    ends = state.buffers.end.vector()
    is_below_arrays = (state.buffers.size.vector() != 0) & (ends <= state.ub.usable - arrays.top)
    buffers_end = ir.reduce("umax", ir.select(is_below_arrays, ends, 0))
    size = ir.maximum(buffers_end, arrays.bottom + arrays.dynamic_size) + arrays.top
    if is_checking_enabled():
        with ir.if_unlikely(size > _get_ub_limit()), override_call_site(get_group().launch.site):
            report_once(threads.report_ub_limit, size, _get_ub_limit())
        access_summary.flush_shadow()
    else:
        ir.fill(state.simt.windows.address(), 0, 2 * WINDOW_COUNT * ctypes.sizeof(AccessWindow))
    get_group().is_running = 0


@instruction(
    Overload("op::check_thread_argument(uint64_t pointer, uint32_t number)"), attributes=presets.SYSTEM_INTERNAL
)
def check_thread_argument(pointer: ir.Value, number: ir.Value) -> None:
    message = "argument {} of a SIMT VF points to a local variable of the kernel, which its threads cannot access"
    check_or_report(~scalar_access.is_on_core_stack(pointer), message, number)


@instruction(Overload("op::enter_thread(uint32_t launch_bound)"), attributes=presets.SIMT_INTERNAL)
def enter_thread(launch_bound: ir.Value) -> None:
    check_or_abort(are_threads_running(), "a SIMT function must be started by asc_vf_call or by a launch")
    with ir.if_unlikely(get_group().function_site == 0):
        get_group().function_site, launch = get_call_site(), get_group().launch
        launch.site = ir.select(launch.site != 0, launch.site, get_call_site())
        with ir.if_unlikely(scheduler.get_thread_count() > launch_bound):
            emit_fatal_upcall(threads.raise_launch_bound_exceeded, launch_bound)


@instruction(Overload("op::report_misaligned_vector(uint32_t alignment)"), attributes=presets.SIMT_INTERNAL)
def report_misaligned_vector(alignment: ir.Value) -> None:
    message = "the address of a short vector must be a multiple of {}"
    check_or_abort(ir.const(ir.boolean, 0), message, alignment, code=FindingCode.MISALIGNED)


@instruction(
    Overload(
        "op::check_thread_access<uint32_t size = 4, bool write = false, bool is_volatile = false>"
        "(uint64_t pointer, uint32_t window)"
    ),
    attributes=presets.SIMT_INTERNAL,
)
def check_thread_access(pointer: ir.Value, window: ir.Value, size: int, write: bool, is_volatile: bool) -> None:
    """Check an access in a function that SIMT code calls. Scalar code may call that function too."""
    with ir.if_else(get_core_state().simt.access_handler != 0, likely=True) as otherwise:
        thread_access.check_access(pointer, size, write=write, volatile=is_volatile, window=window)
        otherwise()
        with override_call_site(get_call_site(), "op::scalar_access"):
            scalar_access.check_access(pointer, size, write=write, volatile=is_volatile)

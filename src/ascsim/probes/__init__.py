"""Probes: the events that the machine reports to the profile and the trace.

A probe emits no code unless the routine is traced. Callers therefore pass only values that they already have, and the
probe computes the rest. For `descriptor`, see sanitizer/pipe_races/access_descriptor.py.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator

from ascsim import ir
from ascsim.probes import instruction_events, memory_accesses, trace_log
from ascsim.probes.collector import set_argument_name, set_buffer_name
from ascsim.state import byte_mask
from ascsim.state.emit_context import emit_upcall, get_call_site, get_codegen_options, get_core_state
from ascsim.state.layout.global_memory import WRITES
from ascsim.state.layout.pipe_order import CLOCK_WIDTH
from ascsim.state.layout.probes import SyncOperation as SyncOperation
from ascsim.state.layout.probes import TraceEvent
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.shadow_memory import ORIGIN_BLOCK_SHIFT
from ascsim.target.access_classes import AccessClass


def _probe[**Arguments](emit: Callable[Arguments, object]) -> Callable[Arguments, None]:
    @functools.wraps(emit)
    def emit_if_traced(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        if get_codegen_options().traced:
            emit(*arguments, **keywords)

    return emit_if_traced


def _limit_mask(size: int, active_bytes: ir.Value | None) -> ir.Value:
    return byte_mask.make_prefix_mask(size) if active_bytes is None else active_bytes & byte_mask.make_prefix_mask(size)


@_probe
def record_contiguous_access(
    pointer: ir.Value, size: int, active_bytes: ir.Value | None, access_class: AccessClass
) -> None:
    memory_accesses.record_contiguous_access(pointer, _limit_mask(size, active_bytes), int(access_class))


@_probe
def record_strided_access(
    pointer: ir.Value, stride: ir.Value | int, active_bytes: ir.Value | None, access_class: AccessClass
) -> None:
    wide_stride = stride.cast(ir.u64) if isinstance(stride, ir.Value) else stride
    memory_accesses.record_strided_access(pointer, wide_stride, _limit_mask(VL, active_bytes), int(access_class))


@_probe
def record_indexed_access(
    pointer: ir.Value, element_bytes: int, lanes: int, active_bytes: ir.Value, access_class: AccessClass
) -> None:
    memory_accesses.record_indexed_access(pointer, element_bytes, lanes, active_bytes, int(access_class))


@_probe
def record_ub_range(pointer: ir.Value, size: ir.Value, descriptor: ir.Value) -> None:
    memory_accesses.record_ub_range(pointer, size, descriptor % CLOCK_WIDTH)


@_probe
def record_gm_range(address: ir.Value, size: ir.Value, descriptor: ir.Value, access_flags: ir.Value) -> None:
    memory_accesses.record_gm_rows(address, size, 0, 1, descriptor % CLOCK_WIDTH, (access_flags & WRITES) != 0)


@_probe
def record_gm_rows(
    address: ir.Value, size: ir.Value, stride: ir.Value, count: ir.Value, access_class: AccessClass, is_write: bool
) -> None:
    memory_accesses.record_gm_rows(address, size, stride, count, int(access_class), int(is_write))


@_probe
def record_ub_reset(pointer: ir.Value, size: ir.Value) -> None:
    memory_accesses.mark_bytes_written(pointer.cast(ir.u64), size.cast(ir.u64))
    with ir.if_unlikely(trace_log.is_recording()):
        trace_log.add_entry(TraceEvent.RESET, address=pointer, size=size)


@_probe
def declare_buffer(address: ir.Value, size: ir.Value) -> None:
    """Record an allocation, and assign the pending variable name to the buffer."""
    record_ub_reset(address, size)
    probes = get_core_state().probes
    with ir.if_unlikely(probes.buffer_name != 0):
        emit_upcall(set_buffer_name, get_call_site(), address, probes.buffer_name)
        with ir.if_then(probes.row == 0):  # one InitBuffer step can allocate several buffers
            probes.buffer_name = 0


@_probe
def name_next_buffer(name: ir.Value) -> None:
    with ir.if_then(instruction_events.is_block_recordable()):
        get_core_state().probes.buffer_name = name


@_probe
def name_argument(name: ir.Value, address: ir.Value) -> None:
    with ir.if_then(instruction_events.is_block_recordable()):
        emit_upcall(set_argument_name, name, address)


@_probe
def record_undefined_read(block: ir.Value, origin: ir.Value) -> None:
    """Record that undefined bytes of `block` are read. `origin` is 0 if nothing has written them."""
    with ir.if_unlikely(trace_log.is_recording()):
        origin_site = ir.select(origin == 0, get_call_site(), origin % (1 << ORIGIN_BLOCK_SHIFT))
        trace_log.add_entry(TraceEvent.UNDEFINED_READ, address=block * BLOCK, stride=origin_site, extra=origin == 0)


@_probe
def record_repeat_lanes(lanes: int, total: ir.Value, lane_mask: ir.Value) -> None:
    """Count the lanes of a tensor-level instruction: `total` lanes in repeats of `lanes`, masked by `lane_mask`."""
    get_core_state().probes.banks.per_repeat = 1
    active = total // lanes * memory_accesses.count_set_bits(lane_mask) + memory_accesses.count_set_bits(
        lane_mask & byte_mask.make_prefix_mask(total % lanes)
    )
    memory_accesses.record_lanes(active, (total + lanes - 1) // lanes * lanes)


@_probe
def record_lane_layout(width: int, source_indices: Iterable[int]) -> None:
    """Record a permutation of `width`-byte lanes between UB and a register. A source index of -1 is a zero lane."""
    with ir.if_unlikely(trace_log.is_recording()):
        trace_log.add_entry(
            TraceEvent.LAYOUT, address=ir.define_string_constant(" ".join(map(str, (width, *source_indices))))
        )


@_probe
def record_sync(
    operation: SyncOperation, pipe: ir.Value | int, id: ir.Value | ir.AnyStructView | int = 0, other: ir.Value | int = 0
) -> None:
    with ir.if_unlikely(trace_log.is_recording()):
        identifier = id if isinstance(id, ir.Value | int) else ir.address_of(id)
        count = get_core_state().pipes.mutex_depths[identifier] if operation is SyncOperation.LOCK else other
        trace_log.add_entry(TraceEvent.SYNC, detail=operation, size=pipe, count=count, address=identifier)


@contextlib.contextmanager
def record_scalar_step(write: bool) -> Iterator[None]:
    """Record the enclosed checks of a load or store through a raw pointer as one step."""
    if get_codegen_options().traced:
        instruction_events.begin_step(
            ir.define_string_constant(instruction_events.SCALAR_STEP_NAMES[write]), on_registers=False
        )
    yield
    if get_codegen_options().traced:
        instruction_events.end_step(has_pending_store=write)


@contextlib.contextmanager
def record_simt_step() -> Iterator[None]:
    """Record the enclosed accesses, which are those of all threads of a SIMT call, as one step."""
    if get_codegen_options().traced:
        instruction_events.begin_step(ir.define_string_constant(instruction_events.SIMT_STEP_NAME), on_registers=False)
    yield
    if get_codegen_options().traced:
        instruction_events.end_step()

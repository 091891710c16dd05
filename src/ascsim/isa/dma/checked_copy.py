"""Checked copies, which implement all copy overloads. Both sides are checked and recorded before the data moves."""

from dataclasses import replace

from ascsim import ir
from ascsim.ir import Value
from ascsim.isa.dma import loop_nest
from ascsim.isa.dma.loop_nest import LoopNest, Number, iterate_runs, simplify_plan, to_u64
from ascsim.machine.memory import gm_access, ub_access, ub_row_access
from ascsim.machine.memory.ub_short_access import MAX_CONTIGUOUS_BYTES, ShortAccess
from ascsim.machine.sync import serialization
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.definedness import gm_shadow
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.sanitizer.strided_ranges import StridedRange
from ascsim.state import byte_mask, emit_context
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.target.pipes import Pipe

_CACHE_LINE, _MAX_PREFETCH_BYTES = 64, 1024
_OVERLAP_MESSAGE = "parts of the copy overlap at the destination, so the result is undefined"


def check_range(name: str, value: Value, minimum: Number, maximum: int) -> None:
    number, lower = value.cast(ir.i64), to_u64(minimum).cast(ir.i64)
    is_in_range = (number >= lower) & (number <= maximum)
    displayed_minimum = minimum if isinstance(minimum, int) else lower
    emit_context.check_or_abort(
        is_in_range, f"{name} is {{}}, outside its range of {{}} to {maximum}", number, displayed_minimum
    )


def check_block_multiple(name: str, value: Value, unless: Value | None = None) -> None:
    is_multiple = value % BLOCK == 0
    emit_context.check_or_abort(
        is_multiple if unless is None else is_multiple | unless, f"{name} is {{}}, not a multiple of {BLOCK}", value
    )


def round_up_to_block(size: Number) -> Value:
    return (to_u64(size) + (BLOCK - 1)) & -BLOCK


def translate_to_host(nest: LoopNest) -> LoopNest:
    """Return `nest` with its UB destination translated to a host address."""
    return replace(nest, destination=buffer_table.get_host_address(nest.destination))


def _prefetch(address: Value, size: Number) -> None:
    """Prefetch the first bytes at `address` into the host's cache, to overlap the latency with the checks."""
    for offset in ir.for_range(ir.minimum(to_u64(size), _MAX_PREFETCH_BYTES), step=_CACHE_LINE):
        ir.prefetch(address + offset)


def _try_record_rows(plan: ir.StructView, **pipes: Pipe) -> Value:
    """Check and record short UB rows together, and return whether that succeeded. `pipes` has the sides in UB."""
    loop, is_eligible = plan.loops[0], ir.LocalVariable((plan.rank == 1) & (plan.size <= VL) & (plan.overlaps == 0))
    with ir.if_then(is_eligible.value):
        accesses = [
            (
                ub_row_access.UbRows(
                    getattr(plan, side), byte_mask.make_prefix_mask(plan.size), getattr(loop, side), loop.count
                ),
                AccessKind.from_pipe(pipe, side == "destination").descriptor_bits,
            )
            for side, pipe in pipes.items()
        ]
        for access in accesses:
            is_eligible.value &= ub_row_access.is_fast_path_valid(*access)
        with ir.if_then(is_eligible.value):
            for access in accesses:
                ub_row_access.record_access(*access)
    return is_eligible.value


@ir.out_of_line(ir.u64)
def _record_gm_reads(plan_address: Value) -> None:
    plan = simplify_plan(plan_address, "source")
    for loop in loop_nest.iterate_outer_loops(plan):
        gm_access.check_and_record_rows(StridedRange(plan.source, plan.size, loop.source, loop.count))


@ir.out_of_line(ir.u64, ir.boolean)
def _record_ub_writes(plan_address: Value, may_overlap: Value) -> None:
    plan = simplify_plan(plan_address, "destination")
    emit_context.check_or_abort(may_overlap | (plan.overlaps == 0), _OVERLAP_MESSAGE)
    with ir.if_then(_try_record_rows(plan, destination=Pipe.MTE2)):
        ir.ret()
    for destination, _ in iterate_runs(plan):
        ub_access.check_and_record_access(destination, plan.size, Pipe.MTE2, True)
        with ir.if_else(plan.overlaps == 0, likely=True) as otherwise:
            ub_access.mark_defined(destination, plan.size)
            otherwise()
            ub_access.mark_undefined(destination, plan.size)


def _try_record_short_run(pointer: Value, size: Value, pipe: Pipe, *, write: bool) -> Value:
    """Check and record a short, correct run in UB, and return whether that succeeded."""
    access = ShortAccess(AccessKind.from_pipe(pipe, write), pointer, size)
    is_traced = emit_context.get_codegen_options().traced
    is_valid = ir.LocalVariable((size <= MAX_CONTIGUOUS_BYTES) & access.is_aligned_and_in_bounds() & (not is_traced))
    with ir.if_then(is_valid.value):
        if emit_context.is_checking_enabled():
            vector_clocks.reset_clocks_before_overflow()
        is_valid.value = access.is_race_free_and_defined()
        with ir.if_then(is_valid.value):
            access.record()
    return is_valid.value


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.u64, ir.u64)
def _copy_run_in(destination: Value, source: Value, size: Value, padded_begin: Value, padded_size: Value) -> None:
    gm_access.check_and_record_access(source, size, Pipe.MTE2, False)
    with ir.if_then(~_try_record_short_run(padded_begin, padded_size, Pipe.MTE2, write=True)):
        ub_access.check_and_record_access(padded_begin, padded_size, Pipe.MTE2, True)
        ub_access.mark_defined(padded_begin, padded_size)
    ir.copy(buffer_table.get_host_address(destination), source, size)


def copy_in(nest: LoopNest, padded: LoopNest | None = None, *, may_overlap: bool = False) -> None:
    """Copy from global memory to UB. `padded` covers all written bytes, if the caller adds padding afterwards.

    Runs that overlap in UB are an error or, with `may_overlap`, leave the destination undefined.
    """
    with ir.if_then(nest.has_bytes()):
        _prefetch(nest.source, nest.size)
        with ir.if_else(nest.is_one_run() & (padded or nest).is_one_run()) as otherwise:
            written = padded or nest
            _copy_run_in(nest.destination, nest.source, to_u64(nest.size), written.destination, to_u64(written.size))
            otherwise()
            _record_gm_reads(nest.emit_plan())
            _record_ub_writes(written.emit_plan(), int(may_overlap))
            loop_nest.move_bytes(translate_to_host(nest))
        if emit_context.is_checking_enabled():
            with ir.if_unlikely(gm_shadow.may_be_undefined(nest.source)):
                _propagate_definedness(nest.emit_plan(), outward=False)


@ir.out_of_line(ir.u64)
def _propagate_definedness(plan_address: Value, *, outward: bool) -> None:
    plan = simplify_plan(plan_address)
    for destination, source in iterate_runs(plan):
        (gm_shadow.copy_shadow_from_ub if outward else gm_shadow.copy_shadow_to_ub)(destination, source, plan.size)


@ir.out_of_line(ir.u64)
def _mark_plan_undefined(plan_address: Value) -> None:
    plan = simplify_plan(plan_address, "destination")
    for destination, _ in iterate_runs(plan):
        ub_access.mark_undefined(destination, plan.size)


def mark_destination_undefined(nest: LoopNest) -> None:
    if emit_context.is_checking_enabled():
        with ir.if_then(nest.has_bytes()):
            _mark_plan_undefined(nest.emit_plan())


@ir.out_of_line(ir.u64)
def _record_ub_reads(plan_address: Value) -> None:
    plan = simplify_plan(plan_address, "source")
    with ir.if_then(_try_record_rows(plan, source=Pipe.MTE3)):
        ir.ret()
    is_result = ~gm_shadow.is_in_workspace(ir.StructView(loop_nest.Plan, plan_address).destination)
    for _, source in iterate_runs(plan):
        _record_ub_read(source, plan.size, is_result)


def _record_ub_read(source: Value, size: Value, is_result: Value) -> None:
    ub_access.check_and_record_access(source, size, Pipe.MTE3, False)
    with ir.if_then(is_result):
        ub_access.check_defined(source, size, "global memory")


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _copy_run_out(destination: Value, source: Value, size: Value) -> None:
    with ir.if_then(~_try_record_short_run(source, size, Pipe.MTE3, write=False)):
        _record_ub_read(source, size, ~gm_shadow.is_in_workspace(destination))
    data = buffer_table.get_host_address(source)
    gm_access.check_and_record_access(destination, size, Pipe.MTE3, True, data=data)
    ir.copy(destination, data, size)


@ir.out_of_line(ir.u64)
def _store_plan(plan_address: Value) -> None:
    combine = emit_context.get_core_state().dma.atomic.combine
    with ir.if_then(combine != 0):
        serialization.wait_for_earlier_blocks()
        ir.call_indirect(combine, plan_address)
        ir.ret()
    plan = simplify_plan(plan_address, "destination")
    emit_context.check_or_abort(plan.overlaps == 0, _OVERLAP_MESSAGE)
    plan = simplify_plan(plan_address)
    for loop in loop_nest.iterate_outer_loops(plan):
        gm_access.check_and_record_rows(
            StridedRange(plan.destination, plan.size, loop.destination, loop.count),
            source_data=(plan.source, loop.source),
        )
    loop_nest.move_runs(plan)


def store_to_global(nest: LoopNest) -> None:
    """Copy from host addresses to global memory, in the current atomic mode."""
    with ir.if_then(nest.has_bytes()):
        _store_plan(nest.emit_plan())


def copy_out(nest: LoopNest) -> None:
    """Copy from UB to global memory."""
    with ir.if_then(nest.has_bytes()):
        _prefetch(nest.destination, nest.size)
        with ir.if_else(nest.is_one_run() & (emit_context.get_core_state().dma.atomic.combine == 0)) as otherwise:
            _copy_run_out(nest.destination, nest.source, to_u64(nest.size))
            otherwise()
            _record_ub_reads(nest.emit_plan())
            store_to_global(replace(nest, source=buffer_table.get_host_address(nest.source)))
        if emit_context.is_checking_enabled():
            with ir.if_unlikely(gm_shadow.is_in_workspace(nest.destination)):
                _propagate_definedness(nest.emit_plan(), outward=True)


@ir.out_of_line(ir.u64)
def _copy_within(plan_address: Value) -> None:
    plan = simplify_plan(plan_address)
    with ir.if_then(_try_record_rows(plan, source=Pipe.V, destination=Pipe.V)):
        plan.destination, plan.source = (
            buffer_table.get_host_address(plan.destination),
            buffer_table.get_host_address(plan.source),
        )
        loop_nest.move_runs(plan)
        ir.ret()
    for destination, source in iterate_runs(plan):
        source_host = ub_access.check_and_record_access(source, plan.size, Pipe.V, False)
        ir.copy(ub_access.check_and_record_access(destination, plan.size, Pipe.V, True), source_host, plan.size)
        ub_access.copy_shadow(destination, source, plan.size)


def copy_within(nest: LoopNest) -> None:
    """Copy from UB to UB, on the vector pipe."""
    with ir.if_then(nest.has_bytes()):
        _copy_within(nest.emit_plan())

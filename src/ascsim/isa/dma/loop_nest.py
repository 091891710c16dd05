"""Loop nests over runs of contiguous bytes: the common representation of all copies."""

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ascsim import ir
from ascsim.ir import Value
from ascsim.state.layout import dma

Number = Value | int
Side = Literal["destination", "source"]
MAX_LOOPS = 8


def to_u64(number: Number) -> Value:
    return number.cast(ir.u64) if isinstance(number, Value) else ir.const(ir.u64, number)


class Loop(NamedTuple):
    """One loop of a copy, with its strides in bytes."""

    iteration_count: Number
    destination: Number
    source: Number


class Plan(ctypes.Structure):
    _fields_ = (
        ("destination", ctypes.c_uint64),
        ("source", ctypes.c_uint64),
        ("size", ctypes.c_uint64),
        ("rank", ctypes.c_uint64),
        ("overlaps", ctypes.c_uint64),
        ("loops", dma.DmaLoop * MAX_LOOPS),
        ("indices", ctypes.c_uint64 * MAX_LOOPS),
    )


def _allocate_plan() -> ir.StructView:
    return ir.StructView(Plan, ir.allocate_stack_bytes(ctypes.sizeof(Plan)))


@dataclass(frozen=True)
class LoopNest:
    """A copy of `size` bytes from `source` to `destination` for each combination of the indices of `loops`."""

    destination: Value
    source: Value
    size: Number
    loops: Sequence[Loop] = ()

    def add_outer_loops(self, *loops: Loop) -> LoopNest:
        return replace(self, loops=(*self.loops, *loops))

    def has_bytes(self) -> Value:
        has_bytes = to_u64(self.size) != 0
        for loop in self.loops:
            has_bytes &= to_u64(loop.iteration_count) != 0
        return has_bytes

    def is_one_run(self) -> Value:
        is_one_run = ir.const(ir.boolean, 1)
        for loop in self.loops:
            is_one_run &= to_u64(loop.iteration_count) == 1
        return is_one_run

    def emit_plan(self) -> Value:
        """Store this nest as a Plan for out-of-line code, without loops that run once, and return its address."""
        plan = _allocate_plan()
        plan.destination, plan.source, plan.size, plan.overlaps = self.destination, self.source, to_u64(self.size), 0
        plan.loops[0].count, plan.loops[0].destination, plan.loops[0].source = 1, 0, 0
        rank = ir.LocalVariable(0)
        for loop in self.loops:
            with ir.if_then(to_u64(loop.iteration_count) != 1):
                stored_loop = plan.loops[rank.value]
                stored_loop.count, stored_loop.destination, stored_loop.source = map(to_u64, loop)
                rank.value += 1
        plan.rank = rank.value
        return ir.address_of(plan)


def _copy_loop(destination: Value, source: Value) -> None:
    for offset in range(0, ctypes.sizeof(dma.DmaLoop), 8):  # a wider load would stall behind the stores of the fields
        ir.store(destination + offset, ir.load(ir.u64, source + offset, volatile=True))


@ir.out_of_line(ir.u64, ir.u64)
def _simplify_plan(result: Value, plan_address: Value, *, side: Side | None) -> None:
    plan, original = ir.StructView(Plan, result), ir.StructView(Plan, plan_address)
    plan.destination, plan.source, plan.overlaps = original.destination, original.source, 0
    size, rank = ir.LocalVariable(original.size), ir.LocalVariable(original.rank)
    for n in ir.for_range(original.rank):
        _copy_loop(plan.loops.address(n), original.loops.address(n))

    index = ir.LocalVariable(0)
    with ir.while_loop(lambda: index.value < rank.value):
        loop = plan.loops[index.value]
        step = getattr(loop, side or "destination")
        can_merge = step <= size.value if side else (step == size.value) & (loop.source == step)
        with ir.if_else(can_merge) as otherwise:
            plan.overlaps |= (step < size.value).cast(ir.u64)
            size.value += (loop.count - 1) * step
            rank.value -= 1
            _copy_loop(ir.address_of(loop), plan.loops.address(rank.value))
            index.value = 0  # restart, because the longer run may merge with a skipped loop
            otherwise()
            index.value += 1

    plan.size, plan.rank = size.value, rank.value
    with ir.if_then(rank.value == 0):
        plan.loops[0].count, plan.loops[0].destination, plan.loops[0].source = 1, 0, 0
    # Only the innermost loop is inlined, so move the longest loop there.
    for n in ir.for_range(rank.value, start=1):
        plan.indices[n] = 0
        with ir.if_then(plan.loops[n].count > plan.loops[0].count):
            temporary = ir.allocate_stack_bytes(ctypes.sizeof(dma.DmaLoop))
            _copy_loop(temporary, plan.loops.address(0))
            _copy_loop(plan.loops.address(0), plan.loops.address(n))
            _copy_loop(plan.loops.address(n), temporary)


def simplify_plan(plan: Value, side: Side | None = None) -> ir.StructView:
    """Return `plan` with contiguous runs merged. With `side`, only that side's set of bytes is preserved."""
    result = ir.LocalVariable(plan)
    with ir.if_then(ir.StructView(Plan, plan).rank != 0):
        result.value = ir.address_of(_allocate_plan())
        _simplify_plan(result.value, plan, side=side)
    return ir.StructView(Plan, result.value)


@ir.out_of_line(ir.u64, returns=ir.u64)
def _advance_outer_loops(address: Value) -> Value:
    """Increment the indices of the outer loops, with carry. Return 0 after the last iteration."""
    plan = ir.StructView(Plan, address)
    for n in ir.for_range(plan.rank, start=1):
        loop, index = plan.loops[n], plan.indices[n] + 1
        wraps = index == loop.count
        steps = ir.select(wraps, 1 - index, 1)
        plan.indices[n] = ir.select(wraps, 0, index)
        plan.destination += steps * loop.destination
        plan.source += steps * loop.source
        with ir.if_then(~wraps):
            ir.ret(to_u64(1))
    return to_u64(0)


def iterate_outer_loops(plan: ir.StructView) -> Iterator[ir.StructView]:
    """Yield the innermost loop of a simplified `plan` for each outer iteration, and advance the plan's addresses."""
    has_next = ir.LocalVariable(1)
    with ir.while_loop(lambda: has_next.value != 0):
        yield plan.loops[0]
        has_next.value = 0
        with ir.if_then(plan.rank > 1):
            has_next.value = _advance_outer_loops(ir.address_of(plan))


def iterate_runs(plan: ir.StructView) -> Iterator[tuple[Value, Value]]:
    """Yield the destination and source addresses of each run of a simplified `plan`."""
    for loop in iterate_outer_loops(plan):
        destination, source, destination_step, source_step = (
            plan.destination,
            plan.source,
            loop.destination,
            loop.source,
        )
        for n in ir.for_range(loop.count):
            yield destination + n * destination_step, source + n * source_step


@ir.out_of_line(ir.u64)
def _move_plan(address: Value) -> None:
    plan = ir.StructView(Plan, address)
    size = plan.size
    for lane in (ir.u8, ir.u16, ir.u32, ir.u64, ir.u8[32], ir.u8[64]):
        with ir.if_then(size == lane.size):
            for destination, source in iterate_runs(plan):
                ir.store(destination, ir.load(lane, source))
            ir.ret()
    for destination, source in iterate_runs(plan):
        ir.copy(destination, source, size)


def move_runs(plan: ir.StructView) -> None:
    """Copy the runs of a simplified `plan` between host addresses, unchecked."""
    _move_plan(ir.address_of(plan))


def move_bytes(nest: LoopNest) -> None:
    """Copy between host addresses, unchecked. `nest` must not be empty."""
    move_runs(simplify_plan(nest.emit_plan()))


def fill_from_source(nest: LoopNest, width: int) -> None:
    """Fill each run with the element of `width` bytes at its source address."""
    elements = LoopNest(nest.destination, nest.source, width, (Loop(to_u64(nest.size) // width, width, 0), *nest.loops))
    with ir.if_then(elements.has_bytes()):
        move_bytes(elements)


def fill_with_value(nest: LoopNest, value: Value) -> None:
    """Fill each run with `value`. The source addresses of `nest` are ignored."""
    word = ir.allocate_stack_bytes(value.type.size)
    ir.store(word, value)
    fill_from_source(
        LoopNest(nest.destination, word, nest.size, [loop._replace(source=0) for loop in nest.loops]), value.type.size
    )

"""The loop of an element-wise instruction, parameterized by its lane function.

`emit_elementwise_loop` emits the function once, on short vectors of `Element.lane`, and handles counts, masks, strides,
bounds, races, overlaps and undefined data. `iterate_repeats` is the loop for cross-lane operations.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ascsim import ir, probes
from ascsim.formats.conversion import pack_nibbles, unpack_nibbles
from ascsim.isa.tensor.iteration import repeat_iterator, short_run
from ascsim.isa.tensor.iteration.active_lanes import Extent
from ascsim.isa.tensor.iteration.operand_access import TensorOperand, unpack_mask
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.definedness.propagation import ShadowedValue, make_defined_value
from ascsim.state import byte_mask, emit_context
from ascsim.state.layout.registers import VL

type Target = Pointer | TensorOperand
# A scalar is broadcast to all lanes. `load_first_element` returns one that may be undefined.
type Source = Target | ir.Value | ShadowedValue
type Function = Callable[..., ir.Value | Sequence[ir.Value]]


def _load_lanes(operand: TensorOperand, address: ir.Value, lanes: int) -> ir.Value:
    if operand.packed == 1:
        return ir.load(ir.unsigned(lanes), address).bitcast(ir.boolean)
    values = ir.load(operand.tensor.element.lane[lanes * operand.width // operand.tensor.element.bits], address)
    return unpack_nibbles(values) if operand.packed else values


def _store_lanes(operand: TensorOperand, address: ir.Value, values: ir.Value, active_count: ir.Value) -> None:
    """Store the first `active_count` (i32) lanes of `values`. The other flags are cleared, and nibbles are stored."""
    if operand.packed == 4:
        ir.store(address, pack_nibbles(values))
        return
    lanes = values.type.total_bits // operand.width
    is_active = ir.const(ir.i32, range(lanes)) < active_count
    if operand.packed:
        ir.store(address, (values & is_active).bitcast(ir.unsigned(lanes)))
        return
    with ir.if_else(active_count >= lanes, likely=True) as otherwise:
        ir.store(address, values)
        otherwise()
        # A `select` would become a masked store, which is slow on many hosts.
        new = values.bitcast(ir.unsigned(operand.width))
        mask = ir.freeze(ir.select(is_active, ir.const(new.type, -1), 0))
        ir.store(address, (new & mask) | (ir.load(new.type, address) & ~mask))


def _to_tensor_operand(operand: Target) -> TensorOperand:
    return operand if isinstance(operand, TensorOperand) else TensorOperand(operand)


def get_lane_count(*operands: Target) -> int:
    """Return the lane count of a repeat: the number of elements of the widest operand in 256 bytes."""
    return 8 * VL // max(_to_tensor_operand(operand).width for operand in operands)


def _create_iterator(
    results: list[TensorOperand], sources: Sequence[TensorOperand], scalars: list[ShadowedValue], extent: Extent
) -> ir.StructView:
    iterator, tensor_operands = (
        ir.StructView(
            repeat_iterator.RepeatIterator, ir.allocate_stack_bytes(ctypes.sizeof(repeat_iterator.RepeatIterator))
        ),
        [*results, *sources],
    )
    assert len(tensor_operands) <= repeat_iterator.MAX_OPERANDS
    lanes = get_lane_count(*tensor_operands)
    iterator.result_count, iterator.operand_count = len(results), len(tensor_operands)
    iterator.lanes, iterator.total, iterator.flags[0] = lanes, extent.total, extent.flags
    probes.record_repeat_lanes(lanes, extent.total, extent.flags)
    iterator.has_undefined_scalar = iterator.origin = iterator.has_barrier = 0
    for scalar in scalars:
        with ir.if_unlikely(scalar.undefined.any()):
            iterator.has_undefined_scalar, iterator.origin = 1, scalar.origin
    for n, operand in enumerate(tensor_operands):
        cursor = iterator.cursors[n]
        cursor.address, cursor.width, cursor.role = operand.tensor.address, operand.width, operand.role
        cursor.block_stride, cursor.repeat_stride = operand.block_bytes, operand.get_repeat_bytes(lanes)
    return iterator


def _iterate_runs(iterator: ir.StructView, operands: Sequence[TensorOperand], result_count: int) -> Iterator[None]:
    with ir.if_then(~short_run.try_begin_run(iterator, tuple(operand.width for operand in operands), result_count)):
        repeat_iterator.begin_iteration(ir.address_of(iterator))
    with ir.while_loop(lambda: iterator.run_length != 0):
        yield
        with ir.if_else(iterator.is_complete != 0) as otherwise:
            iterator.run_length = 0
            otherwise()
            repeat_iterator.advance_iteration(ir.address_of(iterator))


def emit_elementwise_loop(
    function: Function,
    dst: Target | Sequence[Target],
    *sources: Source,
    indexed: bool = False,
    has_barrier: bool = True,
    **extent_arguments: Any,
) -> None:
    """Emit dst = function(*sources) for the lanes that `Extent.from_arguments(**extent_arguments)` selects.

    With several results, `function` returns one vector for each. If `indexed`, its first argument is the lane indices
    as i32. If `has_barrier`, a mask overload orders each repeat's loads after the previous repeat's stores; a count
    overload never does.
    """
    results = [_to_tensor_operand(operand) for operand in (dst if isinstance(dst, Sequence) else [dst])]
    tensor_operands = [
        _to_tensor_operand(operand) for operand in sources if isinstance(operand, Pointer | TensorOperand)
    ]
    operands, scalars = (
        [*results, *tensor_operands],
        [operand for operand in sources if isinstance(operand, ShadowedValue)],
    )
    iterator = _create_iterator(
        results, tensor_operands, scalars, Extent.from_arguments(get_lane_count(*operands), **extent_arguments)
    )
    iterator.has_barrier = int(has_barrier and "repeat_time" in extent_arguments)
    # Short vectors compile faster than a whole repeat.
    step = repeat_iterator.MAX_STEP_LANES // (1 if max(operand.width for operand in operands) < 32 else 2)
    cursors = [iterator.cursors[n] for n in range(len(operands))]
    runs = _iterate_runs(iterator, operands, len(results))
    for row in (row for _ in runs for row in ir.for_range(iterator.run_count)):
        host_addresses, first_lane = (
            [cursor.host + row * cursor.repeat_stride for cursor in cursors],
            (iterator.repeat + row) * iterator.lanes,
        )
        active_length = iterator.active_length.cast(ir.i32)
        for n in ir.for_range(iterator.run_length // step):
            addresses = [
                host + n * (step * operand.width // 8) for host, operand in zip(host_addresses, operands, strict=True)
            ]
            loaded = (
                _load_lanes(operand, address, step)
                for operand, address in zip(tensor_operands, addresses[len(results) :], strict=True)
            )
            arguments = [
                next(loaded) if isinstance(operand, Pointer | TensorOperand) else _get_scalar_value(operand).splat(step)
                for operand in sources
            ]
            if indexed:
                arguments.insert(0, (first_lane + n * step).cast(ir.i32) + ir.const(ir.i32, range(step)))
            values = function(*arguments)
            values = [values] if isinstance(values, ir.Value) else values
            for operand, address, value in zip(results, addresses, values, strict=False):
                _store_lanes(operand, address, value, active_length - (n * step).cast(ir.i32))


def _get_scalar_value(source: ir.Value | ShadowedValue) -> ir.Value:
    value = source.data if isinstance(source, ShadowedValue) else source
    return value.cast(ir.u8) if value.type == ir.boolean else value  # a tensor stores a bool as one byte


def iterate_repeats(
    extent: Extent, *sources: Target, inactive: ir.Value | None = None
) -> Iterator[tuple[ir.Value, list[ShadowedValue]]]:
    """Emit a loop that yields each repeat's index and 256 bytes of each source. The sources have equal widths.

    Inactive lanes are defined, and hold zero or the lanes of `inactive`.
    """
    tensor_operands = [_to_tensor_operand(item) for item in sources]
    iterator, lanes = _create_iterator([], tensor_operands, [], extent), get_lane_count(*tensor_operands)
    cursors = [(iterator.cursors[n], item.tensor.element.lane[lanes]) for n, item in enumerate(tensor_operands)]
    for _ in _iterate_runs(iterator, tensor_operands, 0):
        is_staged = iterator.is_staged != 0
        if inactive is not None:
            with ir.if_then(is_staged & ~unpack_mask(extent.get_active_lanes(iterator.repeat), lanes).all()):
                for cursor, type in cursors:
                    active = unpack_mask(extent.get_active_lanes(iterator.repeat), lanes)
                    ir.store(cursor.host, ir.select(active, ir.load(type, cursor.host), inactive))
        for n in ir.for_range(iterator.run_length // lanes):
            values = [make_defined_value(ir.load(type, cursor.host + n * VL)) for cursor, type in cursors]
            if emit_context.is_checking_enabled():
                values = [
                    _attach_staged_shadow(item, cursor.staged, is_staged)
                    for item, (cursor, _) in zip(values, cursors, strict=True)
                ]
            yield iterator.repeat + n, values


def _attach_staged_shadow(value: ShadowedValue, slot: ir.StructView, is_staged: ir.Value) -> ShadowedValue:
    return replace(
        value, undefined=ir.select(is_staged, slot.undefined.vector(), byte_mask.make_empty_mask()), origin=slot.origin
    )

"""The UB accesses of a compiled VF. They have no checks, because its summary has been checked as a whole.

In a dry run they report their bytes to sanitizer/vf_summaries/footprint.py instead, and a load gives an opaque value.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from ascsim import ir
from ascsim.ir.compilation_units import get_unit_builder
from ascsim.sanitizer.bounds.buffer_table import get_host_address
from ascsim.sanitizer.definedness.propagation import ShadowedValue, make_defined_value
from ascsim.state import byte_mask
from ascsim.state.emit_context import get_codegen_options
from ascsim.state.layout.registers import BLOCK, VL

# The prefix of the functions that give opaque values, by which the compiler finds a data-dependent footprint.
OPAQUE_VALUE_PREFIX = "ascsim.opaque."


def replace_in_compiled_vf[**P, R](replacement: Callable[..., R]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return a decorator that substitutes `replacement` for a checked access when a whole VF is compiled."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def select(*arguments: P.args, **options: P.kwargs) -> R:
            return (replacement if get_codegen_options().whole_vf else function)(*arguments, **options)

        return select

    return decorate


def report_access(pointer: ir.Value, active_bytes: ir.Value, *, is_write: bool) -> None:
    """Call the footprint's function. codegen/vf/instructions.py lists the implicit arguments."""
    _, core, name, _, add_access = get_unit_builder().implicit_arguments
    ir.call(add_access, None, core, ir.const(ir.u64, 0), name, pointer, active_bytes, ir.const(ir.u32, is_write))


def if_dry_run() -> contextlib.AbstractContextManager[Callable[[], None]]:
    return ir.if_else(get_unit_builder().implicit_arguments[-2])


def _make_opaque_value(size: int) -> ir.Value:
    attributes = "nounwind willreturn memory(inaccessiblemem: read)"
    return ir.call(f"{OPAQUE_VALUE_PREFIX}{size}", ir.u8[size], attributes=attributes)


def _get_safe_address(pointer: ir.Value, is_accessed: ir.Value) -> ir.Value:
    """Return the host address of `pointer`, or a valid one if it is not accessed and so may lie anywhere."""
    return get_host_address(ir.select(is_accessed, pointer, 0))


def _load(pointer: ir.Value, size: int, active: ir.Value | None) -> ir.Value:
    """Load `size` bytes. `active` has a boolean per byte."""
    if active is None:
        return ir.load(ir.u8[size], get_host_address(pointer))
    return ir.select(active, ir.load(ir.u8[size], _get_safe_address(pointer, active.any())), 0)


def _store(pointer: ir.Value, data: ir.Value, active: ir.Value | None) -> None:
    if active is None:
        ir.store(get_host_address(pointer), data)
    else:
        address = _get_safe_address(pointer, active.any())
        ir.store(address, ir.select(active, data, ir.load(data.type, address)))


def _get_accessed_bytes(size: int | ir.Value, active_bytes: ir.Value | None) -> tuple[ir.Value, int, ir.Value | None]:
    """Return the byte mask of an access, its constant size, and a boolean per byte unless all are accessed."""
    mask = byte_mask.make_prefix_mask(size) & (byte_mask.make_full_mask() if active_bytes is None else active_bytes)
    if isinstance(size, ir.Value):
        return mask, VL, mask.bitcast(ir.boolean)
    return mask, size, None if active_bytes is None else mask.bitcast(ir.boolean).resize(size)


def read(
    pointer: ir.Value, size: int | ir.Value = VL, *, active_bytes: ir.Value | None = None, **_: Any
) -> ShadowedValue:
    mask, size, active = _get_accessed_bytes(size, active_bytes)
    data = ir.LocalVariable(ir.const(ir.u8[size], 0))
    with if_dry_run() as otherwise:
        report_access(pointer, mask, is_write=False)
        data.value = _make_opaque_value(size)
        otherwise()
        data.value = _load(pointer, size, active)
    return make_defined_value(data.value.resize(VL))


def write(
    pointer: ir.Value,
    value: ShadowedValue,
    size: int | ir.Value = VL,
    *,
    active_bytes: ir.Value | None = None,
    **_: Any,
) -> None:
    mask, size, active = _get_accessed_bytes(size, active_bytes)
    with if_dry_run() as otherwise:
        report_access(pointer, mask, is_write=True)
        otherwise()
        _store(pointer, value.data.bitcast(ir.u8).resize(size), active)


def _iterate_blocks(
    pointer: ir.Value, stride_bytes: ir.Value | int, active_bytes: ir.Value | None
) -> Iterator[tuple[ir.Value, ir.Value]]:
    """Yield the pointer and the byte mask of each DataBlock of a strided access."""
    stride = stride_bytes.cast(ir.i64) if isinstance(stride_bytes, ir.Value) else stride_bytes
    words = (byte_mask.make_full_mask() if active_bytes is None else active_bytes).bitcast(ir.u32)
    for index in range(VL // BLOCK):
        yield pointer + stride * index, words[index : index + 1].resize(words.type.lanes).bitcast(ir.u64)


def read_blocks(
    pointer: ir.Value, stride_bytes: ir.Value | int, active_bytes: ir.Value | None = None, *_: Any
) -> ShadowedValue:
    blocks = _iterate_blocks(pointer, stride_bytes, active_bytes)
    return make_defined_value(
        ir.concat(*(read(block, BLOCK, active_bytes=mask).data[:BLOCK] for block, mask in blocks))
    )


def write_blocks(
    pointer: ir.Value, stride_bytes: ir.Value | int, value: ShadowedValue, active_bytes: ir.Value | None = None, *_: Any
) -> None:
    data = value.data.bitcast(ir.u8)
    for index, (block, mask) in enumerate(_iterate_blocks(pointer, stride_bytes, active_bytes)):
        write(block, make_defined_value(data[index * BLOCK : (index + 1) * BLOCK]), BLOCK, active_bytes=mask)


def _iterate_elements(
    pointer: ir.Value, byte_offsets: ir.Value, active_lanes: ir.Value | None
) -> Iterator[tuple[ir.Value, ir.Value]]:
    """Emit a loop over the active lanes of an indexed access. Yield the lane index and the pointer to its element."""
    lanes = byte_offsets.type.lanes
    offsets, flags = ir.allocate_stack_bytes(lanes * 4), ir.allocate_stack_bytes(lanes)
    ir.store(offsets, byte_offsets.cast(ir.i32))
    ir.store(flags, ir.const(ir.u8[lanes], 1) if active_lanes is None else active_lanes.cast(ir.u8))
    for lane in ir.for_range(lanes):
        with ir.if_then(ir.const(ir.boolean, 1) if active_lanes is None else ir.load(ir.u8, flags + lane) != 0):
            yield lane, pointer + ir.load(ir.i32, offsets + lane * 4).cast(ir.i64)


def gather(
    pointer: ir.Value, byte_offsets: ir.Value, element_bytes: int, active_lanes: ir.Value | None = None, *_: Any
) -> ShadowedValue:
    data = ir.allocate_stack_bytes(VL)
    ir.store(data, ir.const(ir.u8[VL], 0))
    for lane, element in _iterate_elements(pointer, byte_offsets, active_lanes):
        ir.store(data + lane * element_bytes, read(element, element_bytes).data[:element_bytes])
    return make_defined_value(ir.load(ir.u8[VL], data))


def scatter(
    pointer: ir.Value,
    byte_offsets: ir.Value,
    element_bytes: int,
    value: ShadowedValue,
    active_lanes: ir.Value | None = None,
    *_: Any,
) -> None:
    data = ir.allocate_stack_bytes(VL)
    ir.store(data, value.data)
    for lane, element in _iterate_elements(pointer, byte_offsets, active_lanes):
        write(element, make_defined_value(ir.load(ir.u8[element_bytes], data + lane * element_bytes)), element_bytes)

"""GatherMask: compaction of the elements that a bit pattern selects."""

from dataclasses import replace

from ascsim import ir
from ascsim.formats.element_types import ELEMENTS, Element, uint8_t
from ascsim.isa.common.argument_checks import check_in_range
from ascsim.isa.common.byte_compaction import compress_bytes
from ascsim.isa.reg import ar_register
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.operands import Reference
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.gather_scatter import read_active_lanes
from ascsim.isa.tensor.iteration.active_lanes import Extent, set_mask
from ascsim.isa.tensor.iteration.elementwise_loop import get_lane_count, iterate_repeats
from ascsim.isa.tensor.iteration.operand_access import (
    TensorOperand,
    expand_to_byte_mask,
    rescale_mask,
    write_bytes,
)
from ascsim.isa.tensor.overload_builders import B8, REALS, UNARY, filter_maskable_types
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.definedness.propagation import ShadowedValue, permute_with_shadow
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import emit_context
from ascsim.state.layout.registers import BLOCK
from ascsim.target.pipes import Pipe

Record(
    "AscendC::GatherMaskParams",
    "uint8_t src0BlockStride = 1, uint16_t repeatTimes = 0,"
    " uint16_t src0RepeatStride = 8, uint8_t src1RepeatStride = 8",
    constructor=True,
)


_PATTERNS = (0, 0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF)
_PATTERN_ALIGNMENTS = {1: 32, 2: 16, 4: 4}  # of src1Pattern in bytes, by element size
_GATHER_MASK_TYPES = f"{B8} {filter_maskable_types(REALS)}"
_AFTER_PATTERN = "bool is_counted, uint32_t count, GatherMaskParams params, uint64_t& kept"


@instruction(
    Overload(
        f"AscendC::GatherMask<T, U>({UNARY}, tensor<U> pattern, {_AFTER_PATTERN})",
        types=" ".join(f"{tensor}/uint{ELEMENTS[tensor].bits}_t" for tensor in _GATHER_MASK_TYPES.split()),
    ),
    Overload(f"AscendC::GatherMask<T>({UNARY}, uint8_t pattern, {_AFTER_PATTERN})", types=_GATHER_MASK_TYPES),
    attributes=presets.TENSOR_PERMUTATION,
)
def gather_by_pattern(
    T: Element,
    dst: Pointer,
    src: Pointer,
    pattern: Pointer | ir.Value,
    is_counted: ir.Value,
    count: ir.Value,
    params: ir.StructView,
    kept: Reference,
) -> None:
    """Pack the elements whose bit is set into dst, and count them. Each repeat has 256 bytes, or `count` elements.

    The mask mode is unchanged. Patterns 1 to 6 are loaded into the mask register, except for 8-bit elements. Except
    for pattern 7 without a count, AR is set to the number of bytes kept, and the scalar pipe waits for the vector pipe.
    """
    width, block_stride, kept_count = get_lane_count(src), params.src0BlockStride.cast(ir.u64), ir.LocalVariable(0)
    extent = Extent.from_count(width, ir.select(is_counted, count, width))
    ub_access.check_alignment(dst.address, T.size)
    for row in ir.for_range(params.repeatTimes.cast(ir.u64)):
        start = replace(src, address=src.address + row * params.src0RepeatStride.cast(ir.u64) * BLOCK)
        for repeat, (values,) in iterate_repeats(extent, TensorOperand(start, block_stride, 8 * block_stride)):
            active = extent.get_active_lanes(repeat)
            if isinstance(pattern, Pointer):
                ub_access.check_alignment(pattern.address, _PATTERN_ALIGNMENTS[T.size])
                address = pattern.address + row * params.src1RepeatStride.cast(ir.u64) * BLOCK + repeat * width // 8
                pattern_bytes = read_active_lanes(address, uint8_t, rescale_mask(active, 1, 8))
                ub_access.check_defined_lanes(pattern_bytes, "the choice of elements")
                flags = pattern_bytes.data[:BLOCK]
            else:
                flags = ir.const(ir.u8, _PATTERNS)[check_in_range(pattern, "src1Pattern", 1, 7)].splat(BLOCK)
            kept_count.value += _write_selected_lanes(
                dst.get_element_address(kept_count.value), T, values, flags.bitcast(ir.u64) & active
            )
    kept.write(kept_count.value)
    if isinstance(pattern, ir.Value) and T.size != 1:
        with ir.if_then((pattern >= 1) & (pattern <= 6)):
            word = ir.const(ir.u8, _PATTERNS)[pattern].cast(ir.u64) * 0x0101010101010101
            set_mask(word if T.size == 2 else 0, word)
    with ir.if_then(ir.const(ir.boolean, 1) if isinstance(pattern, Pointer) else is_counted | (pattern != 7)):
        ar_register.reset_ar()
        emit_context.get_core_state().ar_register.total = (kept_count.value * T.size).cast(
            emit_context.get_core_state().ar_register.total.type
        )
        vector_clocks.add_happens_before(Pipe.V, Pipe.S)


def _write_selected_lanes(address: ir.Value, T: Element, values: ShadowedValue, selected: ir.Value) -> ir.Value:
    """Write the `selected` lanes of `values` contiguously to `address`, and return their count."""
    selected_bytes = expand_to_byte_mask(selected, T)
    packed = permute_with_shadow(lambda data: compress_bytes(data, selected_bytes), values)
    count = ir.reduce("add", ir.intrinsic("ctpop", selected))
    write_bytes(address, count * T.size, packed)
    return count

"""CastDequant and AddDeqRelu: casts that apply the scale of SetDeqScale."""

from typing import Any

import numpy as np

from ascsim import ir
from ascsim.formats import element_types
from ascsim.formats.element_types import Element, float_, half, int16_t, int32_t
from ascsim.formats.rounding import Rounding
from ascsim.isa.common import lane_operations
from ascsim.isa.common.cast_modes import RoundMode
from ascsim.isa.common.dequantization_scale import HALF_SCALE, SCALE_TABLE, SCALE_WITH_OFFSET
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.casts import (
    CAST_OPERANDS,
    ENTRY_COUNT,
    OFFSET_SHIFT,
    SIGNED_SHIFT,
    cast,
    dequantize,
    get_deq_scale,
)
from ascsim.isa.tensor.fused import MIXED_OPERANDS
from ascsim.isa.tensor.iteration.active_lanes import Extent, load_mask_register
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop, get_lane_count, iterate_repeats
from ascsim.isa.tensor.iteration.operand_access import read_bytes, write_blocks
from ascsim.isa.tensor.overload_builders import (
    BINARY_REPEATS,
    UNARY_REPEATS,
    get_mask_parameters,
    make_overloads,
    make_strided_operand,
)
from ascsim.machine import control_register
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer, blend_by_mask
from ascsim.sanitizer.definedness.propagation import apply_with_shadow_function, make_defined_value
from ascsim.state import byte_mask
from ascsim.state.layout.registers import BLOCK, VL

_TO_HALF = "tensor<half> dst, tensor<int32_t> src0, tensor<int32_t> src1"
_DEQUANT_TYPES = "int8_t/int16_t uint8_t/int16_t half/int32_t"


def _quantize(values: ir.Value, entries: ir.Value) -> ir.Value:
    scale = (entries.cast(ir.u32) & (-1 << 13)).bitcast(ir.f32[ENTRY_COUNT])  # only 10 mantissa bits are used
    offset = (entries >> OFFSET_SHIFT).cast(ir.i16) & 0x1FF
    is_signed, entry_indices = ((entries >> SIGNED_SHIFT) & 1) != 0, np.arange(values.type.lanes) % ENTRY_COUNT

    def cast_values(numbers: ir.Value, source: Element, target: Element) -> ir.Value:
        return control_register.convert_with_saturation(numbers, source, target, Rounding.NEAREST_EVEN, own_mode=True)

    rounded = cast_values(values.cast(ir.f32) * scale[entry_indices], float_, int16_t)
    total = ir.minimum(ir.maximum(rounded, -256), 255) + offset[entry_indices]
    signed, unsigned = (
        cast_values(total, int16_t, target_type).as_unsigned()
        for target_type in (element_types.int8_t, element_types.uint8_t)
    )
    return ir.select(is_signed[entry_indices], signed, unsigned)


@instruction(
    make_overloads(
        "CastDequant CastDeq",
        CAST_OPERANDS,
        _DEQUANT_TYPES,
        UNARY_REPEATS,
        template="T, U",
        template_suffix="bool is_vec_deq = true, bool half_block = true",
        masked_types=_DEQUANT_TYPES,
    ),
    attributes=presets.TENSOR_CAST,
)
def cast_dequant(
    dst: Pointer, src: Pointer, is_vec_deq: bool, half_block: bool, params: Any = None, **extent_arguments: Any
) -> None:
    """Scale int32_t to half, or scale and offset int16_t to 8 bits, with saturation.

    The product is rounded to nearest and clamped to 9 bits; then the low 9 bits of the offset are added, as unsigned.
    halfBlock selects bytes 16 to 31 of each block for the results. A mask form writes only those of active lanes.
    The count form writes whole repeats of 256 bytes, with zeros in all other bytes.
    """
    if extent_arguments.get("is_set_mask"):
        load_mask_register(extent_arguments["mask"])  # also in counter mode
    if dst.element is half:
        cast(half, int32_t, dst, src, RoundMode.CAST_NONE, params, **extent_arguments)
        return
    word, count = get_deq_scale(SCALE_TABLE if is_vec_deq else SCALE_WITH_OFFSET), get_lane_count(src)
    entries = word.splat(ENTRY_COUNT)
    if is_vec_deq:
        ub_access.check_defined(word, 8 * ENTRY_COUNT, "the scale of a cast")
        entries = read_bytes(word, 8 * ENTRY_COUNT, element_types.uint64_t).data[:ENTRY_COUNT]
    block, byte_index = np.divmod(np.arange(2 * count), BLOCK)
    shuffle_indices = np.where(
        byte_index // ENTRY_COUNT == half_block, block * ENTRY_COUNT + byte_index % ENTRY_COUNT, -1
    )
    extent, target = Extent.from_arguments(count, **extent_arguments), make_strided_operand(dst, params, "dst")
    ub_access.check_alignment(dst.address)
    for repeat, (values,) in iterate_repeats(extent, make_strided_operand(src, params, "src")):
        result = apply_with_shadow_function(
            lambda data: _quantize(data, entries)[shuffle_indices],
            lambda shadow: (-(shadow != 0).cast(ir.u8))[shuffle_indices],
            values,
        )
        active = extent.get_active_lanes(repeat).bitcast(ir.u16)[:8].cast(ir.u32) << (ENTRY_COUNT * half_block)
        address = dst.address + repeat * target.get_repeat_bytes(2 * count)
        written = active.bitcast(ir.u64)
        if "count" in extent_arguments:
            result, written = blend_by_mask(make_defined_value(written), VL, result), byte_mask.make_full_mask()
        write_blocks(address, target.block_bytes, result, written)


@instruction(
    make_overloads("AddDeqRelu", MIXED_OPERANDS, "half/int32_t", BINARY_REPEATS, template="T, U"),
    (
        Overload(f"AscendC::AddDeqRelu<bool is_set_mask>({_TO_HALF}, {mask}, {BINARY_REPEATS})")
        for mask in get_mask_parameters()
    ),
    attributes=presets.TENSOR_CAST,
)
def add_deq_relu(dst: Pointer, src0: Pointer, src1: Pointer, params: Any = None, **extent_arguments: Any) -> None:
    """dst = max((src0 + src1) * scale, 0), from int32_t to half. The product is computed in float."""
    scale = get_deq_scale(HALF_SCALE)

    def add_and_scale(a: ir.Value, b: ir.Value) -> ir.Value:
        product = lane_operations.relu(float_, dequantize(lane_operations.add(int32_t, a, b), scale))
        return control_register.convert_with_saturation(product, float_, half, Rounding.NEAREST_EVEN, own_mode=True)

    emit_elementwise_loop(
        add_and_scale,
        make_strided_operand(dst, params, "dst"),
        make_strided_operand(src0, params, "src0"),
        make_strided_operand(src1, params, "src1"),
        **extent_arguments,
    )

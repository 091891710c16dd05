"""Cast and Truncate of tensors, and the scales of SetDeqScale."""

import math
from typing import Any

from ascsim import ir
from ascsim.formats import arithmetic, element_types
from ascsim.formats.binary_float import BINARY_FORMATS
from ascsim.formats.complex_numbers import PART_TYPES
from ascsim.formats.conversion import FOUR_BIT_TYPES, convert, widen
from ascsim.formats.element_types import ELEMENTS, Element, float_, half, int32_t
from ascsim.formats.rounding import Rounding
from ascsim.isa.common.cast_modes import REGISTER_CASTS, ROUNDINGS, STANDARD_ROUND_MODES, RoundMode, get_rounding
from ascsim.isa.common.dequantization_scale import (
    HALF_SCALE,
    KIND_SHIFT,
    SCALE_TABLE,
    SCALE_WITH_OFFSET,
    store_half_scale,
)
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.declarations import Constant, Record
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.iteration.active_lanes import Extent
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop, get_lane_count
from ascsim.isa.tensor.overload_builders import UNARY, UNARY_REPEATS, make_overloads, make_strided_operand
from ascsim.machine import control_register
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import check_or_report, check_or_warn
from ascsim.state.layout.control_register import FLOATS_OVERFLOW
from ascsim.target.pipes import Pipe

CAST_OPERANDS = "tensor<T> dst, tensor<U> src"
_TENSOR_ONLY_CASTS = {
    "int32_t half": (),
    "float float": STANDARD_ROUND_MODES,
    "complex32 complex64": (),
    "complex64 complex32": (*STANDARD_ROUND_MODES, RoundMode.CAST_ODD),
    "complex64 complex64": STANDARD_ROUND_MODES,
    "int64_t double": STANDARD_ROUND_MODES,
    "double bfloat16_t": STANDARD_ROUND_MODES,
    "double float": STANDARD_ROUND_MODES,
    "double int32_t": (RoundMode.CAST_TRUNC,),
    "double int64_t": (RoundMode.CAST_TRUNC,),
}
_FOUR_BIT_NAME = {element_types.int4x2_t: element_types.int4b_t}
CASTS = (
    {pair: modes for pair, modes in REGISTER_CASTS.items() if element_types.fp8_e8m0_t not in pair}
    | {
        (_FOUR_BIT_NAME.get(a, a), _FOUR_BIT_NAME.get(b, b)): modes
        for (a, b), modes in REGISTER_CASTS.items()
        if element_types.int4x2_t in (a, b)
    }
    | {(ELEMENTS[pair.split()[0]], ELEMENTS[pair.split()[1]]): modes for pair, modes in _TENSOR_ONLY_CASTS.items()}
)
_COUNT_ONLY = {*PART_TYPES, element_types.double}
# The casts that round and also accept CAST_NONE, as CAST_RINT.
_ROUNDED_BY_DEFAULT = (
    "half/int4b_t half/int4x2_t half/int8_t half/uint8_t float/half int16_t/half int32_t/float complex64/complex32"
)

# The state has a half scale, and a scale with offset or the address of 16. ascsim adds a kind tag to each.
OFFSET_SHIFT, SIGNED_SHIFT = 37, 46
_SETTERS = {
    HALF_SCALE: "a half",
    SCALE_WITH_OFFSET: "a scale, an offset and signMode",
    SCALE_TABLE: "a tensor and a VdeqInfo",
}
ENTRY_COUNT = 16
Constant("AscendC::VDEQ_TENSOR_SIZE", "uint8_t", ENTRY_COUNT)
Record("AscendC::VdeqInfo", "float vdeqScale[16], int16_t vdeqOffset[16], bool vdeqSignMode[16]", constructor=True)


def get_deq_scale(kind: int) -> ir.Value:
    word: ir.Value = (
        emit_context.get_core_state().vector.deq_half_scale
        if kind == HALF_SCALE
        else emit_context.get_core_state().vector.deq_scale
    )
    emit_context.check_or_abort(
        (word >> KIND_SHIFT) == kind, f"SetDeqScale must be called first, with {_SETTERS[kind]}"
    )
    return word & ((1 << KIND_SHIFT) - 1)


def dequantize(values: ir.Value, scale: ir.Value) -> ir.Value:
    """Convert int32_t `values` to float and multiply by the half `scale`. Both steps round."""
    return values.cast(ir.f32) * widen(scale.cast(ir.u16).splat(values.type.lanes), half)


def _narrow_double(values: ir.Value, target: Element, rounding: Rounding) -> ir.Value:
    """Cast doubles to float or bfloat16_t. The Ascend 950 does this with integer operations on the encoding."""
    encoding, magnitudes, is_negative = BINARY_FORMATS[target], ir.intrinsic("fabs", values), values < 0
    # In the binade below the smallest normal value, the mantissa is kept but the implicit 1 is lost.
    mantissas = 2 * magnitudes - 2.0**-126
    numbers = ir.select(magnitudes < 2.0**-126, ir.select(is_negative, -mantissas, mantissas), values)
    result = convert(numbers, element_types.double, target, rounding).as_unsigned()
    infinity = ir.const(result.type, encoding.overflow)
    saturates = ((control_register.read_value() >> FLOATS_OVERFLOW) == 1) & (magnitudes < math.inf)
    limit = ir.select(saturates, infinity - 1, infinity)
    result = ir.select(magnitudes >= 2.0**128, ir.select(is_negative, limit | encoding.sign, limit), result)
    result = ir.select(values != values, infinity + 1, ir.select(magnitudes < 2.0**-127, 0, result))
    return result.bitcast(target.lane[values.type.lanes])


def _list_round_modes(source: Element, target: Element) -> tuple[RoundMode, ...]:
    """Return the modes that the Ascend 950 implements for a tensor-level cast."""
    if (source, target) == (int32_t, half):
        return (RoundMode.CAST_NONE, *ROUNDINGS)
    modes = CASTS[source, target]
    return modes if modes and f"{source}/{target}" not in _ROUNDED_BY_DEFAULT.split() else (RoundMode.CAST_NONE, *modes)


def cast_lanes(values: ir.Value, source: Element, target: Element, mode: RoundMode) -> ir.Value:
    """Convert `values` from `source` to `target`; the lane function of Cast."""
    rounding = get_rounding(mode, CASTS[source, target])
    if source in PART_TYPES:
        return cast_lanes(values.bitcast(PART_TYPES[source].lane), PART_TYPES[source], PART_TYPES[target], mode)
    if source is target:
        return arithmetic.to_integral(values, source, rounding)
    if (source, target) == (int32_t, half):
        return control_register.convert_with_saturation(
            dequantize(values, get_deq_scale(HALF_SCALE)), float_, half, Rounding.NEAREST_EVEN
        )
    if source is element_types.double:
        if target.kind == "float":
            return _narrow_double(values, target, rounding)
        return convert(values, source, target, rounding, saturate=True)
    return control_register.convert_with_saturation(values, source, target, rounding, own_mode=True)


@instruction(
    make_overloads(
        "Cast",
        f"{CAST_OPERANDS}, static RoundMode round_mode",
        " ".join(f"{target}/{source}" for source, target in CASTS),
        UNARY_REPEATS,
        template="T, U",
        masked_types=" ".join(f"{target}/{source}" for source, target in CASTS if not {source, target} & _COUNT_ONLY),
    ),
    fidelity="""
    Three apparent faults of the Ascend 950's code are not modeled. In counter mode, a cast to or from int64_t skips
    elements. While CTRL[48] is the highest set bit, a double that overflows a float loses its sign, and one that
    underflows a bfloat16_t is not flushed.
    """,
    attributes=presets.TENSOR_CAST,
)
def cast(
    T: Element,
    U: Element,
    dst: Pointer,
    src: Pointer,
    round_mode: RoundMode,
    params: Any = None,
    **extent_arguments: Any,
) -> None:
    """Convert each element. The wider type determines the lane count of a repeat; each 4-bit value is one element.

    A roundMode that the types do not support converts nothing, and is reported. While CTRL[60] is 0, a cast saturates,
    except from int32_t to half. From double, a cast to an integer always saturates, and a magnitude below 2^-127
    becomes +0.
    """
    if round_mode not in (modes := _list_round_modes(U, T)):
        names = ", ".join(item.name for item in modes)
        message = f"roundMode must be one of {names} from {U} to {T}, got {round_mode.name}; nothing is converted"
        # To skip an identity cast in place changes no value.
        check_or_report(
            (dst.address.cast(ir.u32) == src.address.cast(ir.u32)) & (T is U and round_mode is RoundMode.CAST_NONE),
            message,
        )
        return
    operands = [
        make_strided_operand(item, params, name, packed=4 * (item.element in FOUR_BIT_TYPES))
        for item, name in ((dst, "dst"), (src, "src"))
    ]
    extent, is_four_bit = (
        Extent.from_arguments(get_lane_count(*operands), **extent_arguments),
        T in FOUR_BIT_TYPES or U in FOUR_BIT_TYPES,
    )
    if is_four_bit:
        splits_pair = ((extent.flags ^ (extent.flags >> 1)) & 0x5555_5555_5555_5555).any()
        check = check_or_warn if "count" in extent_arguments else emit_context.check_or_abort
        check(~splits_pair & ((extent.total & 1) == 0), "the count or mask must take 4-bit values in pairs")

    def convert_lanes(index: ir.Value, values: ir.Value) -> ir.Value:
        result = cast_lanes(values, U, T, round_mode)
        # After an odd count, the high half of the last byte is zero.
        return ir.select(index < extent.total.cast(ir.i32), result, 0) if T in FOUR_BIT_TYPES else result

    emit_elementwise_loop(convert_lanes, *operands, indexed=True, has_barrier=False, **extent_arguments)


@instruction(
    Overload(f"AscendC::Truncate<T, RoundMode round_mode>({UNARY}, uint32_t count)"),
    types="half bfloat16_t float",
    attributes=presets.TENSOR_CAST,
)
def truncate(T: Element, dst: Pointer, src: Pointer, count: ir.Value, round_mode: RoundMode) -> None:
    """Round each element to an integral value of the same type."""
    emit_elementwise_loop(
        lambda values: arithmetic.to_integral(values, T, get_rounding(round_mode)), dst, src, count=count
    )


def _pack_scale_entry(scale: ir.Value, offset: ir.Value, is_signed: ir.Value) -> ir.Value:
    min_offset = ir.reduce("smin", offset) if offset.type.lanes else offset
    check_or_warn(min_offset >= 0, "an offset is {}, but the Ascend 950 reads its low 9 bits as unsigned", min_offset)
    nine_bits = offset.cast(ir.u64) & 0x1FF
    return scale.as_unsigned().cast(ir.u64) | (nine_bits << OFFSET_SHIFT) | (is_signed.cast(ir.u64) << SIGNED_SHIFT)


@instruction(Overload("AscendC::SetDeqScale(half scale)"), attributes=presets.TENSOR_STATE)
def set_half_scale(scale: ir.Value) -> None:
    """Set the factor of conversions from int32_t to half."""
    store_half_scale(scale)


@instruction(
    Overload("AscendC::SetDeqScale(float scale, int16_t offset, bool sign_mode)"), attributes=presets.TENSOR_STATE
)
def set_scale_and_offset(scale: ir.Value, offset: ir.Value, sign_mode: ir.Value) -> None:
    """Set the parameters of CastDequant from int16_t, for all lanes."""
    emit_context.get_core_state().vector.deq_scale = _pack_scale_entry(scale, offset, sign_mode) | (
        SCALE_WITH_OFFSET << KIND_SHIFT
    )


@instruction(
    Overload("AscendC::SetDeqScale<T>(tensor<T> table, VdeqInfo info)"),
    types="uint64_t",
    attributes=presets.TENSOR_STATE,
    scope=Scope.OUTSIDE_VF,
)
def set_scale_table(table: Pointer, info: ir.StructView) -> None:
    """Fill a tensor with the parameters of CastDequant for each of a block's 16 lanes, and use it.

    The scalar pipe writes the tensor, as in SetValue.
    """
    ub_access.check_alignment(table.address)
    entries = _pack_scale_entry(info.vdeqScale.vector(), info.vdeqOffset.vector(), info.vdeqSignMode.vector())
    ir.store(ub_access.check_and_record_access(table.address, entries.type.size, Pipe.S, True, auto_sync=True), entries)
    ub_access.mark_defined(table.address, entries.type.size)
    emit_context.get_core_state().vector.deq_scale = table.address | (SCALE_TABLE << KIND_SHIFT)

"""Quantization of a matrix to 8 or 4 bits, and dequantization from those types or from accumulators."""

import itertools
from collections.abc import Iterator
from typing import Any

from ascsim import ir
from ascsim.formats.conversion import convert, get_value_bits, widen
from ascsim.formats.element_types import Element, bfloat16_t, float_, fp8_e4m3fn_t, fp8_e5m2_t, half, hifloat8_t, int8_t
from ascsim.formats.rounding import Rounding
from ascsim.isa.advanced.common import scale_factors, scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import pad_to_blocks, read_matrix_shape
from ascsim.isa.advanced.common.overload_builders import (
    RESERVED_REUSE,
    SCRATCH,
    UNUSED_SCRATCH,
    declare_config,
    declare_enum,
    make_overloads,
)
from ascsim.isa.advanced.common.scale_factors import Factor, FactorLayout, Formula
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.common import lane_operations
from ascsim.isa.common.cast_modes import ROUNDINGS, STANDARD_ROUND_MODES, RoundMode
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.isa.tensor.iteration.active_lanes import set_mask, set_mask_mode
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.registers import BLOCK

_WIDE_TYPES, _B8, _B4 = (
    "half bfloat16_t float",
    "int8_t hifloat8_t fp8_e5m2_t fp8_e4m3fn_t",
    "fp4x2_e2m1_t fp4x2_e1m2_t",
)
_FP8 = (fp8_e4m3fn_t, fp8_e5m2_t)
_OPERANDS = "tensor<D> dst, tensor<T> src"
_POLICIES, _RESERVED_POLICIES = (
    "PER_TENSOR PER_CHANNEL PER_TOKEN PER_GROUP",
    "PER_CHANNEL_PER_GROUP PER_TOKEN_PER_GROUP",
)
_K_DIM = "int32_t kDim = 1"

for _name in ("Quantize", "Dequantize", "AntiQuantize"):
    declare_enum(f"{_name}Policy", _POLICIES)
    Record(f"AscendC::{_name}Params", "uint32_t m, uint32_t n, uint32_t groupSize")
    _mode = "RoundMode roundMode = CAST_RINT, " * (_name == "Quantize")
    Record(f"AscendC::{_name}Config", f"{_name}Policy policy, bool hasOffset, {_mode}{_K_DIM}")
for _name in ("Quant", "DeQuant", "AntiQuant"):
    declare_enum(
        f"Ascend{_name}Policy", f"{'PER_TOKEN PER_GROUP' if _name == 'DeQuant' else _POLICIES} {_RESERVED_POLICIES}"
    )
    Record(f"AscendC::Ascend{_name}Param", "uint32_t m, uint32_t n, uint32_t calCount, uint32_t groupSize")
Record("AscendC::AscendDeQuantConfig", f"bool hasOffset, {_K_DIM}")
Record("AscendC::AscendAntiQuantConfig", f"bool hasOffset, bool isTranspose, {_K_DIM}")
Record("AscendC::DequantParams", "uint32_t m, uint32_t n, uint32_t calCount")
Record(
    "AscendC::AntiQuantShapeInfo",
    "uint32_t offsetHeight, uint32_t offsetWidth, uint32_t scaleHeight, uint32_t scaleWidth",
)
declare_enum("DeQuantMode", "DEQUANT_WITH_SINGLE_ROW DEQUANT_WITH_MULTI_ROW", "uint8_t")
_QUANT_CONFIG = declare_config(
    "AscendQuantConfig",
    "uint32_t calcCount, uint32_t offsetCount, uint32_t scaleCount, uint32_t workLocalSize,"
    f" bool hasOffset, {_K_DIM}, RoundMode roundMode = CAST_RINT",
    "ASCEND_QUANT_DEFAULT_CFG",
    constructor=True,
    required=4,
    second_constructor=4,
)


def _combine_types(*columns: str) -> str:
    return " ".join("/".join(combination) for combination in itertools.product(*map(str.split, columns)))


def _quantize_lanes(T: Element, x: ir.Value, scale: ir.Value, offset: ir.Value | None = None) -> ir.Value:
    scaled = lane_operations.mul(T, x, scale)
    return scaled if offset is None else lane_operations.add(T, scaled, offset)


def _dequantize_lanes(T: Element, x: ir.Value, scale: ir.Value, offset: ir.Value | None = None) -> ir.Value:
    return lane_operations.mul(T, x if offset is None else lane_operations.add(T, x, offset), scale)


def _resolve_rounding(mode: RoundMode, D: Element) -> Rounding:
    """Return the rounding for `mode`, or the default of D if D does not support `mode`."""
    allowed = STANDARD_ROUND_MODES if D.kind != "float" or get_value_bits(D) == 4 else (RoundMode.CAST_RINT,)
    allowed = (RoundMode.CAST_ROUND, RoundMode.CAST_HYBRID) if D is hifloat8_t else allowed
    return ROUNDINGS[mode if mode in allowed else allowed[0]]


def _get_element_count(tensor: Tensor) -> ir.Value:
    return tensor.size * 8 // get_value_bits(tensor.element)


def _make_policy_overloads(
    name: str, legacy_name: str, legacy_prefix: str, *types: str, **fixed: Any
) -> Iterator[Overload]:
    """Yield the overloads of `name` and `legacy_name`. `types` lists the allowed types of D, T and S."""
    is_quantize, all_types = name == "Quantize", _combine_types(*types)

    def make_variants(head: str, factors: str, params: str, allowed: str) -> Iterator[Overload]:
        middle = f"{UNUSED_SCRATCH}, {factors}" if is_quantize else f"{factors}, {UNUSED_SCRATCH}"
        return make_overloads(head, f"{_OPERANDS}, {middle}, {params} params", allowed, **fixed)

    head, reuse = f"{name}<{name}Config& config, D, T, _S, _O>", f"{RESERVED_REUSE}, " * is_quantize
    legacy_head = f"{legacy_name}<D, T, S, {reuse}{legacy_prefix}Config& config, {legacy_prefix}Policy policy>"
    for factors in ("tensor<S> scale, tensor<S> offset", "tensor<S> scale, scalar<float> offset"):
        yield from make_variants(head, factors, f"{name}Params", all_types)
        yield from make_variants(legacy_head, factors, f"{legacy_prefix}Param", all_types)
    yield from make_variants(
        head, "scalar<float> scale, scalar<float> offset", f"{name}Params", _combine_types(*types[:2])
    )
    if name == "Dequantize":  # its reserved offset may be an empty tensor
        yield from make_variants(head, "scalar<float> scale, tensor<S> offset", f"{name}Params", all_types)


_NARROW_TYPES = f"{_B8} {_B4}"


@instruction(
    _make_policy_overloads(
        "Quantize", "AscendQuant", "AscendQuant", _NARROW_TYPES, _WIDE_TYPES, _WIDE_TYPES, formula=_quantize_lanes
    ),
    _make_policy_overloads(
        "AntiQuantize", "AscendAntiQuant", "AscendAntiQuant", _WIDE_TYPES, _NARROW_TYPES, f"{_WIDE_TYPES} fp8_e8m0_t"
    ),
    _make_policy_overloads(
        "Dequantize",
        "AscendDequant",
        "AscendDeQuant",
        _WIDE_TYPES,
        "int32_t float",
        f"{_WIDE_TYPES} uint64_t",
        takes_offset=False,
    ),
    attributes=presets.HIGH_LEVEL,
)
def scale_by_policy(
    D: Element,
    T: Element,
    dst: Tensor,
    src: Tensor,
    scale: Factor,
    offset: Factor,
    params: ir.StructView,
    config: Any,
    formula: Formula = _dequantize_lanes,
    takes_offset: bool = True,
    policy: Any = None,
) -> None:
    """Compute x * scale + offset to quantize, or (x + offset) * scale to dequantize. The policy lays out the factors.

    The arithmetic is in float, except that AscendQuant and AscendAntiQuant use the type of `scale` unless the narrow
    type is fp8. Values of 4 bits pass through bfloat16. The offset has no effect on them, or when dequantizing.
    Dequantize with PER_TENSOR or PER_CHANNEL starts each row of dst at a 32-byte boundary. sharedTmpBuffer is unused.
    """
    precision = float_
    if get_value_bits(T) == 4:
        precision = bfloat16_t
    elif policy is not None and takes_offset and isinstance(scale, Tensor) and scale.element.size > 1:
        precision = float_ if D in _FP8 or T in _FP8 else scale.element
        if not isinstance(offset, Tensor):
            offset = widen(convert(offset, float_, scale.element), scale.element)
    row_count = params.m if policy is None else params.calCount // ir.maximum(params.n, 1)
    policy = config.policy if policy is None else policy
    if isinstance(scale, Tensor) == (policy.name == "PER_TENSOR"):
        raise InvalidSpecializationError("the scale must be a scalar with PER_TENSOR, and otherwise a tensor")
    layout = FactorLayout.from_policy(
        policy, row_count, params, config.kDim, is_transposed=getattr(config, "isTranspose", False)
    )
    has_offset = config.hasOffset and takes_offset and 4 not in (get_value_bits(D), get_value_bits(T))
    factors = [scale, offset] if has_offset else [scale]
    dst_pitch = None
    if not takes_offset and policy.name in ("PER_TENSOR", "PER_CHANNEL"):
        layout = FactorLayout.from_lengths(row_count, params.n)
        dst_pitch = pad_to_blocks(layout.width, D)
    rounding = _resolve_rounding(getattr(config, "roundMode", RoundMode.CAST_RINT), D)
    scale_factors.apply_factors(formula, dst, src, factors, layout, rounding, (dst_pitch, None), precision)


def _make_quant_overloads(head: str, dst: str, types: str) -> Iterator[Overload]:
    factors = {
        "float scale, float offset": "",
        "tensor<T> scale, T offset": "uint32_t width, ",
        "tensor<T> scale, tensor<T> offset": "uint32_t width, uint32_t _offset_count, ",
    }
    for operands, counts in factors.items():
        for last in ("", f", {counts}uint32_t count"):
            yield from make_overloads(
                head, f"tensor<{dst}> dst, tensor<T> src, {UNUSED_SCRATCH}, {operands}{last}", types
            )


@instruction(
    _make_quant_overloads(f"AscendQuant<T, {RESERVED_REUSE}, {_QUANT_CONFIG}>", "int8_t", _WIDE_TYPES),
    _make_quant_overloads(f"AscendQuant<D, T, {RESERVED_REUSE}>", "D", _combine_types(_B8, _WIDE_TYPES)),
    attributes=presets.HIGH_LEVEL,
)
def quantize(
    T: Element,
    dst: Tensor,
    src: Tensor,
    scale: Factor,
    offset: Factor,
    width: ir.Value | None = None,
    count: ir.Value | None = None,
    config: Any = None,
) -> None:
    """Compute x * scale + offset, with one scale for all elements or one for each channel.

    The operands and each step are rounded to half, or to float for an fp8 result. The counts of `config` replace the
    arguments if none that the overload needs is 0. sharedTmpBuffer is unused.
    """
    if config is not None and config.calcCount:
        if not isinstance(scale, Tensor):
            count = ir.const(ir.u32, config.calcCount)
        elif config.scaleCount and (config.offsetCount or not isinstance(offset, Tensor)):
            count, width = ir.const(ir.u32, config.calcCount), ir.const(ir.u32, config.scaleCount)
    count = _get_element_count(src) if count is None else count.cast(ir.u64)
    layout = FactorLayout.from_lengths(1, count)
    if isinstance(scale, Tensor):
        width = _get_element_count(scale) if width is None else width.cast(ir.u64)
        row_count = count // ir.maximum(width, 1)
        check_or_warn(row_count * width == count, "calCount ({}) is not a multiple of scaleCount ({})", count, width)
        layout, offset = (
            FactorLayout.from_lengths(row_count, width),
            offset if isinstance(offset, Tensor) else widen(offset, T),
        )
    rounding, precision = _resolve_rounding(RoundMode.CAST_RINT, dst.element), float_ if dst.element in _FP8 else half
    scale_factors.apply_factors(_quantize_lanes, dst, src, [scale, offset], layout, rounding, precision=precision)


_DEQUANT = "AscendDequant<D, {}, DeQuantMode mode = DEQUANT_WITH_SINGLE_ROW>"
_ACCUMULATOR_OPERANDS = "tensor<D> dst, tensor<int32_t> src"


@instruction(
    *(
        make_overloads(
            _DEQUANT.format("S"),
            f"{_ACCUMULATOR_OPERANDS}, tensor<S> scale, {UNUSED_SCRATCH}, {last}",
            _combine_types(_WIDE_TYPES, f"{_WIDE_TYPES} uint64_t"),
        )
        for last in ("DequantParams params", "[uint32_t _count]")
    ),
    make_overloads(
        _DEQUANT.format("_S"),
        f"{_ACCUMULATOR_OPERANDS}, scalar<float> scale, {UNUSED_SCRATCH}, DequantParams params",
        _WIDE_TYPES,
    ),
    attributes=presets.HIGH_LEVEL,
)
def dequantize(
    D: Element,
    dst: Tensor,
    src: Tensor,
    scale: Factor,
    mode: Any,
    params: ir.StructView | None = None,
) -> None:
    """Multiply the first calCount elements of each row by one scale, or by one for each column, in float.

    Ties of int32 round away from zero. The rest of each row of dst is not written. Without `params`, all of src is
    processed in rows as long as `scale`, and a count has no effect. sharedTmpBuffer is unused.
    """
    if params:
        row_count, pitch, width = (value.cast(ir.u64) for value in (params.m, params.n, params.calCount))
    else:
        assert isinstance(scale, Tensor)
        pitch = width = _get_element_count(scale)
        row_count = _get_element_count(src) // ir.maximum(width, 1)
    emit_context.check_or_abort(
        (width >= 1) & (width <= pitch), "calCount is {}, and must be from 1 to n, which is {}", width, pitch
    )
    if mode.name == "DEQUANT_WITH_SINGLE_ROW":
        is_reshaped = (row_count == 1) & (width == pad_to_blocks(width, D)) & (pitch % width == 0)
        row_count, pitch = ir.select(is_reshaped, pitch // width, row_count), ir.select(is_reshaped, width, pitch)
    scale_factors.apply_factors(
        _dequantize_lanes,
        dst,
        src,
        [scale],
        FactorLayout.from_lengths(row_count, width),
        pitches=(pad_to_blocks(pitch, D), pitch),
    )


def _make_anti_quant_overloads(factors: str, types: str) -> Iterator[Overload]:
    parameters = f"{_OPERANDS}, {factors}, {SCRATCH}, uint32_t k, AntiQuantShapeInfo info = {{}}"
    return make_overloads("AscendAntiQuant<T, D, bool is_transpose>", parameters, types)


_ANTI_QUANT_TYPES = _combine_types(f"{_B8} int4b_t", "half bfloat16_t")


@instruction(
    _make_anti_quant_overloads("[tensor<D> offset], tensor<D> scale", _ANTI_QUANT_TYPES),
    _make_anti_quant_overloads("[scalar<D> offset], scalar<D> scale", _ANTI_QUANT_TYPES),
    _make_anti_quant_overloads("tensor<fp8_e8m0_t> scale", _combine_types(_B4, "half bfloat16_t")),
    attributes=presets.HIGH_LEVEL,
)
def anti_quantize(
    D: Element,
    dst: Tensor,
    src: Tensor,
    scale: Factor,
    k: ir.Value,
    info: ir.StructView,
    is_transpose: bool,
    offset: Factor | None = None,
    scratch: Tensor | None = None,
) -> None:
    """Compute (x + offset) * scale on [K, N] or, transposed, [N, K].

    Scales without offsets apply to groups along K. With an offset tensor there is one factor for each of N channels,
    and N is `offsetWidth` unless that is 0. Each step is rounded to the type of dst, except that float is used for an
    fp8 source, and for 8 bits to bfloat16 with scalar or transposed factors. The overloads that take no offset and no
    fp8_e8m0_t scale reset the vector mask and its mode.
    """
    factors = [
        value if isinstance(value, Tensor) else widen(value, D) for value in (scale, offset) if value is not None
    ]
    layout, k, T = FactorLayout.from_lengths(1, _get_element_count(src)), k.cast(ir.u64), src.element
    if isinstance(offset, Tensor):
        n = ir.select(info.offsetWidth != 0, info.offsetWidth.cast(ir.u64), read_matrix_shape(offset)[not is_transpose])
        emit_context.check_or_abort(n != 0, "offsetWidth is 0, and the offset tensor has no shape")
        message = "offsetHeight is {}, but the Ascend 950 applies only the first offsetWidth ({}) factors"
        is_per_channel = (info.offsetHeight <= 1) | ((info.offsetWidth == 0) & is_transpose)
        check_or_warn(is_per_channel, message, info.offsetHeight, n)
        layout = FactorLayout.from_lengths(n, k, 1, k) if is_transpose else FactorLayout.from_lengths(k, n)
    elif isinstance(scale, Tensor):
        declared_group_count = (info.scaleWidth if is_transpose else info.scaleHeight).cast(ir.u64)
        group_count = ir.select(declared_group_count != 0, declared_group_count, read_matrix_shape(scale)[is_transpose])
        group_count = (k + 31) // 32 if scale.element is not D else group_count
        emit_context.check_or_abort(
            (group_count >= 1) & (group_count <= k), "k is {}, and the scale has {} groups along it", k, group_count
        )
        n, size = _get_element_count(src) // k, k // group_count if scale.element is D else 32
        layout = FactorLayout.from_lengths(n, k, 1, size) if is_transpose else FactorLayout.from_lengths(k, n, size)
    if T.name in _B4.split():
        if is_transpose:
            use_scratch(
                scratch, dst, src, scale, size=scratch_sizes.get_fp4_scale_scratch_size(_get_element_count(src))
            )
    elif offset is None:
        use_scratch(scratch, dst, src, scale, size=_get_scale_only_scratch_size(D, T, scale, layout, scratch))
        set_mask_mode(0)
        set_mask(-1, -1)
    is_bfloat16_in_float = (
        D is bfloat16_t and get_value_bits(T) == 8 and (is_transpose or not isinstance(scale, Tensor))
    )
    scale_factors.apply_factors(
        _dequantize_lanes, dst, src, factors, layout, precision=float_ if T in _FP8 or is_bfloat16_in_float else D
    )


def _get_scale_only_scratch_size(
    D: Element, T: Element, scale: Factor, layout: FactorLayout, scratch: Tensor | None
) -> ir.Value | int:
    """Return the bytes that AscendAntiQuant without an offset writes. A smaller buffer selects a slower algorithm."""
    buffer_size = ir.const(ir.u64, BLOCK) if scratch is None else scratch.size
    if D is half:
        size = layout.row_count * BLOCK
        return 0 if layout.span is None else ir.select((size <= buffer_size) & (layout.width < 4096), size, 0)
    chunk_length = ir.minimum(layout.width if layout.span is None else layout.span, buffer_size // 8)
    size = chunk_length * (8 if isinstance(scale, Tensor) and layout.span is None else 4)
    if layout.span is None or T is not int8_t:
        return size
    assert isinstance(scale, Tensor)
    is_vectorized = (layout.width % 64 == 0) & (layout.width <= 2040)
    return ir.select(
        is_vectorized, scratch_sizes.get_transposed_anti_quant_scratch_size(_get_element_count(scale)), size
    )

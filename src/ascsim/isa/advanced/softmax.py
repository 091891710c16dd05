"""SoftMax along the rows of a matrix, its online variants for attention, and its gradient."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import float_
from ascsim.isa.advanced.common import row_scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import (
    CheckedMatrix,
    get_undefined_origin,
    invalidate_reused_source,
    read_matrix_shape,
)
from ascsim.isa.advanced.common.overload_builders import (
    BASIC_BLOCK,
    RESERVED_REUSE,
    REUSE,
    SCRATCH,
    declare_config,
    declare_enum,
    make_overloads,
    mark_unused,
)
from ascsim.isa.advanced.common.row_statistics import (
    STEP,
    UNUSED_SCRATCH,
    RowShape,
    allocate_host_floats,
    divide,
    fill_row,
    load_first_float,
    load_floats,
    map_floats,
    multiply_add,
    read_tiling_field,
    store_terms,
    sum_terms,
)
from ascsim.isa.advanced.common.size_arithmetic import align_up, select
from ascsim.isa.advanced.reductions import Reducer
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.common import lane_operations, reduction_trees
from ascsim.isa.common.mode_enums import ReduceType
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.isa.tensor.iteration.active_lanes import set_mask
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop
from ascsim.isa.tensor.overload_builders import FLOATS, UNARY
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import emit_context
from ascsim.state.layout.registers import BLOCK
from ascsim.target.pipes import Pipe

_LENGTHS = "uint32_t srcM, uint32_t srcK, uint32_t oriSrcM, uint32_t oriSrcK"
Record("AscendC::SoftMaxShapeInfo", _LENGTHS)
Record("AscendC::SoftMaxParams", f"{_LENGTHS}, uint32_t loopCnt = 1, uint32_t splitMeanCnt = 8, float alpha = 0.9375")
declare_enum("SoftmaxMode", "SOFTMAX_NORMAL SOFTMAX_OUTPUT_WITHOUT_BRC")
_CONFIG = declare_config(
    "SoftmaxConfig",
    "bool isCheckTiling = true, uint32_t oriSrcM, uint32_t oriSrcK, SoftmaxMode mode = SOFTMAX_NORMAL",
    "SOFTMAX_DEFAULT_CFG",
    constructor=True,
)
_NZ, _INFO = "bool is_nz = false", "SoftMaxShapeInfo info = {}"
_TILING, _UNUSED_TILING = f"{SCRATCH}, SoftMaxTiling tiling", f"{UNUSED_SCRATCH}, SoftMaxTiling _tiling"
_BASIC_BLOCK = "bool is_basic_block = false"
_PLAIN = f"T, {RESERVED_REUSE}, {_BASIC_BLOCK}"
_UPDATING = f"bool is_update = false, {RESERVED_REUSE}, {{}}, {_NZ}"
_FLASH_V2 = f"T, {_UPDATING.format(_BASIC_BLOCK)}, {_CONFIG}"
_STATE = "tensor<U> sums, tensor<U> maxima, tensor<T> src"
_ONLINE_OPERANDS = f"{_STATE}, tensor<T> decays, tensor<U> in_sums, tensor<U> in_maxima"
_TYPES = "half/half half/float float/float"
_NZ_FIDELITY = "The NZ format is not modeled."
_exp, _maximum = functools.partial(lane_operations.exp, float_), functools.partial(lane_operations.maximum, float_)


def _require_nd_format(is_nz: bool) -> None:
    if is_nz:
        emit_context.abort_as_unsupported("a softmax in the NZ format")


def _read_lengths(src: Tensor, info: ir.StructView, *, original: bool) -> list[ir.Value]:
    """Return the row count and the row length from `info`, or from the ShapeInfo of `src` if `info` is empty."""
    has_info = (info.srcM != 0) & (info.srcK != 0)
    info_lengths = (info.oriSrcM, info.oriSrcK) if original else (info.srcM, info.srcK)
    tensor_lengths = read_matrix_shape(src, original=original)
    emit_context.check_or_abort(
        has_info | (tensor_lengths[1] != 0), "the shape is in neither softmaxShapeInfo nor the ShapeInfo of src"
    )
    return [
        ir.select(has_info, first.cast(ir.u64), second)
        for first, second in zip(info_lengths, tensor_lengths, strict=True)
    ]


def _read_shape(
    src: Tensor, info: ir.StructView, is_nz: bool, is_basic_block: bool = False, pitch: ir.Value | None = None
) -> RowShape:
    """Return the original rows and columns, srcK or `pitch` apart. `is_basic_block` rounds rows up to registers."""
    _require_nd_format(is_nz)
    row_count, width = _read_lengths(src, info, original=True)
    width = align_up(width, row_scratch_sizes.FLOATS_PER_REGISTER) if is_basic_block else width
    return RowShape.from_lengths(
        row_count, width, width, _read_lengths(src, info, original=False)[1] if pitch is None else pitch
    )


def _read_padded_shape(src: Tensor, info: ir.StructView, is_nz: bool) -> RowShape:
    _require_nd_format(is_nz)
    row_count, width = _read_lengths(src, info, original=False)
    return RowShape.from_lengths(row_count, width, width, width)


def _is_one_element_per_row(config: Any) -> bool:
    return bool(config) and config.mode.name == "SOFTMAX_OUTPUT_WITHOUT_BRC"


def _make_statistics_matrix(
    shape: RowShape, tensor: Tensor, config: Any = None, *, write: bool = False
) -> CheckedMatrix:
    """Return the row statistics in `tensor`: per row, a block of equal elements or (by `config`) one element."""
    if _is_one_element_per_row(config):
        return shape.make_column(tensor, write=write)
    return CheckedMatrix.from_pointer(tensor, BLOCK // tensor.element.size, shape.row_count, write=write)


def _select_packed_pitch(shape: RowShape, element_size: int) -> ir.Value:
    """Return the pitch if several rows share a register, otherwise 0. Packed rows load the mask register."""
    is_packed = (shape.pitch == 16) | ((shape.pitch == 8) & (element_size == float_.size))
    with ir.if_then(is_packed):
        row_starts = ir.select(shape.pitch == 8, 0x0101_0101_0101_0101, ir.const(ir.u64, 0x0001_0001_0001_0001))
        set_mask(0, ((1 << shape.width) - 1) * row_starts)
    return ir.select(is_packed, shape.pitch, 0)


def _reduce_max(count: ir.Value, load: Callable[[ir.Value, int], ir.Value]) -> ir.Value:
    return Reducer(float_, ReduceType.MAX).reduce_row(count, load)[0]


def _make_state_overloads(name: str, template: str, parameters: str, **fixed: Any) -> Iterator[Overload]:
    return make_overloads(f"{name}<{template}>", f"tensor<T> dst, {parameters}, {_INFO}", _TYPES, **fixed)


@instruction(
    make_overloads(
        f"SoftMax<T, {REUSE}, {_BASIC_BLOCK}, {mark_unused(_CONFIG)}>", f"{UNARY}, {_TILING}, {_INFO}", FLOATS
    ),
    _make_state_overloads("SoftMax", f"{_PLAIN}, {_NZ}, {mark_unused(_CONFIG)}", f"{_STATE}, {_TILING}"),
    _make_state_overloads(
        "LogSoftMax",
        f"T, {RESERVED_REUSE}, {_NZ}",
        f"{_STATE}, tensor<uint8_t> scratch, LogSoftMaxTiling _tiling",
        takes_logarithm=True,
    ),
    _make_state_overloads("SoftmaxFlash", _PLAIN, f"{_ONLINE_OPERANDS}, {_TILING}, static bool is_update = false"),
    _make_state_overloads("SoftmaxFlashV2", _FLASH_V2, f"{_ONLINE_OPERANDS}, {_TILING}", divides=False),
    _make_state_overloads(
        "SoftmaxFlashV2", _FLASH_V2, f"tensor<U> peaks, {_ONLINE_OPERANDS}, {_TILING}", divides=False
    ),
    fidelity=_NZ_FIDELITY,
    attributes=presets.HIGH_LEVEL,
)
def softmax(
    dst: Tensor,
    src: Tensor,
    info: ir.StructView,
    is_nz: bool = False,
    is_update: bool = False,
    is_reuse_source: bool = False,
    is_basic_block: bool = False,
    tiling: Any = None,
    divides: bool = True,
    takes_logarithm: bool = False,
    config: Any = None,
    scratch: Tensor | None = None,
    **state: Tensor,
) -> None:
    """Compute exp(x - max) along each row, divided by its sum except in SoftmaxFlashV2.

    An update includes earlier tiles. LogSoftMax takes the logarithm to base 10. Only oriSrcM rows of oriSrcK elements
    are written. A srcK of 8 or 16 changes the mask register, except in an update or a basic block. SoftmaxFlashV2 takes
    srcK from the tiling if it has outReduceMax or isCheckTiling is false. With isReuseSource, SoftMax of floats
    without sum and maximum outputs overwrites src.
    """
    if "peaks" in state and config.mode.name == "SOFTMAX_NORMAL":
        raise InvalidSpecializationError("with outReduceMax the mode must be SOFTMAX_OUTPUT_WITHOUT_BRC")
    uses_tiling_pitch = config and ("peaks" in state or not config.isCheckTiling)
    shape = _read_shape(
        src, info, is_nz, is_basic_block, read_tiling_field(tiling, "srcK") if uses_tiling_pitch else None
    )
    source, result = shape.make_matrix(src), shape.make_matrix(dst, write=True)
    used_state = {name: operand for name, operand in state.items() if is_update or name in ("sums", "maxima")}
    columns = {
        name: _make_statistics_matrix(shape, operand, config, write=not name.startswith("in_"))
        for name, operand in used_state.items()
    }
    packed_pitch = 0 if is_update or is_basic_block else _select_packed_pitch(shape, src.element.size)
    is_in_place, lengths = is_reuse_source and src.element is float_, (shape.row_count, shape.width, shape.pitch)
    if state:
        size = row_scratch_sizes.get_softmax_state_scratch_size(
            *lengths, packed_pitch, state["sums"].element.size, divides
        )
    else:
        is_masked = (shape.width <= row_scratch_sizes.FLOATS_PER_REGISTER) | (
            shape.width % row_scratch_sizes.FLOATS_PER_REGISTER != 0
        )
        size = row_scratch_sizes.get_softmax_scratch_size(
            *lengths, packed_pitch, is_in_place, is_masked & (not is_basic_block)
        )
    use_scratch(scratch, result, source, *columns.values(), size=select(shape.row_count == 0, 0, size))
    exponentials = allocate_host_floats()
    for n in ir.for_range(shape.row_count):
        row, row_state = source.get_row(n), {name: operand.get_row(n) for name, operand in columns.items()}
        previous_state = [row_state[name].get_slice(0, 1) for name in ("in_maxima", "in_sums")] if is_update else []
        origin, row_max = (
            get_undefined_origin(row, *previous_state),
            _reduce_max(shape.width, functools.partial(load_floats, row)),
        )
        running_max = _maximum(row_max, load_first_float(previous_state[0])) if is_update else row_max
        store_terms(exponentials, shape.width, lambda index: _exp(load_floats(row, index) - running_max))
        row_sum = sum_terms(shape.width, lambda index: exponentials.vector(index, STEP))
        outputs = {"peaks": row_max, "maxima": running_max}
        if is_update:
            decay, in_sum = _exp(load_first_float(previous_state[0]) - running_max), load_first_float(previous_state[1])
            row_sum = multiply_add(decay, in_sum, row_sum) if divides else decay * in_sum + row_sum
            outputs["decays"] = divide(decay * in_sum, row_sum) if divides else decay

        def compute_output(index: ir.Value) -> ir.Value:
            exponential = exponentials.vector(index[0], index.type.lanes)
            probability = divide(exponential, row_sum) if divides else exponential
            return lane_operations.log10(float_, probability) if takes_logarithm else probability

        map_floats(compute_output, result.get_row(n), origin=origin, indexed=True)
        for name, value in (outputs | {"sums": row_sum}).items():
            if name in row_state:
                fill_row(row_state[name], value, origin)
        if is_in_place:
            invalidate_reused_source(row, result.get_row(n))
    if not (is_update or is_basic_block):
        with ir.if_then((packed_pitch != 0) & (shape.row_count != 0)):
            # Packed rows are stored in whole registers, so the results of the last register's unused rows are too.
            row_count = align_up(shape.row_count, row_scratch_sizes.FLOATS_PER_REGISTER // shape.pitch)
            if is_in_place:
                invalidate_reused_source(
                    source.get_slice(0, ir.minimum(row_count * shape.pitch, src.size // float_.size)), result
                )
            for column in columns.values() if _is_one_element_per_row(config) else ():
                invalidate_reused_source(column.get_slice(0, row_count), column)


@instruction(
    _make_state_overloads(
        "SimpleSoftMax",
        f"T, {RESERVED_REUSE}, {BASIC_BLOCK}, {_NZ}, {mark_unused(_CONFIG)}",
        f"{_STATE}, {_UNUSED_TILING}",
    ),
    fidelity=_NZ_FIDELITY,
    attributes=presets.HIGH_LEVEL,
)
def simple_softmax(dst: Tensor, sums: Tensor, maxima: Tensor, src: Tensor, info: ir.StructView, is_nz: bool) -> None:
    """Compute exp(x - max) / sum, where the maximum and the sum of each row are known, for all srcM x srcK elements."""
    shape = _read_padded_shape(src, info, is_nz)
    source, result = shape.make_matrix(src), shape.make_matrix(dst, write=True)
    columns = [_make_statistics_matrix(shape, maxima), _make_statistics_matrix(shape, sums)]
    for n in ir.for_range(shape.row_count):
        statistics = [operand.get_row(n).get_slice(0, 1) for operand in columns]
        row_max, row_sum = map(load_first_float, statistics)
        map_floats(
            lambda x: divide(_exp(x - row_max), row_sum),
            result.get_row(n),
            source.get_row(n),
            origin=get_undefined_origin(*statistics),
        )


_GRADIENT = f"tensor<T> dst, tensor<T> grad, tensor<T> src, {_UNUSED_TILING}"


@instruction(
    make_overloads(f"SoftmaxGrad<T, {RESERVED_REUSE}, {_NZ}>", f"{_GRADIENT}, static bool is_front = false, {_INFO}"),
    make_overloads(f"SoftmaxGradFront<T, {BASIC_BLOCK}, {_NZ}>", f"{_GRADIENT}, {_INFO}", is_front=True),
    types=FLOATS,
    fidelity=_NZ_FIDELITY,
    attributes=presets.HIGH_LEVEL,
)
def softmax_gradient(dst: Tensor, grad: Tensor, src: Tensor, info: ir.StructView, is_front: bool, is_nz: bool) -> None:
    """Compute (grad - sum(grad * src)) * src along each row. The front variant writes only the sum, as a block."""
    shape = _read_shape(src, info, is_nz)
    gradients, source = shape.make_matrix(grad), shape.make_matrix(src)
    result = _make_statistics_matrix(shape, dst, write=True) if is_front else shape.make_matrix(dst, write=True)
    for n in ir.for_range(shape.row_count):
        rows = gradients.get_row(n), source.get_row(n)
        row_sum = sum_terms(shape.summed_width, lambda index: load_floats(rows[0], index) * load_floats(rows[1], index))
        origin = get_undefined_origin(*rows)
        if is_front:
            fill_row(result.get_row(n), row_sum, origin)
        else:
            map_floats(lambda gradient, x: (gradient - row_sum) * x, result.get_row(n), *rows, origin=origin)


@instruction(
    Overload(
        f"bool AscendC::AdjustSoftMaxRes<T, U, {_NZ}, uint8_t step_size_mode = 0>"
        "(tensor<T> dst, tensor<U> maxima, uint32_t sought, scalar<T> value, SoftMaxShapeInfo info)",
        types=_TYPES,
    ),
    fidelity=_NZ_FIDELITY,
    attributes=presets.HIGH_LEVEL,
)
def adjust_softmax(
    dst: Tensor,
    maxima: Tensor,
    sought: ir.Value,
    value: ir.Value,
    info: ir.StructView,
    is_nz: bool,
    step_size_mode: int,
) -> ir.Value:
    """Fill each row whose maximum has the given bits. Return whether there was one. The scalar pipe waits for V."""
    shape, has_match = _read_padded_shape(dst, info, is_nz), ir.LocalVariable(False, ir.boolean)
    result, row_maxima = (
        shape.make_matrix(dst, write=True),
        shape.make_column(maxima) if step_size_mode else _make_statistics_matrix(shape, maxima),
    )
    for n in ir.for_range(shape.row_count):
        row_max = row_maxima.get_row(n).get_slice(0, 1)
        with ir.if_then(row_max.load(0)[0].as_unsigned() == sought.cast(ir.unsigned(row_max.element.bits))):
            emit_elementwise_loop(lambda operand: operand, result.get_row(n).pointer, value, count=shape.width)
            has_match.value = True
        result.get_row(n).propagate_undefined(row_max)
    vector_clocks.add_happens_before(Pipe.V, Pipe.S)
    return has_match.value


_PART_COUNT, _PART_LANES = 8, 64


@instruction(
    make_overloads(
        f"SoftmaxFlashV3<T, U, {_UPDATING.format(BASIC_BLOCK)}, {mark_unused(_CONFIG)}>",
        f"tensor<T> dst, tensor<U> means, {_STATE}, tensor<T> decays, tensor<U> in_means, tensor<U> in_sums,"
        f" tensor<U> in_maxima, {_TILING}, SoftMaxParams params",
        "half/float",
    ),
    fidelity=_NZ_FIDELITY,
    attributes=presets.HIGH_LEVEL,
)
def shifted_softmax(
    dst: Tensor,
    src: Tensor,
    params: ir.StructView,
    tiling: ir.StructView,
    is_update: bool,
    is_nz: bool,
    scratch: Tensor | None = None,
    **state: Tensor,
) -> None:
    """Compute SoftmaxFlashV2 after shifting each eighth of a row by its own mean. The shape is the tiling's."""
    _require_nd_format(is_nz)
    row_count, width = (read_tiling_field(tiling, name) for name in ("srcM", "srcK"))
    shape, first_width = RowShape.from_lengths(row_count, width, width, width), _PART_COUNT * _PART_LANES
    message = f"srcK is {{}}, and must be a multiple of {_PART_LANES} from {first_width} up"
    emit_context.check_or_abort((shape.width >= first_width) & (shape.width % _PART_LANES == 0), message, shape.width)
    emit_context.check_or_abort(params.splitMeanCnt == _PART_COUNT, f"splitMeanCnt must be {_PART_COUNT}")
    source, result, gain = shape.make_matrix(src), shape.make_matrix(dst, write=True), params.alpha / (1 - params.alpha)
    used_state = {name: operand for name, operand in state.items() if is_update or name in ("means", "sums", "maxima")}
    columns = {
        name: _make_statistics_matrix(shape, operand, write=not name.startswith("in_"))
        for name, operand in used_state.items()
    }
    size = row_scratch_sizes.get_softmax_flash_v3_scratch_size(shape.row_count, shape.width, is_update)
    use_scratch(scratch, result, source, *columns.values(), size=size)
    for n in ir.for_range(shape.row_count):
        row, row_state, part_length = (
            source.get_row(n),
            {name: operand.get_row(n) for name, operand in columns.items()},
            shape.width // _PART_COUNT,
        )
        previous_state = {
            name: operand.get_slice(0, 1) for name, operand in row_state.items() if name.startswith("in_")
        }
        origin, shifted = get_undefined_origin(row, *previous_state.values()), allocate_host_floats()
        part_means = _sum_parts(row) * (1 / part_length.cast(ir.f32))
        mean = reduction_trees.reduce_pairwise(operator.add, part_means)[0] / _PART_COUNT
        for index in ir.for_range(shape.width, step=_PART_COUNT):
            shifted[index] = load_floats(row, index, _PART_COUNT) - (mean - part_means[index // part_length]) * gain
        outputs = {"means": mean, "maxima": _reduce_max(shape.summed_width, shifted.vector)}
        running_max = outputs["maxima"]
        if is_update:
            in_mean, in_sum, in_max = (
                load_first_float(previous_state[f"in_{name}"]) for name in ("means", "sums", "maxima")
            )
            tile_count = params.loopCnt.cast(ir.f32)
            global_mean = (mean + in_mean * (tile_count - 1)) * (1 / tile_count)
            correction, in_max = (mean - global_mean) * gain, in_max + (in_mean - global_mean) * gain
            global_max = _maximum(running_max + correction, in_max)
            running_max = global_max - correction
            outputs = {"means": global_mean, "maxima": global_max, "decays": _exp(in_max - running_max)}
        row_sum = sum_terms(shape.summed_width, lambda index: _exp(shifted.vector(index, STEP) - running_max))
        outputs["sums"] = row_sum + outputs["decays"] * in_sum if is_update else row_sum
        map_floats(
            lambda index: _exp(shifted.vector(index[0], index.type.lanes) - running_max),
            result.get_row(n),
            origin=origin,
            indexed=True,
        )
        for name, value in outputs.items():
            fill_row(row_state[name], value, origin)


def _sum_parts(row: CheckedMatrix) -> ir.Value:
    """Return the eight partial sums of `row`, in the manual's order. Past 512 elements it mixes the eighths."""
    blocks = ir.LocalVariable(ir.const(ir.f32[_PART_LANES], 0))
    for n in ir.for_range(_PART_LANES):
        blocks.value = blocks.value.with_lane(
            n, reduction_trees.reduce_pairwise(operator.add, load_floats(row, n * _PART_COUNT, _PART_COUNT))[0]
        )
    for index in ir.for_range(row.width, start=_PART_COUNT * _PART_LANES, step=_PART_LANES):
        blocks.value += load_floats(row, index, _PART_LANES)
    return reduction_trees.reduce_pairwise(operator.add, blocks.value, _PART_COUNT)

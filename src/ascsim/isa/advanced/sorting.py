"""Stable sorting of a tensor, and top-k selection per row."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ascsim import ir
from ascsim.formats.conversion import convert
from ascsim.formats.element_types import Element, float_
from ascsim.isa.advanced.common import scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import (
    CheckedMatrix,
    get_undefined_origin,
    invalidate_reused_source,
    pad_to_blocks,
)
from ascsim.isa.advanced.common.overload_builders import (
    COUNT,
    REUSE,
    SCRATCH,
    declare_config,
    declare_enum,
    make_overloads,
)
from ascsim.isa.advanced.common.stable_argsort import Snapshot, argsort_row, permute_row, sort_indices
from ascsim.isa.buffers.scratch_buffer import invalidate_range, use_scratch
from ascsim.isa.common import lane_operations
from ascsim.isa.common.argument_checks import check_in_range
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop
from ascsim.isa.tensor.overload_builders import B64, FLOATS, REALS
from ascsim.isa.tensor.sorting import RECORD_BYTES, sort_runs
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import emit_context
from ascsim.target.pipes import Pipe

_RUN_LENGTH, _STEP = 32, 16
_ORDER_FIDELITY = "Sorts that merge rank values as Sort32 does: a NaN comes first, and the two zeros are equal."


declare_enum("SortType", "RADIX_SORT MERGE_SORT")
_CONFIG = declare_config(
    "SortConfig",
    "SortType type = RADIX_SORT, bool isDescend = false, bool hasSrcIndex = false, bool hasDstIndex = false",
    "DEFAULT_SORT_CONFIG",
)
_INDEXED_TYPES = " ".join(f"{T}/{U}" for T in REALS.split() for U in f"int32_t uint32_t {B64}".split())


def _make_sort_overloads(types: str, operands: str, allowed: str) -> Iterator[Overload]:
    return make_overloads(
        f"Sort<{types}, {REUSE}, {_CONFIG}>", f"tensor<T> dst, {operands}, {SCRATCH}, {COUNT}", allowed
    )


@instruction(
    _make_sort_overloads("T", "tensor<T> src", REALS),
    _make_sort_overloads("T", "tensor<uint32_t> dst_index, tensor<T> src", REALS),
    _make_sort_overloads("T, U", "tensor<U> dst_index, tensor<T> src, tensor<U> src_index", _INDEXED_TYPES),
    fidelity=_ORDER_FIDELITY,
    attributes=presets.HIGH_LEVEL,
)
def sort(
    T: Element,
    dst: Tensor,
    src: Tensor,
    count: ir.Value,
    config: Any,
    is_reuse_source: bool,
    dst_index: Tensor | None = None,
    src_index: Tensor | None = None,
    scratch: Tensor | None = None,
) -> None:
    """Sort the values stably, with their given or generated indices. One undefined value makes all results undefined.

    RADIX_SORT orders floats by sign and magnitude, so -0 is below +0 and a negative NaN is lowest. MERGE_SORT
    overwrites 8 bytes of dst for each element, and in ascending order leaves src negated.
    """
    values, result = CheckedMatrix.from_pointer(src, count), CheckedMatrix.from_pointer(dst, count, write=True)
    src_indices = CheckedMatrix.from_pointer(src_index, count) if src_index else None
    dst_indices = CheckedMatrix.from_pointer(dst_index, count, write=True) if dst_index else None
    is_radix = config.type.name == "RADIX_SORT"
    if is_radix:
        index_size = dst_index.element.size if dst_index and not (src_index and is_reuse_source) else 0
        scratch_size = scratch_sizes.get_radix_sort_scratch_size(values.width, T.size, index_size, is_reuse_source)
        if T.size == 1 and dst_index and not src_index:  # dst_index replaces the last array, except for 2 bytes each
            scratch_size = scratch_size - 3 * values.width + pad_to_blocks(values.width, T)
    else:
        _require_mergeable(T)
        emit_context.check_or_abort(
            count % _RUN_LENGTH == 0, f"calCount is {{}}, and MERGE_SORT needs a multiple of {_RUN_LENGTH}", count
        )
        scratch_size = values.width * RECORD_BYTES
    use_scratch(scratch, dst, src, dst_index, src_index, size=scratch_size)
    permute_row(values, src_indices, result, dst_indices, argsort_row(values, config.isDescend, by_bits=is_radix))
    if not is_radix:
        with ir.if_then(count != 0):
            invalidate_range(result.address + result.size, result.width * (RECORD_BYTES - T.size))
        if not config.isDescend:
            with ir.if_then(~result.has_same_address(values)):
                emit_elementwise_loop(
                    lambda x: (x.as_unsigned() ^ (1 << (T.bits - 1))).bitcast(x.type), src, src, count=count
                )
    elif is_reuse_source and T.size > 1:
        invalidate_reused_source(values, result)
        if src_indices and dst_indices:
            invalidate_reused_source(src_indices, dst_indices)


def _require_mergeable(T: Element) -> None:
    if T.name not in FLOATS.split():
        raise InvalidSpecializationError(f"MERGE_SORT is for half and float, not for {T}")


@instruction(
    Overload(
        "AscendC::Sort<T, bool is_full_sort>"
        "(tensor<T> dst, tensor<T> scores, tensor<uint32_t> indices, tensor<T> scratch, int32_t repeat_time)",
        types=FLOATS,
    ),
    fidelity=_ORDER_FIDELITY,
    attributes=presets.HIGH_LEVEL,
)
def sort_into_records(
    T: Element, dst: Tensor, scores: Tensor, indices: Tensor, scratch: Tensor, repeat_time: ir.Value, is_full_sort: bool
) -> None:
    """Write (score, index) records in descending order, sorted per run of 32 or, with isFullSort, as a whole."""
    if not is_full_sort:
        sort_runs(T, dst, scores, indices, repeat_time)
        return
    count = check_in_range(repeat_time, "repeatTime", 0, 255) * _RUN_LENGTH
    values, src_indices = CheckedMatrix.from_pointer(scores, count), CheckedMatrix.from_pointer(indices, count)
    records = CheckedMatrix.from_pointer(dst, count * (RECORD_BYTES // T.size), write=True)
    order, origin, snapshots = (
        argsort_row(values, True),
        get_undefined_origin(values),
        (Snapshot(values), Snapshot(src_indices)),
    )
    use_scratch(scratch, dst, scores, indices, size=records.size)
    ir.fill(records.host_address, 0, records.size)
    records.set_origin(origin)
    for snapshot, column in zip(snapshots, _get_record_columns(records, indices.element), strict=True):
        snapshot.write(column, order)


def _get_record_columns(records: CheckedMatrix, index_type: Element) -> list[CheckedMatrix]:
    """Return the score column and the index column of `records`."""
    row_count, one = records.size // RECORD_BYTES, ir.const(ir.u64, 1)
    return [
        CheckedMatrix(
            records.address + offset,
            records.host_address + offset,
            element,
            row_count,
            one,
            one * (RECORD_BYTES // element.size),
        )
        for offset, element in ((0, records.element), (index_type.size, index_type))
    ]


@instruction(
    Overload(
        "AscendC::Extract<T>(tensor<T> scores, tensor<uint32_t> indices, tensor<T> src, int32_t repeat_time)",
        types=FLOATS,
    ),
    attributes=presets.HIGH_LEVEL,
)
def extract_records(T: Element, scores: Tensor, indices: Tensor, src: Tensor, repeat_time: ir.Value) -> None:
    """Split sorted records into their scores and their indices. A repeat is 32 records."""
    count = check_in_range(repeat_time, "repeatTime", 0, 255) * _RUN_LENGTH
    records = CheckedMatrix.from_pointer(src, count * (RECORD_BYTES // T.size))
    results = [CheckedMatrix.from_pointer(output, count, write=True) for output in (scores, indices)]
    is_defined = records.is_defined()
    for n in ir.for_range(count, step=_STEP):
        words = ir.load(ir.u64[_STEP], records.host_address + n * RECORD_BYTES)
        for result, shift in zip(results, (0, 32), strict=True):
            result.store(n, (words >> shift).cast(ir.unsigned(result.element.bits)))
    with ir.if_else(is_defined) as otherwise:
        for result in results:
            result.mark_defined()
        otherwise()
        for n in ir.for_range(count):
            origins = [
                get_undefined_origin(column.get_row(n)) for column in _get_record_columns(records, indices.element)
            ]
            for result, origin in zip(results, origins, strict=True):
                result.get_slice(n, 1).set_origin(origin)


@instruction(
    (Overload(f"uint32_t AscendC::GetSort{name}<T>({COUNT})", types=FLOATS) for name in ("Len", "Offset")),
    attributes=presets.HIGH_LEVEL_QUERY,
)
def get_records_length(T: Element, count: ir.Value) -> ir.Value:
    """Return the size of `count` records, in elements of T."""
    return count * (RECORD_BYTES // T.size)


declare_enum("TopKMode", "TOPK_NORMAL TOPK_NSMALL")
declare_enum("TopKAlgo", "RADIX_SELECT MERGE_SORT")
declare_enum("TopKOrder", "UNSET LARGEST SMALLEST")
Record("AscendC::TopKInfo", "int32_t outter = 1, int32_t inner, int32_t n")
_TOP_K = declare_config(
    "TopKConfig", "TopKAlgo algo = MERGE_SORT, TopKOrder order = UNSET, bool sorted = true", "defaultTopKConfig"
)


@instruction(
    make_overloads(
        f"TopK<T, bool is_init_index = false, bool has_finish = false, {REUSE}, TopKMode mode = TOPK_NORMAL, {_TOP_K}>",
        "tensor<T> dst, tensor<int32_t> dst_index, tensor<T> src, tensor<int32_t> src_index, tensor<bool> finish,"
        f" {SCRATCH}, int32_t k, TopkTiling _tiling, TopKInfo info, bool is_largest = true",
        REALS,
    ),
    fidelity=f"""
    {_ORDER_FIDELITY} With sorted = false, RADIX_SELECT keeps the order of src; the 950 can move ties of the
    k-th value to the end.
    """,
    attributes=presets.HIGH_LEVEL,
)
def top_k(
    T: Element,
    dst: Tensor,
    dst_index: Tensor,
    src: Tensor,
    src_index: Tensor,
    finish: Tensor,
    k: ir.Value,
    info: ir.StructView,
    is_largest: ir.Value,
    is_init_index: bool,
    has_finish: bool,
    is_reuse_source: bool,
    mode: Any,
    config: Any,
    scratch: Tensor | None = None,
) -> None:
    """Select the k greatest or least values of each row, and their indices. Of equal values the earlier is taken.

    MERGE_SORT ranks all `inner` elements of a row, ignores `config.order`, and uses `finish` only with TOPK_NORMAL;
    for the least values it multiplies src by -1 twice. RADIX_SELECT ranks the first `n` elements as RADIX_SORT does,
    and contains a V_S synchronization; with TOPK_NSMALL both results must hold rows padded to 32 bytes.
    """
    is_small, is_merge_sort = mode.name == "TOPK_NSMALL", config.algo.name == "MERGE_SORT"
    if is_merge_sort:
        _require_mergeable(T)
    elif has_finish:
        raise InvalidSpecializationError("isHasfinish must be false with RADIX_SELECT")
    else:
        vector_clocks.add_happens_before(Pipe.V, Pipe.S)
    emit_context.check_or_abort(
        (k >= 1) & (k <= info.n) & (info.n <= info.inner) & (info.inner % _RUN_LENGTH == 0),
        f"k is {{}}, n is {{}} and inner is {{}}: expected 1 <= k <= n <= inner and inner % {_RUN_LENGTH} == 0",
        k,
        info.n,
        info.inner,
    )
    row_count, source = (
        info.outter,
        CheckedMatrix.from_pointer(src, info.inner if is_merge_sort else info.n, info.outter, info.inner),
    )
    src_indices = (
        CheckedMatrix.from_pointer(src_index, source.width, row_count, info.inner if is_small else 0)
        if is_init_index
        else None
    )
    result, dst_indices = (
        CheckedMatrix.from_pointer(
            output, k, row_count, k if is_small else pad_to_blocks(k, output.element), write=True
        )
        for output in (dst, dst_index)
    )
    flags = CheckedMatrix.from_pointer(finish, 1, row_count) if has_finish and not is_small else None
    is_descending = ir.coerce(
        ir.boolean, is_largest if is_merge_sort or config.order.name == "UNSET" else config.order.name == "LARGEST"
    )
    needs_keys = ~is_descending | (T.kind != "unsigned")
    if is_merge_sort:
        scratch_size = scratch_sizes.get_merge_top_k_scratch_size(
            source.row_count, source.pitch, is_small, is_init_index
        )
        minus_one = convert(ir.const(ir.f32, -1), float_, T)
        with ir.if_then(~is_descending):  # in saturation mode this changes infinities and NaNs of half
            emit_elementwise_loop(
                lambda x, y: lane_operations.mul(T, lane_operations.mul(T, x, y), y),
                src,
                src,
                minus_one,
                count=row_count * info.inner,
            )
    else:
        scratch_size = _get_radix_select_scratch_size(
            source, result.width, needs_keys & (not is_reuse_source), config.sorted
        )
        if not is_init_index:
            scratch_size += 4 * source.pitch * (source.row_count if is_small else 1)
    use_scratch(scratch, dst, dst_index, src, src_index, finish, size=scratch_size)
    for n in ir.for_range(source.row_count):
        order = argsort_row(source.get_row(n), is_descending, by_bits=not is_merge_sort, k=result.width)
        if not is_merge_sort and not config.sorted:
            order = sort_indices(order, result.width)
        permute_row(
            source.get_row(n), src_indices and src_indices.get_row(n), result.get_row(n), dst_indices.get_row(n), order
        )
        if flags:
            with ir.if_then(flags.get_row(n).load(0).any()):
                for column in ir.for_range(dst_indices.width):
                    dst_indices.get_row(n).store(column, info.n)
            dst_indices.get_row(n).propagate_undefined(flags.get_row(n))
    if is_small and not is_merge_sort:
        for matrix in (result, dst_indices):
            padded_size = replace(matrix, pitch=pad_to_blocks(matrix.width, matrix.element)).size
            with ir.if_then(padded_size > matrix.size):
                invalidate_range(matrix.address + matrix.size, padded_size - matrix.size)
    if is_reuse_source and not is_merge_sort:
        with ir.if_then(needs_keys):
            invalidate_reused_source(source, result)


def _get_radix_select_scratch_size(
    source: CheckedMatrix, k: ir.Value, copies_keys: ir.Value, is_sorted: bool
) -> ir.Value:
    """Return the extent of the selected values, their indices or a histogram, and a work area for keys and sorting."""
    inner, element_size, histogram_size = source.pitch, source.element.size, 512
    values_size = (ir.maximum(inner, 256) if element_size == 8 else inner) * element_size
    sort_size = scratch_sizes.get_radix_sort_scratch_size(k, element_size, 4, False) if is_sorted else 0
    with_keys = ir.maximum(4 * inner, histogram_size) + ir.maximum(inner * element_size, sort_size)
    without_keys = 4 * inner + sort_size if is_sorted else ir.maximum(4 * k, histogram_size)
    return values_size + ir.select(copies_keys, with_keys, without_keys)

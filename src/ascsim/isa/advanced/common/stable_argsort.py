"""Stable argsort of a row, and permutation of rows together with their shadow."""

import ctypes
from dataclasses import replace

from ascsim import ir
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, get_undefined_origin, make_prefix_mask
from ascsim.isa.common import reduction_trees
from ascsim.isa.common.mode_enums import ReduceType
from ascsim.state.layout.registers import VL
from ascsim.state.layout.unified_buffer import UB_BYTES

_STEP, _RADIX, _MAX_RANK_SORT_LENGTH, _MAX_INSERTION_COUNT = 16, 256, 128, 32
_Order = ctypes.c_uint32 * UB_BYTES


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _radix_sort(order: ir.Value, keys: ir.Value, count: ir.Value, *, size: int) -> None:
    """Fill `order` with the indices of the unsigned `size`-byte `keys`, in ascending key order."""
    starts = ir.ArrayView(ctypes.c_uint32 * _RADIX, ir.allocate_stack_bytes(4 * _RADIX))
    source, target = ir.LocalVariable(order), ir.LocalVariable(ir.allocate_stack_bytes(ctypes.sizeof(_Order)))
    for n in ir.for_range(count):
        ir.store(order + 4 * n, n.cast(ir.u32))
    for byte_index in ir.for_range(size):

        def load_digit(n: ir.Value) -> ir.Value:
            return ir.load(ir.u8, keys + n.cast(ir.u64) * size + byte_index)

        ir.fill(starts.address(), 0, 4 * _RADIX)
        for n in ir.for_range(count):
            starts[load_digit(n)] += 1
        with ir.if_then(starts[load_digit(ir.const(ir.u64, 0))] != count.cast(ir.u32)):  # else all have the same digit
            prefix, input_order, output_order = (
                ir.LocalVariable(0, ir.u32),
                *(ir.ArrayView(_Order, buffer.value) for buffer in (source, target)),
            )
            for first in ir.for_range(_RADIX, step=8):
                ends = reduction_trees.compute_prefix_sums(starts.vector(first, 8)) + prefix.value
                starts[first], prefix.value = ends - starts.vector(first, 8), ends[-1]
            for n in ir.for_range(count):
                index = input_order[n]
                digit = load_digit(index)
                start = starts[digit]
                output_order[start], starts[digit] = index, start + 1
            source.value, target.value = target.value, source.value
    ir.copy(order, source.value, 4 * count)


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _sort_by_rank(order: ir.Value, keys: ir.Value, count: ir.Value, *, size: int) -> None:
    """Fill `order` as `_radix_sort` does, for a short row: a key's rank is the number of keys that precede it."""
    lane = ir.unsigned(8 * size)
    ir.store(keys + count * size, ir.const(lane[_STEP], -1))
    for n in ir.for_range(count):
        key, rank = ir.load(lane, keys + n * size), ir.LocalVariable(ir.const(ir.u32[_STEP], 0))
        for start in ir.for_range(count, step=_STEP):
            others = ir.load(lane[_STEP], keys + start * size)
            rank.value += ((others < key) | ((others == key) & make_prefix_mask(n - start, _STEP))).cast(ir.u32)
        ir.store(order + 4 * ir.reduce("add", rank.value).cast(ir.u64), n.cast(ir.u32))


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.u64)
def _select_top_k(address: ir.Value, keys: ir.Value, count: ir.Value, k: ir.Value, *, size: int) -> None:
    """Compute the first `k` indices of the order. One comparison with the k-th key rejects most keys."""
    order, lane = ir.ArrayView(_Order, address), ir.unsigned(8 * size)
    threshold = ir.LocalVariable(0, lane)

    def load_selected_key(position: ir.Value) -> ir.Value:
        return ir.load(lane, keys + order[position].cast(ir.u64) * size)

    order[0] = 0
    for n in ir.for_range(count):
        key = ir.load(lane, keys + n * size)
        with ir.if_unlikely((n < k) | (key < threshold.value)):
            last = ir.minimum(n, k - 1)
            position = ir.LocalVariable(last)
            with ir.while_loop(
                lambda: (position.value != 0) & (key < load_selected_key(ir.maximum(position.value, 1) - 1))
            ):
                order[position.value] = order[position.value - 1]
                position.value -= 1
            order[position.value] = n.cast(ir.u32)
            threshold.value = load_selected_key(last)


def argsort_row(
    values: CheckedMatrix, is_descending: ir.Value | bool, *, by_bits: bool = False, k: ir.Value | None = None
) -> ir.ArrayView:
    """Return the indices of `values` in sorted order. With `k` (at least 1), only the first `k` are valid.

    With `by_bits`, floats have the total order of IEEE 754. Otherwise the zeros are equal and a NaN comes first.
    """
    T, keys, order = (
        values.element,
        ir.allocate_stack_bytes(UB_BYTES + VL),
        ir.ArrayView(_Order, ir.allocate_stack_bytes(ctypes.sizeof(_Order))),
    )

    def load_ranks(n: ir.Value, kind: ReduceType) -> ir.Value:
        if by_bits and T.kind == "float":
            signed = values.load(n, _STEP).bitcast(ir.signed(T.bits)[_STEP])
            numbers = ir.select(signed < 0, signed ^ ((1 << (T.bits - 1)) - 1), signed)
            return numbers if kind is ReduceType.MAX else ~numbers
        numbers = reduction_trees.make_sort_keys(T, kind, values.load(n, _STEP))
        return ir.select(numbers == -1, 0, numbers) if T.kind == "float" else numbers

    for n in ir.for_range(values.width, step=_STEP):
        key = ir.select(
            ir.coerce(ir.boolean, is_descending), ~load_ranks(n, ReduceType.MAX), ~load_ranks(n, ReduceType.MIN)
        )
        ir.store(keys + n * T.size, key ^ (1 << (T.bits - 1)))
    with ir.if_else(values.width <= _MAX_RANK_SORT_LENGTH) as otherwise:
        _sort_by_rank(order.address(), keys, values.width, size=T.size)
        otherwise()
        required_count = values.width if k is None else k
        with ir.if_else(required_count <= _MAX_INSERTION_COUNT) as otherwise_sort_all:
            _select_top_k(order.address(), keys, values.width, required_count, size=T.size)
            otherwise_sort_all()
            _radix_sort(order.address(), keys, values.width, size=T.size)
    return order


def sort_indices(indices: ir.ArrayView, count: ir.Value) -> ir.ArrayView:
    """Return the first `count` of `indices` in ascending order."""
    result = ir.ArrayView(_Order, ir.allocate_stack_bytes(ctypes.sizeof(_Order)))
    _radix_sort(result.address(), indices.address(), count, size=4)
    for n in ir.for_range(count):
        result[n] = indices[result[n]]
    return result


class Snapshot:
    """A copy of a row and its definedness, so that results may overwrite the row."""

    def __init__(self, row: CheckedMatrix) -> None:
        self._row, self._origin = (
            replace(row, host_address=ir.allocate_stack_bytes(UB_BYTES)),
            get_undefined_origin(row),
        )
        self._is_defined = ir.allocate_stack_bytes(UB_BYTES // row.element.size)
        ir.copy(self._row.host_address, row.host_address, row.size)
        with ir.if_unlikely(self._origin != 0):
            for n in ir.for_range(row.width):
                ir.store(self._is_defined + n, row.get_slice(n, 1).is_defined().cast(ir.u8))

    def write(self, column: CheckedMatrix, order: ir.ArrayView) -> None:
        """Store the elements in `order` into `column`, whose shadow the caller has already set."""
        for n in ir.for_range(column.row_count):
            column.store(n * column.pitch, self._row.load(order[n].cast(ir.u64)))
        with ir.if_unlikely(self._origin != 0):
            for n in ir.for_range(column.row_count):
                with ir.if_then(ir.load(ir.u8, self._is_defined + order[n].cast(ir.u64)) == 0):
                    column.get_row(n).set_origin(self._origin)


def permute_row(
    values: CheckedMatrix,
    src_indices: CheckedMatrix | None,
    dst_values: CheckedMatrix,
    dst_indices: CheckedMatrix | None,
    order: ir.ArrayView,
) -> None:
    """Permute `values` and `src_indices` by `order`. Without `src_indices`, `dst_indices` receives `order`."""
    origin = get_undefined_origin(values)
    moves = [
        (Snapshot(source), destination)
        for source, destination in ((values, dst_values), (src_indices, dst_indices))
        if source and destination
    ]
    for snapshot, destination in moves:
        destination.set_origin(origin)
        snapshot.write(_view_as_column(destination), order)
    if dst_indices and not src_indices:
        ir.copy(dst_indices.host_address, order.address(), dst_indices.size)
        dst_indices.set_origin(origin)


def _view_as_column(row: CheckedMatrix) -> CheckedMatrix:
    one = ir.const(ir.u64, 1)
    return replace(row, row_count=row.width, width=one, pitch=one)

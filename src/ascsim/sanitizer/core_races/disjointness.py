"""A native test that proves most launches free of races between cores, so that they need no analysis in Python."""

import ctypes
from collections.abc import Iterator

from ascsim import ir
from ascsim.state.layout.global_memory import CACHED, WRITES, AccessRange
from ascsim.state.layout.native_runtime import LogQuery, LogSpan

_MAX_PAIRS_PER_RANGE, _MAX_EXTRA_PAIRS = 16, 1 << 16
_WORD_BYTES = 8

type _Range = AccessRange[ir.Value]


@ir.out_of_line(ir.u64)
def check_logs(query_address: ir.Value) -> None:
    """Set `is_disjoint` of the `LogQuery` if no two blocks conflict. Otherwise the result is inconclusive."""
    query = LogQuery[ir.Value].view_at(query_address)
    low, high, total = ir.LocalVariable(2**64 - 1), ir.LocalVariable(0), ir.LocalVariable(1)
    has_cached_store = ir.LocalVariable(False, ir.boolean)
    first_block, last_block = ir.LocalVariable(2**32 - 1, ir.u32), ir.LocalVariable(0, ir.u32)  # that write
    for access_range in _iterate_ranges(query):
        total.value += 1
        with ir.if_then((access_range.kind & WRITES) != 0):
            has_cached_store.value |= (access_range.kind & CACHED) != 0
            first_block.value = ir.minimum(first_block.value, access_range.block)
            last_block.value = ir.maximum(last_block.value, access_range.block)
            low.value, high.value = (
                ir.minimum(low.value, access_range.begin),
                ir.maximum(high.value, _get_end(access_range)),
            )
    query.is_disjoint = 0
    with ir.if_then(has_cached_store.value & (first_block.value != last_block.value)):
        ir.ret()  # the blocks may share a cache line
    order, count = ir.call("malloc", ir.u64, total.value * _WORD_BYTES), ir.LocalVariable(0)
    with ir.if_then(order != 0):
        for access_range in _iterate_ranges(query):
            with ir.if_then((access_range.begin < high.value) & (_get_end(access_range) > low.value)):
                ir.store(order + count.value * _WORD_BYTES, ir.address_of(access_range))
                count.value += 1
        _sort_by_begin(order, count.value)
        query.is_disjoint = _are_pairs_disjoint(order, count.value).cast(ir.i64)
        ir.call("free", None, order)


def _iterate_ranges(query: LogQuery[ir.Value]) -> Iterator[_Range]:
    for log_index in ir.for_range(query.log_count.cast(ir.u64)):
        log = LogSpan[ir.Value].view_at(query.logs + log_index * ctypes.sizeof(LogSpan))
        for index in ir.for_range(log.range_count):
            yield AccessRange[ir.Value].view_at(log.ranges + index * ctypes.sizeof(AccessRange))


def _get_end(access_range: _Range) -> ir.Value:
    return access_range.begin + (access_range.count - 1) * access_range.stride + access_range.size


def _load_range(order: ir.Value, index: ir.Value) -> _Range:
    return AccessRange[ir.Value].view_at(ir.load(ir.u64, order + index * _WORD_BYTES))


def _sort_by_begin(order: ir.Value, count: ir.Value) -> None:
    """Sort the `count` range addresses at `order` with Shellsort."""
    gap = ir.LocalVariable(count)
    with ir.while_loop(lambda: gap.value > 1):
        gap.value = gap.value // 3 | 1
        for index in ir.for_range(count, start=gap.value):
            moved, position, is_moving = _load_range(order, index), ir.LocalVariable(index), ir.LocalVariable(1)
            with ir.while_loop(lambda: (position.value >= gap.value) & (is_moving.value != 0)):  # noqa: B023
                previous = _load_range(order, position.value - gap.value)
                with ir.if_else(previous.begin > moved.begin) as otherwise:
                    ir.store(order + position.value * _WORD_BYTES, ir.address_of(previous))
                    position.value -= gap.value
                    otherwise()
                    is_moving.value = 0
            ir.store(order + position.value * _WORD_BYTES, ir.address_of(moved))


@ir.out_of_line(ir.u64, ir.u64, returns=ir.boolean)
def _are_pairs_disjoint(order: ir.Value, count: ir.Value) -> int:
    """Compare the sorted ranges whose spans overlap. Return 0 at a possible conflict, or after too many pairs."""
    remaining_pairs = ir.LocalVariable(count * _MAX_PAIRS_PER_RANGE + _MAX_EXTRA_PAIRS)
    for index in ir.for_range(count):
        first, other = _load_range(order, index), ir.LocalVariable(index + 1)
        with ir.while_loop(lambda: other.value < count):  # noqa: B023
            second = _load_range(order, other.value)
            with ir.if_else(second.begin < _get_end(first)) as otherwise:
                remaining_pairs.value -= 1
                with ir.if_then((remaining_pairs.value == 0) | _may_conflict(first, second)):
                    ir.ret(ir.const(ir.boolean, 0))
                other.value += 1
                otherwise()
                other.value = count
    return 1


def _may_conflict(first: _Range, second: _Range) -> ir.Value:
    """Test two ranges whose spans overlap. `first` does not begin after `second`."""
    stride = ir.maximum(ir.select(first.count > 1, first.stride, second.stride), 1)
    column = (second.begin - first.begin) % stride
    is_interleaved = (
        ((second.count == 1) | (second.stride == stride)) & (column >= first.size) & (column + second.size <= stride)
    )
    return (first.block != second.block) & (((first.kind | second.kind) & WRITES) != 0) & ~is_interleaved

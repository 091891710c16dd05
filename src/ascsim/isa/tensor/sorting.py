"""Sorting by descending score. A record has 8 bytes: the score at offset 0 and its index at offset 4."""

from collections.abc import Iterator, Sequence
from ctypes import c_int32, c_int64, c_uint64
from dataclasses import replace

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.common import reduction_trees
from ascsim.isa.common.argument_checks import check_in_range
from ascsim.isa.common.mode_enums import ReduceType
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Constant, Record
from ascsim.isa.spec.operands import Reference
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.iteration.operand_access import check_disjoint, rescale_mask
from ascsim.isa.tensor.overload_builders import FLOATS
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.definedness.propagation import make_defined_value
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import byte_mask, emit_context
from ascsim.state.layout.registers import VL
from ascsim.target.pipes import Pipe

RECORD_BYTES, _RUN_LENGTH, _LIST_COUNT = 8, 32, 4
_LIST_CAPACITY, _STEP, _SENTINEL_KEY = 4096, 8, 2**63 - 1  # `_LIST_CAPACITY` includes the sentinel key
_ORDER_NOTE = "A NaN is above every number, and the two zeros are equal."

Constant("AscendC::MRG_SORT_ELEMENT_LEN", "uint8_t", _LIST_COUNT)
Constant("ASC_C_API_MRGSORT_ELEMENT_LEN", "uint8_t", _LIST_COUNT)
Record(
    "AscendC::MrgSort4Info",
    "uint16_t elementLengths[4], bool ifExhaustedSuspension = false, uint16_t validBit = 0, uint16_t repeatTimes = 1",
    constructor=True,
)


def compute_ranks(T: Element, scores: ir.Value) -> ir.Value:
    """Return signed integers that have the same order as `scores`."""
    ranks = reduction_trees.make_sort_keys(T, ReduceType.MAX, scores).cast(ir.i32)
    return ir.select(ranks == -1, 0, ranks)


def _compute_sorted_positions(ranks: ir.Value) -> ir.ArrayView:
    """Return the sorted position of each of 32 `ranks`: the count of greater ranks and of earlier equal ones."""
    rank_array, positions = (
        ir.allocate_stack_array(c_int32 * _RUN_LENGTH),
        ir.allocate_stack_array(c_int32 * _RUN_LENGTH),
    )
    rank_array[0], predecessor_counts, steps = (
        ranks,
        ir.LocalVariable(ir.const(ranks.type, 0)),
        ir.define_constant_array(ir.i32, [0] * _RUN_LENGTH + [1] * _RUN_LENGTH),
    )
    for n in ir.for_range(_RUN_LENGTH):
        is_later = ir.load(ranks.type, steps + (_RUN_LENGTH - 1 - n) * 4)
        predecessor_counts.value += (ranks - is_later < rank_array[n]).cast(ir.i32)
    positions[0] = predecessor_counts.value
    return positions


@instruction(
    Overload("AscendC::Sort32<T>(tensor<T> dst, tensor<T> scores, tensor<uint32_t> indices, int32_t repeat_time)"),
    (
        Overload(
            f"asc_bitsort{'_sync' * synchronizes}(ub<T> dst, ub<T> scores, ub<uint32_t> indices, int32_t repeat_time)",
            synchronizes=synchronizes,
        )
        for synchronizes in (False, True)
    ),
    types=FLOATS,
    fidelity=f"{_ORDER_NOTE} The two bytes after a half are 0. Operands need only be aligned to 32 bytes.",
    attributes=presets.TENSOR_COMPOSITE,
)
def sort_runs(
    T: Element, dst: Pointer, scores: Pointer, indices: Pointer, repeat_time: ir.Value, synchronizes: bool = False
) -> None:
    """Sort each 32 scores with their indices into 32 records. Equal scores keep their order."""
    for tensor in (dst, scores, indices):
        ub_access.check_alignment(tensor.address)
    unsorted, records, flags = (
        ir.allocate_stack_bytes(VL),
        ir.allocate_stack_bytes(VL),
        ir.allocate_stack_bytes(_RUN_LENGTH),
    )
    for repeat in ir.for_range(check_in_range(repeat_time, "repeatTime", 0, 255)):
        keys = ub_access.read(scores.get_element_address(repeat * _RUN_LENGTH), _RUN_LENGTH * T.size).bitcast(T.lane)
        index_values = ub_access.read(indices.get_element_address(repeat * _RUN_LENGTH), _RUN_LENGTH * 4).bitcast(
            ir.u32
        )
        ir.store(
            unsorted,
            keys.data[:_RUN_LENGTH].as_unsigned().cast(ir.u64) | (index_values.data[:_RUN_LENGTH].cast(ir.u64) << 32),
        )
        positions = _compute_sorted_positions(compute_ranks(T, keys.data[:_RUN_LENGTH]))
        for n in ir.for_range(_RUN_LENGTH):
            ir.store(records + positions[n].cast(ir.u64) * RECORD_BYTES, ir.load(ir.u64, unsorted + n * RECORD_BYTES))
        undefined, origin = ir.LocalVariable(byte_mask.make_empty_mask()), ir.LocalVariable(index_values.origin)
        with ir.if_unlikely(index_values.undefined.any()):
            undefined_indices = rescale_mask(index_values.undefined, 8, 32)[0]
            for n in ir.for_range(_RUN_LENGTH):
                ir.store(flags + positions[n].cast(ir.u64), ((undefined_indices >> n) & 1).cast(ir.u8) * 0xF0)
            undefined.value = ir.load(byte_mask.BYTE_MASK_TYPE, flags)
        with ir.if_unlikely(keys.undefined.any()):  # one undefined score makes the whole order undefined
            undefined.value, origin.value = byte_mask.make_full_mask(), keys.origin
        result = make_defined_value(ir.load(ir.u8[VL], records))
        ub_access.write(dst.address + repeat * VL, replace(result, undefined=undefined.value, origin=origin.value))
    if synchronizes:
        vector_clocks.add_pipe_barrier()


def _write_keys(T: Element, keys: ir.ArrayView, first: ir.Value, records: ir.Value, length: ir.Value) -> None:
    """Write the merge keys of one list; the smallest key is merged first.

    The low bits of a key are its position, which breaks ties and locates the next key of its list.
    """
    for n in ir.for_range(length, step=_STEP):
        scores = ir.load(T.lane[_STEP * RECORD_BYTES // T.size], records + n * RECORD_BYTES)[:: RECORD_BYTES // T.size]
        keys[first + n] = ((~compute_ranks(T, scores)).cast(ir.i64) << 32) | (
            ir.const(ir.i64, range(_STEP)) + first + n
        )
    keys[first + length] = _SENTINEL_KEY


def _iterate_merge_order(
    keys: ir.ArrayView, total: ir.Value, suspends: ir.Value
) -> Iterator[tuple[ir.Value, ir.Value, ir.Value]]:
    """Emit a loop over the records in merge order. Yield the output index, the list and the index in that list."""
    merged_count, stop = ir.LocalVariable(0), ir.LocalVariable(total)
    # The head keys stay sorted, so that the next minimum depends on only one comparison.
    heads = [ir.LocalVariable(keys[n * _LIST_CAPACITY]) for n in range(_LIST_COUNT)]

    def compare_and_swap(*pairs: tuple[int, int]) -> None:
        for left, right in pairs:
            key_pair = heads[left].value, heads[right].value
            heads[left].value, heads[right].value = ir.minimum(*key_pair), ir.maximum(*key_pair)

    compare_and_swap((0, 1), (2, 3), (0, 2), (1, 3), (1, 2))
    with ir.while_loop(lambda: merged_count.value < stop.value):
        position = heads[0].value.cast(ir.u16).cast(ir.u64)
        yield merged_count.value, position // _LIST_CAPACITY, position % _LIST_CAPACITY
        merged_count.value += 1
        heads[0].value = next_key = keys[position + 1]
        compare_and_swap((0, 1), (1, 2), (2, 3))
        with ir.if_unlikely(suspends & (next_key == _SENTINEL_KEY)):
            stop.value = merged_count.value


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.boolean)
def _merge_repeat(dst: ir.Value, lists: ir.Value, counts: ir.Value, suspends: ir.Value, *, T: Element) -> None:
    """Merge one repeat. `lists` and `counts` are host arrays of four u64."""
    pointers, lengths = (ir.ArrayView(c_uint64 * _LIST_COUNT, address) for address in (lists, counts))
    keys, host_addresses = (
        ir.allocate_stack_array(c_int64 * (_LIST_COUNT * _LIST_CAPACITY)),
        ir.allocate_stack_array(c_uint64 * _LIST_COUNT),
    )
    is_defined, consumed_counts = ir.LocalVariable(True, ir.boolean), emit_context.get_core_state().vector.merged
    for n in ir.for_range(_LIST_COUNT):
        consumed_counts[n] = 0
        with ir.if_then(lengths[n] != 0):
            ub_access.check_alignment(pointers[n], RECORD_BYTES)
            host_addresses[n] = ub_access.check_and_record_access(pointers[n], lengths[n] * RECORD_BYTES, Pipe.V, False)
            is_defined.value &= ub_access.is_range_defined(pointers[n], lengths[n] * RECORD_BYTES)
        _write_keys(T, keys, n * _LIST_CAPACITY, buffer_table.get_host_address(pointers[n]), lengths[n])
    # The merge may stop early, so the written size is known only afterwards.
    records = ir.allocate_stack_array(c_uint64 * keys.length)
    for output_index, list_index, index in _iterate_merge_order(keys, ir.reduce("add", lengths.vector()), suspends):
        records[output_index], consumed_counts[list_index] = (
            ir.load(ir.u64, host_addresses[list_index] + index * RECORD_BYTES),
            (index + 1).cast(ir.u16),
        )
    total = ir.reduce("add", consumed_counts.vector()).cast(ir.u64)
    ir.copy(
        ub_access.check_and_record_access(dst, total * RECORD_BYTES, Pipe.V, True),
        records.address(),
        total * RECORD_BYTES,
    )
    ub_access.mark_defined(dst, total * RECORD_BYTES)
    for n in ir.for_range(_LIST_COUNT):
        with ir.if_then(lengths[n] != 0):
            check_disjoint(dst, total * RECORD_BYTES, pointers[n], lengths[n] * RECORD_BYTES)
    with ir.if_unlikely(~is_defined.value):
        for output_index, list_index, index in _iterate_merge_order(keys, total, suspends):
            ub_access.copy_shadow(
                dst + output_index * RECORD_BYTES, pointers[list_index] + index * RECORD_BYTES, RECORD_BYTES
            )


def merge_lists(
    T: Element,
    dst: ir.Value,
    lists: ir.Value,
    lengths: ir.Value,
    suspends: ir.Value,
    valid: ir.Value,
    repeats: ir.Value,
) -> None:
    """Check the arguments and merge all repeats. `lists` and `lengths` are vectors of four lanes."""
    emit_context.check_or_abort(
        (valid == 3) | (valid == 7) | (valid == 15), "validBit is {}, and must be 3, 7 or 15", valid
    )
    list_indices, pointers, counts = (
        ir.const(ir.u64, range(_LIST_COUNT)),
        ir.allocate_stack_bytes(32),
        ir.allocate_stack_bytes(32),
    )
    lengths = ir.select(((valid.cast(ir.u64) >> list_indices) & 1) != 0, lengths.cast(ir.u64), 0)
    check_in_range(ir.reduce("umax", lengths), "the length of a list", 0, _LIST_CAPACITY - 1)
    ub_access.check_alignment(dst)
    is_contiguous = (lists - lists[0]).cast(ir.u32) == (list_indices * lengths[0] * RECORD_BYTES).cast(ir.u32)
    is_regular = (is_contiguous & (lengths == lengths[0])).all() & ~suspends
    ir.store(counts, lengths)
    for repeat in ir.for_range(
        ir.minimum(check_in_range(repeats, "repeatTimes", 0, 255), ir.select(is_regular, 255, list_indices[1]))
    ):
        offset = repeat * lengths[0] * _LIST_COUNT * RECORD_BYTES
        ir.store(pointers, lists + offset)
        _merge_repeat(dst + offset, pointers, counts, suspends, T=T)


def _make_vector(values: Sequence[ir.Value]) -> ir.Value:
    return ir.concat(*(value.splat(1) for value in values))


@instruction(
    Overload(
        "AscendC::MrgSort<T>(tensor<T> dst, tensor<T> src1, tensor<T> src2, tensor<T> src3, tensor<T> src4,"
        " MrgSort4Info params)"
    ),
    types=FLOATS,
    fidelity=f"""
    {_ORDER_NOTE} Of equal scores, the earlier list's comes first. An empty list does not suspend the merge.
    Unless the manual's conditions for repeatTimes hold, there is one repeat.
    """,
    attributes=presets.TENSOR_COMPOSITE,
)
def merge_sort(T: Element, dst: Pointer, params: ir.StructView, **sources: Pointer) -> None:
    """Merge up to four sorted lists of records. In C++ they come in a MrgSortSrcList."""
    lists, suspends = _make_vector([tensor.address for tensor in sources.values()]), params.ifExhaustedSuspension != 0
    merge_lists(T, dst.address, lists, params.elementLengths.vector(), suspends, params.validBit, params.repeatTimes)


@instruction(
    (
        Overload(
            f"asc_mrgsort4{'_sync' * synchronizes}(ub<T> dst, host<void> lists, uint8_t repeats, uint16_t length0,"
            " uint16_t length1, uint16_t length2, uint16_t length3, bool suspends, uint8_t valid)",
            synchronizes=synchronizes,
        )
        for synchronizes in (False, True)
    ),
    types=FLOATS,
    attributes=presets.TENSOR_COMPOSITE,
)
def merge_sort_pointers(
    T: Element,
    dst: Pointer,
    lists: Pointer,
    repeats: ir.Value,
    suspends: ir.Value,
    valid: ir.Value,
    synchronizes: bool,
    **lengths: ir.Value,
) -> None:
    """Merge like MrgSort, from an array of four pointers."""
    merge_lists(
        T,
        dst.address,
        ir.load(ir.u64[_LIST_COUNT], lists.address),
        _make_vector(list(lengths.values())),
        suspends,
        valid,
        repeats,
    )
    if synchronizes:
        vector_clocks.add_pipe_barrier()


@instruction(
    Overload("AscendC::GetMrgSortResult(uint16_t& list1, uint16_t& list2, uint16_t& list3, uint16_t& list4)"),
    attributes=presets.TENSOR_STATE,
)
def get_merged_counts(**counts: Reference) -> None:
    """Read the number of records that the last MrgSort consumed from each list."""
    for n, count in enumerate(counts.values()):
        count.write(emit_context.get_core_state().vector.merged[n])

"""Checks the preconditions of a summary, and applies its effects to the shadow state."""

import contextlib
from collections.abc import Iterator

from ascsim import ir
from ascsim.sanitizer.bounds import buffer_table, shared_tags
from ascsim.sanitizer.definedness import ub_shadow
from ascsim.sanitizer.pipe_races import timestamps, ub_fast_path, vector_clocks
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.sanitizer.pipe_races.access_history import get_record
from ascsim.sanitizer.pipe_races.epochs import get_history_index
from ascsim.sanitizer.vf_summaries.recording import MAX_EPOCHS_PER_VF
from ascsim.sanitizer.vf_summaries.records import ORDERED_PAIRS, REGISTER_CLASSES, RecordKind, get_payload_address
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.layout.compiled_vf import BlockShadow, SummaryHeader, SummaryRecord
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.shadow_memory import EPOCH_STEP, get_padded_index
from ascsim.target.access_classes import AccessClass

_VECTOR_WIDTH = 8


def _iterate_records(begin: ir.Value, end: ir.Value) -> Iterator[SummaryRecord[ir.Value]]:
    address = ir.LocalVariable(begin)
    with ir.while_loop(lambda: address.value < end):
        record = SummaryRecord[ir.Value].view_at(address.value)
        address.value += record.size.cast(ir.u64)
        yield record


def _if_kind(record: SummaryRecord[ir.Value], kind: int) -> contextlib.AbstractContextManager[object]:
    return ir.if_then(record.kind == kind)


def is_clock_reset_near() -> ir.Value:
    """Return whether the clocks could be reset during a VF, which a summary cannot describe."""
    is_high: ir.Value = get_core_state().shadow.clocks.vector() >= vector_clocks.MAX_EPOCH - MAX_EPOCHS_PER_VF
    return is_high.any()


@ir.out_of_line(ir.u64, ir.u64, returns=ir.boolean)
def check_preconditions(begin: ir.Value, end: ir.Value) -> int:
    """Return whether the preconditions among the records from the address `begin` up to `end` hold."""
    if not is_checking_enabled():
        return 1
    shadow, buffers = get_core_state().shadow, get_core_state().buffers

    def fail_if(condition: ir.Value) -> None:
        with ir.if_unlikely(condition):
            ir.ret(ir.const(ir.boolean, 0))

    for record in _iterate_records(begin, end):
        first, stop, payload = record.first, record.stop, get_payload_address(record)
        with _if_kind(record, RecordKind.BUFFER):
            recorded_begin, recorded_end, size = (ir.load(ir.u32, payload + 4 * index) for index in range(3))
            has_moved = (buffers.begin[first] != recorded_begin) | (buffers.end[first] != recorded_end)
            fail_if(
                (buffers.size[first] != size) | ((size != 0) & has_moved) | shared_tags.is_shared(first.cast(ir.u64))
            )
        with _if_kind(record, RecordKind.DEFINED_INPUT):
            fail_if(ub_shadow.has_undefined_bytes(first.cast(ir.i64), stop.cast(ir.i64)))
        with _if_kind(record, RecordKind.BLOCK_INPUT):
            expected = BlockShadow[ir.Value].view_at(payload)
            fail_if(
                ((shadow.undefined[first] & expected.mask) != expected.undefined)
                | (shadow.origins[first] != expected.origin)
            )
        for index, access_class in enumerate(REGISTER_CLASSES):
            with _if_kind(record, RecordKind.TIMESTAMPS + index):
                # The start of a VF orders it after the V pipe, and the recording has checked the order within it.
                descriptor = ir.const(ir.u32, AccessKind(access_class).descriptor_bits)
                fail_if(ub_fast_path.may_conflict(descriptor, first, stop))
    return 1


@ir.out_of_line(ir.u64, ir.u64)
def apply_effects(summary: ir.Value, begin: ir.Value) -> None:
    """Update the shadow state as the recorded execution did. `begin` is the address of the first record."""
    header, shadow = SummaryHeader[ir.Value].view_at(summary), get_core_state().shadow
    buffer_table.extend_dirty_range(header.dirty_end)
    if not is_checking_enabled():
        return
    for record in _iterate_records(begin, header.end):
        first, stop, payload = record.first, record.stop, get_payload_address(record)
        for index, access_class in enumerate(REGISTER_CLASSES):
            _apply_epochs(record, index, access_class)
        with _if_kind(record, RecordKind.DEFINED_OUTPUT):
            ir.fill(shadow.undefined.address(first), 0, ((stop - first) * 4).cast(ir.u64))
        with _if_kind(record, RecordKind.BLOCK_OUTPUT):
            output = BlockShadow[ir.Value].view_at(payload)
            shadow.undefined[first] = (shadow.undefined[first] & ~output.mask) | output.undefined
            shadow.origins[first] = output.origin
            get_core_state().ub.has_origins |= (output.origin != 0).cast(ir.u32)
        with _if_kind(record, RecordKind.MASKED_LOADS):
            for number in ir.for_range(stop):
                epoch = ir.load(ir.i32, payload + number.cast(ir.u64) * 4) + shadow.clocks[AccessClass.VEC_LOAD]
                shadow.masked_load_epochs[get_history_index(epoch)] = epoch
        with _if_kind(record, RecordKind.LOCAL_ORDER):
            for pair_index, (access_class, index) in enumerate(ORDERED_PAIRS):
                epoch = ir.load(ir.i32, payload + 4 * pair_index) + shadow.clocks[REGISTER_CLASSES[index]]
                get_core_state().pipes.synchronized_clocks[access_class][REGISTER_CLASSES[index]] = epoch
    shadow.clocks[AccessClass.VEC_LOAD] += header.load_epochs
    shadow.clocks[AccessClass.VEC_STORE] += header.store_epochs
    get_core_state().ub.is_past_data = header.is_past_data


def _apply_epochs(record: SummaryRecord[ir.Value], index: int, access_class: AccessClass) -> None:
    shadow, payload = get_core_state().shadow, get_payload_address(record)
    first, stop, clock = record.first, record.stop, shadow.clocks[access_class]
    with _if_kind(record, RecordKind.TIMESTAMPS + index):
        size = (stop - first).cast(ir.u64) * 4
        destination, vector_end = shadow.timestamps[access_class].address(first), size & (-4 * _VECTOR_WIDTH)
        for offset in ir.for_range(vector_end, step=4 * _VECTOR_WIDTH):
            ir.store(destination + offset, ir.load(ir.i32[_VECTOR_WIDTH], payload + offset) + clock)
        for offset in ir.for_range(size, start=vector_end, step=4):
            ir.store(destination + offset, ir.load(ir.i32, payload + offset) + clock)
    with _if_kind(record, RecordKind.BYTE_EPOCHS + index):
        relative = ir.load(ir.i32[BLOCK], payload)
        epochs = ir.select(relative != 0, relative + clock, timestamps.load_byte_epochs(access_class, first))
        shadow.byte_epochs[access_class][get_padded_index(first * BLOCK)] = epochs
    with _if_kind(record, RecordKind.SITES + index):
        for number in ir.for_range(stop, start=first):
            site = ir.load(ir.u64, payload + (number - first).cast(ir.u64) * 8)
            get_record(access_class, clock + number * EPOCH_STEP).site = site

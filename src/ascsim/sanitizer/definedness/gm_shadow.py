"""Definedness shadow memory of global memory: a bit per byte of each allocation that started as unwritten.

A copy to UB only propagates undefined bytes. Cores exchange whole blocks through a workspace, padding included, so
copying undefined bytes into one is not an error either. Cores may share a word of bits, so updates are atomic.
"""

import contextlib
import ctypes
from collections.abc import Iterator

from ascsim import ir
from ascsim.sanitizer.definedness import ub_shadow
from ascsim.sanitizer.messages import undefined_data
from ascsim.sanitizer.strided_ranges import StridedRange
from ascsim.state import byte_mask, tagged_pointer
from ascsim.state.emit_context import get_call_site, get_core_state
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.global_memory import ATOMIC, SCALAR, WRITES
from ascsim.state.layout.gm_shadow import ShadowRegion
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.shadow_memory import DECLARED_ONLY, ORIGIN_CAUSE_SHIFT, READ_UNWRITTEN_GM, SENT_TO_WORKSPACE

type Region = ShadowRegion[ir.Value]

_MAX_SCALAR_BYTES = 8


def has_regions() -> ir.Value:
    return get_core_state().gm.shadow_region_count != 0


@contextlib.contextmanager
def _if_in_region(address: ir.Value) -> Iterator[Region]:
    """Run the body if a region contains `address`."""
    gm = get_core_state().gm

    def get_region(index: ir.Value) -> Region:
        return ShadowRegion[ir.Value].view_at(gm.shadow_regions + index * ctypes.sizeof(ShadowRegion))

    low, high = ir.LocalVariable(0), ir.LocalVariable(gm.shadow_region_count)
    with ir.while_loop(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        is_before = get_region(middle).end <= address
        low.value, high.value = ir.select(is_before, middle + 1, low.value), ir.select(is_before, high.value, middle)
    with ir.if_then(low.value != gm.shadow_region_count), ir.if_then(get_region(low.value).begin <= address):
        yield get_region(low.value)


def _get_word_address(region: Region, address: ir.Value) -> ir.Value:
    return region.defined_bits + (address - region.begin) // BLOCK * 4


def _get_origin_address(region: Region, address: ir.Value) -> ir.Value:
    return region.origins + (address - region.begin) // BLOCK * 8


def _iterate_undefined_chunks(region: Region, address: ir.Value, size: ir.Value) -> Iterator[tuple[ir.Value, ir.Value]]:
    """Emit a loop over the 256-byte chunks that have undefined bytes. Yield the offset and the byte mask of each."""
    size = ir.minimum(size, region.end - address)
    for offset in ir.for_range(size, step=VL):
        words = _get_word_address(region, address + offset)
        defined = ir.intrinsic(
            "fshr", ir.load(ir.u32[8], words + 4), ir.load(ir.u32[8], words), (address - region.begin).cast(ir.u32)
        )
        with ir.if_unlikely((~defined).any()):
            undefined_mask = ~defined.bitcast(ir.u64) & byte_mask.make_prefix_mask(ir.minimum(size - offset, VL))
            with ir.if_then(undefined_mask.any()):
                yield offset, undefined_mask


def _get_read_origin(region: Region, address: ir.Value) -> ir.Value:
    origin = ir.LocalVariable(0)
    with ir.if_then(region.origins != 0):
        origin.value = ir.load(ir.u64, _get_origin_address(region, address))
    return ir.select(origin.value != 0, origin.value, get_call_site() | (READ_UNWRITTEN_GM << ORIGIN_CAUSE_SHIFT))


def _make_core_independent_origin(origin: ir.Value) -> ir.Value:
    """Replace an `origin` that refers to the writing core's buffers by the site of the copy."""
    cause = origin >> ORIGIN_CAUSE_SHIFT
    is_independent = (cause == DECLARED_ONLY) | (cause == READ_UNWRITTEN_GM)
    return ir.select(is_independent, origin, get_call_site() | (SENT_TO_WORKSPACE << ORIGIN_CAUSE_SHIFT))


def is_in_workspace(address: ir.Value) -> ir.Value:
    result = ir.LocalVariable(False, ir.boolean)
    with _if_in_region(address) as region:
        result.value = region.origins != 0
    return result.value


def may_be_undefined(address: ir.Value) -> ir.Value:
    result = ir.LocalVariable(False, ir.boolean)
    with _if_in_region(address):
        result.value = True
    return result.value


def find_bitmap(address: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Return the defined bits of the region of `address` and the address of its first byte, or zeros."""
    bitmap, begin = ir.LocalVariable(0), ir.LocalVariable(0)
    with _if_in_region(address) as region:
        bitmap.value, begin.value = region.defined_bits, region.begin
    return bitmap.value, begin.value


def _mark_defined(region: Region, address: ir.Value, size: ir.Value) -> None:
    def set_bits(word_address: ir.Value, bits: ir.Value) -> None:
        with ir.if_then((~ir.load(ir.u32, word_address) & bits) != 0):
            ir.atomic_rmw("or", word_address, bits)

    last_byte, ones = ir.minimum(address + size, region.end) - 1, ir.const(ir.u32, 0xFFFFFFFF)
    first, last = _get_word_address(region, address), _get_word_address(region, last_byte)
    head = ones << ((address - region.begin) % BLOCK).cast(ir.u32)
    tail = ones >> (BLOCK - 1 - (last_byte - region.begin) % BLOCK).cast(ir.u32)
    with ir.if_else(first == last) as otherwise:
        set_bits(first, head & tail)
        otherwise()
        fill_begin, fill_end = ir.select(head == ones, first, first + 4), ir.select(tail == ones, last + 4, last)
        ir.fill(fill_begin, 0xFF, fill_end - fill_begin)
        set_bits(first, head)
        set_bits(last, tail)


@ir.out_of_line(ir.u64, ir.u64, ir.u32)
def check_and_record_access(address: ir.Value, size: ir.Value, access_flags: ir.Value) -> None:
    """Check a scalar read, or an atomic copy onto a result, and mark the bytes of a write as defined."""
    with _if_in_region(address) as region:
        is_scalar_read = (access_flags & (WRITES | SCALAR)) == SCALAR
        is_accumulation = (access_flags & (WRITES | ATOMIC | SCALAR)) == (WRITES | ATOMIC)
        with ir.if_then(is_accumulation & (region.origins != 0)):
            ir.ret()  # undefined bytes of a workspace stay undefined
        with ir.if_then(is_scalar_read | is_accumulation):
            # A wider scalar read copies a struct, which may have padding.
            checked_size = ir.select(is_scalar_read & (size > _MAX_SCALAR_BYTES), 1, size)
            _check_defined(ir.address_of(region), address, checked_size, is_accumulation)
        with ir.if_then((access_flags & WRITES) != 0):
            _mark_defined(region, address, size)


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.boolean)
def _check_defined(region_address: ir.Value, address: ir.Value, size: ir.Value, is_accumulation: ir.Value) -> None:
    region = ShadowRegion[ir.Value].view_at(region_address)
    for offset, undefined_mask in _iterate_undefined_chunks(region, address, size):
        first = address + offset + ub_shadow.find_first_set_byte(undefined_mask)
        report_once(undefined_data.report_undefined_gm, first, _get_read_origin(region, first), is_accumulation)
        ir.ret()


def mark_rows_defined(rows: StridedRange) -> None:
    with _if_in_region(rows.address) as region:
        for row in ir.for_range(rows.row_count):
            _mark_defined(region, rows.address + row * rows.stride, rows.size)


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def copy_shadow_from_ub(destination: ir.Value, source: ir.Value, size: ir.Value) -> None:
    """Add the undefined bytes of `size` bytes of UB at `source` to the shadow of a workspace, after the copy."""
    with ir.if_then(ub_shadow.is_range_defined(source, size)):
        ir.ret()
    with _if_in_region(destination) as region, ir.if_then(region.origins != 0):
        size = ir.minimum(size, region.end - destination)
        for offset in ir.for_range(size, step=VL):
            pointer, target = source + offset, destination + offset
            undefined_mask = (
                ub_shadow.load_undefined_mask(tagged_pointer.get_ub_offset(pointer))
                | ub_shadow.make_out_of_bounds_mask(pointer)
            ) & byte_mask.make_prefix_mask(size - offset)
            with ir.if_then(undefined_mask.any()):
                origin = _make_core_independent_origin(
                    ub_shadow.get_read_origin(pointer + ub_shadow.find_first_set_byte(undefined_mask))
                )
                padded = undefined_mask.bitcast(ir.u32).resize(16)
                words = ir.intrinsic("fshl", padded, padded[range(-1, 15)], (target - region.begin).cast(ir.u32))
                for index in ir.for_each_set_bit((words != 0).bitcast(ir.u16).cast(ir.u64)):
                    ir.atomic_rmw("and", _get_word_address(region, target) + index * 4, ~words[index])
                    ir.store(_get_origin_address(region, target) + index * 8, origin)


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def copy_shadow_to_ub(destination: ir.Value, source: ir.Value, size: ir.Value) -> None:
    """Add the undefined bytes of `size` bytes of global memory at `source` to the UB shadow, after the copy."""
    with _if_in_region(source) as region:
        for offset, undefined_mask in _iterate_undefined_chunks(region, source, size):
            origin = _get_read_origin(region, source + offset + ub_shadow.find_first_set_byte(undefined_mask))
            ub_shadow.store_undefined_mask(
                tagged_pointer.get_ub_offset(destination + offset), undefined_mask, undefined_mask, origin
            )

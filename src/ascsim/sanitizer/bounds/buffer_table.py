"""The table of UB buffers. A pointer carries the tag of its buffer; see state/tagged_pointer.py."""

from ascsim import ir, probes
from ascsim.sanitizer.bounds import shared_tags
from ascsim.sanitizer.messages import queues, ub_bounds
from ascsim.sanitizer.messages.limits import report_limit
from ascsim.state import tagged_pointer, ub_management
from ascsim.state.block_addresses import get_block_offset, round_up_to_block
from ascsim.state.emit_context import emit_fatal_upcall, get_call_site, get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.unified_buffer import (
    EMPTY_SIZE,
    FIRST_TAG,
    MAX_ARRAYS,
    MAX_SPILLED_BUFFERS,
    TAG_COUNT,
    UB_BYTES,
    UNTAGGED,
)

_ASSIGNABLE_TAGS = -1 << FIRST_TAG
_BUFFER_LIMIT = (
    f"{TAG_COUNT - FIRST_TAG + MAX_SPILLED_BUFFERS:,} buffers in UB, {TAG_COUNT - FIRST_TAG} of them overlapping,"
)


def _saturate_to_u32(number: ir.Value | int) -> ir.Value:
    """Convert `number` to u32, saturating at 2**30 so that an oversized value cannot wrap."""
    if not isinstance(number, ir.Value):
        return ir.const(ir.u32, number)
    return ir.minimum(number.cast(ir.u64), 1 << 30).cast(ir.u32)


def get_pointer_tag(pointer_value: ir.Value) -> ir.Value:
    return tagged_pointer.get_tag_bits(pointer_value) if is_checking_enabled() else ir.const(ir.u64, UNTAGGED)


def resolve_tag(pointer_value: ir.Value) -> ir.Value:
    """Return the pointer's tag. If the tag is shared, first swap the pointer's buffer into its table entry."""
    tag = get_pointer_tag(pointer_value)
    if is_checking_enabled():
        with ir.if_unlikely(shared_tags.is_shared(tag)):
            shared_tags.swap_in_nearest(tag, pointer_value.cast(ir.u32))
    return tag


def make_tagged_pointer(address: ir.Value, tag: ir.Value | int = UNTAGGED) -> ir.Value:
    """Return a pointer to the hardware `address` that carries `tag` and that scalar code can dereference."""
    tag = tag.cast(ir.u64) if isinstance(tag, ir.Value) else ir.const(ir.u64, tag)
    return tagged_pointer.make_pointer(address.cast(ir.u64), get_core_state().ub.slot_bits, tag)


def get_host_address(pointer_value: ir.Value) -> ir.Value:
    """Return the host address of a UB pointer, without any check."""
    return get_core_state().ub.host + tagged_pointer.get_ub_offset(pointer_value)


def is_in_bounds(pointer_value: ir.Value, size: ir.Value | int) -> ir.Value:
    """Test whether `size` bytes lie in UB and in the pointer's buffer. May be a false negative if untagged."""
    address, buffers, tag = (
        pointer_value.cast(ir.u32).cast(ir.u64),
        get_core_state().buffers,
        get_pointer_tag(pointer_value),
    )
    fits: ir.Value = address + size <= buffers.end[tag].cast(ir.u64)
    return fits & (address >= buffers.begin[tag].cast(ir.u64)) if is_checking_enabled() else fits


def is_within_one_block(pointer_value: ir.Value, size: ir.Value | int) -> ir.Value:
    return is_in_bounds(pointer_value, size) & (get_block_offset(pointer_value) + size <= BLOCK)


def get_buffer_bounds(pointer_value: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Return the begin and end addresses (i64) of the pointer's buffer, or those of UB for an untagged pointer."""
    buffers, tag = get_core_state().buffers, resolve_tag(pointer_value)
    if is_checking_enabled():
        with ir.if_unlikely(buffers.freed_site[tag] != 0):
            _report_poisoned_access(pointer_value)
    is_known = buffers.size[tag] != 0
    begin, end = ir.select(is_known, buffers.begin[tag], 0), ir.select(is_known, buffers.end[tag], UB_BYTES)
    return begin.cast(ir.i64), end.cast(ir.i64)


def poison_buffer(pointer_value: ir.Value) -> None:
    """Poison the pointer's buffer: until `unpoison_buffer`, an access to it is reported as a use after free."""
    if is_checking_enabled():
        buffers, tag = get_core_state().buffers, resolve_tag(pointer_value)
        with ir.if_then(buffers.size[tag] != 0):
            buffers.freed_site[tag], buffers.end[tag] = get_call_site(), 0


def unpoison_buffer(pointer_value: ir.Value) -> None:
    if is_checking_enabled():
        buffers, tag = get_core_state().buffers, resolve_tag(pointer_value)
        with ir.if_then(buffers.freed_site[tag] != 0):
            buffers.freed_site[tag], buffers.end[tag] = 0, round_up_to_block(buffers.begin[tag] + buffers.size[tag])


@ir.out_of_line(ir.u64, attributes="cold")
def _report_poisoned_access(pointer_value: ir.Value) -> None:
    report_once(queues.report_use_after_free, get_pointer_tag(pointer_value))
    unpoison_buffer(pointer_value)


def extend_dirty_range(end: ir.Value) -> None:
    """Record that UB below the address `end` may be modified, so that it is reset for the next block."""
    ub_management.extend_dirty_range(get_core_state().buffers, _saturate_to_u32(end))


def record_slow_access(pointer_value: ir.Value, end: ir.Value, is_write: ir.Value) -> None:
    """Extend the dirty range for an access up to the address `end`, and report the first write to reserved UB.

    An untagged pointer reaches this whenever it passes the dirty range. A tagged one is checked against its buffer.
    """
    state, end = get_core_state(), _saturate_to_u32(end)
    if is_checking_enabled():
        is_reserved = end > ir.maximum(state.ub.usable, state.buffers.end[UNTAGGED])
        with ir.if_unlikely(is_write & is_reserved & (get_pointer_tag(pointer_value) < FIRST_TAG)):
            report_once(ub_bounds.report_reserved_ub_write, end)
    extend_dirty_range(ir.select(is_write, end, ir.minimum(end, state.ub.usable)))


def register_empty_buffer(address: ir.Value) -> ir.Value:
    """Register a buffer of no bytes, so that every access through the returned pointer is out of bounds."""
    return _register_buffer(address.cast(ir.u32), EMPTY_SIZE)


def register_buffer(address: ir.Value | int, size: ir.Value | int) -> ir.Value:
    """Register a buffer allocated at the current site, and return its tagged pointer.

    The same `address` and `size` give the same pointer. Writes may fill the buffer's last 32-byte block. If no tag is
    free, the buffer shares one. Capacity is checked separately, by `check_ub_capacity`.
    """
    return _register_buffer(address.cast(ir.u32) if isinstance(address, ir.Value) else address, _saturate_to_u32(size))


@ir.out_of_line(ir.u32, ir.u32, returns=ir.u64)
def _register_buffer(address: ir.Value, size: ir.Value) -> ir.Value:
    end = ir.minimum(ub_management.get_buffer_end(_saturate_to_u32(address), size), UB_BYTES)
    extend_dirty_range(end)
    is_empty = size == EMPTY_SIZE
    probes.declare_buffer(address, ir.select(is_empty, 0, size))
    if is_checking_enabled():
        buffers = get_core_state().buffers
        with ir.if_then((size != 0) & ((address < end) | is_empty)):
            shared_tags.swap_in_equal(address, size)
            sizes = buffers.size.vector()
            for tag in ir.for_each_set_bit(((sizes == size) & (buffers.begin.vector() == address)).bitcast(ir.u64)):
                unpoison_buffer(make_tagged_pointer(address, tag))
                buffers.retired &= ~(1 << tag)
                ir.ret(make_tagged_pointer(address, tag))
            free_tags = (sizes == 0).bitcast(ir.u64) & _ASSIGNABLE_TAGS
            candidates = ir.LocalVariable(ir.select(free_tags != 0, free_tags, buffers.retired & ~buffers.shared))
            with ir.if_unlikely(candidates.value == 0):
                candidates.value = (1 << shared_tags.share_tag(address, end)) & _ASSIGNABLE_TAGS
            for tag in ir.for_each_set_bit(candidates.value):
                ub_management.assign_tag(buffers, tag, address, end, size, get_call_site())
                ir.ret(make_tagged_pointer(address, tag))
            report_once(report_limit, _BUFFER_LIMIT, "an overrun of this buffer is not reported")
    return make_tagged_pointer(address)


def release_tag(pointer_value: ir.Value) -> None:
    """Release the tag of a buffer. Its pointers count as untagged until the tag is reassigned."""
    with ir.if_then(
        (get_pointer_tag(pointer_value) >= FIRST_TAG) & ~shared_tags.is_shared(get_pointer_tag(pointer_value))
    ):
        buffers = get_core_state().buffers
        buffers.freed_site[get_pointer_tag(pointer_value)] = 0
        buffers.size[get_pointer_tag(pointer_value)] = buffers.end[get_pointer_tag(pointer_value)] = buffers.exposed[
            get_pointer_tag(pointer_value)
        ] = 0


@ir.out_of_line(ir.u32, ir.u32)
def release_tags_in_range(begin: ir.Value, end: ir.Value) -> None:
    """Release the tag of every buffer that begins in the u32 address range `begin` to `end`."""
    for tag in ir.for_each_set_bit(_find_tags_in_range(begin, end)):
        release_tag(tagged_pointer.encode_tag(tag))


def retire_tags_in_range(begin: ir.Value, end: ir.Value) -> None:
    """Mark the tags of the buffers that begin in `begin` to `end` as reusable once no other tag is free."""
    if is_checking_enabled():
        get_core_state().buffers.retired |= _find_tags_in_range(begin, end)


def _find_tags_in_range(begin: ir.Value, end: ir.Value) -> ir.Value:
    begins: ir.Value = get_core_state().buffers.begin.vector()
    return ((begins >= begin) & (begins < end)).bitcast(ir.u64) & _ASSIGNABLE_TAGS


def seal_static_arrays() -> ir.Value:
    """Return the first u32 address after the `__ubuf__` arrays. Later arrays are allocated from the top of UB."""
    arrays = get_core_state().arrays
    arrays.sealed = 1
    return arrays.bottom


def check_ub_capacity(end: ir.Value, size: ir.Value) -> None:
    """Report `ub-exhausted` unless an allocation of `size` bytes may end at the address `end`.

    The fault is not fatal if the allocation extends only into the reserved part of UB and no array lies at the top.
    """
    total = end.cast(ir.u64) + get_core_state().arrays.top.cast(ir.u64)
    with ir.if_unlikely(total > get_core_state().ub.usable.cast(ir.u64)):
        with ir.if_then((total > UB_BYTES) | (get_core_state().arrays.top != 0)):
            emit_fatal_upcall(ub_bounds.raise_ub_exhausted, size, total)
        report_once(ub_bounds.report_reserved_ub_use, size, total)


def allocate_static_array(identity: ir.Value, size: ir.Value, alignment: ir.Value) -> ir.Value:
    """Return the pointer to a `__ubuf__` array, which is allocated when its declaration is first executed."""
    arrays = get_core_state().arrays
    for index in ir.for_range(arrays.count):
        with ir.if_then(arrays.ids[index] == identity):
            ir.ret(arrays.pointers[index])
    with ir.if_unlikely(arrays.count == MAX_ARRAYS):
        emit_fatal_upcall(ub_bounds.raise_array_limit)
    step = ir.maximum(alignment, BLOCK)
    padded_size, address = (size + step - 1) & -step, ir.LocalVariable((arrays.bottom + step - 1) & -step)
    check_ub_capacity(address.value + padded_size, size)
    with ir.if_else(arrays.sealed != 0) as otherwise:
        address.value = (get_core_state().ub.usable - arrays.top - padded_size) & -step
        arrays.top = get_core_state().ub.usable - address.value
        otherwise()
        arrays.bottom = address.value + padded_size
    result = register_buffer(address.value, size)
    arrays.ids[arrays.count], arrays.pointers[arrays.count] = identity, result
    arrays.count += 1
    return result


def allocate_dynamic_array() -> ir.Value:
    """Return the pointer to the `extern __ubuf__` array, whose size is a launch parameter."""
    begin, size = seal_static_arrays(), _saturate_to_u32(get_core_state().arrays.dynamic_size)
    check_ub_capacity(begin + size, size)
    return register_buffer(begin, size)


def expose_provenance(pointer_value: ir.Value) -> ir.Value:
    """Return the hardware address as a u64, and record the pointer's tag for `restore_provenance`."""
    if is_checking_enabled():
        buffers = get_core_state().buffers
        buffers.exposed[resolve_tag(pointer_value)], buffers.last_exposed = (
            pointer_value.cast(ir.u32) + 1,
            get_pointer_tag(pointer_value).cast(ir.u32),
        )
        buffers.unrecovered |= 1 << get_pointer_tag(pointer_value)
    return pointer_value.cast(ir.u32).cast(ir.u64)


def restore_provenance(number: ir.Value) -> ir.Value:
    """Convert an integer to a pointer, with the tag of the exposed pointer or buffer that has this address."""
    result = ir.LocalVariable(number)
    with ir.if_then(tagged_pointer.is_bare_address(number)):
        result.value = make_tagged_pointer(
            number, _find_exposed_tag(number.cast(ir.u32)) if is_checking_enabled() else UNTAGGED
        )
    return result.value


@ir.out_of_line(ir.u32, returns=ir.u32)
def _find_exposed_tag(address: ir.Value) -> ir.Value | int:
    buffers = get_core_state().buffers
    exposed, last_tag_bit = buffers.exposed.vector(), 1 << buffers.last_exposed.cast(ir.u64)
    exact_tags = (exposed == address + 1).bitcast(ir.u64)
    with ir.if_then((exact_tags & (buffers.unrecovered | last_tag_bit)) == last_tag_bit):
        buffers.unrecovered &= ~last_tag_bit
        ir.ret(ir.maximum(buffers.last_exposed, UNTAGGED))
    exact_tags &= _ASSIGNABLE_TAGS
    # Use `size`, because `end` is 0 for a poisoned buffer.
    is_inside = (exposed != 0) & (address - buffers.begin.vector() < round_up_to_block(buffers.size.vector()))
    # Among overlapping buffers select the highest end, which cannot cause a false positive.
    best_tag = ir.LocalVariable(ir.const(ir.u32, UNTAGGED))
    for tag in ir.for_each_set_bit(
        ir.select(exact_tags != 0, exact_tags, is_inside.bitcast(ir.u64) & _ASSIGNABLE_TAGS)
    ):
        is_better = (best_tag.value == UNTAGGED) | (buffers.end[tag] > buffers.end[best_tag.value])
        best_tag.value = ir.select(is_better, tag.cast(ir.u32), best_tag.value)
    return best_tag.value

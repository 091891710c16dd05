"""Bounds of global memory accesses: the allocation of the pointer's tag, or any allocation if it has none.

A routine removes the tag from its pointer operand on entry, so all other code works with host addresses.
"""

from ascsim import ir
from ascsim.state import global_pointer
from ascsim.state.emit_context import get_call_site, get_core_state
from ascsim.state.layout.global_memory import GM_TAG_COUNT


def select_allocation(pointer: ir.Value) -> ir.Value:
    """Bound the accesses of the current call by the allocation of `pointer`, and return its host address."""
    gm = get_core_state().gm
    index = (global_pointer.get_tag(pointer) - gm.first_tag) % GM_TAG_COUNT
    is_known = global_pointer.has_tag(pointer) & (index < gm.allocations)
    gm.selected_index, gm.selected_site = index, ir.select(is_known, get_call_site(), 0)
    return global_pointer.remove_tag(pointer)


def has_selected_allocation() -> ir.Value:
    return get_core_state().gm.selected_site == get_call_site()


def restore_tag(address: ir.Value) -> ir.Value:
    """Return `address` with the tag that `select_allocation` removed in the current call."""
    gm = get_core_state().gm
    tagged = global_pointer.add_tag(address, gm.first_tag + gm.selected_index)
    return ir.select(has_selected_allocation(), tagged, address)


def tag_by_address(address: ir.Value) -> ir.Value:
    """Return `address` with the tag of the last allocation that starts at or before it, if that one contains it."""
    gm, count = get_core_state().gm, _count_allocations_up_to(address)
    pointer = ir.LocalVariable(address)
    with ir.if_then(count - 1 < GM_TAG_COUNT), ir.if_then(address < ir.load(ir.u64, gm.ends + count * 8 - 8)):
        pointer.value = global_pointer.add_tag(address, gm.first_tag + count - 1)
    return pointer.value


def is_allocated(address: ir.Value, size: ir.Value, redzone_bytes: ir.Value | int = 0) -> ir.Value:
    gm, end = get_core_state().gm, ir.LocalVariable(0)
    with ir.if_else(has_selected_allocation(), likely=True) as otherwise:
        offset = gm.selected_index * 8
        is_after_begin = ir.load(ir.u64, gm.begins + offset) <= address
        end.value = ir.select(is_after_begin, ir.load(ir.u64, gm.ends + offset) + redzone_bytes, 0)
        otherwise()
        count = _count_allocations_up_to(address)
        with ir.if_then(count != 0):
            end.value = ir.load(ir.u64, gm.max_ends + count * 8 - 8) + redzone_bytes
    return (address < end.value) & (size <= end.value - address)


def find_allocation(address: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Return the begin and end that bound an access at `address`, which must be in an allocation or its redzone."""
    gm = get_core_state().gm
    index, ends = ir.LocalVariable(gm.selected_index), ir.LocalVariable(gm.ends)
    with ir.if_then(~has_selected_allocation()):
        index.value, ends.value = _count_allocations_up_to(address) - 1, gm.max_ends
    return ir.load(ir.u64, gm.begins + index.value * 8), ir.load(ir.u64, ends.value + index.value * 8)


def find_enclosing_begins(address: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Return the last start of an allocation at or before `address`, which must exist, and the first after it."""
    gm, count = get_core_state().gm, _count_allocations_up_to(address)
    limit = ir.LocalVariable(-1)
    with ir.if_then(count != gm.allocations):
        limit.value = ir.load(ir.u64, gm.begins + count * 8)
    return ir.load(ir.u64, gm.begins + count * 8 - 8), limit.value


def _count_allocations_up_to(address: ir.Value) -> ir.Value:
    """Return the number of allocations that start at or before `address`."""
    gm = get_core_state().gm
    low, high = ir.LocalVariable(0), ir.LocalVariable(gm.allocations)
    with ir.while_loop(lambda: low.value < high.value):
        middle = (low.value + high.value) // 2
        is_before = ir.load(ir.u64, gm.begins + middle * 8) <= address
        low.value, high.value = ir.select(is_before, middle + 1, low.value), ir.select(is_before, high.value, middle)
    return low.value

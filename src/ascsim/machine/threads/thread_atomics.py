"""The read-modify-write of a SIMT thread on UB or global memory."""

from collections.abc import Callable

from ascsim import ir
from ascsim.machine.registers import Pointer
from ascsim.machine.sync import serialization
from ascsim.sanitizer.bounds import global_provenance
from ascsim.state import tagged_pointer
from ascsim.state.emit_context import check_or_abort, get_core_state


def update_element(pointer: Pointer, compute_new_value: Callable[[ir.Value], ir.Value]) -> ir.Value:
    """Replace the element at `pointer`, and return its previous value."""
    address, element = pointer.address, pointer.element
    is_ub = tagged_pointer.is_ub_pointer(address)
    if element.size == 8:
        check_or_abort(~is_ub, "a 64-bit atomic operation needs an address in global memory, got one in UB")
    with ir.if_then(~is_ub):
        serialization.wait_for_earlier_blocks()
    simt = get_core_state().simt
    ir.call_indirect(simt.atomic_handler, global_provenance.restore_tag(address), ir.const(ir.u64, element.size))
    old = ir.load(element.lane, address, volatile=True)
    new = compute_new_value(old)
    with ir.if_else(new.as_unsigned() != old.as_unsigned()) as otherwise:
        ir.store(address, new)
        otherwise()
        ir.call_indirect(simt.spin_handler, address, old.as_unsigned().cast(ir.u64))
    return old

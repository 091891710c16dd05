"""Atomic operations on single elements: of the scalar unit in global memory, and of SIMT threads also in UB."""

from collections.abc import Callable
from typing import Any

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.element_types import Element
from ascsim.ir import Value
from ascsim.isa.dma.atomics import OPERATIONS, ORDER_NOTE
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import gm_access
from ascsim.machine.registers import Pointer
from ascsim.machine.sync import serialization
from ascsim.machine.threads import thread_atomics
from ascsim.state import emit_context
from ascsim.state.finding_codes import FindingCode
from ascsim.target.pipes import Pipe


def _update_element(address: Pointer, compute_new_value: Callable[[Value], Value]) -> Value:
    element = address.element
    emit_context.check_or_abort(
        address.address % element.size == 0,
        f"the address is not a multiple of {element.size}",
        code=FindingCode.MISALIGNED,
    )
    with ir.if_then(emit_context.get_core_state().simt.access_handler != 0):
        ir.ret(thread_atomics.update_element(address, compute_new_value).as_unsigned().cast(ir.u64))
    serialization.wait_for_earlier_blocks()
    # Record a read first, so that spin detection sees a core that polls a lock.
    gm_access.check_and_record_access(address.address, element.size, Pipe.S, False, atomic=True)
    serialization.wait_for_earlier_blocks()
    old = ir.load(element.lane, address.address, volatile=True)
    new = compute_new_value(old)
    with ir.if_then(new.as_unsigned() != old.as_unsigned()):
        gm_access.check_and_record_access(address.address, element.size, Pipe.S, True, atomic=True)
        ir.store(address.address, new)
    return old


_UNSIGNED = "uint32_t uint64_t"
_INTEGERS = f"{_UNSIGNED} int32_t int64_t"
_NUMERIC_TYPES = f"{_INTEGERS} float"
# Per operation: the function of the old value and the operand, and the C API's element types.
SCALAR_OPERATIONS: dict[str, tuple[Callable[[Value, Value, Element], Any], str]] = {
    **{name: (operation, _NUMERIC_TYPES) for name, operation in OPERATIONS.items()},
    "sub": (arithmetic.sub, _NUMERIC_TYPES),
    "exch": (lambda old, value, _: value, _NUMERIC_TYPES),
    "and": (lambda old, value, _: old & value, _INTEGERS),
    "or": (lambda old, value, _: old | value, _INTEGERS),
    "xor": (lambda old, value, _: old ^ value, _INTEGERS),
    "inc": (lambda old, limit, _: ir.select(old >= limit, 0, old + 1), _UNSIGNED),
    "dec": (lambda old, limit, _: ir.select((old == 0) | (old > limit), limit, old - 1), _UNSIGNED),
}
_OPERANDS = "(gm<T> address, scalar<T> value)"


@instruction(
    (
        Overload(f"T AscendC::Atomic{name.title()}<T>{_OPERANDS}", types=_NUMERIC_TYPES, operation=name)
        for name in OPERATIONS
    ),
    Overload(f"T AscendC::AtomicExch<T>{_OPERANDS}", types=_UNSIGNED, operation="exch"),
    (
        Overload(f"T asc_atomic_{name}{_OPERANDS}", types=types, operation=name)
        for name, (_, types) in SCALAR_OPERATIONS.items()
    ),
    fidelity=ORDER_NOTE,
    attributes=presets.SCALAR_ACCESS,
)
def update_atomically(address: Pointer, value: Value, operation: str, T: Element) -> Value:
    """Combine one element of global memory with `value`, and return its previous value."""
    return _update_element(address, lambda old: SCALAR_OPERATIONS[operation][0](old, value, T))


@instruction(
    Overload("T AscendC::AtomicCas<T>(gm<T> address, scalar<T> compare, scalar<T> value)", types=_UNSIGNED),
    Overload("T asc_atomic_cas(gm<T> address, scalar<T> compare, scalar<T> value)", types=_NUMERIC_TYPES),
    fidelity="Floats are compared by their bits.",
    attributes=presets.SCALAR_ACCESS,
)
def compare_and_swap(address: Pointer, compare: Value, value: Value) -> Value:
    """Store `value` if the element equals `compare`, and return its previous value."""
    return _update_element(address, lambda old: ir.select(old.as_unsigned() == compare.as_unsigned(), value, old))

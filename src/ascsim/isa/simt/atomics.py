"""The atomic operations that only SIMT code has. The other `asc_atomic_*` overloads also serve scalar code."""

from ascsim import ir
from ascsim.formats.element_types import ELEMENTS, Element
from ascsim.ir import Value
from ascsim.isa.dma import scalar_atomics
from ascsim.isa.dma.atomics import OPERATIONS
from ascsim.isa.simt.thread_context import SIMT, require_threads
from ascsim.isa.simt.undefined_results import mark_result
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer

_NARROW_TYPES = "half bfloat16_t"


@instruction(
    (
        Overload(
            f"T {SIMT}Atomic{name.title()}<T>(gm<T> address, scalar<T> val)",
            types=f"{types} {_NARROW_TYPES * (name in OPERATIONS)}",
            operation=name,
        )
        for name, (_, types) in scalar_atomics.SCALAR_OPERATIONS.items()
    ),
    (
        Overload(f"{type} asc_atomic_{name}(gm<{type}> address, scalar<{type}> val)", operation=name, T=ELEMENTS[type])
        for name in (*OPERATIONS, "sub")
        for type in _NARROW_TYPES.split()
    ),
    fidelity="Threads and blocks take effect in index order. The value that an add of `half` or "
    "`bfloat16_t` returns is undefined, and is reported if it is stored.",
    attributes=presets.SIMT_ATOMIC,
)
def update_from_thread(address: Pointer, val: Value, operation: str, T: Element) -> Value:
    """Combine one element of global memory or UB with `val`, and return its previous value."""
    require_threads()
    mark_result(ir.const(ir.boolean, T.size == 2 and operation == "add"))
    return scalar_atomics.update_atomically(address, val, operation, T)


@instruction(
    Overload(f"T {SIMT}AtomicCas<T>(gm<T> address, scalar<T> compare, scalar<T> val)"),
    types="int32_t uint32_t int64_t uint64_t float",
    attributes=presets.SIMT_ATOMIC,
)
def swap_from_thread(address: Pointer, compare: Value, val: Value) -> Value:
    """Store `val` if the element has the bits of `compare`, and return its previous value."""
    require_threads()
    return scalar_atomics.compare_and_swap(address, compare, val)

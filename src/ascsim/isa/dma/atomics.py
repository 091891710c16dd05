"""Atomic mode of copies to global memory. Cores execute atomic copies in block order."""

from enum import IntEnum

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.element_types import ELEMENTS, Element
from ascsim.ir import Value
from ascsim.isa.dma.loop_nest import iterate_runs, simplify_plan
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.operands import Reference
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine import control_register
from ascsim.machine.memory import gm_access
from ascsim.state import emit_context
from ascsim.state.layout.dma import AtomicMode
from ascsim.state.layout.registers import BLOCK
from ascsim.target.pipes import Pipe

OPERATIONS = {"add": arithmetic.add, "max": arithmetic.maximum, "min": arithmetic.minimum}
_C_NAMES = {
    "int8": "int8_t",
    "int16": "int16_t",
    "int": "int32_t",
    "bfloat": "bfloat16_t",
    "float16": "half",
    "float": "float",
}
_COPY_TYPES = " ".join(_C_NAMES.values())
ORDER_NOTE = "The chip combines the cores' values in any order. ascsim does so in the order of their blocks."


@enumeration("AscendC::AtomicDtype")
class AtomicDtype(IntEnum):
    ATOMIC_NONE, ATOMIC_F32, ATOMIC_F16, ATOMIC_S16, ATOMIC_S32, ATOMIC_S8, ATOMIC_BF16 = range(7)


@enumeration("AscendC::AtomicOp")
class AtomicOp(IntEnum):
    ATOMIC_SUM = 0


def _get_atomic_state() -> AtomicMode[ir.Value]:
    return emit_context.get_core_state().dma.atomic


@ir.out_of_line(ir.u64)
def _copy_atomically(plan_address: Value, *, element: Element) -> None:
    """Execute the copy to global memory at `plan_address` in atomic mode."""
    plan, lanes = simplify_plan(plan_address), element.lane[BLOCK // element.size]
    emit_context.check_or_abort(
        plan.size % element.size == 0,
        f"the size, {{}} bytes, must be a multiple of the size of the atomic type {element}",
        plan.size,
    )
    old, new = ir.allocate_stack_bytes(BLOCK), ir.allocate_stack_bytes(BLOCK)
    for destination, source in iterate_runs(plan):
        gm_access.check_and_record_access(destination, plan.size, Pipe.MTE3, True, atomic=True)
        for offset in ir.for_range(plan.size, step=BLOCK):
            size = ir.minimum(plan.size - offset, BLOCK)
            with ir.if_unlikely(size != BLOCK):
                ir.copy(old, destination + offset, size)
                ir.copy(new, source + offset, size)
            target, operand = (
                ir.select(size == BLOCK, destination + offset, old),
                ir.select(size == BLOCK, source + offset, new),
            )
            for operation_index, operation in enumerate(OPERATIONS.values()):
                with ir.if_then(_get_atomic_state().operation == operation_index):
                    values = ir.load(lanes, target), ir.load(lanes, operand)
                    ir.store(target, operation(*values, element, control_register.is_arithmetic_saturating(element)))
            with ir.if_unlikely(size != BLOCK):
                ir.copy(destination + offset, old, size)


@instruction(Overload("AscendC::SetAtomicType<T>()"), types=_COPY_TYPES, attributes=presets.COPY_STATE)
def set_atomic_type(T: Element) -> None:
    """Enable atomic mode for type T, with the most recently selected operation."""
    _get_atomic_state().combine, _get_atomic_state().set_site = (
        ir.get_function_address(_copy_atomically, element=T),
        emit_context.get_call_site(),
    )


@instruction(
    (Overload(f"AscendC::SetAtomic{name.title()}<T>()", operation=name) for name in OPERATIONS),
    (
        Overload(f"asc_set_atomic_{name}_{suffix}()", operation=name, T=ELEMENTS[type])
        for name in OPERATIONS
        for suffix, type in _C_NAMES.items()
    ),
    types=_COPY_TYPES,
    fidelity=f"{ORDER_NOTE} Sums saturate when the vector unit's would.",
    attributes=presets.COPY_STATE,
)
def set_atomic_mode(operation: str, T: Element) -> None:
    """Make later copies to global memory combine their elements with the destination's."""
    _get_atomic_state().operation = list(OPERATIONS).index(operation)
    set_atomic_type(T)


@instruction(
    Overload("AscendC::DisableDmaAtomic()", aliases=["AscendC::SetAtomicNone"]),
    Overload("asc_set_atomic_none()"),
    attributes=presets.COPY_STATE,
)
def end_atomic_mode() -> None:
    """Disable atomic mode, so that later copies overwrite global memory."""
    _get_atomic_state().combine = 0


_STORE_CONFIG_NOTE = (
    "The setting is kept for GetStoreAtomicConfig. It governs atomic scalar stores, which the manual gives no call for."
)


@instruction(
    Overload("AscendC::SetStoreAtomicConfig<AtomicDtype type, AtomicOp op>()"),
    fidelity=_STORE_CONFIG_NOTE,
    attributes=presets.COPY_STATE,
)
def set_store_config(type: AtomicDtype, op: AtomicOp) -> None:
    """Set the type and operation of atomic scalar stores."""
    _get_atomic_state().scalar_type, _get_atomic_state().scalar_operation = int(type), int(op)


# Hardware codes of the types and of the sum operation.
_CODED_TYPES = {
    1: AtomicDtype.ATOMIC_S32,
    4: AtomicDtype.ATOMIC_F16,
    5: AtomicDtype.ATOMIC_F32,
    7: AtomicDtype.ATOMIC_BF16,
    9: AtomicDtype.ATOMIC_S16,
    10: AtomicDtype.ATOMIC_S8,
}
_CODED_SUM = 2


@instruction(
    Overload("asc_set_store_atomic_config_v2(uint16_t type, uint16_t op)"),
    fidelity="This call and asc_get_store_atomic_config use different type codes, as in the manual.",
    attributes=presets.COPY_STATE,
)
def set_coded_store_config(type: Value, op: Value) -> None:
    """Set the type and operation of atomic scalar stores. An unassigned code disables them."""
    _get_atomic_state().scalar_type, _get_atomic_state().scalar_operation = (
        int(AtomicDtype.ATOMIC_NONE),
        int(AtomicOp.ATOMIC_SUM),
    )
    for code, atomic_type in _CODED_TYPES.items():
        with ir.if_then((type == code) & (op == _CODED_SUM)):
            _get_atomic_state().scalar_type = int(atomic_type)


@instruction(
    Overload("AscendC::GetStoreAtomicConfig(uint16_t& atomicType, uint16_t& atomicOp)"), attributes=presets.COPY_STATE
)
def get_store_config(atomicType: Reference, atomicOp: Reference) -> None:
    """Read the values that SetStoreAtomicConfig has set."""
    atomicType.write(_get_atomic_state().scalar_type.cast(ir.u16))
    atomicOp.write(_get_atomic_state().scalar_operation.cast(ir.u16))

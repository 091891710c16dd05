"""The contents of a register that is declared but not yet written."""

from ascsim import ir
from ascsim.formats.element_types import uint8_t
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Mask, Pointer, Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue
from ascsim.sanitizer.pipe_races import access_history
from ascsim.state import byte_mask, emit_context
from ascsim.state.layout.registers import UNINITIALIZED_BYTE, VL
from ascsim.state.layout.shadow_memory import DECLARED_ONLY, ORIGIN_CAUSE_SHIFT


def _make_uninitialized_value(size: int) -> ShadowedValue:
    origin = emit_context.get_call_site() | DECLARED_ONLY << ORIGIN_CAUSE_SHIFT
    return ShadowedValue(
        ir.const(ir.u8[size], UNINITIALIZED_BYTE), byte_mask.make_full_mask(), origin, ir.const(ir.u64, 0)
    )


@instruction(Overload("op::initialize_register(host<void> slot, uint32_t line)"), attributes=presets.REG_INTERNAL)
def declare_register(slot: Pointer, line: ir.Value) -> None:
    Register(slot.address, uint8_t).write(_make_uninitialized_value(VL))
    if emit_context.is_checking_enabled():
        access_history.declare_register(slot.address, line)


@instruction(Overload("op::initialize_mask(host<void> slot)"), attributes=presets.REG_INTERNAL)
def declare_mask(slot: Pointer) -> None:
    Mask(slot.address).write(_make_uninitialized_value(VL // 8))

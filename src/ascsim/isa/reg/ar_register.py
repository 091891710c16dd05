"""The AR register, in which Squeeze accumulates a byte count for the unaligned store that follows."""

import ctypes
from enum import IntEnum

from ascsim import ir
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.sanitizer.definedness.propagation import ShadowedValue
from ascsim.sanitizer.messages import undefined_data
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import byte_mask, emit_context, upcalls
from ascsim.state.api_references import SQUEEZE_TO_AR
from ascsim.state.core_instance import CoreInstance
from ascsim.state.fault_deduplication import report_once
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.ar_register import ArRegister
from ascsim.target.pipes import Pipe


@enumeration("AscendC::SpecialPurposeReg")
class SpecialPurposeReg(IntEnum):
    AR = 0


def reset_ar() -> None:
    ir.fill(ir.address_of(emit_context.get_core_state().ar_register), 0, ctypes.sizeof(ArRegister))


def record_squeeze(size: ir.Value, mask: ShadowedValue, lanes: int) -> None:
    ar = emit_context.get_core_state().ar_register
    ar.last, ar.total = size, ar.total + size
    if emit_context.is_checking_enabled():
        ar.site = ir.select(ar.pending_squeeze_count == 0, emit_context.get_call_site(), ar.site)
        ar.pending_squeeze_count += 1
        with ir.if_unlikely((mask.undefined & byte_mask.make_lane_lsb_mask(lanes)).any()):
            ar.origin = mask.origin


def consume_squeeze(*, advance: bool) -> tuple[ir.Value, ir.Value]:
    """Return the byte offset and size of the last Squeeze's result. Without `advance`, subtract it from AR."""
    ar = emit_context.get_core_state().ar_register
    if emit_context.is_checking_enabled():
        with ir.if_unlikely(ar.pending_squeeze_count != 1):
            report_once(_report_unpaired_squeeze, ar.pending_squeeze_count, ar.site)
        ar.pending_squeeze_count, ar.site = 0, emit_context.get_call_site()
    offset = ar.total - ar.last
    if not advance:
        ar.total = offset
    return offset, ar.last


def _report_unpaired_squeeze(core: CoreInstance, squeeze_count: int, site: int) -> None:
    subject = f"{squeeze_count} Squeezes have" if squeeze_count else "no Squeeze has"
    message = (
        f"{upcalls.get_instruction_name(core)} takes its length from AR, but {subject} updated AR since the last store"
    )
    related = (
        [(site, "the result of this Squeeze is never stored" if squeeze_count else "the last store")] if site else []
    )
    advice = t"the two must alternate: {SQUEEZE_TO_AR}, then one such store"
    core.record_fault(Fault(FindingCode.BAD_ARGUMENT, message, related=related, help=advice))


@instruction(
    Overload("Reg::ClearSpr<SpecialPurposeReg _spr>()", aliases=["AscendC::ClearSpr"]),
    Overload("asc_clear_ar_spr()"),
    fidelity="AR is zero when a block begins; the manual requires it to be cleared.",
    attributes=presets.REG_STATE,
)
def clear_ar() -> None:
    """Set AR to zero."""
    reset_ar()


@instruction(
    Overload("int64_t AscendC::GetSpr<SpecialPurposeReg _spr>()", aliases=["Reg::GetSpr"]),
    Overload("int64_t asc_get_squeeze_status()"),
    fidelity="Reading AR waits for the vector pipe. The manual's example sets a V_S flag first, but production "
    "operators do not, and then read the data that the VF stored.",
    attributes=presets.REG_STATE,
)
def read_ar() -> ir.Value:
    """Return the byte count that Squeeze has accumulated in AR."""
    ar = emit_context.get_core_state().ar_register
    vector_clocks.add_happens_before(Pipe.V, Pipe.S)
    if emit_context.is_checking_enabled():
        with ir.if_unlikely(ar.origin != 0):
            report_once(undefined_data.report_undefined_count, ar.origin)
    total: ir.Value = ar.total
    return total

"""Faults for bits of the control register that a kernel leaves changed."""

from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.control_register import COUNTER_MASK


def report_control_bit(core: CoreInstance, bit_index: int, value: int, site: int) -> None:
    if bit_index == COUNTER_MASK:
        message = "the kernel ends with the mask in counter mode, so the next kernel's masks would be read as counts"
        fault = Fault(FindingCode.LEAKED_STATE, message, site, help="call SetMaskNorm after the last use of the count")
    else:
        bit = (value >> bit_index) & 1
        message = f"the kernel ends with CTRL[{bit_index}] changed to {bit}, which may affect the next kernel"
        advice = "read the bit first, and restore it before the kernel ends"
        fault = Fault(FindingCode.LEAKED_STATE, message, site, help=advice, severity="warning")
    core.record_fault(fault)

"""Persistent copy modes: their reset, and the report of modes that a kernel leaves enabled."""

import ctypes

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.element_types import half
from ascsim.isa.common.dequantization_scale import store_half_scale
from ascsim.isa.dma import atomics, loop_mode
from ascsim.isa.dma.loop_mode import DataCopyMVType
from ascsim.isa.dma.loop_nest import to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine import control_register
from ascsim.state import emit_context
from ascsim.state.api_references import DISABLE_DMA_ATOMIC
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.control_register import FLOATS_OVERFLOW, RESET_VALUE
from ascsim.state.layout.dma import DmaState

_RESET_CALLS = {"atomic mode": DISABLE_DMA_ATOMIC, "loop mode": "ResetLoopModePara"}


def begin_block() -> None:
    ir.fill(ir.address_of(emit_context.get_core_state().dma), 0, ctypes.sizeof(DmaState))


def _report_leaked_mode(core: CoreInstance, site: int, mode: str) -> None:
    message = f"the kernel ends with {mode} still on, so the next kernel's copies would use it"
    core.record_fault(
        Fault(
            FindingCode.LEAKED_STATE, message, site, help=t"call {_RESET_CALLS[mode]} after the last copy that needs it"
        )
    )


def end_block() -> None:
    dma = emit_context.get_core_state().dma
    with ir.if_unlikely(dma.atomic.combine != 0):
        emit_context.emit_upcall(_report_leaked_mode, dma.atomic.set_site, "atomic mode")
    for type in DataCopyMVType:
        inner, outer = loop_mode.get_outer_loops(type)
        with ir.if_unlikely((to_u64(inner.iteration_count) != 1) | (to_u64(outer.iteration_count) != 1)):
            emit_context.emit_upcall(_report_leaked_mode, dma.loop_modes[int(type)].set_site, "loop mode")


@instruction(Overload("AscendC::InitSocState()"), Overload("asc_init()"), attributes=presets.COPY_STATE)
def init_state() -> None:
    """End atomic mode and loop mode, and reset the vector mask, the scale of SetDeqScale and all of CTRL but bit 48."""
    atomics.end_atomic_mode()
    for type in DataCopyMVType:
        loop_mode.reset_loop_mode(type)
    emit_context.get_core_state().vector.masked_off[0] = ir.const(ir.u64[2], 0)
    store_half_scale(arithmetic.make_constant(1, half))
    control_register.write_value((control_register.read_value() & (1 << FLOATS_OVERFLOW)) | RESET_VALUE)

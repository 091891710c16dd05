"""Stubs that replace cube code, and report it as `unsupported`."""

from typing import TYPE_CHECKING

from ascsim import ir
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.state.faults import make_unsupported_fault

if TYPE_CHECKING:
    from ascsim.state.core_instance import CoreInstance


def _raise_unsupported(core: CoreInstance, feature: int) -> None:
    raise make_unsupported_fault(feature)


@instruction(Overload("op::report_unsupported(host<void> feature)"), attributes=presets.SYSTEM_INTERNAL)
def report_unmodeled(feature: Pointer) -> None:
    emit_context.emit_fatal_upcall(_raise_unsupported, feature.address)


@instruction(Overload("op::cube_branch()"), attributes=presets.SYSTEM_INTERNAL)
def check_cube_branch() -> None:
    with ir.if_then(emit_context.get_core_state().launch.is_vector_only == 0):
        emit_context.abort_as_unsupported("cube code, which this kernel runs on its cube core")

"""Routines whose calls frontend/ir_passes/polling_loops.py inserts."""

from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.sync import serialization
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.layout.access_cursors import close_cursors


@instruction(Overload("op::begin_poll()"), attributes=presets.SYSTEM_INTERNAL)
def begin_poll() -> None:
    """Order the small reads of global memory up to `end_poll` after the other cores' writes to the same bytes."""
    close_cursors(get_core_state().shadow.access_cursors)
    get_core_state().raw.poll_depth += 1


@instruction(Overload("op::end_poll()"), attributes=presets.SYSTEM_INTERNAL)
def end_poll() -> None:
    get_core_state().raw.poll_depth -= 1


@instruction(Overload("op::serialize_blocks()"), attributes=presets.SYSTEM_INTERNAL)
def serialize_blocks() -> None:
    """Run the blocks of a kernel that polls in order, so that its findings do not depend on the thread count."""
    if is_checking_enabled():
        serialization.wait_for_earlier_blocks()

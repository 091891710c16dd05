"""A wait for other cores that blocks one pipe orders the other pipes only after they synchronize with that one."""

from ascsim import ir
from ascsim.sanitizer.pipe_races import access_descriptor, access_history, class_sets
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.layout.global_memory import AHEAD_OF_WAIT
from ascsim.target.pipes import Pipe


def clear_wait() -> None:
    get_core_state().gm.wait_epoch = 0


def record_wait(pipe: Pipe | ir.Value) -> None:
    """Give the wait an epoch in a class of `pipe`, as if it were an access. A wait on PIPE_S blocks all pipes."""
    if is_checking_enabled():
        gm, classes = get_core_state().gm, class_sets.get_pipe_classes(pipe)
        clear_wait()
        with ir.if_then((class_sets.make_pipe_value(pipe) != Pipe.S) & (classes != 0)):
            gm.wait_class = class_sets.get_first_class(classes).cast(ir.u32)
            gm.wait_epoch = access_history.advance_clock(gm.wait_class)


def get_access_flag(descriptor: ir.Value) -> ir.Value:
    """Return AHEAD_OF_WAIT if an access with `descriptor` is not ordered after the latest wait, and otherwise 0."""
    core, flag = get_core_state(), ir.LocalVariable(0, ir.u32)
    with ir.if_unlikely(core.gm.wait_epoch != 0):
        access_class, wait_class = access_descriptor.get_access_class(descriptor), core.gm.wait_class
        is_ahead = core.pipes.synchronized_clocks[access_class][wait_class] < core.gm.wait_epoch
        is_current = core.gm.wait_epoch <= core.shadow.clocks[wait_class]  # the clocks may have been reset
        flag.value = (is_ahead & is_current & (access_class != wait_class)).cast(ir.u32) * AHEAD_OF_WAIT
    return flag.value

"""Sets of access classes as bit masks, and run-time lookups in the tables of the core kind."""

from collections.abc import Callable

from ascsim import ir
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.pipe_order import CLOCK_WIDTH, CORE_KIND
from ascsim.target.access_classes import AccessClass, make_class_set
from ascsim.target.pipes import PIPES, Pipe

CLASS_SET_TYPE = ir.unsigned(CLOCK_WIDTH)


SCALAR_CLASSES = make_class_set(access_class for access_class in CORE_KIND.own_classes if access_class.is_scalar)


def is_in_class_set(access_class: ir.Value, class_set: ir.Value | int) -> ir.Value:
    return ((class_set >> access_class) & 1) != 0


def get_first_class(class_set: ir.Value) -> ir.Value:
    """Return the lowest class of `class_set` as a u32, or class 0 if the set is empty."""
    return ir.count_trailing_zeros(class_set).cast(ir.u32) % CLOCK_WIDTH


def find_later_classes(clock: ir.Value) -> ir.Value:
    """Return the set of classes whose current epoch is later than their component of the vector clock `clock`."""
    is_later: ir.Value = get_core_state().shadow.clocks.vector() > clock
    return is_later.bitcast(CLASS_SET_TYPE)


def make_pipe_value(pipe: Pipe | ir.Value) -> ir.Value:
    return pipe.cast(ir.u32) if isinstance(pipe, ir.Value) else ir.const(ir.u32, pipe)


def _look_up_pipe(pipe: Pipe | ir.Value, entry_type: ir.Type, get_entry: Callable[[Pipe], int]) -> ir.Value:
    """Return `get_entry(pipe)` for a run-time pipe number, or 0 if the number is not that of a pipe."""
    invalid_number = max(Pipe) + 1
    table = [get_entry(Pipe(number)) if number in Pipe else 0 for number in range(invalid_number + 1)]
    return ir.const(entry_type, table)[ir.minimum(make_pipe_value(pipe), invalid_number)]


def get_pipe_index(pipe: Pipe | ir.Value) -> ir.Value:
    """Return the position of `pipe` in PIPES, as a u32."""
    return _look_up_pipe(pipe, ir.u8, PIPES.index).cast(ir.u32)


def get_pipe_classes(pipe: Pipe | ir.Value) -> ir.Value:
    """Return the set of the classes of `pipe`, which is empty for a pipe that this kind of core lacks."""
    return _look_up_pipe(pipe, CLASS_SET_TYPE, lambda entry: make_class_set(CORE_KIND.get_pipe_classes(entry)))


def get_class_pipe(access_class: ir.Value) -> ir.Value:
    pipes = [AccessClass(number).pipe for number in range(max(CORE_KIND.access_classes) + 1)]
    return ir.const(ir.u32, pipes)[access_class]

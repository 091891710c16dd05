"""Access descriptors: what the race check needs to know about an access, packed into a u32.

From bit 0 up: the access class (8 bits), the set of classes that conflict with it in UB (one bit per component of a
vector clock), and three flags. Only this module knows that layout.
"""

from dataclasses import dataclass

from ascsim import ir
from ascsim.sanitizer.pipe_races import class_sets, deferred_races, vector_clocks
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.pipe_order import CLOCK_WIDTH, CORE_KIND
from ascsim.target.access_classes import AccessClass, make_class_set
from ascsim.target.memory_spaces import MemorySpace
from ascsim.target.pipes import Pipe

_CONFLICT_SET_SHIFT = 8
_AUTO_SYNC, _MAY_DEFER_RACES, _CONTINUES_LOAD = (1 << (_CONFLICT_SET_SHIFT + CLOCK_WIDTH + bit) for bit in range(3))
_UB_WRITING_CLASSES = make_class_set(CORE_KIND.get_writing_classes(MemorySpace.UB))


@dataclass(frozen=True)
class AccessKind:
    """The properties of an access that are known when a routine is generated."""

    access_class: AccessClass
    in_vf: bool = False  # outside a VF, the V pipe keeps its own accesses in order
    auto_sync: bool = False  # the vendor's compiler would insert the flags that the access needs
    continues: bool = False  # the access is the second register of one load

    @classmethod
    def from_pipe(cls, pipe: Pipe, write: bool, *, in_vf: bool = False, auto_sync: bool = False) -> AccessKind:
        """Return the kind of a read or write by `pipe`. A copy has one class for its source and its destination."""
        classes = CORE_KIND.get_pipe_classes(pipe)
        matching = (access_class for access_class in classes if access_class.writes_to(MemorySpace.UB) == write)
        return cls(next(matching, classes[0]), in_vf, auto_sync)

    @property
    def conflicting_classes(self) -> list[AccessClass]:
        return CORE_KIND.get_conflicting_classes(self.access_class, MemorySpace.UB, in_vf=self.in_vf)

    @property
    def descriptor_bits(self) -> int:
        flags = (_AUTO_SYNC * self.auto_sync) | (_CONTINUES_LOAD * self.continues)
        return self.access_class | (make_class_set(self.conflicting_classes) << _CONFLICT_SET_SHIFT) | flags


def get_access_class(descriptor: ir.Value) -> ir.Value:
    return descriptor % CLOCK_WIDTH


def is_ub_write(descriptor: ir.Value) -> ir.Value:
    return class_sets.is_in_class_set(get_access_class(descriptor), _UB_WRITING_CLASSES)


def continues_load(descriptor: ir.Value) -> ir.Value:
    return (descriptor & _CONTINUES_LOAD) != 0


def may_defer_races(descriptor: ir.Value) -> ir.Value:
    return (descriptor & _MAY_DEFER_RACES) != 0


def is_auto_synchronized(descriptor: ir.Value) -> ir.Value:
    is_enabled: ir.Value = get_core_state().pipes.auto_sync != 0
    return is_enabled & ((descriptor & _AUTO_SYNC) != 0)


def allow_deferred_races(descriptor: ir.Value, address: ir.Value) -> ir.Value:
    """Return `descriptor` with deferred races enabled, for an access that starts at `address`.

    They stay disabled for calls from Python, because the caller can inspect every lane.
    """
    deferred_races.record_access_start(address)
    return ir.select(get_core_state().request.python_site == 0, descriptor | _MAY_DEFER_RACES, descriptor)


def emit_auto_sync(access_class: ir.Value) -> None:
    """Make the scalar unit wait for the pipe of `access_class`, as the flags inserted by auto sync do."""
    vector_clocks.add_happens_before(class_sets.get_class_pipe(access_class), Pipe.S)


def remove_conflicting_class(descriptor: ir.Value, access_class: AccessClass) -> ir.Value:
    return descriptor & ~(make_class_set([access_class]) << _CONFLICT_SET_SHIFT)


def get_unordered_classes(descriptor: ir.Value) -> ir.Value:
    """Return the set (u32) of conflicting classes that have any access that does not happen before this one."""
    later_classes = class_sets.find_later_classes(
        get_core_state().pipes.synchronized_clocks[get_access_class(descriptor)].vector()
    )
    return later_classes.cast(ir.u32) & (descriptor >> _CONFLICT_SET_SHIFT)

"""Access classes: the kinds of memory access that can be reordered with respect to each other.

A class is to the race detector what a thread is to ThreadSanitizer: it has one component in each vector clock.
"""

import enum
from collections.abc import Iterable, Set
from typing import NamedTuple

from ascsim.target.memory_spaces import MemorySpace
from ascsim.target.pipes import Pipe


class AccessClass(enum.IntEnum):
    """The value is the index in a vector clock. The vector core's classes come first, to keep its clocks narrow."""

    SCALAR_LOAD = 0
    SCALAR_STORE = 1
    VEC_LOAD = 2
    VEC_STORE = 3
    COPY_OUT = 4
    COPY_IN = 5
    VF_SCALAR_LOAD = 6  # this and the next also stand for SIMT threads
    VF_SCALAR_STORE = 7
    L1_COPY_IN = 8
    CUBE_LOAD = 9
    MMAD = 10
    FIXPIPE = 11
    FIXPIPE_PARAMETER_LOAD = 12

    @property
    def pipe(self) -> Pipe:
        return _DEFINITIONS[self].pipe

    @property
    def is_scalar(self) -> bool:
        return _DEFINITIONS[self].is_scalar

    def accesses(self, space: MemorySpace) -> bool:
        return space in _DEFINITIONS[self].read_spaces or self.writes_to(space)

    def writes_to(self, space: MemorySpace) -> bool:
        return space in _DEFINITIONS[self].written_spaces

    def is_ordered_with(self, other: AccessClass, *, in_vf: bool = False) -> bool:
        """Return whether the hardware keeps accesses of both classes in program order, without synchronization."""
        if self.pipe is not other.pipe:
            return False
        return (self.is_scalar and other.is_scalar) or (self.pipe is Pipe.V and not in_vf)


def make_class_set(classes: Iterable[AccessClass]) -> int:
    """Return a bit mask with the bit of each class in `classes` set."""
    return sum(1 << access_class for access_class in classes)


class _Definition(NamedTuple):
    pipe: Pipe
    read_spaces: Set[MemorySpace] = frozenset()
    written_spaces: Set[MemorySpace] = frozenset()
    is_scalar: bool = False


_GM, _UB, _L1, _L0A, _L0B, _L0C, _BIAS, _FIXBUF = MemorySpace

_DEFINITIONS = {
    AccessClass.SCALAR_LOAD: _Definition(Pipe.S, read_spaces={_GM, _UB}, is_scalar=True),
    AccessClass.SCALAR_STORE: _Definition(Pipe.S, written_spaces={_GM, _UB}, is_scalar=True),
    AccessClass.VEC_LOAD: _Definition(Pipe.V, read_spaces={_UB}),
    AccessClass.VEC_STORE: _Definition(Pipe.V, written_spaces={_UB}),
    AccessClass.COPY_OUT: _Definition(Pipe.MTE3, read_spaces={_UB}, written_spaces={_GM, _L1}),
    AccessClass.COPY_IN: _Definition(Pipe.MTE2, read_spaces={_GM}, written_spaces={_UB}),
    AccessClass.VF_SCALAR_LOAD: _Definition(Pipe.V, read_spaces={_GM, _UB}, is_scalar=True),
    AccessClass.VF_SCALAR_STORE: _Definition(Pipe.V, written_spaces={_GM, _UB}, is_scalar=True),
    AccessClass.L1_COPY_IN: _Definition(Pipe.MTE2, read_spaces={_GM}, written_spaces={_L1}),
    AccessClass.CUBE_LOAD: _Definition(Pipe.MTE1, read_spaces={_L1}, written_spaces={_L0A, _L0B, _BIAS}),
    AccessClass.MMAD: _Definition(Pipe.M, read_spaces={_L0A, _L0B, _L0C, _BIAS}, written_spaces={_L0C}),
    AccessClass.FIXPIPE: _Definition(Pipe.FIX, read_spaces={_L0C, _FIXBUF}, written_spaces={_GM, _L1, _UB}),
    AccessClass.FIXPIPE_PARAMETER_LOAD: _Definition(Pipe.FIX, read_spaces={_L1}, written_spaces={_FIXBUF}),
}

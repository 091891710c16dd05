"""The tables that derive from each core kind match the synchronization rules of the hardware."""

import itertools

import pytest

from ascsim.target.access_classes import AccessClass
from ascsim.target.core_kinds import CUBE_CORE, VECTOR_CORE
from ascsim.target.memory_spaces import LOCAL_MEMORIES, MemorySpace
from ascsim.target.pipes import Pipe

MIXED_VECTOR_CORE, MIXED_CUBE_CORE = VECTOR_CORE.pair_with(CUBE_CORE), CUBE_CORE.pair_with(VECTOR_CORE)
CORE_KINDS = VECTOR_CORE, CUBE_CORE, MIXED_VECTOR_CORE, MIXED_CUBE_CORE


def test_clock_has_a_component_for_each_class():
    assert [kind.clock_width for kind in CORE_KINDS] == [8, 16, 16, 16]
    assert all(max(kind.access_classes) < kind.clock_width for kind in CORE_KINDS)


def test_each_local_memory_belongs_to_one_core_kind():
    assert sorted(VECTOR_CORE.local_spaces + CUBE_CORE.local_spaces) == sorted(LOCAL_MEMORIES)


def test_mixed_launch_adds_remote_writers():
    assert MIXED_VECTOR_CORE.remote_classes == (AccessClass.FIXPIPE,)
    assert MIXED_CUBE_CORE.remote_classes == (AccessClass.COPY_OUT,)
    assert MIXED_VECTOR_CORE.get_pipe_classes(Pipe.FIX) == []


@pytest.mark.parametrize(
    ("kind", "access_class", "space", "in_vf", "expected"),
    [
        (VECTOR_CORE, "VEC_LOAD", "UB", False, "SCALAR_STORE COPY_IN"),
        (VECTOR_CORE, "VEC_LOAD", "UB", True, "SCALAR_STORE VEC_STORE COPY_IN VF_SCALAR_STORE"),
        (VECTOR_CORE, "SCALAR_LOAD", "UB", False, "VEC_STORE COPY_IN VF_SCALAR_STORE"),
        (VECTOR_CORE, "COPY_IN", "GM", False, "SCALAR_STORE COPY_OUT VF_SCALAR_STORE"),
        (MIXED_VECTOR_CORE, "VEC_LOAD", "UB", False, "SCALAR_STORE COPY_IN FIXPIPE"),
        (CUBE_CORE, "MMAD", "L0A", False, "CUBE_LOAD"),
        (CUBE_CORE, "MMAD", "L0C", False, "MMAD FIXPIPE"),
        (MIXED_CUBE_CORE, "CUBE_LOAD", "L1", False, "L1_COPY_IN FIXPIPE COPY_OUT"),
    ],
)
def test_conflicting_classes(kind, access_class, space, in_vf, expected):
    actual = kind.get_conflicting_classes(AccessClass[access_class], MemorySpace[space], in_vf=in_vf)
    assert [other.name for other in actual] == expected.split()


@pytest.mark.parametrize("kind", CORE_KINDS)
def test_conflicts_are_symmetric(kind):
    for space, in_vf in itertools.product((MemorySpace.GM, *kind.local_spaces), (False, True)):
        pairs = {
            (access_class, other)
            for access_class in kind.get_accessing_classes(space)
            for other in kind.get_conflicting_classes(access_class, space, in_vf=in_vf)
        }
        assert pairs == {pair[::-1] for pair in pairs}

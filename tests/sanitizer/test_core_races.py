"""The overlap search agrees with a byte-by-byte comparison of every pair of ranges."""

import itertools
import random

import numpy as np
import pytest

from ascsim import ir
from ascsim.codegen.routines import get_routine_store
from ascsim.ir.jit import JitLinker
from ascsim.sanitizer.core_races import disjointness
from ascsim.sanitizer.core_races.detector import are_disjoint_fast
from ascsim.sanitizer.core_races.happens_before import HappensBeforeGraph
from ascsim.sanitizer.core_races.overlap_search import RANGE_DTYPE, filter_overlapping_writes, find_conflicting_pairs
from ascsim.state import emit_context
from ascsim.state.codegen_options import CodegenOptions
from ascsim.state.layout.global_memory import ATOMIC, WRITES


def make_random_ranges(rng):
    ranges, period = np.zeros(rng.randrange(1, 9), RANGE_DTYPE), rng.choice([16, 24])
    for time, access_range in enumerate(ranges):
        access_range["begin"], access_range["size"], access_range["count"] = (
            4096 + rng.randrange(200),
            rng.randrange(1, 9),
            rng.randrange(1, 5),
        )
        access_range["stride"] = (
            access_range["size"] if access_range["count"] == 1 else rng.choice([period, period, access_range["size"]])
        )
        access_range["block"], access_range["first"] = rng.randrange(3), time
        access_range["kind"] = rng.choice([0, 0, WRITES, WRITES | ATOMIC])
    return ranges


def get_byte_set(access_range):
    return {
        access_range["begin"] + row * access_range["stride"] + byte
        for row in range(access_range["count"])
        for byte in range(access_range["size"])
    }


@pytest.fixture
def log_test():
    """Yield the address of the native disjointness test."""

    def emit_body(*arguments):
        emit_context.begin_routine(arguments[0], "test", from_python=False)
        disjointness.check_logs(arguments[-1])

    unit, linker = ir.CompilationUnit("log_test", (ir.u64,) * 4, None, emit_body), JitLinker()
    yield linker.link_symbol(unit.name, get_routine_store(CodegenOptions()).get_object_files(unit.name, lambda: unit))


def test_overlap_search_finds_exactly_the_conflicting_pairs(log_test):
    rng, outcomes = random.Random(0), set()
    for _ in range(600):
        ranges = make_random_ranges(rng)
        expected = {
            (a, b): get_byte_set(first) & get_byte_set(second)
            for (a, first), (b, second) in itertools.combinations(enumerate(ranges), 2)
            if first["block"] != second["block"]
            and (first["kind"] | second["kind"]) & WRITES
            and not first["kind"] & second["kind"] & ATOMIC
            and get_byte_set(first) & get_byte_set(second)
        }
        actual, is_disjoint = find_conflicting_pairs(ranges), are_disjoint_fast([ranges.tobytes()], log_test)
        assert actual.keys() == expected.keys()
        assert all(set(range(*actual[pair])) <= expected[pair] for pair in actual)
        assert not (is_disjoint and expected)
        assert len(find_conflicting_pairs(filter_overlapping_writes([ranges.tobytes()]))) == len(expected)
        outcomes.add((is_disjoint, bool(expected)))
    assert len(outcomes) == 3


@pytest.mark.parametrize("seed", range(20))
def test_happens_before_is_the_transitive_closure(seed):
    rng, graph = random.Random(seed), HappensBeforeGraph()
    times = list(itertools.product(range(4), range(5)))
    reaches = np.array([[a[0] == b[0] and a[1] <= b[1] for b in times] for a in times])
    for _ in range(6):
        earlier, later = rng.sample(range(len(times)), 2)
        graph.add_edge(times[earlier], times[later])
        reaches[earlier, later] = True
    for middle in range(len(times)):
        reaches |= np.outer(reaches[:, middle], reaches[middle])
    for (a, earlier), (b, later) in itertools.product(enumerate(times), repeat=2):
        assert earlier[0] == later[0] or graph.precedes(earlier, later) == reaches[a, b]

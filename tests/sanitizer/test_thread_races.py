"""The race check between SIMT threads, against a comparison of all pairs of accesses in random programs."""

import itertools
import random
from pathlib import Path

import numpy as np
import pytest
from support.finding_capture import capture_findings

import ascsim

READ, WRITE, ATOMIC = 1, 2, 3
PHASE_COUNT, THREAD_COUNT, STEP_COUNT, BYTE_COUNT = 3, 70, 3, 288
ACTIVE_THREADS = (0, 1, 33, 69)


@pytest.fixture(scope="module")
def kernel():
    return ascsim.load(Path(__file__).with_name("thread_programs.asc"), enable_simt=True).interpret


def generate_program(generator):
    """Return (kind, size, offset) by phase, thread and step. The accesses lie on both sides of a shadow page's end."""
    program = np.zeros((PHASE_COUNT, THREAD_COUNT, STEP_COUNT, 3), np.int32)
    for phase in program:
        weights = generator.choice([(1, 1, 1), (8, 1, 0), (1, 1, 12)])
        for _ in range(generator.randint(1, 6)):
            (kind,) = generator.choices((READ, WRITE, ATOMIC), weights)
            size = 4 if kind == ATOMIC else generator.choice((1, 2, 4, 8))
            step = phase[generator.choice(ACTIVE_THREADS), generator.randrange(STEP_COUNT)]
            step[:] = kind, size, generator.randrange(248, 264, size)
    return program


def has_race(phase):
    accesses = [(thread, *step) for thread in ACTIVE_THREADS for step in phase[thread].tolist() if step[0]]
    return any(
        thread != other_thread
        and (kind == WRITE or kind != other_kind)
        and max(offset, other_offset) < min(offset + size, other_offset + other_size)
        for (thread, kind, size, offset), (
            other_thread,
            other_kind,
            other_size,
            other_offset,
        ) in itertools.combinations(accesses, 2)
    )


@pytest.mark.parametrize("uses_ub", [False, True], ids=["gm", "ub"])
def test_race_is_reported_exactly_if_the_model_has_one(kernel, uses_ub):
    race_count = 0
    for seed in range(400):
        program = generate_program(random.Random(seed))
        memory, sinks = np.zeros(BYTE_COUNT, np.uint8), np.zeros(THREAD_COUNT, np.uint8)
        findings = capture_findings(
            kernel[1, THREAD_COUNT], program.view(np.uint8), PHASE_COUNT, memory, uses_ub, sinks
        )
        is_racy = any(map(has_race, program))
        assert {finding.code for finding in findings} == ({"thread-race"} if is_racy else set()), seed
        race_count += is_racy
    assert 100 < race_count < 300

"""The checks of the data cache agree with a model that has real caches, and waits order only their own pipe."""

import random
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support.finding_capture import capture_findings
from support.line_markers import find_marked_line

import ascsim
from ascsim.sanitizer.core_races import analysis, detector, overlap_search

SOURCE = Path(__file__).with_name("cache_programs.asc")
LOAD, STORE, STORE_PAST_CACHE, COPY_IN, COPY_OUT, FLUSH_LINE, FLUSH_ALL, BARRIER, FLAG = range(9)
WRITES = {STORE, STORE_PAST_CACHE, COPY_OUT}
LINE_LENGTH, DATA_LENGTH, CORE_COUNT = 16, 32, 3


@pytest.fixture(scope="module")
def module():
    return ascsim.load(SOURCE)


def list_codes(function, *arguments):
    return [finding.code for finding in capture_findings(function, *arguments)]


def is_incoherent(steps):
    """Run `steps` in order with write-back caches. Return whether a read or a write-back has an outdated value.

    Return None if only an early eviction would have that effect.
    """
    memory, latest = [0] * DATA_LENGTH, [0] * DATA_LENGTH
    caches, dirty_lines = [{} for _ in range(CORE_COUNT)], set()

    def flush_line(core, line):
        values, addresses = caches[core].pop(line, None), slice(line * LINE_LENGTH, (line + 1) * LINE_LENGTH)
        if (core, line) not in dirty_lines:
            return False
        dirty_lines.remove((core, line))
        memory[addresses] = values
        return values != latest[addresses]

    verdict, ending = False, [(core, FLUSH_ALL, 0) for core in range(CORE_COUNT)]
    for value, (core, operation, index) in enumerate([*steps, *ending], 1):
        line, offset = divmod(index, LINE_LENGTH)
        if operation in (LOAD, STORE):
            values = caches[core].setdefault(line, memory[line * LINE_LENGTH :][:LINE_LENGTH])
        if operation == STORE:
            values[offset] = latest[index] = value
            dirty_lines.add((core, line))
        elif operation in WRITES:
            memory[index] = latest[index] = value
            verdict = None if line in {line for _, line in dirty_lines} else verdict
        elif operation in (LOAD, COPY_IN) and (values[offset] if operation == LOAD else memory[index]) != latest[index]:
            return True
        flushed = {FLUSH_LINE: [line], FLUSH_ALL: list(caches[core])}.get(operation, [])
        if any(flush_line(core, line) for line in flushed):
            return True
    return verdict


def make_step(rng, core):
    operation = rng.choice([LOAD, LOAD, STORE, STORE, STORE_PAST_CACHE, COPY_IN, COPY_OUT, FLUSH_LINE, FLUSH_ALL])
    return core, operation, rng.choice([0, 1, 15, 16])


def run_steps(module, steps, misalignment=0):
    data = np.zeros(DATA_LENGTH + misalignment, np.int32)[misalignment:]
    return set(list_codes(module.interpret[CORE_COUNT], data, np.array(steps, np.int32), len(steps)))


def test_random_ordered_programs(module):
    """One core is active between two synchronizations, so there is no race."""
    rng, outcomes = random.Random(0), []
    for _ in range(400):
        steps = []
        for _ in range(rng.randrange(1, 5)):
            core = rng.randrange(CORE_COUNT)
            steps += [*(make_step(rng, core) for _ in range(rng.randrange(1, 4))), (0, rng.choice([BARRIER, FLAG]), 0)]
        outcomes.append(is_incoherent(steps))
        codes = run_steps(module, steps, rng.randrange(16))
        assert outcomes[-1] is None or codes == ({"stale-cache"} if outcomes[-1] else set()), steps
    assert min(outcomes.count(True), outcomes.count(False)) > 80


def test_random_unordered_accesses(module):
    rng = random.Random(1)
    for _ in range(150):
        steps = [make_step(rng, core) for core in range(CORE_COUNT)]
        accesses = [step for step in steps if step[1] < FLUSH_LINE]
        has_race = any(
            index == other_index or (operation == STORE and other in WRITES and index // 16 == other_index // 16)
            for core, operation, index in accesses
            for other_core, other, other_index in accesses
            if core != other_core and operation in WRITES
        )
        assert run_steps(module, steps, rng.randrange(16)) == ({"core-race"} if has_race else set()), steps


@pytest.mark.parametrize("cleans_flag_line", [False, True])
def test_store_must_be_cleaned_before_a_polled_flag(module, cleans_flag_line):
    assert list_codes(module.publish[2], np.zeros(48, np.int32), True, cleans_flag_line) == []
    (finding,) = capture_findings(module.publish[2], np.zeros(48, np.int32), False, cleans_flag_line)
    assert (finding.code, finding.line) == ("stale-cache", find_marked_line(SOURCE, "published store"))


def test_stale_line_is_found_after_the_logs_are_pruned(module, monkeypatch):
    monkeypatch.setattr(detector, "_MIN_PRUNED_BYTES", 512)
    (finding,) = capture_findings(module.read_late[2], np.zeros(48, np.int32), 20)
    assert (finding.code, finding.line) == ("stale-cache", find_marked_line(SOURCE, "late read"))


@pytest.mark.parametrize("uses_barrier", [False, True])
def test_wait_orders_only_its_pipe(module, uses_barrier):
    assert list_codes(module.exchange_slots[2], np.zeros(16, np.int32), True, uses_barrier, 1, -1) == []
    (finding,) = capture_findings(module.exchange_slots[2], np.zeros(16, np.int32), False, uses_barrier, 1, -1)
    assert finding.code == "core-race"
    assert "wait on the pipe" in finding.help


@pytest.mark.parametrize(("unordered_round", "expected"), [(-1, []), (190, ["core-race"])])
def test_slot_that_is_reused_for_many_rounds_is_checked_in_full(module, unordered_round, expected):
    assert 200 * 200 > overlap_search.MAX_CONFLICT_PAIRS == analysis.MAX_CONFLICT_PAIRS
    assert list_codes(module.exchange_slots[2], np.zeros(16, np.int32), True, False, 200, unordered_round) == expected


@pytest.mark.parametrize("bypasses", [False, True])
def test_random_scalar_stores_are_checked_in_little_memory(module, bypasses):
    count, rng = 1 << 18, np.random.default_rng(0)
    halves = [rng.permutation(count), count + rng.permutation(count)]
    indices = (rng.permutation(2 * count) if bypasses else np.concatenate(halves)).astype(np.int32)
    data = np.zeros(2 * count, np.int32)
    assert list_codes(module.scatter[2], data, indices, count, bypasses) == []
    indices[-9000] = indices[count // 2]
    assert list_codes(module.scatter[2], data, indices, count, bypasses) == ["core-race"]
    tracemalloc.start()
    list_codes(module.scatter[2], data, indices, count, bypasses)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 << 20  # a log of each store would take 16 MiB, and its analysis many times that


@pytest.mark.parametrize(("cleans_first", "expected"), [(True, []), (False, ["stale-cache"])])
def test_invalidating_a_dirty_line_is_reported(module, cleans_first, expected):
    assert list_codes(module.invalidate_after_store[1], np.zeros(16, np.int32), cleans_first) == expected

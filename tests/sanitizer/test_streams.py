"""Order between streams and the host, in programs and against a model that compares all pairs of operations."""

import random
import re
from pathlib import Path

import pytest
from support.cli_runner import ascsim, assert_success, read_findings, run_command
from support.line_markers import find_marked_line

from ascsim.report import code_docs
from ascsim.sanitizer.streams.operations import Extent, StreamOperation
from ascsim.sanitizer.streams.stream_order import StreamOrder
from ascsim.state.layout.global_memory import ATOMIC, WRITES

SOURCE = Path(__file__).with_name("streams.asc")
CASES = {
    **{name: ("stream-race", name) for name in ("event", "halves", "free", "pinned_read", "pinned_write")},
    "barriers": ("deadlock", "barriers"),
    "unwritten": ("undefined-data", "reads device memory"),
    "unwritten_output": ("undefined-data", "unwritten_output"),
    "soft_barrier": ("undefined-data", "soft_barrier"),
    "tiling": ("gm-bounds", "reads tiling"),
}


@pytest.fixture(scope="module")
def run_case(tmp_path_factory):
    directory = tmp_path_factory.mktemp("streams")
    (diff,) = re.findall(r"```diff\n(.*?)```", code_docs.read_page("stream-race"), re.DOTALL)
    for name, sign in (("failing", "-"), ("fixed", "+")):
        (directory / f"{name}.h").write_text(
            "\n".join(line[1:] for line in diff.splitlines() if line[0] in (" ", sign))
        )
    assert_success(ascsim("cc", SOURCE, "-I", directory, "-o", directory / "streams"))

    def run(*arguments):
        process = run_command(directory / "streams", *arguments, ASCSIM_OPTIONS=f"--report {directory / 'r.json'}")
        return process.returncode, read_findings(directory / "r.json")

    return run


@pytest.mark.parametrize("name", CASES)
def test_mistake_gives_one_finding_and_its_fix_none(run_case, name):
    (finding,), (code, mark) = run_case(name)[1], CASES[name]
    assert (finding["code"], finding["line"]) == (code, find_marked_line(SOURCE, mark))
    assert run_case(name, "fixed") == (0, [])


def test_example_of_the_page(run_case):
    (finding,) = run_case("page")[1]
    assert (finding["code"], finding["line"]) == ("stream-race", find_marked_line(Path(finding["file"]), "reported"))
    assert run_case("page", "fixed") == (0, [])


def make_random_extent(rng):
    size, row_count = rng.randrange(1, 6), rng.choice([1, 1, 3])
    stride = rng.choice([8, 12]) * (row_count > 1)
    return Extent(0, rng.choice([0, 0, WRITES, WRITES | ATOMIC]), stride, row_count, rng.randrange(80), size)


def is_conflicting(first, second):
    first_bytes, second_bytes = (
        {each.begin + row * each.stride + byte for row in range(each.row_count) for byte in range(each.size)}
        for each in (first, second)
    )
    return bool(
        (first.kind | second.kind) & WRITES and not first.kind & second.kind & ATOMIC and first_bytes & second_bytes
    )


def test_random_programs():
    rng, streams, events, race_count = random.Random(0), [0, 1, 2], [10, 11], 0
    for _ in range(300):
        order, extents = StreamOrder(), []
        predecessors = {handle: set() for handle in [None, *streams, *events]}
        for _ in range(25):
            action, stream, event = rng.randrange(8), rng.choice(streams), rng.choice(events)
            if action == 0:
                order.record_event(event, stream)
                predecessors[event] = set(predecessors[stream])
            elif action == 1:
                order.wait_for_event(stream, event)
                predecessors[stream] |= predecessors[event]
            elif action == 2:
                order.synchronize(handle := rng.choice([None, stream, event]))
                predecessors[None] |= set(range(len(extents))) if handle is None else predecessors[handle]
            else:
                stream, extent = None if action == 3 else stream, make_random_extent(rng)
                unordered = set(range(len(extents))) - predecessors[stream] - predecessors[None]
                has_race = any(is_conflicting(extent, extents[index]) for index in unordered)
                assert bool(order.submit(stream, StreamOperation("a copy", 0, [extent]), str)) == has_race
                if has_race:
                    race_count += 1
                    break
                predecessors[stream].add(len(extents))
                extents.append(extent)
    assert 50 < race_count < 290

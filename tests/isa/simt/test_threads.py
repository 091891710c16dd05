"""Thread indices, warp collectives, atomics and fences, and the findings of SIMT code."""

from pathlib import Path

import numpy as np
import pytest
from support.finding_capture import capture_findings, make_ramp_and_output
from support.line_markers import find_marked_line

import ascsim
from ascsim.runtime.execution import spin_detection

KERNELS, HYBRID = Path(__file__).with_name("threads.asc"), Path(__file__).with_name("hybrid.asc")


@pytest.fixture(scope="module")
def checked():
    return ascsim.load(KERNELS, enable_simt=True)


@pytest.fixture(scope="module", params=[True, False], ids=["checked", "unchecked"])
def module(request):
    return ascsim.load(KERNELS, enable_simt=True, check=request.param)


def test_indices_have_three_dimensions(module):
    out = np.zeros((12, 60), np.uint32)
    module.write_indices[(2, 3, 2), (5, 4, 3)](out)
    np.testing.assert_array_equal(out, np.add.outer(np.arange(12) * 1000, np.arange(60)))


def test_diverged_lanes_reconverge(module):
    out, thread = np.zeros(64, np.int32), np.arange(64)
    module.reconverge[1, 64](out)
    np.testing.assert_array_equal(out, 3 * 32 + thread % 2 * 3 * 1600 + (thread < 8) * 80000)


def test_shuffles_votes_and_reductions(module):
    out, lane = np.zeros((10, 32), np.int32), np.arange(32)
    module.exchange[1, 32](out)
    expected = (
        *(lane // 8 * 8 + 3, lane - 2 * (lane % 8 >= 2), lane + 2 * (lane % 8 < 6), np.where(lane & 8, lane ^ 9, lane)),
        *(0, 1, 0x49249249, 496, 31, (1 << lane) - 1),
    )
    np.testing.assert_array_equal(out, np.broadcast_arrays(*expected))


def test_atomics_in_ub_and_global_memory(module):
    out, total = np.zeros(5, np.uint32), np.zeros(1, np.float16)
    module.update[3, 100](out, total)
    assert (out.tolist(), total[0]) == ([99, 5, *[100 % 7] * 3], 300)


@pytest.mark.parametrize("block_count", [1, 2])
def test_polling_threads_yield_to_later_threads_and_blocks(module, block_count):
    values = np.zeros(block_count * 40, np.int32)
    module.pass_down[block_count, 40](values, np.zeros(values.size, np.uint32), True)
    assert values.tolist() == list(range(values.size, 0, -1))


def test_flag_without_fence_races(checked):
    findings = capture_findings(checked.pass_down[1, 40], np.zeros(40, np.int32), np.zeros(40, np.uint32), False)
    assert {finding.code for finding in findings} == {"thread-race"}


def test_barriers_outnumber_the_clock(checked):
    out = np.arange(7, dtype=np.uint32)
    checked.rotate[1, 7](out, 1500)
    np.testing.assert_array_equal(out, np.roll(np.arange(7), -1500))


@pytest.mark.parametrize(
    ("fault", "configuration", "code", "mark"),
    [
        (1, (1, 32), "buffer-overrun", "overrun"),
        (2, (1, 32), "undefined-data", "unwritten"),
        (3, (2, 32), "core-race", "blocks"),
        (4, (1, 32), "thread-race", "stores"),
        (6, (1, 32), "ub-bounds", "dynamic"),
        (6, (1, 32, 64), "buffer-overrun", "dynamic"),
        (7, (1, 32), "bad-argument", "width"),
        (8, (1, 32), "bad-argument", "wide"),
        (9, (1, 32), "misaligned", "vector"),
        (10, (1, 32), "gm-bounds", "end"),
        (11, (1, 32), "undefined-data", "inactive"),
        (12, (1, 32), "divergent-barrier", "loop"),
        (14, (1, 32), "undefined-data", "returned"),
    ],
)
def test_fault_is_reported_at_its_line(checked, fault, configuration, code, mark):
    (finding,) = capture_findings(checked.faulty[configuration], np.zeros(32, np.float32), fault)
    assert (finding.code, finding.line) == (code, find_marked_line(KERNELS, mark))


def test_bounds_are_checked_without_checks():
    kernel = ascsim.load(KERNELS, enable_simt=True, check=False).faulty
    assert [finding.code for finding in capture_findings(kernel[1, 32], np.zeros(32, np.float32), 10)] == ["gm-bounds"]


def test_unused_result_from_an_inactive_lane_is_not_reported(checked):
    x = np.zeros(32, np.float32)
    checked.faulty[1, 32](x, 13)
    assert x[0] == 20


def test_endless_polling_is_a_deadlock(checked, monkeypatch):
    monkeypatch.setattr(spin_detection, "POLLING_TIMEOUT_SECONDS", 0.1)
    (finding,) = capture_findings(checked.faulty[1, 40], np.zeros(1, np.float32), 15)
    assert (finding.code, finding.line) == ("deadlock", find_marked_line(KERNELS, "endless"))


def test_equal_stores_do_not_race(checked):
    assert capture_findings(checked.faulty[1, 64], np.zeros(1, np.float32), 5) == []


@pytest.mark.parametrize(("configuration", "code"), [((1, 1025), "bad-argument"), ((1, 1, 216 << 10), "ub-exhausted")])
def test_launch_limits(checked, configuration, code):
    (finding,) = capture_findings(checked.faulty[configuration], np.zeros(1, np.float32), 0)
    assert (finding.code, finding.file) == (code, str(KERNELS))


@pytest.mark.parametrize("configuration", [1, (1, 0), (1, (64, 64)), ((1, 1, 1, 1), 1)])
def test_invalid_shape_is_rejected(checked, configuration):
    with pytest.raises((TypeError, ValueError), match=r"grid|block"):
        checked.faulty[configuration]


@pytest.mark.parametrize(
    ("fault", "code", "mark"),
    [(1, "pipe-race", "thread"), (2, "bad-argument", "call"), (3, "pipe-race", "copy"), (4, "bad-argument", "local")],
)
def test_fault_of_a_simt_vf(fault, code, mark):
    (finding,) = capture_findings(ascsim.load(HYBRID).reverse_tile[1], *make_ramp_and_output(64), fault)
    assert (finding.code, finding.line) == (code, find_marked_line(HYBRID, mark))


def test_profile_and_trace_show_the_call(tmp_path):
    module, (x, y) = ascsim.load(HYBRID, profile=True, trace=tmp_path / "trace.html"), make_ramp_and_output(64)
    module.reverse_tile[1](x, y, 0)
    np.testing.assert_array_equal(y, x[::-1])
    (counts,) = (counts for counts in module.profile.lines if counts.line == find_marked_line(HYBRID, "call"))
    assert (counts.executed, counts.ub_read, counts.gm_written) == (1, 256, 256)
    assert (tmp_path / "trace.html").exists()

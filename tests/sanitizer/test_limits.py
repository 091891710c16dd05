"""Past a capacity of the checker, a mistake is still reported or a warning names the limit."""

from pathlib import Path

import numpy as np
import pytest
from support.finding_capture import capture_findings

import ascsim

NO_INDEX = 2**32 - 1


@pytest.fixture(scope="module")
def module():
    return ascsim.load(Path(__file__).with_name("limits.asc"))


def get_codes(function, *arguments):
    return [finding.code for finding in capture_findings(function, *arguments)]


def assert_limit_warning(findings, limit):
    assert [(item.code, item.severity) for item in findings] == [("unsupported", "warning")]
    assert f"limit of {limit}" in findings[0].message


@pytest.mark.parametrize("buffer_count", [63, 300])
def test_overrun_of_any_buffer_is_reported(module, buffer_count):
    y = np.zeros(buffer_count, np.int32)
    assert get_codes(module.fill_buffers[1], y, buffer_count, NO_INDEX) == []
    assert y.tolist() == list(range(buffer_count))
    for index in {*range(0, buffer_count, 7), 61, 62, buffer_count - 1}:
        (finding,) = capture_findings(module.fill_buffers[1], y, buffer_count, index)
        assert finding.code == "buffer-overrun"
        assert f"at UB address {32 * index}:" in finding.message


def test_buffer_limit_is_named(module):
    assert_limit_warning(
        capture_findings(module.fill_buffers[1], np.zeros(1200, np.int32), 1200, NO_INDEX), "1,086 buffers"
    )


def test_all_64_pipe_buffers_are_tracked(module):
    y = np.zeros(56, np.int32)
    assert get_codes(module.use_queues[1], y, False) == []
    assert y.tolist() == list(range(56))
    assert get_codes(module.use_queues[1], y, True) == ["queue-misuse"]


def test_pipe_race_with_any_earlier_copy_is_reported(module):
    row_count = 20_000
    table = np.zeros((row_count, 4, 8), np.int32)
    table[0, 0] = 1
    module.copy_rows[1](table, row_count, 0, True)
    for row in (1, 4097, 12_345, row_count - 1):
        codes = [get_codes(module.copy_rows[1], table, row_count, 32 * row + 8 * block, False) for block in range(4)]
        assert codes == [["pipe-race"] if is_written else [] for is_written in table[row, :, 0]]


def test_equal_writes_hide_no_core_race(module):
    findings = capture_findings(module.write_equal_values[8], np.zeros(1024, np.int32), np.zeros(1, np.int32))
    assert ["argument 2" in item.message for item in findings if item.severity == "error"] == [True]


def test_many_atomic_operations_give_no_warning(module):
    counters = np.zeros(64, np.int32)
    assert get_codes(module.count_atomically[4], counters) == []
    assert counters.sum() == 4000


def test_irregular_reads_are_checked_or_limit_is_named(module):
    table = np.zeros(4096, np.int32)
    assert get_codes(module.gather_elements[2], table, table, 40_000) == ["core-race"]
    assert get_codes(module.gather_elements[2], table, np.zeros(1, np.int32), 200_000) == []
    assert_limit_warning(capture_findings(module.gather_elements[2], table, table, 200_000), "65,536 irregular runs")


def test_history_limit_is_named(module):
    first, scratch = np.zeros((2, 64), np.int32)
    assert get_codes(module.reload_first, first, scratch, 2000) == ["missing-barrier"]
    assert_limit_warning(capture_findings(module.reload_first, first, scratch, 3000), "2,048 loads or stores")


@pytest.mark.parametrize("access", range(7))
def test_access_through_unassigned_tensor_is_reported(module, access):
    (finding,) = capture_findings(module.use_unassigned[1], np.zeros(8, np.int32), access)
    assert (finding.code, "never assigned" in finding.message) == ("ub-bounds", True)

"""Patterns from production operators give no false positives, and their faulty variants are reported."""

from pathlib import Path

import numpy as np
import pytest
from support.line_markers import find_marked_line

import ascsim

SOURCE = Path(__file__).with_name("production.asc")
COPIED, READ, REWRITTEN = range(3)


def run_kernel(name, *arguments, blocks=1, auto_sync=True):
    y = np.zeros(1, np.int32)
    getattr(ascsim.load(SOURCE, auto_sync=auto_sync), name)[blocks](y, *arguments)
    return y[0]


def get_first_finding(*arguments, **options):
    with pytest.raises(ascsim.KernelError) as raised:
        run_kernel(*arguments, **options)
    return raised.value.findings[0]


@pytest.mark.parametrize(("index", "read_mode", "expected"), [(24, COPIED, 103), (8, READ, 101), (9, REWRITTEN, 7)])
def test_undefined_padding_may_pass_through_the_workspace(index, read_mode, expected):
    assert run_kernel("exchange", ascsim.workspace(128), index, read_mode, blocks=4) == expected


@pytest.mark.parametrize("read_mode", [COPIED, READ])
def test_padding_read_from_workspace_is_undefined(read_mode):
    finding = get_first_finding("exchange", ascsim.workspace(128), 25, read_mode, blocks=4)
    assert (finding.code, finding.line) == ("undefined-data", find_marked_line(SOURCE, "used"))
    assert finding.related[0].line == find_marked_line(SOURCE, "sent")


def test_a_second_pipe_may_replace_an_unused_one():
    assert run_kernel("two_pipes", False) == 1
    finding = get_first_finding("two_pipes", True)
    assert (finding.code, finding.line) == ("queue-misuse", find_marked_line(SOURCE, "superseded"))


def test_reading_ar_waits_for_the_vf():
    assert run_kernel("get_last_squeezed", 13, True, auto_sync=False) == 12


def test_unassigned_mask_is_reported():
    finding = get_first_finding("get_last_squeezed", 13, False)
    assert (finding.code, finding.related[0].line) == ("undefined-data", find_marked_line(SOURCE, "declared"))
    assert "used before it is assigned" in finding.related[0].message


def test_loads_into_one_register_keep_their_order():
    x, move_down = np.arange(128, dtype=np.int32), ascsim.load(SOURCE).move_down
    move_down(x, True)
    assert x.tolist() == [*range(64, 128)] * 2
    with pytest.raises(ascsim.KernelError, match="missing-barrier"):
        move_down(x, False)


def test_a_tensor_may_be_declared_beyond_ub_but_not_used_there():
    assert run_kernel("declare_oversized_tensor", 1000) == 5
    finding = get_first_finding("declare_oversized_tensor", 16 * 1024)
    assert (finding.code, finding.line) == ("ub-bounds", find_marked_line(SOURCE, "filled"))


def test_an_nddma_copy_may_begin_inside_a_block():
    x = np.array([5, 6, 7, 8], np.int32)
    assert [run_kernel("packed_rows", x, index) for index in range(12)] == x.repeat(3).tolist()


def test_kernel_continues_after_row_limit_and_double_free():
    x, y = np.arange(10_000, dtype=np.int32), np.zeros(1, np.int32)
    with pytest.raises(ascsim.KernelError) as raised:
        ascsim.load(SOURCE).sum_with_two_faults[1](y, x, 5000)
    expected = [
        ("bad-argument", find_marked_line(SOURCE, "too many rows")),
        ("queue-misuse", find_marked_line(SOURCE, "freed twice")),
    ]
    assert [(finding.code, finding.line) for finding in raised.value.findings] == expected
    assert y[0] == x[::2].sum()


def test_empty_mask_iteration_races_only_if_load_is_used():
    x, extra_iteration = np.arange(192, dtype=np.int32), ascsim.load(SOURCE).extra_iteration
    extra_iteration(x, 64, False)
    assert x.tolist() == [*range(64), *range(64), *range(128, 192)]
    for count, stores_all in ((64, True), (128, False)):
        with pytest.raises(ascsim.KernelError, match="missing-barrier"):
            extra_iteration(x, count, stores_all)


def test_unwritten_queued_input_keeps_previous_tile():
    x = np.arange(50, 60, dtype=np.int32)
    assert run_kernel("reuse_buffer", x, 0, 9) == 59
    assert get_first_finding("reuse_buffer", x, 0, 16).code == "undefined-data"
    assert get_first_finding("reuse_buffer", x, 8, 9).code == "undefined-data"

"""Synchronization and mutex ids inside library calls."""

from pathlib import Path

import numpy as np
import pytest
from support.finding_capture import capture_findings

import ascsim


@pytest.fixture(scope="module")
def module():
    return ascsim.load(Path(__file__).with_name("implicit_sync.asc"), auto_sync=False)


@pytest.mark.parametrize(
    ("kernel", "variant", "expected_output"),
    [
        ("read_after_call", 0, [64]),
        ("read_after_call", 2, [1]),
        ("allocate_queues", 27, [27, 0]),
        ("allocate_queues", 28, [0, 0]),
        ("lock_literal_id", 1, [0]),
        ("reset_pipe", 1, [1] * 64),
        ("reset_pool", 1, [1] * 64),
        ("explicit_route", 0, [3] * 64),
        ("spill", 8, ([0] * 8 + [1] * 8 + [0] * 16) * 2),
    ],
)
def test_correct_kernel_has_no_finding(module, kernel, variant, expected_output):
    output = np.zeros(64, np.float32)
    assert capture_findings(getattr(module, kernel)[1], output, variant) == []
    assert output[: len(expected_output)].tolist() == expected_output


@pytest.mark.parametrize(
    ("kernel", "variant", "expected_code"),
    [
        ("read_after_call", 1, "pipe-race"),
        ("read_after_call", 3, "pipe-race"),
        ("allocate_queues", 29, "queue-misuse"),
        ("lock_literal_id", 0, "flag-misuse"),
        ("reset_pipe", 0, "pipe-race"),
        ("reset_pool", 0, "pipe-race"),
    ],
)
def test_faulty_kernel_is_reported(module, kernel, variant, expected_code):
    findings = capture_findings(getattr(module, kernel)[1], np.zeros(64, np.float32), variant)
    assert [finding.code for finding in findings] == [expected_code]

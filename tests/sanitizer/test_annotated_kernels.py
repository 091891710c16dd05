"""Each kernel of cases.asc gives the findings that its comments expect, and no others."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
from support.finding_capture import capture_findings, make_ramp_and_output

import ascsim

SOURCE = Path(__file__).with_name("cases.asc")
SEVERITIES = {"expect": "error", "expect without auto sync": "error", "warn": "warning"}
RESERVED_UB_CASES = ("masked_store_at_the_end_of_ub", "tensor_in_reserved_ub", "bare_address_in_reserved_ub")


def read_cases():
    """Map each case name to its core count and its annotations as (kind, code, line)."""
    cases = {}
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1):
        if start := re.match(r"CASE\((\w+)\)(?: // cores: (\d+))?", line):
            marks = set()
            cases[start[1]] = int(start[2] or 1), marks
        elif mark := re.search(rf"// ({'|'.join(SEVERITIES)}): (.*)", line):
            marks.update((mark[1], code, number) for code in mark[2].split())
    return cases


CASES = read_cases()


@functools.cache
def load_module(**options):
    return ascsim.load(SOURCE, **options)


def run_case(name, **options):
    x, y = make_ramp_and_output()
    return capture_findings(getattr(load_module(**options), name)[CASES[name][0]], x, y), y


@pytest.mark.parametrize("auto_sync", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_findings(name, auto_sync):
    marks = (mark for mark in CASES[name][1] if not (auto_sync and "without" in mark[0]))
    findings, _ = run_case(name, auto_sync=auto_sync)
    expected = {(SEVERITIES[kind], code, line) for kind, code, line in marks}
    assert {(finding.severity, finding.code, finding.line) for finding in findings} == expected


def test_without_checks_results_are_the_same_and_bounds_still_hold():
    for name in CASES:
        unconditional_codes = {"misaligned", "ub-bounds", "gm-bounds"}
        if name not in RESERVED_UB_CASES:  # only the checker sees a write to reserved UB
            unconditional_codes.add("ub-exhausted")
        checked, expected = run_case(name, auto_sync=True, threads=1)
        unchecked, y = run_case(name, check=False, threads=1)
        assert y.tobytes() == expected.tobytes(), name
        assert ({finding.code for finding in unchecked} & unconditional_codes) == (
            {finding.code for finding in checked} & unconditional_codes
        ), name


def test_report_is_the_same_on_any_number_of_threads():
    for name in (name for name, (cores, _) in CASES.items() if cores > 1):
        reports = [run_case(name, auto_sync=True, threads=threads)[0] for threads in (1, 2, 2, 2)]
        assert reports == [reports[0]] * 4, name


def test_gm_address_passed_as_ub_address_is_reported(tmp_path):
    source = tmp_path / "k.asc"
    body = "AscendC::Reg::RegTensor<float> a; __VEC_SCOPE__ { AscendC::Reg::LoadAlign(a, (__ubuf__ float*)x + 1); }"
    source.write_text(f'#include "kernel_operator.h"\n__global__ __vector__ void k(__gm__ float* x) {{ {body} }}')
    (finding,) = capture_findings(ascsim.load(source).k[1], np.zeros(65, np.float32))
    assert "given one in global memory" in finding.message


def test_fresh_ub_does_not_hold_zeros_or_an_earlier_blocks_data():
    _, y = run_case("each_block_starts_with_fresh_ub", auto_sync=True, threads=1)
    assert set(y[24:32].view(np.uint8)) == {0xCD}

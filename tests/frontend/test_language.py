"""Tests the token passes through the behavior of the rewritten program."""

from pathlib import Path

import pytest
from support.cli_runner import ascsim, assert_success, find_line_containing, read_findings

SOURCE = Path(__file__).parent / "sources" / "language.asc"
ALL_PASSED = f"{SOURCE.read_text().count('CHECK(') - 1} checks\n"


@pytest.mark.parametrize("options", [[], ["--no-check"]])
def test_every_check_passes(options):
    assert assert_success(ascsim("run", SOURCE, *options)) == ALL_PASSED


@pytest.mark.parametrize(
    ("path", "feature", "statement"),
    [
        ("1", "cube", "Mmad(parameters)"),
        ("2", "cube", "// cube"),
        ("6", "cube", "the cube core's branch"),
        ("7", "cube", "leaves the rest"),
        ("8", "cube", "shares the work"),
    ],
)
def test_unsupported_code_is_reported_at_run_time(tmp_path, path, feature, statement):
    report = tmp_path / "report.json"
    assert ascsim("run", SOURCE, "--report", report, "--", path).returncode == 66
    (finding,) = read_findings(report)
    assert (finding["code"], finding["line"]) == ("unsupported", find_line_containing(SOURCE, statement))
    assert feature in finding["message"]

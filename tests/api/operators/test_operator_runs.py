"""`ascsim test`, `load_operator` and the pytest plugin, on the example and on each kind of argument."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest

import ascsim
from ascsim.api.operators.cases import Case, CaseTensor
from ascsim.api.operators.config import ConfigError, Options, apply_config_file
from ascsim.api.operators.reports import format_details
from ascsim.api.operators.runner import CaseRunner

EXAMPLE = Path(__file__).parents[3] / "examples/soft_sign"
ACCUMULATE = Path(__file__).parent / "repository/math/accumulate"
EXPECTED_STATUSES = {
    **dict.fromkeys(("defaults", "attributes", "system_workspace"), "passed"),
    "small_workspace": "finding",
    "refused": "rejected",
    "golden_raises": "error",
    "missing_package": "skipped",
    "unlisted_dtype": "rejected",
    "too_large": "skipped",
    "invalid_cell": "error",
}


def run_test_command(directory, *arguments):
    """Return the process, and the cases of its JSON report by name."""
    report = directory / "report.json"
    command = [sys.executable, "-m", "ascsim.cli", "test", *arguments, "--report", report]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    cases = json.loads(report.read_text())["cases"] if report.exists() else []
    return process, {case["name"]: case for case in cases}


def test_each_status_from_process_pool(tmp_path):
    process, cases = run_test_command(tmp_path, ACCUMULATE.parents[1], EXAMPLE, "-j2", "--junit", "junit.xml")
    assert [(name, case["status"]) for name, case in cases.items()][:10] == list(EXPECTED_STATUSES.items()), process
    assert [case["status"] for case in cases.values()][10:] == ["passed"] * 5
    assert (process.returncode, cases["attributes"]["tiling_key"], cases["float_all_cores"]["block_count"]) == (
        66,
        1,
        64,
    )
    assert cases["small_workspace"]["findings"][0]["code"] == "gm-bounds"
    assert 'golden.py", line 7' in cases["golden_raises"]["message"]
    assert "a_missing_package is not installed" in process.stdout
    counts = ElementTree.parse(tmp_path / "junit.xml").getroot().attrib
    assert [counts[name] for name in ("tests", "failures", "errors", "skipped")] == ["15", "3", "2", "2"]


@pytest.mark.parametrize(("pattern", "expected"), [("defaults", 0), ("too_large", 1), ("refused", 1), ("no such", 1)])
def test_exit_status(tmp_path, pattern, expected):
    assert run_test_command(tmp_path, ACCUMULATE, "-k", pattern)[0].returncode == expected


def test_case_name_stays_text_and_command_repeats_case(tmp_path):
    name = "wrong <&\x1b> [red]"
    (tmp_path / "my cases.csv").write_text((ACCUMULATE / "tests/st/cases.csv").read_text().replace("defaults", name))
    arguments = "--cases", "my cases.csv", "--seed", "7", "-k", "wrong", "--junit", "junit.xml"
    process, cases = run_test_command(tmp_path, ACCUMULATE, *arguments)
    assert (process.returncode, "\x1b" in process.stdout) == (1, False)
    assert "mismatch accumulate/wrong <&?> [red]" in process.stdout
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//testcase").get("name") == "wrong <&?> [red]"
    _, repeated = run_test_command(tmp_path, *shlex.split(cases[name]["command"])[2:])
    assert [case["message"] for case in repeated.values()] == [cases[name]["message"]]


def test_build_error_is_shown_once(tmp_path):
    shutil.copytree(ACCUMULATE, tmp_path / "accumulate")
    (tmp_path / "accumulate/op_host/accumulate.cpp").write_text("#error unfinished\n")
    process, _ = run_test_command(tmp_path, "accumulate")
    assert (process.returncode, process.stdout.count("error: unfinished")) == (65, 1)


def test_report_does_not_overwrite_case_file(tmp_path):
    shutil.copy(ACCUMULATE / "tests/st/cases.csv", tmp_path)
    process, _ = run_test_command(tmp_path, ACCUMULATE, "--cases", "cases.csv", "--junit", "cases.csv")
    assert (process.returncode, (tmp_path / "cases.csv").read_text()[:13]) == (2, "testcase_name")


def test_config_file_completes_options(tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "ascsim.toml").write_text('\ufeffinclude_dirs = ["include"]\r\nseed = 3\r\njobs = 2\r\n')
    actual = apply_config_file(Options((EXAMPLE,), seed=0), tmp_path / "math/add")
    assert actual == Options((EXAMPLE, tmp_path / "include"), seed=0, jobs=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("include-dirs = []", "did you mean include_dirs"),
        ('host_sources = "src"', "must be a list"),
        ('host_sources = ["src"]', "src does not exist"),
        ("jobs = 0", "at least 1"),
        ("seed =", "line 1|end of document"),
    ],
)
def test_invalid_config_file(tmp_path, text, message):
    (tmp_path / "ascsim.toml").write_text(text)
    with pytest.raises(ConfigError, match=f"ascsim.toml: .*({message})"):
        apply_config_file(Options(), tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 3), (37, 501)])
def test_call_infers_and_allocates_output(dtype, shape):
    x = np.random.default_rng(0).normal(size=shape).astype(dtype).T
    y = ascsim.load_operator(EXAMPLE)(x)
    wide = x.astype(np.float32)
    assert (y.shape, y.dtype, y.tobytes()) == (x.shape, x.dtype, (wide / (1 + abs(wide))).astype(dtype).tobytes())


def test_call_with_list_constant_and_in_place_arguments():
    accumulate, total = ascsim.load_operator(ACCUMULATE), np.int32([-20, 0, 1])
    terms, out = [np.int32([1, 2, 3])] * 2, (total, np.empty(3, np.int32))
    result, positives = accumulate(total, terms, bias=5, scale=2, out=out)
    assert (result is total, total.tolist(), positives.tolist()) == (True, [-11, 13, 18], [13, 18])
    assert accumulate.compute_tiling(total, terms, out=out).data == np.int64([3, 1, 0]).tobytes()
    with pytest.raises(ascsim.TilingError, match="GRAPH_FAILED"):
        accumulate(total, terms, scale=0, out=out)
    with pytest.raises(TypeError, match="has no attribute scael"):
        accumulate(total, terms, scael=0, out=out)
    with pytest.raises(TypeError, match="does not support total=DT_FLOAT"):
        accumulate(np.float32(total), terms, out=out)


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_call_with_pytorch_tensor(name):
    torch = pytest.importorskip("torch")
    x = torch.linspace(-9, 9, 600).to(getattr(torch, name)).reshape(20, 30).T.requires_grad_()
    assert torch.equal(ascsim.load_operator(EXAMPLE)(x), torch.nn.functional.softsign(x.float()).to(x.dtype))


@pytest.mark.parametrize(
    ("options", "expected"), [(["--ascsim", "-n2"], "5 failed, 3 passed, 2 skipped"), ([], "no tests ran")]
)
def test_pytest_plugin_collects_only_with_flag(tmp_path, options, expected):
    command = [sys.executable, "-m", "pytest", "-c", os.devnull, "--rootdir", ACCUMULATE, ACCUMULATE, *options]
    command += [
        "-p",
        "ascsim.pytest_plugin",
        "-p",
        "xdist.plugin",
        "-p",
        "no:cacheprovider",
        "--disable-plugin-autoload",
    ]
    assert expected in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout


def test_kernel_runs_for_findings_if_golden_does_not_import(tmp_path):
    shutil.copytree(ACCUMULATE, tmp_path / "accumulate")
    (tmp_path / "accumulate/tests/assets/golden.py").write_text("import a_missing_package\n")
    _, cases = run_test_command(tmp_path, "accumulate", "-k", "*_workspace")
    assert [case["status"] for case in cases.values()] == ["skipped", "finding"]


def test_unwritten_output_element_is_reported(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "soft_sign")
    header = tmp_path / "soft_sign/op_kernel/arch35/soft_sign.h"
    header.write_text(header.read_text().replace("tiling.total - first", "tiling.total - first - 1"))
    with pytest.raises(ascsim.KernelError, match=r"undefined-data.*does not write y\[2, 4\]"):
        ascsim.load_operator(tmp_path / "soft_sign")(np.ones((3, 5), np.float32))


def test_finding_notes_output_shape_that_infer_shape_contradicts():
    case = Case("typo", [CaseTensor((1204,), "float32")], [CaseTensor((1024,), "float32")])
    result = CaseRunner(EXAMPLE, Options()).run_case(case)
    assert result.status == "finding"
    assert "the case gives y the shape (1024,), but InferShape gives (1204,)" in format_details(result)


def test_suppressions(tmp_path):
    path = tmp_path / "accepted.txt"
    path.write_text("leaked-state function=Run*\ndeadlock\n")
    shutil.copytree(EXAMPLE, tmp_path / "soft_sign")
    header = tmp_path / "soft_sign/op_kernel/arch35/soft_sign.h"
    header.write_text(header.read_text().replace("TPipe pipe;", "TPipe pipe; AscendC::SetCtrlSpr<59, 59>(1);"))
    process, cases = run_test_command(tmp_path, "soft_sign", "-k", "float_all_cores", "--suppressions", path)
    assert [(case["suppressed"], case["findings"]) for case in cases.values()] == [(1, [])], process
    assert "1 finding suppressed" in process.stdout
    assert "accepted.txt:2: this suppression matches no finding" in process.stdout
    assert "accepted.txt:1" not in process.stdout


def test_tiling_with_a_simt_block_launches_threads(tmp_path):
    process, cases = run_test_command(tmp_path, Path(__file__).parent / "simt/double_it")
    assert (process.returncode, cases["rows"]["status"]) == (0, "passed"), process.stdout

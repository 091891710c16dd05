"""Suppression files: their syntax, what they match, and each interface that takes one."""

import json
import subprocess
import sys

import numpy as np
import pytest

import ascsim
from ascsim import Core, reg
from ascsim.report.finding_record import FindingRecord, Note
from ascsim.report.suppressions import SuppressionError, read_suppressions

FINDING = FindingRecord(
    "pipe-race",
    "error",
    "",
    "/my ops/arch35/copy.h",
    12,
    function="Op::CopyOut",
    calls=(Note("/my ops/k.asc", 40, "run"),),
)
SOURCE = """#include "c_api/asc_simd.h"
__global__ __vector__ void copy(__gm__ float* y, int offset)
{
    __ubuf__ float tile[16];
    asc_copy_gm2ub(tile + offset, y, 32);
    asc_copy_ub2gm(y + 8, tile, 32);
}
#include "acl/acl.h"
int main(int count, char**)
{
    void* y;
    aclInit(nullptr), aclrtSetDevice(0), aclrtMalloc(&y, 64, ACL_MEM_MALLOC_HUGE_FIRST), aclrtMemset(y, 64, 0, 64);
    copy<<<1, nullptr, nullptr>>>((float*)y, count - 1);
    return aclrtSynchronizeDevice();
}
"""


def write_file(directory, text, encoding="utf-8"):
    path = directory / "accepted.txt"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("suppressions") / "copy.asc"
    path.write_text(SOURCE)
    return path


def run_program(source, *arguments):
    command = [sys.executable, "-m", "ascsim.cli", "run", source, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("entry", "is_match"),
    [
        ("pipe-race", True),
        ("core-race", False),
        ("*-race file=copy.h line=12", True),
        ("* file=copy.h line=13", False),
        ("* file=opy.h", False),
        ("* file=./arch35/*.h function=Copy*", True),
        ("* 'file=/my ops/k.asc' line=40  # a caller", True),
        ("* function=run", True),
        ("* function=Op::*", True),
        ("* function=Out", False),
        ("* file=copy.h function=run", False),
    ],
)
def test_matching(tmp_path, entry, is_match):
    suppressions = read_suppressions(write_file(tmp_path, entry))
    assert suppressions.filter_findings([FINDING]) == [FINDING] * (not is_match)
    assert (suppressions.suppressed_count, len(suppressions.unused_entries)) == (is_match, not is_match)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, encoding, newline):
    text = f"pipe-race\tline=12 file=copy.h {newline}{newline}# 已知问题, it's accepted{newline}core-race{newline}"
    suppressions = read_suppressions(write_file(tmp_path, text, encoding))
    assert suppressions.filter_findings([FINDING]) == []
    assert [entry.line_number for entry in suppressions.unused_entries] == [4]


@pytest.mark.parametrize(
    "entry", ["race", "* k.asc", "* file=", "* line=3", "* file=a line=x", "* file=a file=b", "* file='a", "* core=1"]
)
def test_malformed_entry_names_its_line(tmp_path, entry):
    with pytest.raises(SuppressionError, match=r"accepted\.txt:2: "):
        read_suppressions(write_file(tmp_path, f"# comment\n{entry}\n"))


def test_run_counts_suppressed_findings_and_warns_about_unused_entries(source, tmp_path):
    path, report = write_file(tmp_path, "pipe-race file=copy.asc line=6\ndeadlock\n"), tmp_path / "r.json"
    result = run_program(source, "--suppressions", path, "--report", report)
    assert result.returncode == 0, result.stderr
    assert "1 finding suppressed" in result.stderr
    assert "accepted.txt:2: this suppression matches no finding" in result.stderr
    content = json.loads(report.read_text())
    assert (content["findings"], content["suppressed"]) == ([], 1)
    assert [entry["count"] for entry in content["suppressions"]] == [1, 0]


def test_fatal_finding_is_not_suppressed(source, tmp_path):
    result = run_program(source, "--suppressions", write_file(tmp_path, "*"), "--", "misalign")
    assert result.returncode == 66
    assert "error[misaligned]" in result.stderr
    assert "execution cannot continue" in result.stderr


def test_malformed_file_is_a_usage_error(source, tmp_path):
    result = run_program(source, "--suppressions", write_file(tmp_path, "\nrace"))
    assert (result.returncode, "accepted.txt:2: 'race' is not a finding code" in result.stderr) == (2, True)


def test_load(source, tmp_path):
    module, y = ascsim.load(source, suppressions=write_file(tmp_path, "* function=copy")), np.arange(16, dtype="f")
    module.copy[1](y, 0)
    assert y.tolist() == [*range(8)] * 2
    with pytest.raises(ascsim.KernelError, match="misaligned"):
        module.copy[1](y, 1)


def test_core(tmp_path):
    with Core(suppressions=write_file(tmp_path, "missing-barrier file=test_suppressions.py")) as core:
        pointer, loaded = core.ub.pointer(0, np.uint32), reg.RegTensor(np.uint32)
        reg.StoreAlign(pointer, reg.RegTensor.of(7, np.uint32), reg.CreateMask(np.uint32))
        reg.LoadAlign(loaded, pointer)
        assert np.asarray(loaded).tolist() == [7] * 64

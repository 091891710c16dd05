"""The content of reports, from the command line and from Python."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.finding_capture import capture_findings, make_ramp_and_output
from support.line_markers import find_marked_line

import ascsim
from ascsim import reg
from ascsim.report.api_dialects import detect_dialect, render_text
from ascsim.report.findings import Finding, Note, deduplicate_findings
from ascsim.report.text_renderer import MAX_PRINTED_FINDINGS, render_plain_text
from ascsim.state.api_references import make_memory_barrier_call
from ascsim.support.symbolizer import SourceLocation

SOURCE = Path(__file__).with_name("racy.asc")


def run_program(directory, *arguments):
    command = [sys.executable, "-m", "ascsim.cli", "run", SOURCE, "--report", directory / "r.json", "--", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, cwd=SOURCE.parent)
    assert (result.returncode, result.stdout) == (66, "")
    return json.loads((directory / "r.json").read_text())["findings"], result.stderr


def get_line_numbers(notes):
    return [note["line"] for note in notes]


def find_marked_lines(*marks):
    return [find_marked_line(SOURCE, mark) for mark in marks]


def test_fault_on_64_cores_is_one_finding(tmp_path):
    (finding,), text = run_program(tmp_path)
    assert (finding["code"], finding["file"], finding["core"], finding["count"]) == ("pipe-race", str(SOURCE), 0, 192)
    assert get_line_numbers([finding, *finding["related"]]) == find_marked_lines("send", "fetch", "tile")
    assert get_line_numbers(finding["calls"])[:2] == find_marked_lines("call send", "call forward")
    for part in (
        "error[pipe-race]",
        "--> racy.asc:10",
        "asc_copy_gm2ub(tile",
        "192 times",
        "notify(PIPE_MTE2, PIPE_MTE3",
    ):
        assert part in text


def test_report_is_written_after_a_deadlock(tmp_path):
    findings, _ = run_program(tmp_path, "wait")
    assert [(finding["code"], finding["line"]) for finding in findings[1:]] == [
        ("deadlock", *find_marked_lines("wait"))
    ]


def test_freed_memory_names_its_allocation_and_its_release(tmp_path):
    findings, _ = run_program(tmp_path, "use", "freed")
    assert findings[-1]["code"] == "gm-bounds"
    assert get_line_numbers([findings[-1], *findings[-1]["related"]]) == find_marked_lines("fetch", "allocate", "free")


def test_exception_shows_the_report_and_survives_pickling():
    with pytest.raises(ascsim.KernelError) as raised:
        ascsim.load(SOURCE).racy[2](*make_ramp_and_output())
    assert "asc_copy_ub2gm(to, from, 32);" in str(raised.value)
    assert pickle.loads(pickle.dumps(raised.value)).findings == raised.value.findings


def test_python_instructions_are_reported_at_their_own_lines():
    with ascsim.Core() as core:
        buffer = core.ub.allocate(np.float32, 8)  # allocate
        value, mask = reg.RegTensor(np.float32), reg.CreateMask(np.float32)
        (finding,) = capture_findings(lambda: reg.StoreAlign(buffer, value, mask))  # store
    source = Path(__file__).read_text().splitlines()
    assert finding.code == "buffer-overrun"
    assert [source[note.line - 1].rpartition("# ")[2] for note in (finding, *finding.related)] == ["store", "allocate"]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ({"asc_vf_call<f>(x);": "asc_vf_call"}, "Reg::LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>()"),
        ({"Load(a, p + asc_get_block_idx());": "Load"}, "Reg::LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>()"),
        ({"MicroAPI::DataCopy(a, p);": "DataCopy"}, "MicroAPI::LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>()"),
        ({"y = p[0]; // MicroAPI::": "", "STORE(p, a, m);": "asc_storealign"}, "asc_mem_bar(VST_VLD)"),
    ],
)
def test_help_uses_api_dialect_of_call(tmp_path, calls, expected):
    source = tmp_path / "k.asc"
    source.write_text("\n".join(calls))
    locations = [SourceLocation(str(source), line, "f", callee) for line, callee in enumerate(calls.values(), 1)]
    inner = t"call {make_memory_barrier_call('VEC_STORE', 'VEC_LOAD')}"
    assert render_text(t"{inner} {1200:,} times", detect_dialect(locations)) == f"call {expected} 1,200 times"


def test_help_for_python_call_uses_dialect_of_instruction():
    with ascsim.Core() as core:
        arguments = reg.RegTensor(np.float32), core.ub.pointer(4, np.float32)
        findings = [capture_findings(load, *arguments)[0] for load in (reg.LoadAlign, ascsim.capi.asc_loadalign)]
    assert [("Reg::Load" in finding.help, "asc_load" in finding.help) for finding in findings] == [
        (True, False),
        (False, True),
    ]
    assert type(findings[0].code) is str


def test_layout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = tmp_path / "k.asc"
    source.write_bytes(b"\xef\xbb\xbfstore(a); // \xb0\xb4\x1b[2J\r\n" + b"\r\n" * 8 + b"\tload(a);\r\n")
    related = Note(str(source), 1, "stored"), Note(str(source), 10, "again"), Note(None, None, "somewhere")
    finding = Finding("pipe-race", "error", "what", str(source), 10, 3, related, "how", 1200, "f")
    assert render_plain_text([finding]).splitlines()[:-2] == [
        "error[pipe-race]: what",
        "  --> k.asc:10",
        "10 |     load(a);",
        "   |     ^^^^^^^^ in f, first on core 3, 1,200 times in all",
        "   |     -------- again",
        "  ::: k.asc:1",
        " 1 | store(a); // \ufffd\ufffd?[2J",
        "   | --------- stored",
        "   = note: somewhere",
        "   = help: how",
    ]


def test_truncated_report_keeps_errors():
    findings = [Finding("core-race", "warning", f"w{n}") for n in range(MAX_PRINTED_FINDINGS)] + [
        Finding("crash", "error", "e")
    ]
    text = render_plain_text(deduplicate_findings(findings))
    assert text.startswith("error[crash]: e") and "1 more" in text

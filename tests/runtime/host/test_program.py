"""Whole programs: the host API, and every way in which a program can end."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.line_markers import find_marked_line

SOURCE = Path(__file__).parent / "sources" / "program.asc"


def start_program(scenario, directory):
    command = [Path(sys.executable).with_name("ascsim"), "run", SOURCE, "--report", "r.json", "--", scenario]
    return subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for_result(process, directory):
    output, errors = process.communicate(timeout=120)
    assert (directory / "r.json").exists(), errors
    return process.returncode, output.splitlines(), json.loads((directory / "r.json").read_text())["findings"]


@pytest.mark.parametrize(
    ("scenario", "status", "printed"),
    [
        ("launch", 5, ["7 8 21 31, 1"]),
        ("statuses", 5, ["107001 107000 107000 207001 aclrtMalloc"]),
        ("platform", 5, [f"64 32 {(248 - 16) * 1024} 1.5"]),
        ("print", 5, [*(f"[AIV Block {n}/4] block {n}" for n in range(4)), "after"]),
        ("exit", 9, []),
        ("thread", 8, []),
    ],
)
def test_normal_exit(tmp_path, scenario, status, printed):
    assert wait_for_result(start_program(scenario, tmp_path), tmp_path) == (
        status,
        ["started", *printed, "finalized 0"],
        [],
    )


@pytest.mark.parametrize(
    ("scenario", "code", "mark"),
    [
        ("throw", "crash", "throws"),
        ("null", "crash", "null"),
        ("overrun", "gm-bounds", "overruns"),
        ("freed", "gm-bounds", "freed"),
        ("far_overrun", "gm-bounds", "too long"),
        ("exhausted", "ub-exhausted", "too large"),
        ("blocks", "bad-argument", "too many"),
        ("deadlock", "deadlock", "waits"),
    ],
)
def test_fatal_finding_keeps_output_and_report(tmp_path, scenario, code, mark):
    status, printed, findings = wait_for_result(start_program(scenario, tmp_path), tmp_path)
    assert (status, printed) == (66, ["started"])
    assert [(finding["code"], finding["line"]) for finding in findings] == [(code, find_marked_line(SOURCE, mark))]


@pytest.mark.parametrize(
    ("scenario", "result", "codes", "mark"),
    [("redzone", "1", ["gm-bounds", "buffer-overrun"], "too long"), ("reserved", "2", ["ub-exhausted"], "too large")],
)
def test_program_continues_after_redzone_access(tmp_path, scenario, result, codes, mark):
    status, printed, findings = wait_for_result(start_program(scenario, tmp_path), tmp_path)
    assert (status, printed) == (66, ["started", result, "finalized 0"])
    assert sorted((finding["code"], finding["line"]) for finding in findings) == [
        (code, find_marked_line(SOURCE, mark)) for code in sorted(codes)
    ]


def test_findings_omit_library_frames(tmp_path):
    assert "ascsim::" not in start_program("reserved", tmp_path).communicate(timeout=120)[1]


def test_buffer_of_cout_is_flushed(tmp_path):
    assert "buffered" in wait_for_result(start_program("unsynchronized", tmp_path), tmp_path)[1]


def test_interrupt_exits_with_status_130(tmp_path, interruptible):
    process = start_program("spin", tmp_path)
    assert process.stdout.readline() == "started\n"
    process.send_signal(signal.SIGINT)
    assert wait_for_result(process, tmp_path) == (130, [], [])

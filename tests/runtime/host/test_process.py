"""A built program as a process: its termination, its identity and the protection of its device memory."""

import signal
import subprocess
from pathlib import Path

import pytest
from support.cli_runner import ascsim, assert_success, find_line_containing, read_findings, run_command

SOURCE = Path(__file__).parent / "sources" / "process.asc"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("process") / "demo"
    assert_success(ascsim("build", SOURCE, "-g", "-o", path))
    return path


@pytest.fixture(autouse=True)
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASCSIM_OPTIONS", "--report report.json")
    return tmp_path / "report.json"


def read_codes(report):
    return [finding["code"] for finding in read_findings(report)]


@pytest.mark.parametrize("scenario", ["_exit", "quick_exit", "exec", "failed_exec", "child"])
def test_status_is_kept_without_findings(program, report, scenario):
    result = run_command(program, scenario)
    assert (result.returncode, read_codes(report)) == (3, [])
    assert result.stdout == ("handler" if scenario == "quick_exit" else "")


@pytest.mark.parametrize(
    ("scenario", "status"), [("_exit", 66), ("quick_exit", 66), ("exec", 66), ("abort", 66), ("raise", -signal.SIGTERM)]
)
def test_findings_are_reported_at_termination(program, report, scenario, status):
    result = run_command(program, scenario, "race")
    assert (result.returncode, read_codes(report)[0]) == (status, "pipe-race")
    assert result.stderr.count("error[pipe-race]") == 1


@pytest.mark.parametrize(
    ("scenario", "signal_number"), [("hang", signal.SIGTERM), ("flood", signal.SIGUSR1), ("flood", signal.SIGPIPE)]
)
def test_findings_are_reported_after_signal(program, report, scenario, signal_number):
    with subprocess.Popen([program, scenario, "race"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert b"ready" in process.stdout.readline()
            if signal_number == signal.SIGPIPE:
                process.stdout.close()
            else:
                process.send_signal(signal_number)
            assert process.wait(timeout=60) == -signal_number
        finally:
            process.kill()
        assert b"pipe-race" in process.stderr.read()
    assert read_codes(report) == ["pipe-race"]


def test_findings_are_printed_when_report_is_unwritable(program):
    Path("results").mkdir()
    result = run_command(program, "remove_directory", "race", ASCSIM_OPTIONS="--report results/report.json")
    assert result.returncode == 74 and "pipe-race" in result.stderr and "results/report.json" in result.stderr


def test_built_program_is_its_own_executable(program, tmp_path):
    (link := tmp_path / "link").symlink_to(program)
    expected = [link] * 2 + [program] * 4 + [program.stat().st_size]
    assert assert_success(run_command(link, "identity")).splitlines() == list(map(str, expected))


def test_executable_of_run_is_beside_the_source(tmp_path):
    source = (
        '#include <unistd.h>\nchar path[4096];\nint main() { write(1, path, readlink("/proc/self/exe", path, 4096)); }'
    )
    Path("main.asc").write_text(source)
    assert assert_success(ascsim("run", "main.asc")) == str(tmp_path / "main")


@pytest.mark.parametrize("scenario", ["host_read", "host_write", "host_memcpy"])
def test_host_access_to_device_memory_is_reported(program, report, scenario):
    assert run_command(program, scenario).returncode == 66
    (finding,) = read_findings(report)
    assert (finding["code"], finding["line"]) == ("gm-bounds", find_line_containing(SOURCE, scenario.replace("_", " ")))
    assert finding["related"][0]["line"] == find_line_containing(SOURCE, "// allocates")


@pytest.mark.parametrize(
    ("scenario", "status", "severity", "mark"),
    [("pinned", 66, "error", "pinned overrun"), ("kind", 1, "warning", "wrong kind")],
)
def test_faulty_copy_is_reported(program, report, scenario, status, severity, mark):
    assert run_command(program, scenario).returncode == status
    assert [(finding["severity"], finding["line"]) for finding in read_findings(report)] == [
        (severity, find_line_containing(SOURCE, mark))
    ]


@pytest.mark.parametrize(("scenario", "status"), [("gm_alloc", 7), ("allocations", 0)])
def test_correct_use_of_memory_has_no_findings(program, report, scenario, status):
    assert (run_command(program, scenario).returncode, read_findings(report)) == (status, [])


def test_statuses_of_invalid_arguments(program):
    assert assert_success(run_command(program, "statuses")).split() == ["0", "100002", "0", "0", *["100000"] * 3, "0"]


def test_finding_has_no_control_characters(program):
    assert "?[2Jfailed" in run_command(program, "escape").stderr


def test_finding_names_file_behind_symlinked_directory(tmp_path, report):
    Path("real/app").mkdir(parents=True)
    Path("real/main.h").write_text("int main() { return *(volatile int*)0; }\n")
    Path("real/app/main.asc").write_text('#include "../main.h"\n')
    Path("link").symlink_to("real/app")
    ascsim("run", "link/main.asc", "--report", report)
    assert read_findings(report)[0]["file"] == str(tmp_path / "real/main.h")

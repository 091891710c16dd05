"""Runs ascsim, and what it builds, as a user does."""

import json
import os
import subprocess
import sys

ASCSIM = (sys.executable, "-m", "ascsim.cli")


def run_command(*command, cwd=None, stdin="", **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(
        command, cwd=cwd, env=environment, input=stdin, capture_output=True, text=True, errors="replace", timeout=300
    )


def ascsim(*arguments, **keywords):
    return run_command(*ASCSIM, *arguments, **keywords)


def assert_success(process):
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def read_findings(report):
    return json.loads(report.read_bytes())["findings"]


def find_line_containing(source, text):
    """Return the number of the only line of `source` that contains `text`."""
    (number,) = (n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return number

"""The cost of a program's launches and copies with many live allocations, relative to that with 200."""

import subprocess
import sys

from timing import BENCHMARK_DIRECTORY, Row, format_duration


def measure_rows():
    command = [sys.executable, "-m", "ascsim.cli", "run", BENCHMARK_DIRECTORY / "allocations.asc"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    baseline, *measurements = (list(map(float, line.split())) for line in lines)
    for state, times in zip(("5,000 allocations", "and one of 512 MiB"), measurements, strict=True):
        for work, elapsed, reference in zip(("allocate and launch", "launch", "copy"), times, baseline, strict=True):
            remark = f"{format_duration(elapsed)} / {format_duration(reference)}"
            yield Row(f"{work}, {state}", elapsed / reference, "x", 3, remark=remark)

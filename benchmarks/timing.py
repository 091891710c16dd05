"""Timing functions and result rows for the benchmarks."""

import math
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import ascsim

BENCHMARK_DIRECTORY = Path(__file__).parent
MIN_ROUNDS = 5


class Row(NamedTuple):
    work: str
    measured: float
    unit: str
    upper_target: float = math.inf
    lower_target: float = -math.inf
    remark: str = ""

    @property
    def is_met(self) -> bool:
        return self.lower_target <= self.measured <= self.upper_target

    def __str__(self) -> str:
        target = (
            f"<= {self.upper_target:g}"
            if self.upper_target < math.inf
            else f">= {self.lower_target:g}"
            if self.lower_target > -math.inf
            else ""
        )
        status = "" if self.is_met else "MISSED"
        return f"  {self.work:54}{self.measured:8.2f} {self.unit:18}{target:8}{status:8}{self.remark}".rstrip()


def measure_seconds(*actions: Callable[[], object], clock: Callable[[], float] = time.thread_time, budget: float = 0.4):
    """Return the minimum time of each action. The runs are interleaved, so that machine load affects all alike."""
    best, rounds, end = [math.inf] * len(actions), 0, time.perf_counter() + budget
    while rounds < MIN_ROUNDS or time.perf_counter() < end:
        for index, action in enumerate(actions):
            action()  # warms the CPU caches, which the previous action has filled
            start = clock()
            action()
            best[index] = min(best[index], clock() - start)
        rounds += 1
    return best


def warm_up(launch: Callable[[], object], seconds: float = 0.6) -> None:
    """Repeat `launch` until its VFs have been hot for long enough to be compiled."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        launch()


def format_duration(elapsed: float) -> str:
    scale, unit = next(
        (candidate for candidate in ((1, "s"), (1e-3, "ms"), (1e-6, "us")) if elapsed >= candidate[0]), (1e-9, "ns")
    )
    return f"{elapsed / scale:.3g} {unit}"


def compare_with_numpy(
    work: str, run_ascsim: Callable[[], object], run_numpy: Callable[[], object], upper_target: float = math.inf
) -> Row:
    elapsed, reference = measure_seconds(run_ascsim, run_numpy)
    return Row(
        work,
        elapsed / reference,
        "x NumPy",
        upper_target,
        remark=f"{format_duration(elapsed)} / {format_duration(reference)}",
    )


def load_module(name: str, *, check: bool = True, threads: int = 1):
    return ascsim.load(BENCHMARK_DIRECTORY / f"{name}.asc", check=check, threads=threads)


def read_enumerators(name: str) -> list[str]:
    """Return the members of the enum that selects the workload in `name`.asc."""
    return re.findall(
        r"\w+", re.search(r"enum class \w+ {(.*?)}", (BENCHMARK_DIRECTORY / f"{name}.asc").read_text(), re.DOTALL)[1]
    )

"""Peak resident memory, each in a new process."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from timing import Row, load_module

MB = 10**6


def read_peak_rss():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def measure_resident_cores():
    load_module("calls", threads=2).fill_and_meet[64]()
    return read_peak_rss() / MB


def measure_launch_overhead(source, name, arguments):
    """Return the growth of peak RSS as a fraction of the size of the arrays."""
    kernel, arguments = load_module(source).instantiate(name)[64], arguments()
    before = read_peak_rss()
    kernel(*arguments)
    return (read_peak_rss() - before) / sum(
        argument.nbytes for argument in arguments if isinstance(argument, np.ndarray)
    )


def make_add_arguments():
    return *np.ones((3, 10 << 20), np.float32), 10 << 20


def make_gather_arguments(count=1 << 20):
    table, y = np.ones((2, count, 8), np.float32)
    return table, np.random.default_rng(0).integers(count, size=count, dtype=np.int32), y, count, 8


def measure_rows():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        yield Row(
            "the process, with 64 cores that each fill UB", pool.submit(measure_resident_cores).result(), "MB", 300
        )
        for work, *launch in [
            ("the checker, on an add of 10 x 2^20 floats", "bench_add", "add_kernel", make_add_arguments),
            (
                "the checker, on a gather of 2^20 rows of 32 bytes",
                "kernels/gather",
                "gather_rows",
                make_gather_arguments,
            ),
        ]:
            yield Row(work, pool.submit(measure_launch_overhead, *launch).result(), "x the data", 1)

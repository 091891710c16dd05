"""Time from a source file to its result: wall time for a program, and CPU time for an operator's case."""

import compileall
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import BENCHMARK_DIRECTORY, Row, measure_seconds

from ascsim.support.cache import PACKAGE_DIRECTORY


def measure_rows():
    compileall.compile_dir(PACKAGE_DIRECTORY, quiet=1)  # as an installation does
    for measure in (measure_program_rows, measure_operator_rows):
        with tempfile.TemporaryDirectory() as cache:
            yield from measure(cache)


def measure_program_rows(cache):
    edits = itertools.count()

    def run_program(edit):
        run_python(cache, "-m", "ascsim.cli", "run", "latency.asc", f"-DEDIT={edit}")

    yield Row("ascsim run, empty cache", measure_once(lambda: run_program(-1)), "s", 5)
    edited, unchanged = measure_seconds(
        lambda: run_program(next(edits)), lambda: run_program(-1), clock=time.perf_counter
    )
    yield Row("ascsim run, after an edit", edited, "s", 0.5)
    yield Row("ascsim run, unchanged", unchanged, "s", 0.4)
    for name in ("rms_norm", "quantize", "top_k"):
        script = f"import ascsim; ascsim.load('kernels/{name}.asc')"
        elapsed = measure_once(lambda script=script: run_python(cache, "-c", script))
        yield Row(f"then the first load of {name}.asc, in a new process", elapsed, "s")


def measure_operator_rows(cache):
    operator = shutil.copytree(BENCHMARK_DIRECTORY.parent / "examples/soft_sign", Path(cache, "soft_sign"))
    edits = itertools.count()

    def run_case():
        run_python(cache, "-m", "ascsim.cli", "test", operator, "-k", "float_tail")

    def edit_and_run_case():
        with (operator / "op_kernel/soft_sign_apt.cpp").open("a") as kernel:
            kernel.write(f"constexpr int EDIT_{next(edits)} = 0;\n")
        run_case()

    yield Row("ascsim test of one case, empty cache", measure_once(run_case, read_child_cpu_time), "CPU s", 5)
    edited, unchanged = measure_seconds(edit_and_run_case, run_case, clock=read_child_cpu_time)
    yield Row("ascsim test of one case, after a kernel edit", edited, "CPU s", 1.5)
    yield Row("ascsim test of one case, unchanged", unchanged, "CPU s")


def run_python(cache, *arguments):
    environment = os.environ | {"ASCSIM_CACHE_DIR": cache}
    subprocess.run(
        [sys.executable, *arguments], cwd=BENCHMARK_DIRECTORY, env=environment, check=True, capture_output=True
    )


def measure_once(action, clock=time.perf_counter):
    start = clock()
    action()
    return clock() - start


def read_child_cpu_time():
    times = os.times()
    return times.children_user + times.children_system

"""The cost of a profile and of a full trace page, relative to a plain launch."""

import functools
import tempfile
from pathlib import Path

import numpy as np
from timing import BENCHMARK_DIRECTORY, Row, format_duration, measure_seconds

import ascsim

BLOCKS, ROWS, COLUMNS = 8, 4096, 1024


def measure_rows():
    x, y, z = np.random.default_rng(0).random((3, ROWS, COLUMNS), np.float32)
    for name, arguments in (("softmax", (x, z, ROWS)), ("add", (x, y, z, x.size))):
        with tempfile.TemporaryDirectory() as directory:
            page = Path(directory, "page.html")
            option_sets = {}, {"profile": True}, {"trace": page}
            modules = (
                ascsim.load(BENCHMARK_DIRECTORY / f"bench_{name}.asc", threads=1, **options) for options in option_sets
            )
            plain, profiled, traced = (
                functools.partial(getattr(module, f"{name}_kernel")[BLOCKS], *arguments) for module in modules
            )
            plain_seconds, profiled_seconds = measure_seconds(plain, profiled)
            yield Row(
                f"{name}, profiled",
                profiled_seconds / plain_seconds,
                "x the time",
                remark=format_duration(profiled_seconds),
            )
            (traced_seconds,) = measure_seconds(traced)
            yield Row(
                f"{name}, a page of 100,000 steps", traced_seconds, "s", remark=f"{page.stat().st_size / 1e6:.0f} MB"
            )

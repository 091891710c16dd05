"""Each kind of copy of a 16 KiB tile, relative to NumPy's plain copy of it."""

import functools

import numpy as np
from timing import Row, format_duration, load_module, measure_seconds, read_enumerators

TILES, ROUNDS = 256, 4


def measure_rows():
    x, y = np.ones((2, TILES + 1, 4096), np.float32)
    modules = load_module("copies"), load_module("copies", check=False)
    for kind in read_enumerators("copies"):
        kernels = (each.instantiate(f"repeat<Kind::{kind}>")[1] for each in modules)
        launches = (functools.partial(each, x, TILES, ROUNDS) for each in kernels)
        checked, unchecked, numpy = measure_seconds(
            *launches, lambda: [np.copyto(y, x) for _ in range(ROUNDS)], budget=0.2
        )
        remark = f"{format_duration(checked / TILES / ROUNDS)}; checks off: {unchecked / numpy:.2f}"
        yield Row(kind, checked / numpy, "x NumPy", remark=remark)

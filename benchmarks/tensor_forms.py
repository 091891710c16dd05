"""Tensor-level calls that stride, mask or move lanes, with the time for each 256 bytes."""

import functools

from timing import Row, format_duration, load_module, measure_seconds, read_enumerators

REPEATS, ROUNDS = 64, 400


def measure_rows():
    module = load_module("tensor_forms")

    def bind_launch(work):
        return functools.partial(module.instantiate(f"repeated<Work::{work}>")[1], ROUNDS)

    for work in read_enumerators("tensor_forms")[1:]:
        add, elapsed = measure_seconds(bind_launch("Add"), bind_launch(work), budget=0.05)
        yield Row(work, elapsed / add, "x a counted Add", remark=format_duration(elapsed / ROUNDS / REPEATS))

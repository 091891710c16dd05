"""The tensor-level API relative to the same work in registers."""

import functools

from timing import Row, format_duration, load_module, measure_seconds, read_enumerators

COUNTS = 24, 256, 8192


def measure_rows():
    module = load_module("tensor_level")
    for work in read_enumerators("tensor_level"):
        kernel = module.instantiate(f"repeated<Work::{work}>")[1]
        for count in COUNTS:
            rounds = 4_000_000 // (count + 200)
            launches = (functools.partial(kernel, in_registers, count, rounds) for in_registers in (False, True))
            tensors, registers = measure_seconds(*launches, budget=0.1)
            yield Row(
                f"{work}, {count} floats",
                tensors / registers,
                "x registers",
                1,
                remark=format_duration(tensors / rounds),
            )

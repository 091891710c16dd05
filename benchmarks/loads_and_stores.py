"""Each kind of register load and store, with a full mask or a partial one, whichever is slower."""

import functools

import numpy as np
from timing import Row, format_duration, load_module, measure_seconds, read_enumerators

REGISTERS, ROUNDS = 32, 2000
FULL, PARTIAL = 64, 37


def measure_rows():
    module, rng = load_module("loads_and_stores"), np.random.default_rng(0)
    indices = [rng.permutation(256)[:64].astype(np.uint32), rng.integers(0, 32, 64, np.uint32) * 32]
    indices.append(rng.permutation(512)[:128].astype(np.uint16).view(np.uint32))
    arrays = np.ones(REGISTERS * 256, np.float32), np.concatenate(indices)

    def bind_launch(step, active):
        return functools.partial(module.instantiate(f"repeat<Step::{step}>"), *arrays, active, ROUNDS)

    for step in read_enumerators("loads_and_stores")[1:]:
        add, full, partial = measure_seconds(
            bind_launch("Add", FULL), bind_launch(step, FULL), bind_launch(step, PARTIAL), budget=0.1
        )
        upper_target = 40 if step.startswith(("Gather", "Scatter")) else 10
        calls = ROUNDS * REGISTERS
        remark = f"full {format_duration(full / calls)}, partial {format_duration(partial / calls)}"
        yield Row(step, max(full, partial) / add, "x a float Add", upper_target, remark=remark)

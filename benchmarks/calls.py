"""The fixed overhead of a call from Python."""

import time

import numpy as np
from timing import Row, format_duration, load_module, measure_seconds

import ascsim
from ascsim import capi, reg

CALLS = 200


def measure_instruction_calls():
    values = np.arange(128, dtype=np.float32)
    even_copy, odd_copy = np.empty((2, 64), np.float32)

    def run_copies():
        for _ in range(CALLS):
            even_copy[:] = values[0::2]
            odd_copy[:] = values[1::2]

    with ascsim.Core() as core:
        core.ub.write(0, values)
        source, even, odd = core.ub.pointer(0, np.float32), reg.RegTensor(np.float32), reg.RegTensor(np.float32)

        count = ascsim.Ref()

        def run_loads():
            for _ in range(CALLS):
                capi.asc_loadalign_deintlv_postupdate(even, odd, source, 0)

        def create_masks():
            for _ in range(CALLS):
                reg.CreateMask(np.float32)

        def update_masks():
            count.value = 64 * CALLS
            for _ in range(CALLS):
                reg.UpdateMask(np.float32, count)

        *durations, numpy_seconds = measure_seconds(run_loads, create_masks, update_masks, run_copies)
    for work, seconds in zip(("a deinterleaving load", "CreateMask", "UpdateMask"), durations, strict=True):
        yield Row(work, seconds / numpy_seconds, "x NumPy's copies", 2, remark=format_duration(seconds / CALLS))


def measure_rows():
    yield from measure_instruction_calls()
    module, (x, y, z) = load_module("calls"), np.zeros((3, 256), np.float32)
    for work, call, target in [
        ("a lone VF with three arrays", lambda: module.nothing_alone(x, y, z, 0), {"upper_target": 100}),
        ("a launch of 1 block with three arrays", lambda: module.nothing[1](x, y, z, 0), {"upper_target": 100}),
        ("a launch of 64 blocks", lambda: module.nothing[64](x, y, z, 0), {}),
        ("a launch of 65,535 blocks", lambda: module.nothing[65535](x, y, z, 0), {}),
        ("10 barriers of 64 cores", lambda: module.barriers[64](10), {}),
    ]:
        yield Row(work, measure_seconds(call, clock=time.perf_counter)[0] * 1e6, "us", **target)

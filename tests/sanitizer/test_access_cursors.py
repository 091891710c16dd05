"""Consecutive raw accesses give the same findings with cursors as in a profiled build, which has none."""

import random

import numpy as np
from support.finding_capture import capture_findings

import ascsim

SOURCE = """
#include "kernel_operator.h"
#include "c_api/asc_simd.h"
using namespace AscendC;
__global__ __vector__ void scan(
    __gm__ int* x, __gm__ int64_t* y, int count, int step, int salt, int event_index, int event, int offset)
{
    __ubuf__ int tile[8];
    asc_copy_gm2ub(tile, x, 32);
    asc_sync();
    const int first = GetBlockIdx() * step;
    for (int n = first; n < first + count; ++n) {
        if (n - first == event_index) {
            if (event & 1) asc_sync();
            if (event & 2) asc_copy_ub2gm(x + offset, tile, 32);
            if (event & 4) asc_copy_gm2ub(tile, y + offset, 32);
            if (event & 8) asc_sync();
        }
        const int64_t value = x[n];
        y[n] = (value << 32) + value + (n == salt ? GetBlockIdx() : 0);
    }
}
"""


def test_cursors_do_not_change_findings(tmp_path):
    (source := tmp_path / "scan.asc").write_text(SOURCE)
    kernels = [ascsim.load(source, threads=1, profile=profile).scan for profile in (False, True)]
    rng, codes = random.Random(0), set()
    for _ in range(200):
        count = rng.choice([40, 700])
        step, size = rng.choice([count, count, count - 9]), 2 * count - rng.choice([0, 0, 0, 1])
        arguments = count, step, rng.randrange(2 * count), rng.randrange(count), rng.randrange(16), rng.randrange(count)
        block_count, results = rng.choice([1, 2]), []
        for kernel in kernels:
            x, y = np.arange(2 * count, dtype=np.int32), np.zeros(size, np.int64)
            findings = capture_findings(kernel[block_count], x, y, *arguments)
            results.append((sorted((each.code, each.severity, each.message) for each in findings), y.tolist()))
        assert results[0] == results[1], (block_count, arguments)
        codes |= {code for code, *_ in results[0][0]} or {None}
    assert codes >= {None, "gm-bounds", "pipe-race", "core-race"}

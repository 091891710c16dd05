"""The short path of a copy finds its races with scalar accesses."""

import numpy as np
from support.finding_capture import capture_findings

import ascsim

SOURCE = """
#include "kernel_operator.h"
#include "c_api/asc_simd.h"
using namespace AscendC;
__global__ __vector__ void store_then_copy(__gm__ int* y, bool syncs_copy)
{
    __ubuf__ int tile[8];
    for (int n = 0; n < 8; ++n) tile[n] = n;
    SetFlag<HardEvent::S_V>(EVENT_ID0), WaitFlag<HardEvent::S_V>(EVENT_ID0);
    if (syncs_copy) SetFlag<HardEvent::S_MTE3>(EVENT_ID0), WaitFlag<HardEvent::S_MTE3>(EVENT_ID0);
    asc_copy_ub2gm(y, tile, 32);
}
"""


def test_sync_with_vector_pipe_does_not_order_copy(tmp_path):
    (source := tmp_path / "short.asc").write_text(SOURCE)
    launch, y = ascsim.load(source).store_then_copy[1], np.zeros(8, np.int32)
    assert [finding.code for finding in capture_findings(launch, y, False)] == ["pipe-race"]
    assert capture_findings(launch, y, True) == []

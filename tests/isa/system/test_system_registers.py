"""System registers, and the calls that change timing only."""

import numpy as np
from support.copy_fixtures import capture_finding

from ascsim import Core, Ref, basic, capi


def test_system_register_values():
    version = Ref()
    with Core():
        basic.GetArchVersion(version)
        assert (basic.GetRuntimeUBSize(), capi.asc_get_vf_len(), version.value) == (248 * 1024, 256, 3510)
        assert capi.asc_get_phy_buf_addr(64) == 64
        assert basic.GetSystemCycle() < capi.asc_get_system_cycle()
        assert basic.GetProgramCounter() != 0


def test_hints_do_not_modify_memory():
    cells = np.arange(8, dtype=np.uint64)
    with Core() as core:
        basic.DataCachePreload(core.global_memory(cells), 0)
        capi.asc_dcci_single(core.global_memory(cells))
        basic.Nop()
        basic.MetricsProfStart()
        assert basic.GetICachePreloadStatus() == 0
    assert cells.tolist() == list(range(8))


def test_unmodeled_register_is_reported_as_unsupported():
    assert capture_finding(lambda _: capi.asc_get_status()).code == "unsupported"


def test_standalone_core_has_id_zero_and_ignores_super_kernel_calls():
    with Core() as core:
        core.ub.write(0, np.arange(8, dtype=np.uint32))
        basic.WaitPreTaskEnd()
        basic.SetNextTaskStart()
        assert capi.asc_get_core_id() == capi.get_coreid() == 0
        assert core.ub.read(0, np.uint32, 8).tolist() == list(range(8))

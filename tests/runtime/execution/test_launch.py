"""Launches from Python: block indices, ordering, synchronization, deadlocks and crashes."""

import functools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.line_markers import find_marked_line

import ascsim
from ascsim.runtime import progress
from ascsim.runtime.execution import spin_detection
from ascsim.runtime.execution.launch_service import LaunchService
from ascsim.target.dav3510 import MAX_RESIDENT_CORES, VECTOR_CORE_COUNT

SOURCE = Path(__file__).parent / "sources" / "cores.asc"
BARRIER_KINDS = ["SyncAll", "configured", "soft", "flag", "C flag", "group"]

load = functools.cache(functools.partial(ascsim.load, SOURCE))


@pytest.fixture(params=[1, 3])
def module(request):
    return load(threads=request.param)


def zeros(count):
    return np.zeros(count, np.int32)


def collect_findings(call, *arguments):
    with pytest.raises(ascsim.KernelError) as raised:
        call(*arguments)
    return raised.value.findings


def runs_all_blocks(module, block_count):
    out = zeros(block_count)
    module.write_block_index[block_count](out)
    return (out == np.arange(block_count) * 3 + block_count).all()


@pytest.mark.parametrize("block_count", [1, 7, 65535])
def test_every_block_runs(module, block_count):
    assert runs_all_blocks(module, block_count)


@pytest.mark.parametrize("block_count", [0, -1, 65536])
def test_block_count_is_limited(block_count):
    with pytest.raises(ValueError, match="1 to 65535 blocks"):
        load().write_block_index[block_count]


@pytest.mark.parametrize("block_count", [1, 5])
def test_mix_gives_each_block_two_vector_cores(module, block_count):
    out = zeros((2 * block_count, 4))
    module.write_pair_indices[block_count](out)
    assert out.tolist() == [[task // 2, task % 2, 2, block_count] for task in range(2 * block_count)]
    values = np.arange(2 * block_count, dtype=np.int32)
    module.swap_in_pairs[block_count](values)
    assert values.tolist() == [task ^ 1 for task in range(2 * block_count)]


def test_atomics_happen_in_block_order(module):
    order = zeros(100)
    module.record_atomic_order[100](zeros(1), order, 1)
    assert order.tolist() == list(range(100))


def test_float_atomics_add_up_in_block_order(module):
    rows, total = np.random.default_rng(1).standard_normal((3000, 64), np.float32), np.zeros(64, np.float32)
    module.accumulate[3000](rows, total)
    assert total.tobytes() == functools.reduce(np.add, rows).tobytes()


def test_order_after_barriers_is_independent_of_thread_count():
    def get_order(threads):
        out = zeros(4 * 9)
        load(threads=threads).record_atomic_order[9](zeros(1), out, 4)
        return out.tolist()

    assert get_order(1) == get_order(2) == get_order(5) == list(range(4 * 9))


@pytest.mark.parametrize("core_count", [1, 5, VECTOR_CORE_COUNT])
@pytest.mark.parametrize("barrier_kind", BARRIER_KINDS)
def test_barriers_order_the_cores(module, barrier_kind, core_count):
    values = np.arange(core_count, dtype=np.int32)
    module.rotate[core_count](values, zeros(128 * core_count), BARRIER_KINDS.index(barrier_kind), 2)
    assert (values == np.roll(np.arange(core_count), -2)).all()


def test_missing_barrier_reports_race():
    values = np.arange(4, dtype=np.int32)
    assert {
        finding.code for finding in collect_findings(load().rotate[4], values, zeros(512), len(BARRIER_KINDS), 1)
    } == {"core-race"}


@pytest.mark.parametrize(("workspace", "code"), [(zeros(31), "gm-bounds"), (zeros(32) + 1, "bad-argument")])
def test_soft_barrier_needs_a_zeroed_workspace(workspace, code):
    assert [
        finding.code
        for finding in collect_findings(load().rotate[4], zeros(4), workspace, BARRIER_KINDS.index("soft"), 1)
    ] == [code]


@pytest.mark.parametrize(("upwards", "expected"), [(True, 12345), (False, 54321)])
def test_notify_next_block_serializes_cores(module, upwards, expected):
    digits = zeros(1)
    module.run_chain[5](digits, zeros(64), upwards)
    assert digits == expected


@pytest.mark.parametrize(("raw", "check"), [(False, True), (True, True), (True, False)])
@pytest.mark.parametrize("threads", [1, 2])
def test_polling_core_yields(raw, check, threads):
    digits = zeros(1)
    load(check=check, threads=threads).poll[3](zeros(64), digits, raw, True)
    assert digits == 321


def test_polling_creates_order_even_if_the_first_read_succeeds(module):
    digits = zeros(1)
    module.poll_earlier[4](zeros(64), digits, True)
    assert digits == 1234
    assert {finding.code for finding in collect_findings(module.poll_earlier[4], zeros(64), digits, False)} == {
        "core-race"
    }


@pytest.mark.parametrize(("raw", "check"), [(False, True), (True, False)])
def test_polling_timeout_reports_deadlock(monkeypatch, raw, check):
    monkeypatch.setattr(spin_detection, "POLLING_TIMEOUT_SECONDS", 0.1)
    (finding,) = collect_findings(load(check=check).poll[2], zeros(64), zeros(1), raw, False)
    assert (finding.code, finding.line) == ("deadlock", find_marked_line(SOURCE, "polls"))


def test_counted_loop_over_the_same_bytes_is_no_deadlock(monkeypatch):
    monkeypatch.setattr(spin_detection, "POLLING_TIMEOUT_SECONDS", 0)
    value = zeros(1) + 1
    load().reread[1](value, 40_000)
    assert value == 40_000


def test_skipped_barrier_is_a_deadlock(module):
    (finding,) = collect_findings(module.skip_barrier[4], 3)
    assert (finding.code, finding.line, finding.core) == ("deadlock", find_marked_line(SOURCE, "skipped"), 0)
    assert "cores 0 to 2 wait here; core 3 has ended" in finding.message
    assert [call.line for call in finding.calls] == [find_marked_line(SOURCE, "calls barrier")]


def test_barrier_of_more_blocks_than_the_host_is_told_of_is_a_deadlock(module):
    (finding,) = collect_findings(module.skip_barrier[VECTOR_CORE_COUNT + 1], 65535)
    assert (finding.code, finding.severity) == ("deadlock", "error")


def test_barrier_of_more_blocks_than_cores_is_a_deadlock(module):
    (finding,) = collect_findings(module.skip_barrier[65535], 65535)
    assert finding.code == "deadlock"
    assert f"the other {65535 - MAX_RESIDENT_CORES} blocks" in finding.message


@pytest.mark.parametrize(("scenario", "code"), list(enumerate(["flag-misuse", "deadlock", "unsupported", "deadlock"])))
def test_misused_flags(scenario, code):
    assert [finding.code for finding in collect_findings(load().misuse_flags[2], scenario)] == [code]


def test_cube_kernel_is_unsupported():
    assert [finding.code for finding in collect_findings(load().run_on_cube_core[1])] == ["unsupported"]


@pytest.mark.parametrize(
    ("scenario", "cause", "mark"),
    [(0, "null", "null"), (1, "aborted", "aborts"), (2, "stack", None), (3, "exit", None)],
)
def test_crash_is_a_finding_of_the_first_block(module, scenario, cause, mark):
    (finding,) = collect_findings(module.crash_from[40], 17, scenario, 0)
    assert (finding.code, finding.core, finding.file) == ("crash", 17, str(SOURCE))
    assert cause in finding.message
    if mark:
        assert [finding.line, finding.calls[0].line] == [
            find_marked_line(SOURCE, mark),
            find_marked_line(SOURCE, "calls crash"),
        ]
    assert runs_all_blocks(module, 9)


def test_interrupt_stops_a_looping_kernel(module, interruptible):
    started = zeros(8)

    def send_interrupt():
        while not started[0]:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    thread = threading.Thread(target=send_interrupt, daemon=True)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        module.loop_forever[8](started)
    thread.join()
    assert runs_all_blocks(module, 9)


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr(progress, "INITIAL_DELAY_SECONDS", 0)
    progress.ProgressLine().update(1200, 65535)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    progress.ProgressLine().update(1200, 65535)
    assert "1,200 of 65,535 blocks" in capsys.readouterr().err


def test_several_python_threads_launch_at_once(module):
    def rotates_correctly(core_count):
        values = np.arange(core_count, dtype=np.int32)
        module.rotate[core_count](values, zeros(128 * core_count), 0, 3)
        return (values == np.roll(np.arange(core_count), -3)).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(rotates_correctly, [*range(1, 13)] * 2))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_launch_after_fork(module):
    assert runs_all_blocks(module, 9)
    if not (child := os.fork()):
        try:
            os._exit(0 if runs_all_blocks(module, 50) and collect_findings(module.crash_from[2], 0, 0, 0) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert runs_all_blocks(module, 9)


@pytest.mark.parametrize("saturate", [False, True])
def test_initial_overflow_mode(saturate):
    out = np.zeros(1, np.int64)
    load(saturate=saturate).read_control[1](out)
    assert out == (not saturate)


@pytest.mark.parametrize("threads", [1, 4])
def test_correct_launch_needs_no_service(tmp_path, monkeypatch, threads):
    (source := tmp_path / "fill.asc").write_text("""
#include "kernel_operator.h"
#include "c_api/asc_simd.h"
__global__ __vector__ void fill(__gm__ int* y, int step)
{
    __ubuf__ int tile[16];
    const int block = AscendC::GetBlockIdx();
    for (int n = 0; n < 16; ++n) tile[n] = block;
    asc_sync();
    asc_copy_ub2gm(y + block * step, tile, 64);
}""")
    launch, y, services = ascsim.load(source, threads=threads).fill[64], np.zeros((64, 16), np.int32), []
    initialize = LaunchService.__init__
    monkeypatch.setattr(LaunchService, "__init__", lambda *arguments: services.append(initialize(*arguments)))
    for _ in range(50):
        y[:] = -1
        launch(y, 16)
        assert (y == np.arange(64)[:, None]).all()
    assert len(services) <= threads  # a worker's first launch creates its core
    with pytest.raises(ascsim.KernelError, match="core-race"):
        launch(y, 15)

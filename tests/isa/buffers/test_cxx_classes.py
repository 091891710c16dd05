"""Tensors, queues, pools and lists, as kernels use them."""

import functools
from pathlib import Path

import numpy as np
import pytest
from support.line_markers import find_marked_line

import ascsim

SOURCE = Path(__file__).with_name("classes.asc")
load = functools.cache(functools.partial(ascsim.load, SOURCE))


def make_range(count):
    return np.arange(count, dtype=np.int32)


def test_queues_order_their_pipes():
    x, y = make_range(5 * 64), np.zeros(5 * 64, np.int32)
    load().double_values[1](x, y, 5)
    assert (y == 2 * x).all()


@pytest.mark.parametrize("threads", [1, 3])
def test_atomic_sums_run_in_block_order(threads):
    x, total = np.random.default_rng(0).lognormal(0, 5, 200).astype(np.float32), np.zeros(1, np.float32)
    load(threads=threads).float_sum[200](x, total)
    assert total[0] == np.cumsum(x)[-1]


def test_buffers_are_allocated_consecutively_after_arrays():
    out = make_range(13)
    load().layout[1](out)
    assert out[:8].tolist() == [64, 32, 128 + 66, 128, 640 + 32, 8192 + 8, 128, 248 * 1024]
    assert out[8:].tolist() == [2, 5, 10, 4 + 2 + 2 + 1, 64]  # mutex ids: two pools, two buffers, one allocation


def test_auto_sync_orders_scalar_accesses_on_tensors():
    y = make_range(8)
    load().access_scalars[1](make_range(8), y)
    assert y.tolist() == [3, 1, 2, 20, 4, 5, -1, 0x37]
    with pytest.raises(ascsim.KernelError) as raised:
        load(auto_sync=False).access_scalars[1](make_range(8), y)
    assert {finding.code for finding in raised.value.findings} == {"pipe-race"}


def test_nddma_and_slices():
    x, y = make_range(3 * 87).reshape(3, 87), make_range(24 + 96)
    load().rearrange[1](x, y)
    assert (y[:24] == np.pad(x[:, :6].T, ((0, 0), (1, 0)), "edge").ravel()).all()
    assert (y[24:] == x[::2, np.r_[16:40, 47:71]].ravel()).all()


@pytest.mark.parametrize(
    ("cores", "writes_first", "codes"),
    # A store that a copy then reads needs a clean as well as a flag. One SyncAll orders both races of two cores.
    [(1, False, {"pipe-race"}), (1, True, {"pipe-race", "stale-cache"}), (2, False, {"core-race"})],
)
def test_many_rows_are_checked_but_not_their_gaps(cores, writes_first, codes):
    kernel = load().sparse_reader[cores]
    kernel(make_range(127), 101, writes_first)
    for size, written, expected in ((127, 100, codes), (126, 101, {"gm-bounds"})):
        with pytest.raises(ascsim.KernelError) as raised:
            kernel(make_range(size), written, writes_first)
        assert {finding.code for finding in raised.value.findings} == expected


def test_lists_and_the_workspace():
    description, out = np.array([56, 2, 2, 3, 2 + (1 << 32), 1, 4, 0, 0], np.uint64), make_range(4)
    load().read_list[1](description, make_range(10), out, make_range(1))
    assert out.tolist() == [2, 4, 7, 16 << 20]


def test_tensor_traits_and_layouts():
    x, y, out = make_range(64), np.zeros(64, np.int32), make_range(3)
    load().traits[1](x, y, out, 11)
    assert (y == np.where(x < 8, 0, 3 * x + 1)).all()
    assert out.tolist() == [64, 4096, 1 * 3 + 5 * 6 + 0 * 1 + 4 * 24]


@pytest.mark.parametrize(("written_code", "expected_code"), [(5, 1), (4, 2), (9, 3), (1, 4), (10, 5), (7, 6), (3, 0)])
def test_store_config_is_read_back_with_translated_type_code(written_code, expected_code):
    out = make_range(1)
    load().store_setting[1](out, written_code)
    assert out[0] == expected_code


EXPECTED_CODES = {
    **dict.fromkeys(["third tensor", "empty queue", "full queue", "double free", "use after free"], "queue-misuse"),
    "no buffer": "queue-misuse",
    "stale contents": "undefined-data",
    "exceeds UB": "ub-exhausted",
    "small pool": "ub-exhausted",
    "long tensor": "bad-argument",
    "cube memory": "unsupported",
    "second pipe": "queue-misuse",
    "past the end": "gm-bounds",
}


@pytest.mark.parametrize(("fault_index", "marker"), list(enumerate(EXPECTED_CODES)))
def test_faults_are_reported_at_their_line(fault_index, marker):
    with pytest.raises(ascsim.KernelError) as raised:
        load().trigger_fault[1](make_range(64), fault_index)
    assert [(finding.code, finding.line) for finding in raised.value.findings] == [
        (EXPECTED_CODES[marker], find_marked_line(SOURCE, marker))
    ]

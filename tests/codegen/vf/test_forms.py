"""Which VFs are compiled, and when."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.vf_comparison import CAPACITY, HARNESS_DIRECTORY, TILES, VfComparison, make_input

import ascsim
from ascsim.codegen.vf import loader

SOURCE = HARNESS_DIRECTORY / "forms.asc"
EXAMPLE = Path(__file__).parents[3] / "examples/add.asc"


@pytest.fixture(scope="module")
def comparison():
    return VfComparison(SOURCE)


@pytest.mark.parametrize("name", re.findall(r"KERNEL\((\w+)\)", SOURCE.read_text()))
def test_eligibility(comparison, name):
    for count in (192, 301):
        _, run_count = comparison.compare(name, make_input(np.random.default_rng(count)), count)
        assert (run_count > 0) == name.startswith("compiled_")


@pytest.mark.parametrize("count", [64, 128])
def test_undefined_lane_selected_by_later_data(comparison, count):
    x = np.ones_like(make_input(np.random.default_rng(0)))
    assert not comparison.compare("compiled_selection", x, count)[0]
    x[(TILES - 1) * CAPACITY + 3] = 1000
    findings, _ = comparison.compare("compiled_selection", x, count)
    assert [finding.code for finding in findings] == ["undefined-data"]


def test_only_a_hot_vf_is_compiled(monkeypatch):
    monkeypatch.delenv(loader.MODE_VARIABLE, raising=False)
    # With this tile, a call of the VF is far longer than the shortest that the dispatcher samples.
    kernel = ascsim.load(EXAMPLE, defines={"TILE": 8192}, threads=1).add_kernel[1]
    x, y = np.random.default_rng(0).random((2, 1 << 20), np.float32)
    z, compiled_count = np.zeros_like(x), len(loader.compiled_vfs)
    kernel(x, y, z, 8192)
    assert len(loader.compiled_vfs) == compiled_count
    for _ in range(20_000):
        kernel(x, y, z, x.size)
        if len(loader.compiled_vfs) > compiled_count:
            break
    assert len(loader.compiled_vfs) == compiled_count + 1
    z[:] = 0
    kernel(x, y, z, x.size)
    np.testing.assert_array_equal(z, x + y)


def test_invalid_mode_is_rejected(monkeypatch):
    monkeypatch.setenv(loader.MODE_VARIABLE, "sometimes")
    x = np.ones(TILES * CAPACITY, np.float32)
    with pytest.raises(ValueError, match="must be auto, always or never, got 'sometimes'"):
        ascsim.load(SOURCE, threads=1).run_compiled_selection[1](x, np.zeros_like(x), CAPACITY, 0, 0)

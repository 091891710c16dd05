"""Runs the kernels of tests/codegen/vf/harness.h with VFs compiled and not, and compares the outcomes."""

import os
from pathlib import Path
from unittest import mock

import numpy as np
from support.finding_capture import capture_findings

import ascsim
from ascsim.codegen.vf import loader

HARNESS_DIRECTORY = Path(__file__).parents[1] / "codegen" / "vf"
CAPACITY, TILES, BLOCKS, FAULT_COUNT = 384, 6, 2, 13


def count_compiled_runs():
    return sum(vf.compiled_run_count for vf in loader.compiled_vfs)


class VfComparison:
    def __init__(self, source, **options):
        # A VF keeps the mode of its first call, so each mode has its own build.
        self._modules = {
            mode: ascsim.load(source, include_dirs=[HARNESS_DIRECTORY], defines={"MODE": index}, threads=1, **options)
            for index, mode in enumerate(("never", "always"))
        }

    def compare(self, name, x, count, fault=0, faulty_tile=0):
        """Assert that both paths give the same outcome. Return the findings and the number of compiled runs."""
        outcomes, run_counts = [], [count_compiled_runs()]
        for mode, module in self._modules.items():
            y = np.zeros(BLOCKS * TILES * CAPACITY, np.float32)
            with mock.patch.dict(os.environ, {loader.MODE_VARIABLE: mode}):
                findings = capture_findings(getattr(module, f"run_{name}")[BLOCKS], x, y, count, fault, faulty_tile)
            outcomes.append((y.view(np.uint32), findings))
            run_counts.append(count_compiled_runs())
        (expected_y, expected_findings), (y, findings) = outcomes
        scenario = f"{name}: count {count}, fault {fault} in tile {faulty_tile}"
        assert run_counts[1] == run_counts[0]
        assert findings == expected_findings, f"{scenario}: {findings!r} differs from {expected_findings!r}"
        np.testing.assert_array_equal(y, expected_y, scenario)
        return findings, run_counts[2] - run_counts[1]


def make_input(generator):
    """Return floats of both signs, among them NaNs with payloads, infinities, zeros and subnormals."""
    x = generator.normal(0, 3, BLOCKS * TILES * CAPACITY).astype(np.float32)
    special = np.array([0x7FC00001, 0xFF800123, 0x7F800000, 0xFF800000, 0, 0x80000000, 5, 0x47800000], np.uint32)
    indices = generator.choice(x.size, x.size // 50)
    x.view(np.uint32)[indices] = generator.choice(special, indices.size)
    return x

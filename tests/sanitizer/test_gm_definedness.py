"""Definedness of global memory agrees with a model that keeps a boolean per byte."""

import random
from pathlib import Path

import numpy as np
import pytest
from support.finding_capture import capture_findings
from support.line_markers import find_marked_line

import ascsim
from ascsim.api.kernels.unwritten_arrays import mark_unwritten
from ascsim.sanitizer.definedness.gm_shadow_table import GmShadow

SOURCE = Path(__file__).with_name("gm_definedness.asc")
SIZE = 2003


@pytest.fixture(scope="module")
def module():
    return ascsim.load(SOURCE)


def get_defined_mask(shadow):
    bits = shadow.read_bits(0, shadow.size)
    return [bool(bits >> index & 1) for index in range(shadow.size)]


@pytest.mark.parametrize("seed", range(10))
def test_random_copies(module, seed):
    rng, source, expected = random.Random(seed), np.ones(SIZE, np.uint8), np.zeros(SIZE, bool)
    output = mark_unwritten(np.zeros(SIZE, np.uint8))
    for _ in range(12):
        rows, size, gap = rng.choice([(1, rng.randrange(1, 700), 0), (9, rng.randrange(1, 40), rng.randrange(9))])
        offset = rng.choice([0, rng.randrange(SIZE - 700)])
        module.copy_rows[1](output, offset, source, 0, size, rows, gap)
        for row in range(rows):
            expected[offset + row * (size + gap) :][:size] = True
        assert get_defined_mask(output.shadow) == expected.tolist()
        assert output.find_first_unwritten() == expected.argmin()
        offset, size = rng.randrange(SIZE - 300), rng.randrange(1, 300)
        findings = capture_findings(module.copy_rows[1], source, 0, output, offset, size, 1, 0)
        assert [finding.code for finding in findings] == ["undefined-data"] * (not expected[offset:][:size].all())


def test_host_operations_on_a_shadow():
    rng, shadow, expected = random.Random(0), GmShadow(200), [False] * 200
    for _ in range(300):
        source, destination, size = rng.randrange(150), rng.randrange(150), rng.randrange(1, 50)
        if rng.random() < 0.1:
            shadow.mark_defined(destination, size)
            expected[destination : destination + size] = [True] * size
        else:
            shadow.write_bits(destination, size, shadow.read_bits(source, size))
            expected[destination : destination + size] = expected[source : source + size]
        assert get_defined_mask(shadow) == expected
        first = next((index for index in range(source, source + size) if not expected[index]), None)
        assert shadow.find_first(source, size, is_defined=False) == first


def test_workspace_is_undefined_until_a_kernel_or_python_writes_it(module):
    workspace, result = ascsim.workspace(67), np.zeros(64, np.uint8)
    assert workspace.all()
    (finding,) = capture_findings(module.copy_rows[1], result, 0, workspace, 0, 64, 1, 0)
    assert (finding.code, finding.line) == ("undefined-data", find_marked_line(SOURCE, "copy out"))
    assert finding.related[0].line == find_marked_line(SOURCE, "copy in")
    (finding,) = capture_findings(module.read_byte[1], result, workspace, 66)
    assert "byte 66 of the workspace" in finding.message
    module.copy_rows[1](workspace, 0, np.full(32, 0xCD, np.uint8), 0, 32, 1, 0)
    workspace[32:] = 0
    module.copy_rows[1](result, 0, workspace, 3, 64, 1, 0)


def test_undefined_bytes_may_be_copied_within_a_workspace(module):
    workspace = ascsim.workspace(128)
    assert capture_findings(module.copy_rows[1], workspace, 67, workspace, 0, 40, 1, 0) == []


def test_atomic_copy_onto_an_unwritten_output(module):
    output = mark_unwritten(np.zeros(9, np.float32))
    (finding,) = capture_findings(module.accumulate[2], output)
    assert (finding.code, finding.line) == ("undefined-data", find_marked_line(SOURCE, "atomic copy"))
    assert output.find_first_unwritten() == 8


def test_racing_read_of_a_workspace_is_one_finding(module):
    findings = capture_findings(module.pass_without_barrier[2], np.zeros(1, np.uint8), ascsim.workspace(8))
    assert [finding.code for finding in findings] == ["core-race"]

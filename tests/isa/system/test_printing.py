"""Output of printf, assert and the dump instructions."""

from pathlib import Path

import numpy as np
import pytest
from support.line_markers import find_marked_line

import ascsim

SOURCE = Path(__file__).with_name("printing.asc")


@pytest.fixture(scope="module")
def module():
    return ascsim.load(SOURCE, threads=3)


def test_cores_print_in_block_order(module, capfd):
    module.greet[20]()
    assert capfd.readouterr().out.splitlines() == [f"[AIV Block {n}/20] {-n}%  1.50 ok ffffffff 1" for n in range(20)]


def test_dumps(module, capfd):
    module.dump[1](np.arange(128, dtype=np.float16))
    assert capfd.readouterr().out.splitlines() == [
        "DumpTensor: desc=5, addr=0x100, data_type=float16, position=UB, dump_size=3",
        "shape is [2, 2], dumpSize is 3, data is not enough.",
        "[[0.000000,1.000000],",
        "[2.000000,-]]",
        "DumpTensor: desc=6, addr=0x0, data_type=uint16, position=GM, dump_size=1",
        "[15360]",
        "vf",
        "DumpTensor: desc=1, addr=0x0, data_type=float16, position=REG, dump_size=2",
        "[0.000000, 1.000000]",
        "DumpTensor: desc=2, addr=0x120, data_type=float16, position=UB, dump_size=1",
        "[16.000000]",
    ]


@pytest.mark.parametrize(
    ("fault_index", "mark", "code", "expected_text"),
    [
        (0, "assert", "crash", "`fault_index != 0` fails: fault_index is 0"),
        (1, "trap", "crash", "Trap"),
        (2, "short", "bad-argument", "more arguments"),
        (3, "wrong type", "bad-argument", "an integer with %s"),
    ],
)
def test_fatal_calls_abort_the_kernel(module, fault_index, mark, code, expected_text):
    with pytest.raises(ascsim.KernelError) as raised:
        module.stop[1](fault_index)
    (finding,) = raised.value.findings
    assert (finding.code, finding.line) == (code, find_marked_line(SOURCE, mark))
    assert expected_text in finding.message

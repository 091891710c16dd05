"""Loads and stores from C++."""

from pathlib import Path

import numpy as np
import pytest
from support.ub_fixtures import assert_bits, make_random_bytes

import ascsim

SOURCE = Path(__file__).with_name("cxx_overloads.asc")


@pytest.fixture(scope="module")
def module():
    return ascsim.load(SOURCE)


def test_address_registers_use_enclosing_loop_indices(module):
    src, dst = make_random_bytes(np.float32, 12 * 256), np.zeros(12 * 64, np.float32)
    module.exchange_axes(dst, src)
    assert_bits(dst, src.reshape(2, 3, 2, 64).swapaxes(0, 2))


def test_stride_without_enclosing_loop_is_rejected(module):
    with pytest.raises(ascsim.KernelError, match="no `for` loop around it"):
        module.stride_without_a_loop(np.zeros(128, np.float32))


def test_legacy_names(module):
    src, dst = make_random_bytes(np.float32, 7 * 256), np.zeros(7 * 64, np.float32)
    module.legacy_names(dst, src)
    assert_bits(dst, src)


def test_pending_bytes_are_reported_at_store_line(module):
    with pytest.raises(ascsim.KernelError) as raised:
        module.missing_post(np.zeros(512, np.float32), 50)
    (finding,) = raised.value.findings
    assert finding.code == "unaligned-state"
    assert "left pending" in SOURCE.read_text().splitlines()[finding.line - 1]

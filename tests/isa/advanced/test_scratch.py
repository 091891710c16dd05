from pathlib import Path

import numpy as np
import pytest

import ascsim


@pytest.fixture(scope="module")
def module():
    return ascsim.load(Path(__file__).with_name("scratch.asc"), auto_sync=False)


def test_form_without_scratch_fits_in_the_free_ub(module):
    output = np.zeros(8, np.float32)
    module.run_softmax_with_free_ub[1](output, 4160, 0)
    assert output.tolist() == [1 / 128] * 8


def test_too_little_free_ub_is_reported(module):
    with pytest.raises(ascsim.KernelError, match="needs 4160 bytes") as error:
        module.run_softmax_with_free_ub[1](np.zeros(8, np.float32), 4128, 0)
    assert [finding.code for finding in error.value.findings] == ["ub-exhausted"]


def test_live_data_in_the_free_ub_is_lost(module):
    with pytest.raises(ascsim.KernelError, match=r"undefined|uninitiali"):
        module.run_softmax_with_free_ub[1](np.zeros(8, np.float32), 4160, 1)


def test_adjust_softmax_orders_v_before_s(module):
    output = np.zeros(8, np.float32)
    module.read_after_adjust[1](output)
    assert output[0] == 9

"""The arrays that an operator's input function returns."""

import numpy as np
import pytest

from ascsim.api.operators.golden import _convert_input


@pytest.mark.parametrize(("shape", "expected_dtype"), [((8, 16), np.float32), ((128,), np.int64), ((5,), np.int64)])
def test_input_of_another_dtype_is_converted_only_if_it_has_the_shape_of_the_case(shape, expected_dtype):
    converted = _convert_input(np.full(shape, 3, np.int64), np.zeros((8, 16), np.float32))
    assert (converted.dtype, converted.shape) == (expected_dtype, shape)
    assert (converted == 3).all()

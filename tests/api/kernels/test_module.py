"""`ascsim.load`: argument marshalling for kernels and VFs, and invalid arguments."""

import ctypes
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import ascsim

BFLOAT16 = ml_dtypes.bfloat16
SCALARS = [-128, 2**63, 1.5, 0.1, True, 1, 3]


@pytest.fixture(scope="module")
def module():
    return ascsim.load(Path(__file__).with_name("calls.asc"))


def make_read_only(array):
    array.flags.writeable = False
    return array


def test_scalars_are_converted(module):
    out = np.zeros(7)
    module.scalars[1](out, *SCALARS)
    assert out.tolist() == [-128, 2**63, 1.5, float(np.float32(0.1)), 1, 1, 3]


@pytest.mark.parametrize(
    ("index", "value", "error"),
    [
        (0, 128, OverflowError),
        (1, -1, OverflowError),
        (1, 1.5, TypeError),
        (2, 1e5, OverflowError),
        (3, 1e39, OverflowError),
        (3, "1", TypeError),
        (3, None, TypeError),
        (3, np.zeros(2), TypeError),
        (4, 2, OverflowError),
    ],
)
def test_invalid_scalar_raises(module, index, value, error):
    with pytest.raises(error, match=f"argument {index + 2} of scalars"):
        module.scalars[1](np.zeros(7), *SCALARS[:index], value, *SCALARS[index + 1 :])


def test_struct_by_value(module):
    class Tiling(ctypes.Structure):
        _fields_ = (("rows", ctypes.c_int16), ("total", ctypes.c_int64))

    record = np.array((3, 40), np.dtype([("rows", "i2"), ("total", "i8")], align=True))
    for tiling in (Tiling(3, 40), record, record.tobytes()):
        out = np.zeros(1, np.int64)
        module.by_value[1](out, tiling)
        assert out == 43
    with pytest.raises(ValueError, match="16 bytes, got 10"):
        module.by_value[1](out, bytes(10))


def test_arrays_that_are_accepted(module):
    values = np.array([1.5, -2, 256], BFLOAT16)
    for argument in (values, values.view(np.uint16), make_read_only(values.copy()), values.reshape(3, 1)):
        out = np.zeros(3, np.float32)
        module.widen[1](out, argument, 3)
        assert out.tolist() == [1.5, -2, 256]
    module.widen[1](out, None, 3)
    assert out.tolist() == [-1] * 3


def test_bytes_pointer_takes_any_buffer(module):
    array, buffer = np.zeros(1, np.int64), bytearray(2)
    module.sync[1](array)
    module.sync[1](buffer)
    assert (array[0], buffer) == (1, b"\1\0")


def test_tensor_is_used_in_place(module):
    def make_tensor(array):
        """Return a fake torch.Tensor with the attributes that ascsim uses."""
        attributes = {"data_ptr": array.ctypes.data, "numel": array.size, "element_size": array.itemsize}
        attributes |= {"is_contiguous": True, "is_conj": False, "is_neg": False}
        methods = {name: lambda value=value: value for name, value in attributes.items()}
        device = SimpleNamespace(type="cpu")
        return SimpleNamespace(dtype=f"torch.{array.dtype}", shape=array.shape, device=device, **methods)

    out, values = np.zeros(2, np.float32), np.array([1.5, -2], BFLOAT16)
    module.widen[1](make_tensor(out), make_tensor(values), 2)
    assert out.tolist() == [1.5, -2]


@pytest.mark.parametrize(
    ("out", "error", "text"),
    [
        (np.zeros(4), TypeError, "float32 or, for raw bits, uint32, got float64"),
        (np.zeros(4, np.int32), TypeError, "got int32"),
        (np.zeros(4, ">f4"), TypeError, "in place"),
        (np.zeros(8, np.float32)[::2], ValueError, "contiguous"),
        (make_read_only(np.zeros(4, np.float32)), ValueError, "read-only"),
        ([0.0], TypeError, "expected an array, got list"),
    ],
)
def test_invalid_array_raises(module, out, error, text):
    with pytest.raises(error, match=rf"argument 1 of widen \(float\*\): .*{text}"):
        module.widen[1](out, None, 1)


def test_bounds_are_those_of_the_array(module):
    memory = np.zeros(8, np.float32)
    with pytest.raises(ascsim.KernelError, match="gm-bounds"):
        module.widen[1](memory[:3], None, 4)
    assert not memory[3:].any()


def test_invalid_call_error_shows_usage(module):
    with pytest.raises(TypeError, match=r"widen\(float\*, const bfloat16_t\*, uint32_t\) takes 3 arguments, got 0"):
        module.widen[1]()
    with pytest.raises(TypeError, match=r"widen\[8\]"):
        module.widen()
    with pytest.raises(TypeError, match="is a VF"):
        module.add[1]
    with pytest.raises(TypeError, match="overloaded"):
        module.twice[1](1)
    with pytest.raises(AttributeError, match="candidates: widen"):
        module.widne  # noqa: B018


def test_standalone_vf_call(module):
    x, y, z = np.arange(128, dtype=np.int32), np.arange(64, dtype=np.int32), np.full(70, -1, np.int32)
    module.add(z, x, y, 64)
    assert z.tolist() == [*range(64, 192, 2), *[-1] * 6]
    module.add(y, y, y, 0)
    assert y.tolist() == list(range(0, 128, 2))


def test_undefined_output_of_standalone_vf_warns(module):
    z = np.zeros(64, np.int32)
    with pytest.warns(ascsim.KernelWarning, match="argument 1 .* 128 undefined bytes, the first in element 32"):
        module.add(z, np.ones(64, np.int32), np.ones(32, np.int32), 0)
    assert (z[:32] == 2).all()


def test_arrays_larger_than_ub(module):
    with pytest.raises(ascsim.KernelError, match="ub-exhausted"):
        module.add(*np.zeros((3, 1 << 15), np.int32), 0)


def test_instantiate(module):
    out = np.zeros(1, np.int16)
    module.instantiate("ops::set<int16_t, 7>")[1](out)
    assert out == 7
    with pytest.raises(TypeError, match="is a kernel"):
        module.instantiate("ops::set<int16_t, 7>")(out)
    with pytest.raises(TypeError, match="instantiate"):
        module.set[1](out)
    with pytest.raises(ascsim.BuildError, match="get"):
        module.instantiate("ops::get<int16_t>")

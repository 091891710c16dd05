"""Converts Python values to the bytes of kernel and VF arguments."""

import ctypes
import sys
from typing import Any

import numpy as np
import numpy.typing as npt
lazy import ml_dtypes

from ascsim.api import scalar_encoding
from ascsim.api.kernels import structs
from ascsim.api.kernels.entry_table import EntryParameter

type Array = npt.NDArray[Any]


def as_array(value: Any) -> Array:
    """Return a NumPy view of an array, a CPU tensor or any other buffer."""
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, structs.Struct):
        return np.asarray(structs.get_memory(value))
    if hasattr(value, "data_ptr"):
        return _view_torch_tensor(value)
    if isinstance(value, ctypes.Structure):
        return np.frombuffer(memoryview(value), np.uint8)
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        if not hasattr(value, "__dlpack__"):
            raise TypeError(f"expected an array, got {type(value).__name__}") from None
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"the DLPack array cannot be used in place on the CPU: {error}") from None


def is_torch_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def increment_version(tensor: Any) -> None:
    """Notify autograd of an in-place write, so that it rejects a backward pass that needs the old values."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)


def _view_torch_tensor(tensor: Any) -> Array:
    """Return a view of `tensor` from its data pointer. PyTorch does not export its narrow floats to NumPy."""
    if tensor.device.type != "cpu":
        raise TypeError(f"the tensor must be on the CPU, got the device {tensor.device}")
    if not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
        raise ValueError(
            "the tensor is not contiguous; call .contiguous() on it, and keep the result if it is an output"
        )
    name = str(tensor.dtype).removeprefix("torch.")
    if not hasattr(np, name):
        name = name if hasattr(ml_dtypes, name) else f"uint{8 * tensor.element_size()}"
    size = tensor.numel() * tensor.element_size()
    interface = {"version": 3, "typestr": "|u1", "shape": (size,), "data": (tensor.data_ptr() or 1, False)}
    exporter = type("TensorBytes", (), {"__array_interface__": interface, "tensor": tensor})()
    return np.asarray(exporter).view(name).reshape(tuple(tensor.shape))


def marshal_pointer(parameter: EntryParameter, value: Any) -> Array:
    """Validate the argument of a pointer parameter, and return the array to use in place."""
    array = as_array(value)
    scalar_encoding.require_dtype(parameter.element, array.dtype)
    if parameter.dtype_macro and array.dtype != np.uint8:
        macro, element = parameter.dtype_macro
        if not scalar_encoding.is_compatible_dtype(array.dtype, element):
            raise TypeError(
                f"{macro} is {element}, so the dtype must be "
                f"{scalar_encoding.format_dtypes(element)}, got {array.dtype}"
            )
    flags = array.flags
    if not flags.c_contiguous:
        raise ValueError("the array is not C-contiguous; see numpy.ascontiguousarray")
    if not (flags.writeable or parameter.is_const):
        raise ValueError("the array is read-only, and the pointer is not const; pass a copy")
    if not flags.aligned:
        raise ValueError("the array's elements are not aligned; pass a copy")
    return array


def marshal_value(parameter: EntryParameter, value: Any) -> bytes:
    if hasattr(value, "data_ptr"):
        value = as_array(value)
    if parameter.element and parameter.element.numpy_name:
        return scalar_encoding.get_encoder(parameter.element, "the value")(value).to_bytes(parameter.size, "little")
    data = value.tobytes() if isinstance(value, np.generic) else as_array(value).tobytes()
    if len(data) != parameter.size:
        raise ValueError(f"expected {parameter.size} bytes, got {len(data)}")
    return data

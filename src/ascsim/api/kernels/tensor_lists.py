"""A dynamic input or output: several arrays behind one pointer, laid out as isa/buffers/tensor_lists.py reads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ascsim.api.kernels import argument_marshalling
from ascsim.api.kernels.argument_marshalling import Array
from ascsim.api.kernels.entry_table import EntryParameter
from ascsim.formats.element_types import uint8_t, uint64_t

_UNUSED = 0xFFFFFFFF


class TensorList(np.ndarray[Any, np.dtype[np.uint8]]):
    """The descriptor that the kernel's parameter points to."""

    tensors: list[Array]


def is_tensor_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and not any(map(np.isscalar, value))


def build_descriptor(parameter: EntryParameter, values: Sequence[Any]) -> TensorList:
    tensors, headers = [], []
    for index, value in enumerate(values):
        try:
            tensors.append(tensor := argument_marshalling.marshal_pointer(parameter, value))
        except (TypeError, ValueError) as error:
            raise type(error)(f"tensor {index}: {error}") from None
        headers += [tensor.ndim | ((index or len(values)) << 32), *(tensor.shape or (_UNUSED,))]
    words = [8 * (1 + len(headers)), *headers, *(tensor.ctypes.data for tensor in tensors)]
    descriptor = np.array(words, np.uint64).view(np.uint8).view(TensorList)
    descriptor.tensors = tensors
    return descriptor


def set_addresses(descriptor: TensorList, addresses: Sequence[int]) -> None:
    """Replace the data pointers, one for each tensor, and make the descriptor read-only."""
    words = descriptor.view(np.uint64)
    words[words.size - len(addresses) :] = addresses
    descriptor.flags.writeable = False  # a write here means that the kernel treats the list as an array


def require_untyped_pointer(parameter: EntryParameter) -> None:
    """Raise unless `parameter` points to void, bytes or 64-bit words, the types through which kernels decode a list."""
    if parameter.kind != "v" and parameter.element not in (uint8_t, uint64_t):
        raise TypeError("expected an array: a list of arrays is for a GM_ADDR or a ListTensorDesc")

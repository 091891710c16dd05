"""Finds bounds for the pointers that an extension passes to a kernel."""

import contextlib
import ctypes
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from ascsim.api.kernels.argument_marshalling import is_torch_tensor
from ascsim.runtime.native_library import load_native_library
from ascsim.state.allocation_table import Allocation

# The caller of an operator lies below PyTorch's own frames.
_MAX_FRAME_COUNT, _MAX_CONTAINER_LENGTH = 4, 256


def list_mappings() -> list[Allocation]:
    """Return the readable memory of the process, with adjacent mappings merged."""
    ranges: list[list[int]] = []
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, _ = line.split(maxsplit=2)
        begin, end = (int(text, 16) for text in addresses.split(b"-"))
        if permissions.startswith(b"r"):
            if ranges and ranges[-1][1] == begin:
                ranges[-1][1] = end
            else:
                ranges.append([begin, end])
    return [Allocation(begin, end - begin, "host memory") for begin, end in ranges]


def find_recorded_storage(address: int) -> range | None:
    """Return the PyTorch storage that contains `address`, if it was allocated after the extension was loaded."""
    storage = (ctypes.c_uint64 * 2)()
    is_found = load_native_library().ascsim_find_storage(address, storage)
    return range(storage[0], storage[0] + storage[1]) if is_found else None


def list_reachable_buffers(frame: FrameType | None) -> list[tuple[range, Any]]:
    """Return the tensors and arrays in the variables of `frame` and its callers, with the memory that each views."""
    values: dict[int, Any] = {}
    for _ in range(_MAX_FRAME_COUNT):
        if frame:
            values |= {id(item): item for value in list(frame.f_locals.values()) for item in _iterate_items(value)}
            frame = frame.f_back
    return [(addresses, value) for value in values.values() if (addresses := _get_owned_addresses(value))]


def _iterate_items(value: Any) -> Iterator[Any]:
    items = value.values() if type(value) is dict else value if type(value) in (list, tuple) else [value]
    return itertools.islice(items, _MAX_CONTAINER_LENGTH)


def _get_owned_addresses(value: Any) -> range | None:
    """Return the whole allocation behind `value`, since a kernel may address all of it through a view."""
    if is_torch_tensor(value):
        torch = sys.modules["torch"]
        # A sparse or functional tensor has no storage.
        with contextlib.suppress(RuntimeError, NotImplementedError):
            if type(value) in (torch.Tensor, torch.nn.Parameter) and value.is_cpu:
                storage = value.untyped_storage()
                return range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
        return None
    while isinstance(value, np.ndarray) and not value.flags.owndata:
        value = value.base
    if isinstance(value, np.ndarray):
        return range(value.ctypes.data, value.ctypes.data + value.nbytes)
    if isinstance(value, ctypes.Array) and value._b_needsfree_:
        return range(ctypes.addressof(value), ctypes.addressof(value) + ctypes.sizeof(value))
    return None

"""The short path of a launch whose pointer arguments are all writable NumPy arrays of known valid dtypes."""

import ctypes
import functools
import itertools
import struct
from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascsim.api import scalar_encoding
from ascsim.api.kernels import argument_marshalling
from ascsim.api.kernels.entry_table import EntryParameter
from ascsim.state import global_pointer
from ascsim.state.allocation_table import Allocation, AllocationTable, take_first_tag

# In NumPy's ABI, the data pointer follows the object header. Reading it is six times as fast as `ctypes.data`.
_DATA_OFFSET = object.__basicsize__
_get_word = ctypes.c_uint64.from_address
_INTEGER_FORMATS = {1: "B", 2: "H", 4: "I", 8: "Q"}


class _ArgumentTable(AllocationTable):
    """Creates its `Allocation` objects only for a fault. `spans` are sorted (begin, end, argument index)."""

    redzone_bytes = 0

    def __init__(self, spans: list[tuple[int, int, int]]) -> None:
        self._spans, self.first_tag = spans, take_first_tag()
        begins, ends, _ = zip(*spans, strict=True) if spans else ((), (), ())
        self.begins, self.ends = array("Q", begins), array("Q", ends)
        self.max_ends = array("Q", itertools.accumulate(ends, max)) if sorted(ends) != [*ends] else self.ends

    @functools.cached_property
    def allocations(self) -> list[Allocation]:  # type: ignore[override]
        return [Allocation(begin, end - begin, format_argument_name(index)) for begin, end, index in self._spans]


def format_argument_name(index: int) -> str:
    return f"argument {index + 1}"


class PlainArguments:
    def __init__(self, parameters: Sequence[EntryParameter]) -> None:
        self._count, formats = len(parameters), ["="]
        self._pointers: list[tuple[int, set[np.dtype[Any]]]] = []  # the index and the valid dtypes of each
        self._encoders: list[tuple[int, Callable[[Any], int | bytes]]] = []
        for index, parameter in enumerate(parameters):
            if parameter.is_pointer:
                self._pointers.append((index, set()))
                formats.append("Q")
            elif parameter.element and parameter.element.numpy_name and parameter.size in _INTEGER_FORMATS:
                self._encoders.append((index, scalar_encoding.get_encoder(parameter.element, "the value")))
                formats.append(_INTEGER_FORMATS[parameter.size])
            else:
                self._encoders.append((index, functools.partial(argument_marshalling.marshal_value, parameter)))
                formats.append(f"{parameter.size}s")
        self._pack = struct.Struct("".join(formats)).pack

    def accept_dtypes(self, values: Sequence[Any]) -> None:
        """Admit the dtypes of `values`, which the general path has validated."""
        for index, dtypes in self._pointers:
            if type(values[index]) is np.ndarray:
                dtypes.add(values[index].dtype)

    def try_pack(self, values: Sequence[Any]) -> tuple[array[int], AllocationTable] | None:
        """Return the packed arguments and their allocations, or None if `values` need the general path."""
        if len(values) != self._count:
            return None
        words, spans = [*values], []
        for index, dtypes in self._pointers:
            value = values[index]
            if type(value) is not np.ndarray or value.dtype not in dtypes or not value.flags.carray:
                return None
            address = _get_word(id(value) + _DATA_OFFSET).value
            spans.append((address, address + value.nbytes, index))
        try:
            for index, encode in self._encoders:
                words[index] = encode(values[index])
        except TypeError, ValueError, OverflowError:
            return None
        spans.sort()
        table = _ArgumentTable(spans)
        for tag, (address, _, index) in enumerate(spans, table.first_tag):
            words[index] = global_pointer.add_tag(address, tag)
        return array("B", self._pack(*words)), table

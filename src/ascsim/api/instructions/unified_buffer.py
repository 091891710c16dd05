"""Access to the unified buffer (UB) of a core from Python."""

import operator
import sys
from typing import Any

import numpy as np
import numpy.typing as npt

from ascsim.api import scalar_encoding
from ascsim.api.instructions import table_repr
from ascsim.api.instructions.call_sites import get_call_site
from ascsim.api.instructions.operands import Pointer
from ascsim.formats.element_types import Element, resolve_element_type
from ascsim.report.errors import KernelError
from ascsim.report.findings import collect_findings
from ascsim.state import tagged_pointer
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.layout.unified_buffer import FIRST_TAG, TAG_COUNT, UB_BYTES

_MAX_LISTED_RUNS = 20


class UnifiedBuffer(table_repr.TableRepr):
    """`core.ub`. Its reads and writes are ordered after all accesses of the core, and never race."""

    def __init__(self, core: CoreInstance) -> None:
        self._core = core

    def allocate(self, dtype: Any, count: int) -> Pointer:
        """Allocate `count` elements, upward from address 0. A write outside the buffer is a `buffer-overrun`."""
        size = _require_non_negative("count", count) * resolve_element_type(dtype).size
        try:
            return Pointer.create(self._core.allocate_buffer(size, get_call_site(sys._getframe(1))), size, dtype)
        except Fault as fault:
            raise KernelError(collect_findings([fault])) from None

    def pointer(self, address: int, dtype: Any) -> Pointer:
        """Return a pointer to the byte `address`, with no associated buffer."""
        if not 0 <= (address := operator.index(address)) < 1 << 32:
            raise ValueError(f"address must be an unsigned 32-bit integer, got {address}")
        return Pointer.create(self._core.make_pointer(address), UB_BYTES - address, dtype)

    def write(self, where: int | Pointer, values: npt.ArrayLike) -> None:
        """Write the bytes of `values` at `where`. For a pointer, a list is converted to its element type."""
        if hasattr(values, "__array__"):
            array = np.asarray(values)
        elif isinstance(where, Pointer):
            array = scalar_encoding.convert_lanes(where.element, values)
        else:
            raise TypeError("values must be a NumPy array if where is an integer address; a list requires a pointer")
        scalar_encoding.require_dtype(where.element if isinstance(where, Pointer) else None, array.dtype)
        span, capacity = self._get_byte_slice(where, array.nbytes), self._get_capacity(where)
        if capacity is not None and array.nbytes > capacity:
            raise ValueError(f"values ({array.nbytes} bytes) exceeds the {capacity} bytes of the buffer from {where}")
        self._core.write_defined_bytes(span.start, np.ascontiguousarray(array))

    def read(self, where: int | Pointer, dtype: Any = None, count: int | None = None) -> npt.NDArray[Any]:
        """Return a copy of `count` elements. `dtype` and `count` default to a pointer's type and remaining length."""
        element, span = self._resolve_elements(where, dtype, count)
        return self._core.ub[span].copy().view(element.dtype)

    def undefined(self, where: int | Pointer, size: int) -> npt.NDArray[np.bool_]:
        """Return one flag for each of `size` bytes at `where`: whether it is undefined."""
        return self._core.get_undefined_mask(
            self._get_byte_slice(where, _require_non_negative("size", size)).start, size
        )

    def show(self, where: int | Pointer, dtype: Any = None, count: int | None = None) -> table_repr.Table:
        """Return the result of `read` as a table by address, with undefined elements marked."""
        element, span = self._resolve_elements(where, dtype, count)
        values = self.read(where, dtype, count)
        undefined = np.asarray(self.undefined(where, values.nbytes).reshape(-1, element.size).any(axis=1))
        title = f"UB at {span.start}: {values.size} x {element}"
        return table_repr.build_lane_table(title, element, values, undefined, span.start, element.size)

    def to_table(self) -> table_repr.Table:
        """List the buffers and their defined byte counts."""
        title = f"UB: {self._core.state.arrays.bottom} of {self._core.state.ub.usable} bytes allocated"
        if not self._core.checked:
            return table_repr.Table(title, [])
        buffers, defined = self._core.state.buffers, ~self.undefined(0, UB_BYTES)
        rows = []
        for tag in (tag for tag in range(FIRST_TAG, TAG_COUNT) if buffers.size[tag]):
            begin, end = buffers.begin[tag], buffers.begin[tag] + buffers.size[tag]
            rows.append((begin, f"a buffer of {end - begin} bytes, {defined[begin:end].sum()} of them defined"))
            defined[begin:end] = False
        runs = np.flatnonzero(np.diff(defined, prepend=False, append=False)).reshape(-1, 2)
        rows += [
            (int(begin), f"{end - begin} defined bytes outside any buffer") for begin, end in runs[:_MAX_LISTED_RUNS]
        ]
        width = max((len(text) for _, text in rows), default=0)
        table_rows = [(str(begin), [text.ljust(width)]) for begin, text in sorted(rows)]
        return table_repr.Table(title, table_rows + [("...", [])] * (len(runs) > _MAX_LISTED_RUNS))

    def _get_capacity(self, where: int | Pointer) -> int | None:
        """Return the bytes from `where` to the end of its buffer, or None if it has no buffer."""
        if not isinstance(where, Pointer) or where.is_global:
            return None
        buffers, tag = self._core.state.buffers, tagged_pointer.get_tag_bits(where.span.address)
        if tag >= FIRST_TAG and buffers.size[tag]:  # a post-update does not adjust the pointer's size field
            return max(int(buffers.begin[tag] + buffers.size[tag] - where.address), 0)
        return None if where.address + where.span.size >= UB_BYTES else int(where.span.size)

    def _resolve_elements(self, where: int | Pointer, dtype: Any, count: int | None) -> tuple[Element, slice]:
        if dtype is None and not isinstance(where, Pointer):
            raise TypeError("dtype is required if where is an integer address")
        element = where.element if isinstance(where, Pointer) and dtype is None else resolve_element_type(dtype)
        if count is None:
            if (capacity := self._get_capacity(where)) is None:
                raise TypeError("count is required unless where is a pointer from `allocate`")
            count = capacity // element.size
        return element, self._get_byte_slice(where, _require_non_negative("count", count) * element.size)

    def _get_byte_slice(self, where: int | Pointer, size: int) -> slice:
        if isinstance(where, Pointer) and where.is_global:
            raise TypeError(f"where must point into UB, got {where}; access global memory through its array")
        first = where.address if isinstance(where, Pointer) else operator.index(where)
        if not 0 <= first <= first + size <= UB_BYTES:
            raise ValueError(f"{size} bytes at address {first} are outside the {UB_BYTES} bytes of UB")
        return slice(first, first + size)


def _require_non_negative(parameter_name: str, value: int) -> int:
    if (integer := operator.index(value)) < 0:
        raise ValueError(f"{parameter_name} must be non-negative, got {value}")
    return integer

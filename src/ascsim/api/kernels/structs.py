"""A C++ struct backed by a byte array, with fields that Python reads and writes."""

import difflib
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascsim.api import scalar_encoding
from ascsim.formats.element_types import ELEMENTS
from ascsim.toolchain.dwarf_layout import Layout


@dataclass(frozen=True)
class _FieldReference:
    """A reference to a value within the memory of a struct."""

    memory: bytearray
    offset: int  # in bits
    layout: Layout
    path: str

    def get_bytes(self) -> memoryview:
        return memoryview(self.memory)[self.offset // 8 : -(-(self.offset + self.layout["bits"]) // 8)]

    def get_field(self, name: str, error: type[Exception]) -> _FieldReference:
        fields = self.layout["fields"]
        if name not in fields:
            suggestion = "".join(f" (did you mean {match}?)" for match in difflib.get_close_matches(name, fields, 1))
            raise error(f"{self.path} has no field {name}{suggestion}; its fields are {', '.join(fields)}")
        offset, layout = fields[name]
        return _FieldReference(self.memory, self.offset + offset, layout, f"{self.path}.{name}")

    def get_item(self, index: int) -> _FieldReference:
        count, item = self.layout["count"], self.layout["item"]
        if not -count <= operator.index(index) < count:
            raise IndexError(f"index {index} is out of range for {self.path}, which has {count} elements")
        return _FieldReference(self.memory, self.offset + index % count * item["bits"], item, f"{self.path}[{index}]")

    def read(self) -> Any:
        if "element" not in self.layout:
            return Struct(self) if "fields" in self.layout else ArrayView(self)
        element, bits = ELEMENTS[self.layout["element"]], self.layout["bits"]
        word = (int.from_bytes(self.get_bytes(), "little") >> (self.offset % 8)) & ((1 << bits) - 1)
        if element.kind == "signed":
            return word - ((word >> (bits - 1)) << bits)
        return scalar_encoding.decode_scalar(element, word)

    def write(self, value: Any) -> None:
        if "element" in self.layout:
            self._write_number(value)
        elif "fields" in self.layout:
            self._write_struct(value)
        else:
            self._write_array(value)

    def _write_number(self, value: Any) -> None:
        element, bits, shift = ELEMENTS[self.layout["element"]], self.layout["bits"], self.offset % 8
        if getattr(value, "ndim", None) == 0:
            value = value.item()
        if not _is_number(value):
            raise TypeError(f"{self.path} must be convertible to {element}, got {value!r}")
        word = scalar_encoding.get_encoder(element, self.path)(value)
        if bits < element.bits and not 0 <= value + (element.kind == "signed") * (1 << (bits - 1)) < (1 << bits):
            raise OverflowError(f"{self.path} must fit in {bits} bits, got {value}")
        span, mask = self.get_bytes(), ((1 << bits) - 1) << shift
        span[:] = ((int.from_bytes(span, "little") & ~mask) | ((word << shift) & mask)).to_bytes(len(span), "little")

    def _write_struct(self, value: Any) -> None:
        if isinstance(value, Struct) and value._reference.layout == self.layout:
            self.get_bytes()[:] = bytes(value)
        elif isinstance(value, Mapping):
            for name, item in value.items():
                self.get_field(name, TypeError).write(item)
        else:
            expected = self.layout["name"] or "struct"
            raise TypeError(f"{self.path} must be a dict of fields or another {expected}, got {value!r}")

    def _write_array(self, value: Any) -> None:
        count, span = self.layout["count"], self.get_bytes()
        is_raw = isinstance(value, bytes | bytearray) and self.layout["item"]["bits"] == 8
        if isinstance(value, str | Mapping) or not (isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0):
            raise TypeError(f"{self.path} must be a sequence of at most {count} elements, got {value!r}")
        if len(value) > count:
            raise ValueError(f"{self.path} must have at most {count} elements, got {len(value)}")
        if is_raw:
            span[: len(value)] = value
        else:
            for index, item in enumerate(value):
                self.get_item(index).write(item)

    def assign(self, value: Any) -> None:
        """Replace the whole value, or nothing if any part is invalid. Parts that `value` omits become zero."""
        staged = _FieldReference(bytearray(self.memory), self.offset, self.layout, self.path)
        if "element" not in self.layout:
            staged.get_bytes()[:] = bytes(len(staged.get_bytes()))
        staged.write(value)
        self.get_bytes()[:] = staged.get_bytes()


class Struct:
    """Its attributes are the fields. Pass it for a pointer or by value; `bytes(struct)` is its memory."""

    __slots__ = ("_reference",)
    _reference: _FieldReference

    def __init__(self, reference: _FieldReference) -> None:
        object.__setattr__(self, "_reference", reference)

    def __getattr__(self, name: str) -> Any:
        return self._reference.get_field(name, AttributeError).read()

    def __setattr__(self, name: str, value: Any) -> None:
        self._reference.get_field(name, AttributeError).assign(value)

    def __dir__(self) -> list[str]:
        return list(self._reference.layout["fields"])

    def __bytes__(self) -> bytes:
        return bytes(self._reference.get_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return Struct, (self._reference,)

    def __copy__(self) -> Struct:
        return Struct(replace(self._reference, memory=bytearray(self._reference.get_bytes()), offset=0))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._reference.layout["fields"])
        return f"{self._reference.layout['name']}({fields})"


class ArrayView(Sequence[Any]):
    """A mutable view of an array field."""

    def __init__(self, reference: _FieldReference) -> None:
        self._reference = reference

    def __copy__(self) -> ArrayView:
        return ArrayView(replace(self._reference, memory=bytearray(self._reference.get_bytes()), offset=0))

    def __len__(self) -> int:
        return self._reference.layout["count"]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index] if isinstance(index, slice) else self._reference.get_item(index).read()

    def __setitem__(self, index: int, value: Any) -> None:
        self._reference.get_item(index).assign(value)

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Sequence) else NotImplemented

    def __repr__(self) -> str:
        return repr(list(self))


def _is_number(value: object) -> bool:
    return np.isscalar(value) and not isinstance(value, str | bytes)


def create_struct(name: str, layout: Layout, fields: Mapping[str, Any]) -> Struct:
    if "fields" not in layout:
        raise TypeError(f"{name} is not a struct")
    reference = _FieldReference(bytearray(layout["bits"] // 8), 0, layout, name)
    reference.write(fields)
    return Struct(reference)


def get_memory(struct: Struct) -> memoryview:
    return struct._reference.get_bytes()

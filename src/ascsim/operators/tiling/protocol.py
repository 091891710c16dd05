"""The messages between Python and runtime.cpp.

A message is its byte count, then 8-byte words. A string is its length, then its bytes padded to a word.
"""

import enum
import struct
from collections.abc import Buffer, Sequence
from typing import Any

WORD_SIZE = 8
_ELEMENT_FORMATS = {"Bool": "?", "Int": "q", "Float": "f"}


class Request(enum.IntEnum):
    START = 0
    INFER_DTYPES = 1
    INFER_SHAPES = 2
    TILING = 3


class Reply(enum.IntEnum):
    RESULT = 0
    LOG = 1
    LIBRARY_CALL = 2
    # The process exits after these.
    SIGNAL = 3
    EXCEPTION = 4
    UNSUPPORTED = 5
    INVALID_ARGUMENT = 6


def pack_integers(*values: int) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


def unpack_integers(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"{len(data) // WORD_SIZE}q", data)


def pack_bytes(data: Buffer | None) -> bytes:
    """Pack `data`. The reader gets a null pointer for None."""
    if data is None:
        return pack_integers(-1)
    content = bytes(data)
    return pack_integers(len(content)) + _pad(content)


def pack_string(text: str) -> bytes:
    return pack_bytes(text.encode() + b"\0")


def encode_attribute(kind: str, value: Any) -> bytes:
    """Return the memory that `RuntimeAttrs::GetAttrPointer` points to. `kind` is the name of the OpAttrDef setter."""
    if kind == "String":
        return str.encode(value) + b"\0"
    if kind in _ELEMENT_FORMATS:
        if kind == "Bool" and value not in (False, True):
            raise TypeError("not a bool")
        return struct.pack(_ELEMENT_FORMATS[kind], value)
    elements = [encode_attribute(kind.removeprefix("List"), element) for element in value]
    header = pack_integers(len(elements), len(elements))
    return header + (_join_vectors(elements) if kind.startswith("ListList") else b"".join(elements))


def _join_vectors(vectors: Sequence[bytes]) -> bytes:
    offsets, offset = [], WORD_SIZE * (2 + len(vectors))
    for vector in vectors:
        offsets.append(offset)
        offset += len(vector)
    return pack_integers(*offsets) + b"".join(vectors)


def _pad(data: bytes) -> bytes:
    return data + bytes(-len(data) % WORD_SIZE)


class Reader:
    """Reads the fields of one message in order."""

    def __init__(self, data: bytes) -> None:
        self._data, self._offset = data, 0

    @property
    def is_at_end(self) -> bool:
        return self._offset >= len(self._data)

    def read_integers(self, count: int) -> tuple[int, ...]:
        """Read `count` unsigned words."""
        values = struct.unpack_from(f"{count}Q", self._data, self._offset)
        self._offset += WORD_SIZE * count
        return values

    def read_integer(self) -> int:
        return self.read_integers(1)[0]

    def read_bytes(self) -> bytes:
        size = self.read_integer()
        data = self._data[self._offset : self._offset + size]
        self._offset += size + -size % WORD_SIZE
        return data

    def read_string(self) -> str:
        return self.read_bytes().rstrip(b"\0").decode(errors="replace")

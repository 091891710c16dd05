"""Conversion between Python numbers and the bit patterns of element types."""

import ctypes
import functools
import numbers
import operator
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from ascsim.formats.element_types import ELEMENTS, Element, complex32, float_, uint8_t, void
from ascsim.isa.spec.declarations import Record


def is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    return isinstance(value, numbers.Number | np.generic) and not isinstance(value, np.flexible)


@functools.cache
def get_encoder(element: Element, name: str) -> Callable[[Any], int]:
    """Return a function that encodes the parameter `name`. It rounds floats, and raises for an invalid value."""
    dtype = element.dtype
    low = -(1 << (element.bits - 1)) if dtype.kind == "i" else 0
    high, bit_mask = low + (2 if dtype.kind == "b" else 1 << element.bits), (1 << element.bits) - 1

    def make_type_error(value: Any) -> TypeError:
        description = repr(value) if is_number(value) else type(value).__name__
        return TypeError(f"{name} must be convertible to {element}, got {description}")

    def make_overflow_error(number: Any) -> OverflowError:
        return OverflowError(f"{name} must be in the range of {element}, got {number}")

    def encode_integer(number: Any) -> int:
        try:
            integer = operator.index(number)
        except TypeError:
            if not (is_number(number) and np.asarray(number).dtype == bool):
                raise make_type_error(number) from None
            integer = int(number)
        if not low <= integer < high:
            raise make_overflow_error(number)
        return integer & bit_mask

    def encode_float(number: Any) -> int:
        if element is float_ and type(number) is float and abs(number) < 1e38:
            return int.from_bytes(struct.pack("<f", number), "little")
        if not is_number(number) or (np.iscomplexobj(number) and dtype.kind != "c"):
            raise make_type_error(number)
        with np.errstate(over="ignore"):
            rounded = np.array(number, dtype)
        if not np.isfinite(rounded) and (isinstance(number, int) or np.isfinite(number)):
            raise make_overflow_error(number)
        return int.from_bytes(rounded.tobytes(), "little")

    return encode_integer if dtype.kind in "iub" else encode_float


def decode_scalar(element: Element, word: int) -> Any:
    number = np.frombuffer(word.to_bytes(8, "little"), element.dtype)[0]
    return number.item() if element.dtype.kind in "iub" else number


def convert_lanes(element: Element, values: npt.ArrayLike) -> npt.NDArray[Any]:
    """Convert `values` to an array of `element`. Floats are rounded; integers and raw bits must be exact."""
    original = np.asarray(values)
    with np.errstate(over="ignore", invalid="ignore"):
        converted = original.astype(element.dtype)
    if element.dtype.kind in "iub" and (inexact := original[converted != original]).size:
        type_name = element if element.numpy_name else f"{element} (passed as raw bits)"
        raise ValueError(f"values must be representable as {type_name}, got {inexact[0]}")
    return converted


def require_dtype(element: Element | None, dtype: np.dtype[Any]) -> None:
    """Raise unless an array of `dtype` can be used in place as `element`. None accepts any element type."""
    if dtype.hasobject or not dtype.isnative:
        raise TypeError(f"an array of {dtype} cannot be used in place")
    if _is_sub_byte(dtype):
        raise TypeError(f"an array of {dtype} has one element in each byte; pack the elements into an array of uint8")
    if element is not None and element not in (uint8_t, void) and not is_compatible_dtype(dtype, element):
        raise TypeError(f"the dtype must be {format_dtypes(element)}, got {dtype}")


@functools.cache
def _is_sub_byte(dtype: np.dtype[Any]) -> bool:
    return bool(re.fullmatch(r"u?int[124]|float[46]_\w+", dtype.name))


def is_compatible_dtype(dtype: np.dtype[Any], element: Element) -> bool:
    """Return whether `dtype` is that of `element`, or the unsigned integer of its width."""
    is_raw = dtype.kind == "u" and dtype.itemsize == element.size
    return is_raw or dtype == element.dtype or (element is complex32 and dtype.name == "complex32")


def format_dtypes(element: Element) -> str:
    return " or, for raw bits, ".join(dict.fromkeys([element.dtype.name, f"uint{element.bits}"]))


def pack_record(record: Record, structure: Any, values: Any, T: Element | None) -> Any:
    """Pack the field `values` of `record` into a new instance of the ctypes `structure`."""
    result = structure()
    for field, value in zip(record.fields, values, strict=True):
        element = T if field.type == "T" else ELEMENTS.get(field.type)
        if element:
            encode, items = get_encoder(element, field.name), value if field.length else [value]
            if field.length and len(items) > field.length:
                raise ValueError(f"{field.name} must have at most {field.length} items, got {len(items)}")
            raw = b"".join(encode(item).to_bytes(element.size, "little") for item in items)
            ctypes.memmove(ctypes.addressof(result) + getattr(structure, field.name).offset, raw, len(raw))
        else:
            setattr(result, field.name, value)
    return result

"""Parses the cells of a case file. A cell is a Python literal, which is never executed."""

import ast
import math
import re
from collections.abc import Callable
from typing import Any

from ascsim.api.operators.dtypes import normalize_dtype_name
from ascsim.operators.tiling.enums import FORMATS

_CONSTANTS = {"inf": math.inf, "nan": math.nan, "true": True, "false": False, "none": None}
_BOOLEANS = {"": True, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# A spreadsheet rewrites a cell that is one number, with the decimal separator of its locale.
_DECIMAL_COMMA = re.compile(r"\d+,\d+([eE][-+]?\d+)?")


class _NameReplacer(ast.NodeTransformer):
    """Replaces `inf`, `float("nan")` and the like by their values, and any other bare name by a string."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_CONSTANTS.get(node.id.lower(), node.id))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("float"), [ast.Constant(str(text))], []):
                return ast.Constant(float(text))
        return node


def parse_literal(text: str) -> Any:
    if not text:
        return None
    try:
        return ast.literal_eval(_NameReplacer().visit(ast.parse(text, mode="eval")))
    except SyntaxError as error:
        raise ValueError(error.msg) from None
    except ValueError, TypeError, RecursionError, MemoryError:
        raise ValueError("expected a literal of numbers, strings, tuples, lists and dicts") from None


def parse_shapes(text: str) -> list[Any]:
    """Return a shape, a list of shapes or None for each position."""
    return _parse_tuples(parse_literal(text), _convert_shape)


def parse_output_shapes(text: str) -> list[Any]:
    """A word such as ELEWISE names a rule of the vendor's test tool. The host code then infers the shapes."""
    return [] if text.isidentifier() else parse_shapes(text)


def parse_origin_shapes(text: str) -> list[Any]:
    """A shape with a dynamic dimension, which is negative, stands for the shape of the tensor itself."""

    def convert(shape: Any) -> tuple[int, ...] | None:
        is_dynamic = _is_sequence(shape) and any(size in (-1, -2) for size in shape)
        return None if is_dynamic else _convert_shape(shape)

    return [] if text.isidentifier() else _parse_tuples(parse_literal(text), convert)


def parse_ranges(text: str) -> list[Any]:
    value = parse_literal(text)
    if _is_sequence(value) and not any(map(_is_sequence, value)):
        value = [value]
    return _parse_tuples(value, _convert_range)


def parse_tolerances(text: str) -> list[Any]:
    positions = _parse_tuples(parse_literal(text), _convert_tolerance)
    return [position[0] if isinstance(position, list) else position for position in positions]


def parse_absolute_tolerances(text: str) -> list[Any]:
    value = parse_literal(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    positions = _parse_scalars(value, _convert_non_negative)
    return [position[0] if isinstance(position, list) else position for position in positions]


def parse_dtypes(text: str) -> list[Any]:
    return _parse_scalars(parse_literal(text), lambda name: normalize_dtype_name(str(name)))


def parse_formats(text: str) -> list[Any]:
    return _parse_scalars(parse_literal(text), _convert_format)


def parse_indices(text: str) -> list[int]:
    return _parse_scalars(parse_literal(text), lambda index: _convert_shape([index])[0])


def parse_attributes(text: str) -> dict[str, Any]:
    value = parse_literal(text) or {}
    if not isinstance(value, dict) or not all(isinstance(key, str) for key in value):
        raise ValueError("expected a dict with string keys, such as {'alpha': 0.5}")
    return value


def parse_boolean(text: str) -> bool:
    if (value := _BOOLEANS.get(text.lower().removesuffix(".0"))) is None:
        raise ValueError("expected True or False")
    return value


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list)


def _parse_tuples(value: Any, convert: Callable[[Any], Any]) -> list[Any]:
    """Convert a column whose entry for one tensor is a tuple. The outer tuple of a single entry may be omitted."""
    if value is None:
        return []
    if not _is_sequence(value) or any(isinstance(item, int | float) for item in value):
        return [convert(value)]
    return [
        None if entry is None else list(map(convert, entry)) if _is_list(entry) else convert(entry) for entry in value
    ]


def _is_list(entry: Any) -> bool:
    return _is_sequence(entry) and any(map(_is_sequence, entry))


def _parse_scalars(value: Any, convert: Callable[[Any], Any]) -> list[Any]:
    entries = value if _is_sequence(value) else [] if value is None else [value]
    return [
        None if entry is None else list(map(convert, entry)) if _is_sequence(entry) else convert(entry)
        for entry in entries
    ]


def _convert_shape(value: Any) -> tuple[int, ...]:
    if not _is_sequence(value) or not all(type(size) is int and 0 <= size < 1 << 63 for size in value):
        raise ValueError(f"a shape must be a tuple of non-negative integers, got {value!r}")
    return tuple(value)


def _convert_range(value: Any) -> tuple[float | None, ...]:
    if not _is_sequence(value) or not all(bound is None or isinstance(bound, int | float) for bound in value):
        raise ValueError(f"a range must be (low, high), got {value!r}")
    return tuple(value) if len(value) > 1 else (*value, *value) or (None, None)


def _convert_tolerance(value: Any) -> tuple[float, float]:
    if not _is_sequence(value) or len(value) != 2:
        raise ValueError(f"a tolerance must be (rtol, ptol), got {value!r}")
    return _convert_non_negative(value[0]), _convert_non_negative(value[1])


def _convert_non_negative(value: Any) -> float:
    if not isinstance(value, int | float) or not value >= 0:
        raise ValueError(f"a tolerance must be a non-negative number, got {value!r}")
    return float(value)


def _convert_format(name: Any) -> str:
    if f"FORMAT_{name}" not in FORMATS:
        raise ValueError(f"{name!r} is not a format, such as 'ND' or 'NCHW'")
    return str(name)

"""The table of library functions, and their calling convention.

A signature lists the kinds of the C++ parameters, each with an optional `=default`:

- `u32`, `i32`, `bool`, `dtype` and the names in `ENUMS` are one word. A `dtype` reaches Python as its name.
- `shape` is its rank and then its dimensions, and reaches Python as a tuple.
- A name in `CONFIGS` is one word for each field, and reaches Python as that many arguments.
- `platform` is not passed.
- `out` is a `uint32_t&`. The Python function returns a tuple of them.
- `<Name>Tiling` is a reference to that struct. The Python function returns a dict of its nonzero fields.

The first result word is the C++ result. A `bool` function's is false if Python returns None.
"""

import itertools
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ascsim.isa.advanced.common.tiling_structs import TILING_FIELDS
from ascsim.operators.tiling.enums import DATA_TYPE_NAMES

type Shape = tuple[int, ...]
type Sizes = tuple[int, int]  # the maximum and minimum, or the live node count and extra bytes
type Fields = dict[str, int | float]

ENUMS = {
    "ReducePattern": "AR RA R ARA ARAR ARARA ARARAR ARARARA ARARARAR ARARARARA RAR RARA RARAR RARARA RARARAR RARARARA",
    "TopKMode": "TOPK_NORMAL TOPK_NSMALL",
    "TopKAlgo": "RADIX_SELECT MERGE_SORT",
    "TopKOrder": "UNSET LARGEST SMALLEST",
    "SortType": "RADIX_SORT MERGE_SORT",
    "SinAlgo": "POLYNOMIAL_APPROXIMATION RADIAN_REDUCTION",
    "CosAlgo": "POLYNOMIAL_APPROXIMATION RADIAN_REDUCTION",
    "DataFormat": "ND NZ NCHW NC1HWC0 NHWC NCDHW NDC1HWC0 FRACTAL_Z_3D",
}
# The type, name and default of each field.
CONFIGS = {
    "SinConfig": [("SinAlgo", "algo", "")],
    "CosConfig": [("CosAlgo", "algo", "")],
    "SortConfig": [
        ("SortType", "type", ""),
        *(("bool", name, "") for name in ("isDescend", "hasSrcIndex", "hasDstIndex")),
    ],
    "TopKConfig": [
        ("TopKAlgo", "algo", "TopKAlgo::MERGE_SORT"),
        ("TopKOrder", "order", ""),
        ("bool", "sorted", "true"),
    ],
    "TransDataConfig": [("DataFormat", "srcFormat", ""), ("DataFormat", "dstFormat", "")],
}
# The C++ type of each field of each struct.
TILING_STRUCTS = {
    f"{name}Tiling": {field.rpartition(":")[2]: field.rpartition(":")[0] or "uint32_t" for field in fields.split()}
    for name, fields in TILING_FIELDS.items()
}
_FIELD_FORMATS = {"uint32_t": "I", "int32_t": "I", "uint16_t": "H", "float": "f", "bool": "?"}
_UINT32_MASK = 0xFFFFFFFF


@dataclass(frozen=True)
class Function:
    name: str
    result: str  # void, bool or u32
    parameters: tuple[str, ...]
    compute: Callable[..., Any]

    @property
    def kinds(self) -> list[str]:
        return [parameter.partition("=")[0] for parameter in self.parameters]


# The key is the name, followed by "#" and a number for a further overload.
FUNCTIONS: dict[str, Function] = {}


def define[F: Callable[..., Any]](names: str, signature: str, result: str = "void") -> Callable[[F], F]:
    """Register the decorated function under each of the C++ `names`."""

    def register(compute: F) -> F:
        for name in names.split():
            keys = itertools.chain([name], (f"{name}#{index}" for index in itertools.count(2)))
            key = next(key for key in keys if key not in FUNCTIONS)
            FUNCTIONS[key] = Function(name, result, tuple(signature.split()), compute)
        return compute

    return register


def define_bounds(prefix: str, signature: str) -> Callable[[Callable[..., Sizes]], Callable[..., Sizes]]:
    """Register `<prefix>MaxTmpSize` and `<prefix>MinTmpSize`, from a function that returns both."""

    def register(compute: Callable[..., Sizes]) -> Callable[..., Sizes]:
        define(f"{prefix}MaxTmpSize", signature, "u32")(lambda *arguments: compute(*arguments)[0])
        define(f"{prefix}MinTmpSize", signature, "u32")(lambda *arguments: compute(*arguments)[1])
        return compute

    return register


def call_function(key: str, words: Sequence[int]) -> list[int]:
    """Return the result words. Raises `ValueError` for invalid arguments, and `NotImplementedError`."""
    function, remaining = FUNCTIONS[key], iter(words)
    arguments: list[object] = []
    for kind in function.kinds:
        if kind == "shape":
            arguments.append(tuple(itertools.islice(remaining, next(remaining))))
        elif kind == "dtype":
            arguments.append(DATA_TYPE_NAMES.get(next(remaining), "DT_UNDEFINED"))
        elif kind in CONFIGS:
            arguments += itertools.islice(remaining, len(CONFIGS[kind]))
        elif kind not in ("platform", "out", *TILING_STRUCTS):
            arguments.append(next(remaining))
    try:
        value = function.compute(*arguments)
    except (ArithmeticError, LookupError, ValueError) as error:
        raise ValueError(f"invalid arguments in {function.name}{tuple(arguments)}: {error}") from None
    if value is None:
        return [0]
    if isinstance(value, dict):
        return [
            1,
            *_pack_fields(next(TILING_STRUCTS[kind] for kind in function.kinds if kind in TILING_STRUCTS), value),
        ]
    return [1, *(each & _UINT32_MASK for each in value)] if isinstance(value, tuple) else [value & _UINT32_MASK]


def _pack_fields(types: Mapping[str, str], fields: Fields) -> tuple[int, ...]:
    """Return the words of the struct's memory. Entries of `fields` that it lacks are skipped."""
    values = (
        fields.get(name, 0) if type == "float" else int(fields.get(name, 0)) & _UINT32_MASK
        for name, type in types.items()
    )
    data = struct.pack("".join(_FIELD_FORMATS[type] for type in types.values()) + "0q", *values)
    return struct.unpack(f"{len(data) // 8}q", data)

"""The dtype names of case files, with their constants in the host API and their NumPy types."""

import functools
import importlib
from typing import Any

import ml_dtypes
import numpy as np

from ascsim.api.kernels.argument_marshalling import Array
from ascsim.operators.tiling.enums import BIT_COUNTS

HOST_DTYPES = {
    "float32": "DT_FLOAT",
    "float64": "DT_DOUBLE",
    "bfloat16": "DT_BF16",
    **{f"{sign}int{bits}": f"DT_{sign.upper()}INT{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{name: f"DT_{name.upper()}" for name in ("float16", "bool", "int4", "complex32", "complex64", "complex128")},
    **{name: f"DT_{name.upper()}" for name in ("hifloat8", "float8_e5m2", "float8_e4m3fn", "float8_e8m0")},
    **{name: f"DT_{name.upper()}" for name in ("float4_e2m1", "float4_e1m2")},
}
DTYPE_NAMES = {host_dtype: name for name, host_dtype in HOST_DTYPES.items()}
_ML_DTYPES_NAMES = {"float8_e8m0": "float8_e8m0fnu", "float4_e2m1": "float4_e2m1fn"}
_EN_DTYPES_NAMES = ("hifloat8", "float4_e1m2")
_ALIASES = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "bf16": "bfloat16",
    **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (32, 64, 128)},
    **{alias: name for name, alias in _ML_DTYPES_NAMES.items()},
}


def normalize_dtype_name(spelling: str) -> str:
    """Return the key of `HOST_DTYPES` that `spelling` stands for. Raises `TypeError`."""
    name = _ALIASES.get(spelling.lower(), spelling.lower())
    if name not in HOST_DTYPES:
        raise TypeError(f"{spelling!r} is not a dtype; the dtypes are {', '.join(HOST_DTYPES)}")
    return name


@functools.cache
def get_dtype_name(dtype: np.dtype[Any]) -> str:
    return normalize_dtype_name(dtype.name)


@functools.cache
def get_numpy_dtype(name: str) -> np.dtype[Any]:
    """Return the dtype, with one element in each item. Raises `ModuleNotFoundError` if it needs `en_dtypes`."""
    module = importlib.import_module("en_dtypes") if name in _EN_DTYPES_NAMES else ml_dtypes
    dtype: np.dtype[Any] = np.dtype(getattr(module, _ML_DTYPES_NAMES.get(name, name), name))
    return dtype


def is_integer_dtype(name: str) -> bool:
    return "int" in name or name == "bool"


def is_packed(array: Array) -> bool:
    """Return whether a kernel stores two elements of `array` in each byte."""
    return BIT_COUNTS[HOST_DTYPES[get_dtype_name(array.dtype)]] == 4


def pack_nibbles(array: Array) -> Array:
    nibbles = array.reshape(-1).view(np.uint8) & 0xF
    packed = nibbles[::2].copy()
    packed[: nibbles.size // 2] |= nibbles[1::2] << 4
    return packed


def unpack_nibbles(packed: Array, output: Array) -> None:
    output.reshape(-1).view(np.uint8)[:] = np.stack([packed & 0xF, packed >> 4], axis=1).reshape(-1)[: output.size]

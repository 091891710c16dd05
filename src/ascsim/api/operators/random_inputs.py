"""Random input tensors."""

import math

import ml_dtypes
import numpy as np

from ascsim.api.kernels.argument_marshalling import Array
from ascsim.api.operators.cases import CaseTensor
from ascsim.api.operators.dtypes import get_numpy_dtype, is_integer_dtype

DEFAULT_RANGE = (-2, 2)
_COMPONENT_DTYPES = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
# The largest finite values of the formats that `ml_dtypes.finfo` does not know.
_MAX_VALUES = {"hifloat8": 32768.0, "float4_e1m2": 1.75}


def create_random_array(tensor: CaseTensor, generator: np.random.Generator) -> Array:
    """Return uniform values in the part of `tensor.value_range` that its dtype can represent."""
    name = _COMPONENT_DTYPES.get(tensor.dtype, tensor.dtype)
    count = math.prod(tensor.shape or ()) * (2 if tensor.dtype in _COMPONENT_DTYPES else 1)
    low, high = (
        default if bound is None else bound for bound, default in zip(tensor.value_range, DEFAULT_RANGE, strict=False)
    )
    required = [value for value in tensor.value_range[2:] if value is not None]
    required += (bound for bound in (low, high) if not math.isfinite(bound))
    minimum, maximum = _get_limits(name)

    def clamp(value: float) -> float:
        return 0 if math.isnan(value) else min(max(value, minimum), maximum)

    lower, upper = sorted((clamp(low), clamp(high)))
    values: Array
    if is_integer_dtype(name):
        lower, upper = sorted((math.ceil(lower), math.floor(upper)))
        values = generator.integers(lower, upper, count, np.int8 if name == "int4" else get_numpy_dtype(name), True)
        required = [int(clamp(value)) for value in required]
    elif low == high or (math.isnan(low) and math.isnan(high)):
        values = np.full(count, float(low))
    else:
        fractions = generator.random(count)
        values = lower * (1 - fractions) + upper * fractions  # upper - lower may overflow
    for index, value in zip(generator.choice(count, min(count, len(required)), replace=False), required, strict=False):
        values[index] = value
    with np.errstate(all="ignore"):
        return values.astype(get_numpy_dtype(name)).view(get_numpy_dtype(tensor.dtype)).reshape(tensor.shape or ())


def _get_limits(name: str) -> tuple[float, float]:
    if name == "bool":
        return 0, 1
    if name in _MAX_VALUES:
        return -_MAX_VALUES[name], _MAX_VALUES[name]
    if is_integer_dtype(name):
        limits = ml_dtypes.iinfo(get_numpy_dtype(name))
        return int(limits.min), int(limits.max)
    limits = ml_dtypes.finfo(get_numpy_dtype(name))
    return float(limits.min), float(limits.max)

"""Compares an output with the result of the golden function."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np

from ascsim.api.kernels.argument_marshalling import Array
from ascsim.api.operators.dtypes import get_dtype_name, is_integer_dtype

DEFAULT_ATOL = 1e-8  # with the rtol of a case
MAX_ERROR_ULPS = 32
GOLDEN_SHAPE_PHRASE = "the golden function returned the shape"


@dataclass(frozen=True)
class Tolerance:
    """An element matches if its error is at most `atol + rtol * abs(expected)`, and a fraction `ptol` need not."""

    rtol: float = 0
    atol: float = 0
    ptol: float = 0
    # No element may have an error above both this and MAX_ERROR_ULPS.
    max_error: float | None = None

    def __str__(self) -> str:
        return f"rtol {self.rtol:.3g}, atol {self.atol:.3g}, ptol {self.ptol:.3g}" if self != EXACT else "exact"


EXACT = Tolerance()
# The defaults of the vendor's test tool. The other dtypes are compared exactly.
_DEFAULT_TOLERANCES = {
    **dict.fromkeys(("float32", "float64", "complex64", "complex128"), Tolerance(2**-10, 2**-16, 0.01, 0.01)),
    **dict.fromkeys(("float16", "complex32"), Tolerance(2**-9, 2**-9, 0.01, 0.1)),
    "bfloat16": Tolerance(2**-6, 2**-6, 0.01, 1),
    "float8_e4m3fn": Tolerance(2**-2, 2**-4, 0.01, 1),
    "float8_e5m2": Tolerance(2**-1, 2**-3, 0.01, 0.1),
    "hifloat8": Tolerance(2**-3, 0, 0.001),
}


def select_tolerance(
    dtype: str, case_tolerance: tuple[float, float] | None, case_atol: float | None, declared: Mapping[str, Any]
) -> Tolerance:
    """Return the tolerance of the case, else the one that golden.py has `declared` for `dtype`, else the default."""
    standard, default = declared.get("standard"), _DEFAULT_TOLERANCES.get(dtype, EXACT)
    if standard == "quant":
        return Tolerance(atol=1, ptol=declared.get("ptol", 0))
    if default == EXACT:
        return EXACT
    if case_tolerance:
        return Tolerance(case_tolerance[0], DEFAULT_ATOL if case_atol is None else case_atol, case_tolerance[1])
    if standard == "binary_equal":
        return EXACT
    return replace(
        default,
        rtol=declared.get("rtol", default.rtol),
        atol=max(declared.get("atol", default.atol), case_atol or 0),
        ptol=round(1 - declared.get("required_matched_ratio", 1 - default.ptol), 12),
        max_error=declared.get("max_abs_error_limit", default.max_error),
    )


def format_element(name: str, shape: tuple[int, ...], flat_index: int) -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(flat_index, shape)))}]" if shape else name


def describe_mismatch(name: str, actual: Array, expected: Array, tolerance: Tolerance) -> str:
    """Return the report for the output `name`, or an empty string if it matches."""
    dtype, expected_shape = get_dtype_name(actual.dtype), expected.shape
    if dtype == "complex32" and expected.size == 2 * actual.size and expected.dtype.kind != "c":
        with np.errstate(over="ignore"):
            expected = np.array(expected, np.float16, order="C").reshape(-1).view(actual.dtype)
    if expected.size != actual.size:
        return f"{name} has the shape {actual.shape}, and {GOLDEN_SHAPE_PHRASE} {expected_shape}"
    with np.errstate(all="ignore"):
        values, references = actual.reshape(-1), expected.reshape(-1)
        if references.dtype == values.dtype and references.tobytes() == values.tobytes():
            return ""
        errors, is_outside, is_excessive = _compare_elements(dtype, values, references, tolerance)
    count = np.count_nonzero(is_outside)
    if count <= tolerance.ptol * actual.size and not is_excessive.any():
        return ""
    indices = np.flatnonzero(is_outside | is_excessive)
    worst_index = indices[errors[indices].argmax()]

    def describe_element(index: int) -> str:
        element = format_element(name, actual.shape, index)
        return f"{element} is {values[index]!s}, expected {references[index]!s} (error {errors[index]:.3g})"

    lines = [
        f"{name}: {indices.size:,} of {actual.size:,} elements differ ({dtype}, {tolerance})",
        f"  first: {describe_element(int(indices[0]))}",
        f"  worst: {describe_element(int(worst_index))}",
    ]
    if is_excessive.any() and count <= tolerance.ptol * actual.size:
        lines.append(f"  no error may exceed both {tolerance.max_error:g} and {MAX_ERROR_ULPS} ulps")
    return "\n".join(lines)


def _compare_elements(dtype: str, values: Array, references: Array, tolerance: Tolerance) -> tuple[Array, Array, Array]:
    """Return the error of each element, whether it is outside `tolerance`, and whether it exceeds `max_error`."""
    is_excessive = np.zeros(values.size, bool)
    if is_integer_dtype(dtype):
        # A bool is compared as a byte, so that only 1 is true. A golden function may return a wider integer.
        values = values.view(np.uint8) if dtype == "bool" else values.astype(np.int8) if dtype == "int4" else values
        references = references.astype(np.int8) if references.dtype.name == "int4" else references
        errors = np.abs(values.astype(np.float64) - references.astype(np.float64))
        return errors, errors > tolerance.atol if tolerance.atol else values != references, is_excessive
    wide_dtype = np.complex128 if dtype.startswith("complex") else np.float64
    # Round a wider result first, since it may overflow in the dtype of the output.
    wide_references = references.astype(wide_dtype).astype(values.dtype).astype(wide_dtype)
    wide_values = values.astype(wide_dtype)
    errors = _compute_errors(wide_values.real, wide_references.real)
    magnitudes = np.nan_to_num(np.abs(wide_references.real), posinf=0)
    if wide_dtype is np.complex128:
        # Per component, so that an infinity or NaN in one does not decide the comparison of the other.
        errors = np.hypot(errors, _compute_errors(wide_values.imag, wide_references.imag))
        magnitudes = np.hypot(magnitudes, np.nan_to_num(np.abs(wide_references.imag), posinf=0))
    if tolerance.max_error is not None:
        epsilon = float(ml_dtypes.finfo(np.float16 if dtype == "complex32" else values.dtype).eps)
        is_excessive = errors > np.maximum(
            max(tolerance.max_error, tolerance.atol), MAX_ERROR_ULPS * epsilon * magnitudes
        )
    return errors, errors > tolerance.atol + tolerance.rtol * magnitudes, is_excessive


def _compute_errors(values: Array, references: Array) -> Array:
    """Return the absolute differences of real numbers: 0 for equal infinities and for two NaNs, `inf` for one NaN."""
    is_equal = (values == references) | (np.isnan(values) & np.isnan(references))
    errors: Array = np.where(is_equal, 0, np.nan_to_num(np.abs(values - references), nan=np.inf, posinf=np.inf))
    return errors

"""Shared code of the element-wise functions: the optional count, sharedTmpBuffer and the working precision."""

from collections.abc import Callable, Sequence

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, float_
from ascsim.isa.advanced.approximations.rounded_vectors import RoundedVector
from ascsim.isa.advanced.common.checked_matrix import Count
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.common.argument_checks import check_non_negative
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.tensor.iteration.elementwise_loop import Function, Source, emit_elementwise_loop
from ascsim.machine import control_register

Formula = Callable[..., ir.Value]
Approximation = Callable[..., RoundedVector]


def resolve_count(count: ir.Value | None, *sources: Source) -> ir.Value:
    """Return `count`, which defaults to the element count of the first tensor among `sources`."""
    tensor = next(source for source in sources if isinstance(source, Tensor))
    return check_non_negative(tensor.size // tensor.element.size if count is None else count, "count")


def map_elements(
    function: Function,
    dst: Tensor | Sequence[Tensor],
    *sources: Source,
    count: ir.Value | None = None,
    scratch: Tensor | None = None,
    scratch_size: Count = 0,
) -> None:
    """Apply `function` to `count` elements (see `resolve_count`), and overwrite `scratch_size` bytes of `scratch`."""
    results, tensors = (
        [dst] if isinstance(dst, Tensor) else dst,
        [source for source in sources if isinstance(source, Tensor)],
    )
    use_scratch(scratch, *results, *tensors, size=scratch_size)
    emit_elementwise_loop(function, results, *sources, count=resolve_count(count, *sources))


def narrow_result(result: RoundedVector, T: Element, *, saturates: bool = False) -> ir.Value:
    """Cast `result` to T. `saturates` is the SatMode of that cast, which applies while CTRL[60] is 0."""
    if result.element is not float_:
        return result.value
    return arithmetic.narrow(result.value, T, control_register.is_cast_saturating(float_, T, saturates))


def evaluate_in_float(approximation: Approximation, T: Element, *, saturates: bool = False) -> Formula:
    """Return the lane function that widens its operands from T to float, and casts the result back to T."""

    def evaluate_lanes(*values: ir.Value) -> ir.Value:
        return narrow_result(
            approximation(*(RoundedVector(widen(value, T)) for value in values)), T, saturates=saturates
        )

    return evaluate_lanes


def evaluate_in_element_type(approximation: Approximation, T: Element, *, saturates: bool = False) -> Formula:
    """Return the lane function that passes its operands as T. A float result is cast to T."""
    return lambda *values: narrow_result(
        approximation(*(RoundedVector(value, T) for value in values)), T, saturates=saturates
    )

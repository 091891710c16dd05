"""Selects the cases that generated cases are derived from: the shipped ones, or else guesses from the OpDef."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ascsim.api.operators import binding
from ascsim.api.operators.arguments import Nested
from ascsim.api.operators.cases import Case, CaseTensor
from ascsim.api.operators.dtypes import DTYPE_NAMES
from ascsim.api.operators.generation import host_queries
from ascsim.api.operators.generation.derivation import is_index_tensor
from ascsim.operators.tiling.definition import OperatorDefinition
from ascsim.operators.tiling.errors import TilingError
from ascsim.operators.tiling.host_operator import HostOperator

_MAX_CONSTANT_ELEMENTS = 64
_MAX_GUESS_COUNT = 2000
# Distinct sizes that exceed every rank, so that none can be mistaken for an axis.
_GUESSED_SHAPES = ((48,), (12, 48), (10, 12, 48), (8, 10, 12, 16))
# An optional attribute without a declared default is 0, which the host code may refuse.
_UNSET_DEFAULTS = ((None,), (None, 0))


def align_shipped_cases(host: HostOperator, shipped_cases: Iterable[Case]) -> list[Case]:
    """Return the cases that the host code accepts, aligned and with outputs."""
    cases = []
    for case in shipped_cases:
        if case.is_enabled and not case.error:
            with contextlib.suppress(*host_queries.HOST_ERRORS):
                aligned = _pin_dependent_values(binding.align_case(case, host.definition), host.definition)
                cases.append(_complete_case(host, aligned, 1))
    return cases


def _complete_case(host: HostOperator, case: Case, list_length: int) -> Case:
    if not case.outputs:
        case = host_queries.infer_outputs(host, case, list_length)
    elif any(isinstance(tensor, CaseTensor) and tensor.shape is None for tensor in case.outputs):
        case = host_queries.infer_shapes(host, case)
    if any(size < 0 for shape in host_queries.get_shapes(case.outputs) for size in shape):
        raise ValueError("the kernel computes the shape of an output")
    host_queries.compute_tiling(host, case)
    return case


def _pin_dependent_values(case: Case, definition: OperatorDefinition) -> Case:
    """Replace random values that the host code reads by constants, since the output shapes depend on them."""
    unpinned = [
        argument
        if tensor.is_value_dependent
        and case.attributes.get(tensor.name) is None
        and isinstance(argument, CaseTensor)
        and math.prod(argument.shape or ()) <= _MAX_CONSTANT_ELEMENTS
        else None
        for tensor, argument in zip(definition.inputs, case.inputs, strict=True)
    ]
    arrays = binding.create_inputs(replace(case, inputs=unpinned), definition, np.random.default_rng(0))
    pairs = zip(definition.inputs, arrays, strict=True)
    values = {tensor.name: array.tolist() for tensor, array in pairs if isinstance(array, np.ndarray)}
    return replace(case, attributes={**case.attributes, **values})


def guess_cases(host: HostOperator, is_valid: Callable[[Case], bool]) -> list[Case]:
    """Return at most one case of each rank that the host code and `is_valid` accept.

    Host code does not always validate shapes, so an input gets a smaller shape only if equal shapes are refused.
    """
    definition, tried = host.definition, set[str]()
    for reduced_count in range(len(definition.inputs) + 1):
        cases = []
        for shape in _GUESSED_SHAPES:
            for case, count in itertools.islice(_iterate_guesses(definition, shape, reduced_count), _MAX_GUESS_COUNT):
                if (text := repr(case)) in tried:
                    continue
                tried.add(text)
                try:
                    if is_valid(completed := _complete_case(host, case, count)):
                        cases.append(completed)
                        break
                except host_queries.HOST_ERRORS as error:
                    if isinstance(error, TilingError) and error.kind != "refused":
                        break
        if cases:
            return cases
    return []


def _iterate_guesses(
    definition: OperatorDefinition, shape: tuple[int, ...], reduced_count: int
) -> Iterator[tuple[Case, int]]:
    """Yield cases in which `reduced_count` inputs are smaller than `shape`, each with the length of its lists."""
    rows = dict.fromkeys(zip(*(tensor.dtypes for tensor in definition.inputs), strict=True))
    supported = [row for row in rows if all(dtype in DTYPE_NAMES for dtype in row)]
    dtypes = max(supported, key=lambda row: row.count("DT_FLOAT"), default=None)
    if dtypes is None:
        return
    positions = [position for position, tensor in enumerate(definition.inputs) if not tensor.is_value_dependent]
    constants = [tensor.name for tensor in definition.inputs if tensor.is_value_dependent]
    constant_values = ([0], [1], [1] * len(shape), [0] * len(shape), list(shape), [[0, 0]] * 2)
    smaller_shapes = dict.fromkeys(((1,), shape[-1:], shape[:1], shape[:-1]))
    reduced_sets = itertools.combinations(reversed(positions), reduced_count)
    for reduced, unset, count in itertools.product(reduced_sets, _UNSET_DEFAULTS, (2, 1, 0)):
        guesses: dict[str, Any] = {"Bool": False, "Int": count, "Float": 1.0, "String": "", "ListInt": [count]}
        required = {each.name: guesses.get(each.kind, []) for each in definition.attributes if each.default in unset}
        for shapes, values in itertools.product(
            itertools.product(smaller_shapes, repeat=reduced_count),
            itertools.product(constant_values, repeat=len(constants)),
        ):
            inputs: list[Nested[CaseTensor]] = []
            for position, (tensor, dtype) in enumerate(zip(definition.inputs, dtypes, strict=True)):
                argument = CaseTensor(dict(zip(reduced, shapes, strict=True)).get(position, shape), DTYPE_NAMES[dtype])
                if tensor.is_value_dependent:
                    argument = replace(argument, shape=None)
                elif is_index_tensor(definition, position):
                    argument = replace(argument, value_range=(0, 0))
                inputs.append([argument] * max(count, 1) if tensor.is_list else argument)
            case = Case("", inputs, attributes=required | dict(zip(constants, values, strict=True)))
            yield binding.align_case(case, definition), max(count, 1)

"""Fits a case to an OpDef, and converts it to the arguments of the operator."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ascsim.api.kernels.argument_marshalling import Array
from ascsim.api.operators.arguments import Nested, flatten_tensors, map_tensors
from ascsim.api.operators.cases import Case, CaseTensor
from ascsim.api.operators.dtypes import DTYPE_NAMES, HOST_DTYPES, get_dtype_name, get_numpy_dtype
from ascsim.api.operators.invocation import Invocation, OperatorBuild, describe_array
from ascsim.api.operators.random_inputs import create_random_array
from ascsim.operators.tiling.definition import OperatorDefinition, TensorDefinition
from ascsim.operators.tiling.errors import TilingError
from ascsim.operators.tiling.host_operator import TensorSpec

# The vendor's tools append this to an attribute name that means something else in Python, as in `nan_in__`.
ESCAPED_NAME_SUFFIX = "_in__"


def align_case(case: Case, definition: OperatorDefinition) -> Case:
    """Return `case` with one entry for each position of the OpDef. Raises `TypeError`."""
    inputs = _align_tensors("input", definition.inputs, case.inputs)
    for position, tensor in enumerate(definition.inputs):
        if not tensor.is_list and (values := case.attributes.get(tensor.name)) is not None:
            (given,) = flatten_tensors([inputs[position]]) or [CaseTensor(None, "")]
            is_supported = HOST_DTYPES.get(given.dtype) in tensor.dtypes
            inputs[position] = replace(
                given,
                shape=_get_constant_shape(given.shape, np.shape(values)),
                dtype=given.dtype if is_supported else DTYPE_NAMES[tensor.dtypes[0]],
            )
    outputs = _align_tensors("output", definition.outputs, case.outputs) if case.outputs else []
    return replace(case, inputs=inputs, outputs=outputs)


def describe_tensor(tensor: CaseTensor) -> TensorSpec:
    origin_format = tensor.origin_format and f"FORMAT_{tensor.origin_format}"
    host_dtype, host_format = HOST_DTYPES[tensor.dtype], f"FORMAT_{tensor.format}"
    return TensorSpec(tensor.shape or (), host_dtype, host_format, None, tensor.origin_shape, origin_format)


def create_inputs(case: Case, definition: OperatorDefinition, generator: np.random.Generator) -> list[Nested[Array]]:
    """Return the input arrays of the aligned `case`."""
    inputs: list[Nested[Array]] = []
    for tensor, argument in zip(definition.inputs, case.inputs, strict=True):
        if isinstance(argument, CaseTensor) and (values := case.attributes.get(tensor.name)) is not None:
            with np.errstate(all="ignore"):
                array = np.array(values).astype(get_numpy_dtype(argument.dtype))
            inputs.append(np.resize(array, argument.shape or ()))
        else:
            inputs += map_tensors(lambda each: create_random_array(each, generator), [argument])
    return inputs


def create_invocation(case: Case, build: OperatorBuild, inputs: Sequence[Nested[Array]]) -> Invocation:
    """Describe the aligned `case` to the host code, and infer the outputs that it omits."""
    tensors: list[CaseTensor] = flatten_tensors(case.inputs)
    arrays: list[Array] = flatten_tensors(inputs)
    specs = iter(
        [
            replace(describe_tensor(tensor), shape=array.shape, data=describe_array(array).data)
            if get_dtype_name(array.dtype) == tensor.dtype
            else describe_tensor(tensor)
            for tensor, array in zip(tensors, arrays, strict=True)
        ]
    )
    input_specs: list[Nested[TensorSpec]] = map_tensors(lambda _: next(specs), case.inputs)
    names = {attribute.name for attribute in build.definition.attributes}
    given = {name.removesuffix(ESCAPED_NAME_SUFFIX): value for name, value in case.attributes.items()}
    attributes = {name: value for name, value in given.items() if name in names and value is not None}
    output_specs: list[Any] = map_tensors(describe_tensor, case.outputs)
    outputs: list[CaseTensor] = flatten_tensors(case.outputs)
    if not case.outputs:
        output_specs = build.infer_outputs(input_specs, attributes, {})
    elif any(tensor.shape is None for tensor in outputs):
        output_specs = build.host.infer_shapes(input_specs, output_specs, attributes)
    return Invocation(inputs, input_specs, output_specs, attributes)


def describe_shape_conflicts(build: OperatorBuild, invocation: Invocation) -> Iterator[str]:
    """Report each output whose size differs from that of InferShape, which makes a correct kernel fail."""
    try:
        inferred = build.host.infer_shapes(invocation.input_specs, invocation.output_specs, invocation.attributes)
    except TilingError:
        return
    for tensor, given, expected in zip(build.definition.outputs, invocation.output_specs, inferred, strict=True):
        if isinstance(given, TensorSpec) and isinstance(expected, TensorSpec) and not tensor.is_shape_computed:
            is_static = all(size >= 0 for size in expected.shape)
            if is_static and math.prod(given.shape) != math.prod(expected.shape):
                yield f"the case gives {tensor.name} the shape {given.shape}, but InferShape gives {expected.shape}"


def _get_constant_shape(declared: tuple[int, ...] | None, actual: tuple[int, ...]) -> tuple[int, ...]:
    """Return the `declared` shape if values of the `actual` shape fill it, as a scalar does."""
    return declared if declared is not None and (not actual or np.prod(declared) == np.prod(actual)) else actual


def _align_tensors(
    side: str, definitions: Sequence[TensorDefinition], arguments: Sequence[Nested[CaseTensor]]
) -> list[Nested[CaseTensor]]:
    aligned = list(arguments)
    list_positions = [position for position, tensor in enumerate(definitions) if tensor.is_list]
    if (excess := len(aligned) - len(definitions)) > 0:
        if len(list_positions) != 1:
            names = ", ".join(tensor.name for tensor in definitions)
            raise TypeError(f"the case has {len(aligned)} {side}s, and the OpDef has {len(definitions)}: {names}")
        # The tensors of the only list need no parentheses of their own.
        members = slice(list_positions[0], list_positions[0] + excess + 1)
        aligned[members] = [flatten_tensors(aligned[members])]
    aligned += [None] * (len(definitions) - len(aligned))
    return [
        flatten_tensors([argument]) if tensor.is_list and argument is not None else argument
        for tensor, argument in zip(definitions, aligned, strict=True)
    ]

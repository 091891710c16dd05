"""Passes a case to an operator's host code without allocating its tensors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ascsim.api.operators import binding
from ascsim.api.operators.arguments import Nested, flatten_tensors, map_tensors
from ascsim.api.operators.cases import Case, CaseTensor
from ascsim.api.operators.dtypes import DTYPE_NAMES
from ascsim.api.operators.invocation import Invocation
from ascsim.operators.tiling.errors import TilingError
from ascsim.operators.tiling.host_operator import Attributes, HostOperator, TensorSpec, Tiling

# What the host interface raises for a case that does not fit the OpDef, or whose dtype needs a missing package.
ARGUMENT_ERRORS = (TypeError, ValueError, OverflowError, KeyError, ModuleNotFoundError)
HOST_ERRORS = (TilingError, *ARGUMENT_ERRORS)


def infer_shapes(host: HostOperator, case: Case) -> Case:
    """Return the aligned `case` with the output shapes that InferShape gives."""
    invocation = _describe_case(host, case)
    specs = host.infer_shapes(invocation.input_specs, invocation.output_specs, invocation.attributes)
    inferred: list[TensorSpec] = flatten_tensors(specs)  # type: ignore[arg-type]
    shapes = (spec.shape for spec in inferred)
    return replace(case, outputs=map_tensors(lambda tensor: replace(tensor, shape=next(shapes)), case.outputs))


def infer_outputs(host: HostOperator, case: Case, list_length: int) -> Case:
    """Return the aligned `case` with inferred outputs. Each output that is a list has `list_length` tensors."""
    lengths = {tensor.name: list_length for tensor in host.definition.outputs if tensor.is_list}
    invocation = _describe_case(host, case)
    specs: Sequence[Nested[TensorSpec]] = host.infer_outputs(invocation.input_specs, invocation.attributes, lengths)  # type: ignore[assignment]
    return replace(case, outputs=map_tensors(lambda spec: CaseTensor(spec.shape, DTYPE_NAMES[spec.dtype]), specs))


def compute_tiling(host: HostOperator, case: Case) -> Tiling:
    invocation = _describe_case(host, case)
    return host.compute_tiling(invocation.input_specs, invocation.output_specs, invocation.attributes)


def remove_output_shapes(case: Case) -> Case:
    return replace(case, outputs=map_tensors(lambda tensor: replace(tensor, shape=None), case.outputs))


def get_shapes(tensors: Sequence[Nested[CaseTensor]]) -> list[tuple[int, ...]]:
    flattened: list[CaseTensor] = flatten_tensors(tensors)
    return [tensor.shape or () for tensor in flattened]


def _describe_case(host: HostOperator, case: Case) -> Invocation:
    definition = host.definition
    pairs = zip(definition.inputs, case.inputs, strict=True)
    dependent = [argument if tensor.is_value_dependent else None for tensor, argument in pairs]
    arrays = binding.create_inputs(replace(case, inputs=dependent), definition, np.random.default_rng(0))
    specs: list[Nested[TensorSpec]] = map_tensors(binding.describe_tensor, case.inputs)
    for position, (spec, array) in enumerate(zip(specs, arrays, strict=True)):
        if isinstance(spec, TensorSpec) and isinstance(array, np.ndarray):
            specs[position] = replace(spec, data=array.tobytes())
    names = {attribute.name for attribute in definition.attributes}
    attributes: Attributes = {
        name: value for name, value in case.attributes.items() if name in names and value is not None
    }
    return Invocation(arrays, specs, map_tensors(binding.describe_tensor, case.outputs), attributes)

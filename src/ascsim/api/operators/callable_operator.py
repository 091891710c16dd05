"""`ascsim.load_operator`: an operator's directory as a Python callable."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ascsim.api.kernels.argument_marshalling import Array, as_array, increment_version, is_torch_tensor
from ascsim.api.operators.arguments import Nested, flatten_tensors, map_tensors
from ascsim.api.operators.config import Options, apply_config_file
from ascsim.api.operators.dtypes import DTYPE_NAMES, get_numpy_dtype
from ascsim.api.operators.invocation import Invocation, OperatorBuild, describe_array
from ascsim.frontend.build_options import BuildOptions
from ascsim.operators.tiling.definition import TensorDefinition
from ascsim.operators.tiling.host_operator import TensorSpec, Tiling
from ascsim.report.suppressions import load_shared_suppressions
from ascsim.runtime.settings import Settings

type _PathList = Sequence[str | os.PathLike[str]]


class Operator:
    """Call it with the inputs in OpDef order, and the attributes by name. Inputs may also be passed by name.

    `out` gives the outputs, which are otherwise inferred and allocated. `list_lengths` gives the tensor count of each
    inferred output that is a list.
    """

    def __init__(self, build: OperatorBuild) -> None:
        self._build, self.definition = build, build.definition

    def __repr__(self) -> str:
        definition = self.definition
        parameters = [tensor.name + "=None" * tensor.is_optional for tensor in definition.inputs]
        parameters += ["*"] * bool(definition.attributes)
        parameters += (each.name + f"={each.default!r}" * (each.default is not None) for each in definition.attributes)
        outputs = ", ".join(tensor.name for tensor in definition.outputs)
        return f"<ascsim operator {definition.type}({', '.join(parameters)}) -> {outputs}>"

    def __call__(
        self, /, *inputs: Any, out: Any = None, list_lengths: Mapping[str, int] | None = None, **attributes: Any
    ) -> Any:
        __tracebackhide__ = True
        values = self._bind_inputs(inputs, attributes)
        invocation, outputs = self._prepare(values, out, list_lengths, attributes)
        tiling = self._build.compute_tiling(invocation)
        arrays = self._build.launch(invocation, tiling, outputs or self._build.allocate_outputs(invocation))
        results: list[Any] = list(arrays)
        if any(map(is_torch_tensor, flatten_tensors([*values, *self._bind_outputs(out)]))):
            results = map_tensors(_wrap_as_torch_tensor, arrays)
        in_place = [None if position is None else values[position] for position in self._build.in_place_positions]
        for index, value in enumerate(self._bind_outputs(out) or in_place):
            for tensor in filter(is_torch_tensor, flatten_tensors([value])):
                increment_version(tensor)
            if value is not None and not self.definition.outputs[index].is_shape_computed:
                results[index] = value
        return results[0] if len(results) == 1 else tuple(results)

    def compute_tiling(
        self, /, *inputs: Any, out: Any = None, list_lengths: Mapping[str, int] | None = None, **attributes: Any
    ) -> Tiling:
        """Run only the host code. The result has `key`, `block_count`, `workspace_size` and `data`."""
        __tracebackhide__ = True
        values = self._bind_inputs(inputs, attributes)
        return self._build.compute_tiling(self._prepare(values, out, list_lengths, attributes)[0])

    def _bind_inputs(self, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        """Return the value for each input, and remove those that are passed by name from `keywords`."""
        tensors = self.definition.inputs
        if len(inputs) > len(tensors):
            raise TypeError(f"{self!r} takes at most {len(tensors)} positional arguments, got {len(inputs)}")
        values = [*inputs, *(keywords.pop(tensor.name, None) for tensor in tensors[len(inputs) :])]
        return [_bind_value(tensor, value) for tensor, value in zip(tensors, values, strict=True)]

    def _bind_outputs(self, out: Any) -> list[Any]:
        tensors = self.definition.outputs
        if out is None:
            return []
        if len(tensors) > 1 and not (isinstance(out, tuple | list) and len(out) == len(tensors)):
            raise TypeError(f"out must be a tuple of {', '.join(tensor.name for tensor in tensors)}")
        return list(map(_bind_value, tensors, [out] if len(tensors) == 1 else out, strict=True))

    def _prepare(
        self, values: list[Any], out: Any, list_lengths: Mapping[str, int] | None, attributes: dict[str, Any]
    ) -> tuple[Invocation, list[Nested[Array]]]:
        __tracebackhide__ = True
        inputs: list[Nested[Array]] = []
        for position, value in enumerate(values):
            is_written = position in self._build.in_place_positions
            inputs += map_tensors(_view_output if is_written else _view_input, [value])
        specs: list[Nested[TensorSpec]] = map_tensors(describe_array, inputs)
        combinations = self._build.host.find_combinations(specs)
        specs = [_set_format(*each, combinations) for each in zip(self.definition.inputs, specs, strict=True)]
        outputs: list[Nested[Array]] = map_tensors(_view_output, self._bind_outputs(out))
        output_specs: list[Nested[TensorSpec]] = map_tensors(describe_array, outputs)
        output_specs = output_specs or self._build.infer_outputs(specs, attributes, dict(list_lengths or {}))
        for tensor, argument in zip(self.definition.outputs, output_specs, strict=True):
            group: list[TensorSpec] = flatten_tensors([argument])
            if any(size < 0 for spec in group for size in spec.shape):
                raise TypeError(f"the kernel computes the shape of {tensor.name}; pass out= with its largest size")
            if outputs and group and group[0].dtype not in (allowed := {tensor.dtypes[i] for i in combinations}):
                raise TypeError(f"{tensor.name} must be {' or '.join(sorted(allowed))}, got {group[0].dtype}")
        return Invocation(inputs, specs, output_specs, attributes), outputs


def load_operator(
    directory: str | os.PathLike[str],
    include_dirs: _PathList = (),
    host_sources: _PathList = (),
    *,
    check: bool = True,
    threads: int | None = None,
    suppressions: str | os.PathLike[str] | None = None,
) -> Operator:
    """Build the host code of the operator in `directory`. Each call builds the kernel that it needs.

    `host_sources` are directories of supporting C++ for the host code. An `ascsim.toml` adds to both lists.
    `suppressions` is a file of findings to ignore.
    """
    for name, paths in (("include_dirs", include_dirs), ("host_sources", host_sources)):
        if isinstance(paths, str | os.PathLike):
            raise TypeError(f"{name} must be a list of directories, got {paths!r}")
    path = Path(directory).resolve()
    options = apply_config_file(Options(tuple(map(Path, include_dirs)), tuple(map(Path, host_sources))), path)
    build_options = BuildOptions(include_dirs=options.include_dirs, checked=check)
    shared_suppressions = load_shared_suppressions(suppressions or options.suppressions)
    settings = Settings(check=check, threads=threads, suppressions=shared_suppressions)
    return Operator(OperatorBuild(path, options.host_sources, build_options, settings))


def _bind_value(tensor: TensorDefinition, value: Any) -> Any:
    if value is None and not tensor.is_optional:
        raise TypeError(f"the tensor {tensor.name} is required")
    if value is None or tensor.is_list:
        return list(value) if isinstance(value, tuple | list) else None if value is None else [value]
    if isinstance(value, int | float | tuple | list) and tensor.is_value_dependent:
        # Python numbers have no dtype, as in `axes=[0, 1]`.
        return np.array(value, get_numpy_dtype(DTYPE_NAMES[tensor.dtypes[0]]))
    if isinstance(value, tuple | list):
        raise TypeError(f"{tensor.name} must be an array, got {type(value).__name__}")
    return value


def _set_format(tensor: TensorDefinition, specs: Nested[TensorSpec], combinations: list[int]) -> Nested[TensorSpec]:
    formats = [tensor.formats[index] for index in combinations]
    return specs if "FORMAT_ND" in formats else map_tensors(lambda spec: replace(spec, format=formats[0]), [specs])[0]


def _view_input(value: Any) -> Array:
    if is_torch_tensor(value):
        value = value.detach().resolve_conj().resolve_neg().contiguous()
    array = np.asarray(value) if isinstance(value, np.generic) else as_array(value)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A", "W", "E"])


def _view_output(value: Any) -> Array:
    array = as_array(value)
    if not (array.flags.c_contiguous and array.flags.writeable):
        raise ValueError("an array that the operator writes must be C-contiguous and writable")
    return array


def _wrap_as_torch_tensor(array: Array) -> Any:
    torch = sys.modules["torch"]
    dtype = getattr(torch, array.dtype.name, torch.uint8)
    if not array.size:
        return torch.empty(array.shape, dtype=dtype)
    return torch.from_numpy(array.reshape(-1).view(np.uint8)).view(dtype).reshape(array.shape)

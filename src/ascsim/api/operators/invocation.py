"""Runs an operator as the vendor's framework does: host tiling, then a launch with an exact workspace."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ascsim.api.kernels.argument_marshalling import Array
from ascsim.api.kernels.unwritten_arrays import UnwrittenOutput, mark_unwritten, workspace
from ascsim.api.operators import dtypes
from ascsim.api.operators.arguments import Nested, flatten_tensors, map_tensors
from ascsim.api.operators.cases import get_broadcast_item
from ascsim.api.operators.comparison import format_element
from ascsim.api.operators.kernel_variants import KernelVariants
from ascsim.frontend.build_errors import BuildError
from ascsim.frontend.build_options import BuildOptions
from ascsim.operators.tiling.enums import FORMATS
from ascsim.operators.tiling.errors import TilingError
from ascsim.operators.tiling.host_operator import Argument, Attributes, TensorSpec, Tiling
from ascsim.operators.tiling.platform import SYSTEM_WORKSPACE_SIZE
from ascsim.report.errors import KernelError
from ascsim.report.findings import Finding
from ascsim.runtime.settings import Settings
from ascsim.target.dav3510 import MAX_BLOCK_COUNT
from ascsim.toolchain.build import prewarm_caches
from ascsim.toolchain.host_build import load_host_operator

# A large finite number in each float format, so that no tolerance accepts an unwritten element.
FILL_BYTE = 0x7B
MAX_WORKSPACE_BYTES = 16 << 30
# For each output whose shape the kernel computes, it writes the rank and up to 8 dimensions.
_SHAPE_RECORD_LENGTH, _RANK_MASK = 9, 0x7FFFFFFF


@dataclass(frozen=True)
class Invocation:
    """The arguments of one call, with an entry for each position of the OpDef."""

    inputs: Sequence[Nested[Array]]
    input_specs: Sequence[Nested[TensorSpec]]
    output_specs: Sequence[Nested[TensorSpec]]
    attributes: Attributes


class OperatorBuild:
    """An operator's host code and kernel. Raises `BuildError`, and `TilingError` if the host code does not start."""

    def __init__(
        self, directory: Path, host_sources: Sequence[Path], options: BuildOptions, settings: Settings
    ) -> None:
        try:
            with prewarm_caches(options):
                self.host = load_host_operator(directory, list(map(Path, options.include_dirs)), host_sources)
        except (ValueError, FileNotFoundError) as error:
            raise BuildError(f"{directory}: {error}") from None
        self.definition, self._is_checked = self.host.definition, settings.check
        self.kernels = KernelVariants(directory, self.definition, options, settings)
        input_positions = {tensor.name: position for position, tensor in enumerate(self.definition.inputs)}
        # An output that has the name of an input is written in place.
        self.in_place_positions = [input_positions.get(tensor.name) for tensor in self.definition.outputs]

    def infer_outputs(
        self, inputs: Sequence[Argument], attributes: Attributes, list_lengths: dict[str, int]
    ) -> list[Nested[TensorSpec]]:
        outputs: list[Any] = self.host.infer_outputs(inputs, attributes, list_lengths)
        return outputs

    def compute_tiling(self, invocation: Invocation) -> Tiling:
        return self.host.compute_tiling(invocation.input_specs, invocation.output_specs, invocation.attributes)

    def allocate_outputs(self, invocation: Invocation) -> list[Nested[Array]]:
        def allocate(spec: TensorSpec) -> Array:
            array = np.empty(spec.shape, dtypes.get_numpy_dtype(dtypes.DTYPE_NAMES[spec.dtype]))
            array.reshape(-1).view(np.uint8).fill(FILL_BYTE)
            return array

        return [
            map_tensors(allocate, [spec])[0] if position is None else invocation.inputs[position]
            for spec, position in zip(invocation.output_specs, self.in_place_positions, strict=True)
        ]

    def launch(self, invocation: Invocation, tiling: Tiling, outputs: Sequence[Nested[Array]]) -> list[Nested[Array]]:
        """Run the kernel, and return `outputs`, reduced to their shapes if the kernel computes those."""
        __tracebackhide__ = True
        output_arrays: list[Array] = flatten_tensors(outputs)
        is_empty = output_arrays and not any(array.size for array in output_arrays)
        if is_empty and not (self.definition.launches_with_empty_outputs and tiling.block_count):
            return list(outputs)
        self._validate_tiling(tiling)
        function = self.kernels.load_function(self._get_defines(invocation), tiling.key, enable_simt=tiling.is_simt)
        arrays: list[Array] = flatten_tensors([*invocation.inputs, *outputs])
        packed = {id(array): dtypes.pack_nibbles(array) for array in arrays if dtypes.is_packed(array)}
        arguments = map_tensors(lambda array: packed.get(id(array), array), [*invocation.inputs, *outputs])
        output_arguments = self._prepare_outputs(invocation, arguments[len(invocation.inputs) :])
        arguments[len(invocation.inputs) :] = output_arguments
        computed = [index for index, tensor in enumerate(self.definition.outputs) if tensor.is_shape_computed]
        shape_records = np.zeros((len(computed), _SHAPE_RECORD_LENGTH), np.uint64)
        arguments += [shape_records] * bool(computed)
        arguments += [workspace(_get_user_workspace_size(tiling)), np.frombuffer(bytearray(tiling.data), np.uint8)]
        function[tiling.launch_configuration](*arguments)
        for array in output_arrays:
            if id(array) in packed:
                dtypes.unpack_nibbles(packed[id(array)], array)
        results = list(outputs)
        for index, record in zip(computed, shape_records.tolist(), strict=True):
            if isinstance(output := results[index], np.ndarray):
                results[index] = _apply_shape_record(self.definition.outputs[index].name, output, record)
        if findings := list(self._find_unwritten_outputs(output_arguments, results)):
            raise KernelError(findings)
        return results

    def _validate_tiling(self, tiling: Tiling) -> None:
        if not (tiling.is_simt or 1 <= tiling.block_count <= MAX_BLOCK_COUNT):
            problem = f"a block count of {tiling.block_count}; it must be 1 to {MAX_BLOCK_COUNT}"
        elif not 0 <= tiling.workspace_size <= MAX_WORKSPACE_BYTES:
            problem = f"a workspace of {tiling.workspace_size} bytes; the limit is {MAX_WORKSPACE_BYTES >> 30} GiB"
        else:
            return
        raise TilingError("invalid", f"Tiling of {self.definition.type} succeeded with {problem}")

    def _get_defines(self, invocation: Invocation) -> dict[str, str]:
        names = [tensor.name for tensor in self.definition.inputs]
        names += (f"{tensor.name}_ref" if tensor.name in names else tensor.name for tensor in self.definition.outputs)
        defines: dict[str, str] = {}
        for name, argument in zip(names, [*invocation.input_specs, *invocation.output_specs], strict=True):
            specs: list[TensorSpec] = flatten_tensors([argument])
            for spec in specs[:1]:
                defines |= {f"ORIG_DTYPE_{name.upper()}": spec.dtype, f"FORMAT_{name.upper()}": spec.format}
        # For a tensor named `nd`, for example, the macro would redefine a format.
        return {name: value for name, value in defines.items() if name not in FORMATS}

    def _prepare_outputs(self, invocation: Invocation, outputs: Sequence[Nested[Array]]) -> list[Nested[Array]]:
        """Fill the outputs that the framework initializes, and mark the others as unwritten."""
        prepared = list(outputs)
        for index, tensor in enumerate(self.definition.outputs):
            if tensor.initial_values:
                combination = self.host.find_combinations(invocation.input_specs)[0]
                arrays: list[Array] = flatten_tensors([outputs[index]])
                for array in arrays:
                    array.fill(get_broadcast_item(tensor.initial_values, combination))
            elif self._is_checked and self.in_place_positions[index] is None:
                marked: list[Nested[Array]] = map_tensors(mark_unwritten, [outputs[index]])
                prepared[index] = marked[0]
        return prepared

    def _find_unwritten_outputs(
        self, arguments: Sequence[Nested[Array]], results: Sequence[Nested[Array]]
    ) -> Iterator[Finding]:
        """Report the first unwritten element of each result. A kernel may leave an optional output untouched."""
        for tensor, argument, result in zip(self.definition.outputs, arguments, results, strict=True):
            marked_arrays: list[Array] = flatten_tensors([argument])
            arrays: list[Array] = flatten_tensors([result])
            for list_index, (marked, array) in enumerate(zip(marked_arrays, arrays, strict=True)):
                index = marked.find_first_unwritten() if isinstance(marked, UnwrittenOutput) and marked.size else None
                if index is None or (index == 0 and tensor.is_optional):
                    continue
                if (index := index * (2 if dtypes.is_packed(array) else 1)) < array.size:
                    element = format_element(tensor.name + f"[{list_index}]" * tensor.is_list, array.shape, index)
                    message = f"the kernel does not write {element}, in an output of shape {array.shape}"
                    help = "write every element, or declare an InitValue for the output in the OpDef"
                    yield Finding("undefined-data", "error", message, str(self.kernels.source), help=help)


def describe_array(array: Array) -> TensorSpec:
    host_dtype = dtypes.HOST_DTYPES[dtypes.get_dtype_name(array.dtype)]
    return TensorSpec(array.shape, host_dtype, data=array.reshape(-1).view(np.uint8).data)


def _get_user_workspace_size(tiling: Tiling) -> int:
    """A size of at least `SYSTEM_WORKSPACE_SIZE` includes the system's part, and a smaller one cannot."""
    size = tiling.workspace_size
    return size - SYSTEM_WORKSPACE_SIZE if size >= SYSTEM_WORKSPACE_SIZE else size


def _apply_shape_record(name: str, output: Array, record: list[int]) -> Array:
    shape = record[1 : 1 + (record[0] & _RANK_MASK)]
    if math.prod(shape) > output.size:
        raise ValueError(f"the kernel reports the shape {tuple(shape)} for {name}, which has {output.size} elements")
    return output.reshape(-1)[: math.prod(shape)].reshape(shape)

"""Derives a case from a base case by substituting its sizes and dtypes, and keeps the rest consistent with them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ascsim.api.operators.arguments import Nested, flatten_tensors, map_tensors
from ascsim.api.operators.cases import Case, CaseTensor
from ascsim.api.operators.dtypes import DTYPE_NAMES, HOST_DTYPES
from ascsim.api.operators.generation import host_queries
from ascsim.api.operators.generation.host_queries import get_shapes
from ascsim.operators.tiling.definition import OperatorDefinition
from ascsim.operators.tiling.enums import DATA_TYPES
from ascsim.operators.tiling.host_operator import HostOperator

_INDEX_DTYPES = frozenset(("DT_INT32", "DT_INT64", "DT_UINT32", "DT_UINT64"))

# The dtype at each position of the OpDef, inputs first. An absent tensor of the base case has an empty string.
type DtypeRow = tuple[str, ...]


@dataclass(frozen=True)
class Variation:
    """What distinguishes a derived case from its base case."""

    base: BaseCase
    sizes: tuple[int, ...]  # one for each of `base.sizes`
    dtypes: DtypeRow
    absent_positions: frozenset[int] = frozenset()

    def replace_size(self, index: int, size: int) -> Variation:
        return replace(self, sizes=(*self.sizes[:index], size, *self.sizes[index + 1 :]))


@dataclass(frozen=True)
class AttributeRoles:
    """The attributes that follow a dimension or the dtype of an output in all base cases."""

    size_names: frozenset[str]
    dtype_positions: Mapping[str, int]


def is_index_tensor(definition: OperatorDefinition, position: int) -> bool:
    """Test whether the input is always a wide integer, although another input need not be."""
    is_integer = [set(tensor.dtypes) <= _INDEX_DTYPES for tensor in definition.inputs]
    return is_integer[position] and not all(is_integer)


def find_attribute_roles(cases: Sequence[Case]) -> AttributeRoles:
    """One value could equal a dimension by coincidence, so a role requires two distinct values."""
    size_names, dtype_positions = set(), {}
    for name in dict.fromkeys(name for case in cases for name in case.attributes):
        pairs = [(case, case.attributes[name]) for case in cases if type(case.attributes.get(name)) is int]
        if len({value for _, value in pairs}) < 2:
            continue
        if all(any(value in shape for shape in get_shapes([*case.inputs, *case.outputs])) for case, value in pairs):
            size_names.add(name)
        for position in range(len(cases[0].inputs), len(cases[0].inputs) + len(cases[0].outputs)):
            if all(DATA_TYPES.get(HOST_DTYPES.get(_get_dtypes(case)[position], "")) == value for case, value in pairs):
                dtype_positions[name] = position
    return AttributeRoles(frozenset(size_names), dtype_positions)


class BaseCase:
    """An aligned case that the host code accepts. Dimensions of equal size are one variable, and a 1 stays 1."""

    def __init__(self, host: HostOperator, case: Case, roles: AttributeRoles) -> None:
        self._host, self._case, self._roles = host, case, roles
        tensors = host.definition.inputs
        self.dtypes = _get_dtypes(case)
        self.optional_positions = [
            position for position, tensor in enumerate(tensors) if tensor.is_optional and self.dtypes[position]
        ]
        self._constant_positions = {
            position
            for position, tensor in enumerate(tensors)
            if tensor.is_value_dependent or case.attributes.get(tensor.name) is not None
        }
        self._data_shapes = get_shapes(self._select_data_inputs(case.inputs))
        self._largest_shape = max(self._data_shapes, key=len, default=())
        self._uses_infer_shape = self._matches_infer_shape()
        self.sizes = self._find_variable_sizes()

    def list_dtype_rows(self) -> list[DtypeRow]:
        """Return the OpDef's combinations, except those whose output dtype depends on an unidentified attribute."""
        definition, count = self._host.definition, len(self._case.inputs)
        rows_by_inputs: defaultdict[DtypeRow, dict[DtypeRow, None]] = defaultdict(dict)
        for names in zip(*(tensor.dtypes for tensor in (*definition.inputs, *definition.outputs)), strict=True):
            pairs = list(zip(self.dtypes, names, strict=True))
            if all(name in DTYPE_NAMES for present, name in pairs if present):
                row = tuple(present and DTYPE_NAMES[name] for present, name in pairs)
                rows_by_inputs[row[:count]][row] = None
        return [
            row
            for rows in rows_by_inputs.values()
            for row in rows
            if len(rows) == 1 or self._roles.dtype_positions or row[count:] == self.dtypes[count:]
        ] or [self.dtypes]

    def derive_inputs(self, variation: Variation) -> Case:
        """Return the case with provisional output shapes. Raises `ValueError` if an index would have no valid value."""
        case, definition = self._case, self._host.definition
        sizes = dict(zip(self.sizes, variation.sizes, strict=True))
        counts = {math.prod(shape): math.prod(_resize_shape(shape, sizes)) for shape in self._data_shapes}
        attributes = {name: self._resize_attribute(name, value, sizes) for name, value in case.attributes.items()}
        for name, position in self._roles.dtype_positions.items():
            attributes[name] = DATA_TYPES[HOST_DTYPES[variation.dtypes[position]]]

        def derive_argument(position: int, argument: Nested[CaseTensor]) -> Nested[CaseTensor]:
            def derive_tensor(tensor: CaseTensor) -> CaseTensor:
                tensor = replace(tensor, dtype=variation.dtypes[position])
                if position in self._constant_positions or not sizes:
                    return tensor
                is_output = position >= len(case.inputs)
                if not is_output and is_index_tensor(definition, position):
                    tensor = replace(tensor, value_range=_resize_index_range(tensor.value_range, sizes))
                shape = _resize_shape(tensor.shape or (), counts | sizes | {1: 1} if is_output else sizes)
                return replace(tensor, shape=shape, origin_shape=None)

            if position in variation.absent_positions:
                attributes.pop(definition.inputs[position].name, None)
                return None
            return map_tensors(derive_tensor, [argument])[0]

        arguments = [derive_argument(*each) for each in enumerate([*case.inputs, *case.outputs])]
        inputs, outputs = arguments[: len(case.inputs)], arguments[len(case.inputs) :]
        derived = replace(case, inputs=inputs, outputs=outputs, attributes=attributes, is_generated=True, row=None)
        # The tolerances of a case apply only to its dtypes.
        return derived if variation.dtypes == self.dtypes else replace(derived, tolerances=(), absolute_tolerances=())

    def derive_outputs(self, case: Case) -> Case:
        """Return the result of `derive_inputs` with its final output shapes. Raises `HOST_ERRORS`."""
        if self._uses_infer_shape:
            case = host_queries.infer_shapes(self._host, case)
        if any(size < 0 for shape in get_shapes(case.outputs) for size in shape):
            raise ValueError("InferShape gives a negative dimension")
        return case

    def _select_data_inputs(self, inputs: Sequence[Nested[CaseTensor]]) -> list[Nested[CaseTensor]]:
        return [argument for position, argument in enumerate(inputs) if position not in self._constant_positions]

    def _matches_infer_shape(self) -> bool:
        try:
            inferred = get_shapes(host_queries.infer_shapes(self._host, self._case).outputs)
        except host_queries.HOST_ERRORS:
            return False
        return list(map(math.prod, inferred)) == list(map(math.prod, get_shapes(self._case.outputs)))

    def _find_variable_sizes(self) -> tuple[int, ...]:
        case, definition = self._case, self._host.definition
        tensors: list[CaseTensor] = flatten_tensors([*self._select_data_inputs(case.inputs), *case.outputs])
        if any(tensor.origin_shape not in (None, tensor.shape) for tensor in tensors):
            return ()
        sizes = dict.fromkeys(size for shape in self._data_shapes for size in shape)
        for name, value in case.attributes.items():
            if name in self._roles.size_names or self._is_shape_attribute(value):
                sizes |= dict.fromkeys(_iterate_integers(value))
        known = {1, *sizes, *map(math.prod, self._data_shapes)}
        if not self._uses_infer_shape and any(set(shape) - known for shape in get_shapes(case.outputs)):
            return ()
        fixed = {1, *(len(argument) for argument in case.outputs if isinstance(argument, list))}
        for position, tensor in enumerate(definition.inputs):
            # The host code cannot validate these constants, which may be indices or lengths along any dimension.
            if position in self._constant_positions and not tensor.is_value_dependent:
                if is_index_tensor(definition, position):
                    return ()
                fixed.update(*get_shapes([case.inputs[position]]))
        return tuple(size for size in sizes if size not in fixed)

    def _may_be_axes(self, value: Any) -> bool:
        return all(abs(number + 0.5) < len(self._largest_shape) for number in _iterate_integers(value))

    def _is_shape_attribute(self, value: Any) -> bool:
        shapes = [*self._data_shapes, *get_shapes(self._case.outputs)]
        return isinstance(value, list | tuple) and tuple(value) in shapes and not self._may_be_axes(value)

    def _resize_attribute(self, name: str, value: Any, sizes: Mapping[int, int]) -> Any:
        if name in self._roles.size_names and type(value) is int:
            return sizes.get(value, value)
        if not isinstance(value, list | tuple) or not all(type(item) is int for item in value):
            return value
        if len(value) == len(self._largest_shape) and not self._may_be_axes(value):
            pairs = list(zip(value, self._largest_shape, strict=True))
            if all(item <= size for item, size in pairs):
                # Offsets and extents: rounding down keeps their sum within the dimension.
                return [item * sizes.get(size, size) // size if item > 0 else item for item, size in pairs]
        return list(_resize_shape(value, sizes)) if self._is_shape_attribute(value) else value


def _get_dtypes(case: Case) -> DtypeRow:
    groups: list[list[CaseTensor]] = [flatten_tensors([argument]) for argument in (*case.inputs, *case.outputs)]
    return tuple(group[0].dtype if group else "" for group in groups)


def _resize_shape(shape: Sequence[int], sizes: Mapping[int, int]) -> tuple[int, ...]:
    return tuple(sizes.get(size, size) for size in shape)


def _iterate_integers(value: Any) -> Iterator[int]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_integers(item)
    elif type(value) is int:
        yield value


def _resize_index_range(value_range: tuple[float | None, ...], sizes: Mapping[int, int]) -> tuple[float | None, ...]:
    """Return a range whose values are valid indices of every dimension for which those of `value_range` are."""
    low, high, *_ = value_range
    if (
        low is None
        or high is None
        or not (indexed := [new for old, new in sizes.items() if -old <= low <= high <= old])
    ):
        return value_range
    if not (size := min(indexed)):
        raise ValueError("a dimension of size 0 has no valid index")
    return min(max(low, -size), size - 1), min(max(high, -size), size - 1)

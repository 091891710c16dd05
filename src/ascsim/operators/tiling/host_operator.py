"""The Python interface to an operator's host code."""

import json
import math
import struct
import threading
from collections.abc import Buffer, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from ascsim.operators.tiling import protocol
from ascsim.operators.tiling.definition import AttributeValue, OperatorDefinition, TensorDefinition, parse_definition
from ascsim.operators.tiling.enums import BIT_COUNTS, DATA_TYPE_NAMES, DATA_TYPES, FORMATS, STATUS_CODES
from ascsim.operators.tiling.errors import TilingError
from ascsim.operators.tiling.platform import Platform
from ascsim.operators.tiling.process import HostProcess
from ascsim.operators.tiling.protocol import Reader, Request, pack_bytes, pack_integers, pack_string

DEFAULT_TIMEOUT_SECONDS = 10.0
MAX_RANK = 25
TILING_CAPACITY = 1 << 18  # bytes
_EMPTY: Mapping[str, Any] = MappingProxyType({})
_INVALID_TILING_KEY = (1 << 64) - 1
_FUNCTION_NAMES = ("InferDataType", "InferShape", "TilingParse", "Tiling")
_STATUS_NAMES = {code: name for name, code in STATUS_CODES.items()}


@dataclass(frozen=True)
class TensorSpec:
    """A tensor as host code sees it. `data` is read only for a value-dependent input."""

    shape: tuple[int, ...]
    dtype: str
    format: str = "FORMAT_ND"
    data: Buffer | None = None
    origin_shape: tuple[int, ...] | None = None
    origin_format: str | None = None


# One position of the OpDef: a tensor, a tensor list, or None for an absent optional tensor.
type Argument = TensorSpec | Sequence[TensorSpec] | None
type Attributes = Mapping[str, AttributeValue]


@dataclass(frozen=True)
class Tiling:
    key: int
    block_count: int
    workspace_sizes: tuple[int, ...]
    data: bytes
    schedule_mode: int
    local_memory_size: int
    needs_atomic: bool
    simt_grid_dim: tuple[int, ...]
    simt_block_dim: tuple[int, ...]

    @property
    def is_simt(self) -> bool:
        """Whether the kernel is the function of one SIMT thread."""
        return all(self.simt_block_dim)

    @property
    def launch_configuration(self) -> Any:
        """The subscript with which Python launches the kernel."""
        if not self.is_simt:
            return self.block_count
        grid = self.simt_grid_dim if all(self.simt_grid_dim) else self.block_count
        return grid, self.simt_block_dim, self.local_memory_size

    @property
    def workspace_size(self) -> int:
        """The bytes of the kernel's workspace argument, as reported: with or without the system's part."""
        return self.workspace_sizes[0] if self.workspace_sizes else 0


class HostOperator:
    """Calls the host code in `executable`, in a process that persists and is restarted after a failure.

    `name` selects among several OpDefs, and is the operator's type or directory name. `timeout` is in seconds for
    each call. Methods raise `TilingError` for the host code's failures, and `TypeError` or `ValueError` for arguments
    that do not fit the OpDef. Trailing optional tensors may be omitted.
    """

    def __init__(
        self, executable: Path, name: str, platform: Platform | None = None, timeout: float = DEFAULT_TIMEOUT_SECONDS
    ) -> None:
        if not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be positive and finite, got {timeout}")
        self.platform = platform or Platform()
        self._executable, self._timeout = executable, timeout
        self._lock = threading.Lock()
        self.definition, self._addresses = _select_definition(self._start_process(), name)
        self._input_dtypes = list(zip(*(tensor.dtypes for tensor in self.definition.inputs), strict=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def has_tiling_function(self) -> bool:
        return bool(self._addresses["Tiling"])

    def close(self) -> None:
        self._process.close()

    def find_combinations(self, inputs: Sequence[Argument]) -> list[int]:
        """Return the indices of the OpDef's combinations that have the dtypes of `inputs`, or raise `TypeError`."""
        groups = _group_tensors(self.definition.inputs, inputs)
        given = [(position, group[0].dtype) for position, group in enumerate(groups) if group]
        if not given:
            return list(range(max((len(tensor.dtypes) for tensor in self.definition.outputs), default=1)))
        matches = [
            index
            for index, dtypes in enumerate(self._input_dtypes)
            if all(dtypes[position] in (dtype, "DT_UNDEFINED") for position, dtype in given)
        ]
        if not matches:
            actual = ", ".join(f"{self.definition.inputs[position].name}={dtype}" for position, dtype in given)
            rows = dict.fromkeys(", ".join(row[position] for position, _ in given) for row in self._input_dtypes)
            raise TypeError(f"{self.definition.type} does not support {actual}; its OpDef lists: {'; '.join(rows)}")
        return matches

    def infer_outputs(
        self, inputs: Sequence[Argument], attributes: Attributes = _EMPTY, list_lengths: Mapping[str, int] = _EMPTY
    ) -> list[Argument]:
        """Return the dtype and shape of each output. A dimension that only the kernel determines is negative.

        `list_lengths` gives the tensor count of each output that is a list. Without an InferDataType function, the
        dtypes come from the OpDef's combinations that match `inputs`. If these disagree, call `infer_shapes` instead.
        """
        indices = self.find_combinations(inputs)
        outputs: list[Argument] = []
        for tensor in self.definition.outputs:
            dtypes = dict.fromkeys(tensor.dtypes[index] for index in indices)
            if len(dtypes) > 1 and not self._addresses["InferDataType"]:
                reason = f"output {tensor.name} can be {', '.join(dtypes)}, and no InferDataType function is registered"
                raise TilingError("unsupported", f"unsupported: {reason}")
            spec = TensorSpec((), tensor.dtypes[indices[0]], tensor.formats[indices[0]])
            if tensor.is_list and tensor.name not in list_lengths:
                raise TypeError(f"output {tensor.name} is a tensor list, so list_lengths must give its length")
            outputs.append([spec] * list_lengths[tensor.name] if tensor.is_list else spec)
        if self._addresses["InferDataType"]:
            outputs = self._infer(Request.INFER_DTYPES, "InferDataType", inputs, outputs, attributes)
        return self.infer_shapes(inputs, outputs, attributes)

    def infer_shapes(
        self, inputs: Sequence[Argument], outputs: Sequence[Argument], attributes: Attributes = _EMPTY
    ) -> list[Argument]:
        """Return `outputs` with the shapes that InferShape gives them."""
        definition = self.definition
        if self._addresses["InferShape"] or not all(tensor.shape_source for tensor in definition.outputs):
            return self._infer(Request.INFER_SHAPES, "InferShape", inputs, outputs, attributes)
        names = (tensor.name for tensor in definition.inputs)
        sources = dict(zip(names, _group_tensors(definition.inputs, inputs), strict=True))
        specs = (
            replace(spec, shape=source.shape)
            for tensor, group in zip(definition.outputs, _group_tensors(definition.outputs, outputs), strict=True)
            for spec, source in zip(group, sources[tensor.shape_source or ""], strict=True)
        )
        return _regroup_tensors(outputs, specs)

    def compute_tiling(
        self,
        inputs: Sequence[Argument],
        outputs: Sequence[Argument],
        attributes: Attributes = _EMPTY,
        deterministic_level: int = 0,
    ) -> Tiling:
        """Call TilingParse and then Tiling."""
        options = pack_integers(deterministic_level, TILING_CAPACITY)
        with self._lock:
            reply = self._call(Request.TILING, "Tiling", self._pack_call(inputs, outputs, attributes) + options)
            self._check_status("TilingParse", reply.read_integer())
            self._check_status("Tiling", reply.read_integer())
            key, block_count, schedule_mode, local_memory_size, needs_atomic = reply.read_integers(5)
            grid_dim, block_dim, data_size = reply.read_integers(3), reply.read_integers(3), reply.read_integer()
            workspace_sizes, data = protocol.unpack_integers(reply.read_bytes()), reply.read_bytes()
            if key == _INVALID_TILING_KEY:
                raise self._create_refusal("Tiling", "set INVALID_TILING_KEY")
            if data_size > len(data):
                raise self._create_refusal("Tiling", f"set a data size of {data_size} bytes; capacity is {len(data)}")
        settings = (schedule_mode, local_memory_size, bool(needs_atomic), grid_dim, block_dim)
        return Tiling(key, block_count, workspace_sizes, data, *settings)

    def _start_process(self) -> Reader:
        resources = self.platform.get_resources()
        parts = [pack_integers(Request.START, len(resources))]
        for label, values in resources.items():
            parts += [pack_string(label), pack_integers(len(values))]
            parts += (pack_string(key) + pack_string(str(value)) for key, value in values.items())
        self._process = HostProcess(self._executable, self._timeout)
        return self._process.send_request("the initialization of the host code", b"".join(parts))

    def _call(self, request: Request, function_name: str, arguments: bytes) -> Reader:
        if not self._addresses[function_name]:
            reason = f"unsupported: the host code registers no {function_name} function for {self.definition.type}"
            raise TilingError("unsupported", reason)
        if not self._process.is_usable:
            self._start_process()
        return self._process.send_request(
            f"{function_name} of {self.definition.type}", pack_integers(request) + arguments
        )

    def _infer(
        self,
        request: Request,
        function_name: str,
        inputs: Sequence[Argument],
        outputs: Sequence[Argument],
        attributes: Attributes,
    ) -> list[Argument]:
        with self._lock:
            reply = self._call(request, function_name, self._pack_call(inputs, outputs, attributes))
            self._check_status(function_name, reply.read_integer())
            specs = []
            for group in _group_tensors(self.definition.outputs, outputs):
                for spec in group:
                    number, shape = reply.read_integer(), protocol.unpack_integers(reply.read_bytes())
                    if number not in DATA_TYPE_NAMES:
                        raise self._create_refusal(function_name, f"set an output dtype of {number}, which is no dtype")
                    specs.append(TensorSpec(shape, DATA_TYPE_NAMES[number], spec.format))
        return _regroup_tensors(outputs, iter(specs))

    def _check_status(self, function_name: str, status: int) -> None:
        if status:
            raise self._create_refusal(function_name, f"returned {_STATUS_NAMES.get(status, status)}")

    def _create_refusal(self, function_name: str, action: str) -> TilingError:
        reason = f"{function_name} of {self.definition.type} {action}"
        return self._process.create_refusal(reason, self._addresses[function_name])

    def _pack_call(self, inputs: Sequence[Argument], outputs: Sequence[Argument], attributes: Attributes) -> bytes:
        definition = self.definition
        parts = [pack_string(definition.type)]
        for tensors, arguments in ((definition.inputs, inputs), (definition.outputs, outputs)):
            parts.append(pack_integers(len(tensors)))
            for tensor, group in zip(tensors, _group_tensors(tensors, arguments), strict=True):
                parts += [pack_integers(len(group)), *(_pack_tensor(tensor, spec) for spec in group)]
        names = [attribute.name for attribute in definition.attributes]
        if unknown := [name for name in attributes if name not in names]:
            raise TypeError(f"{definition.type} has no attribute {unknown[0]}; it has: {', '.join(names) or 'none'}")
        parts.append(pack_integers(len(names)))
        for attribute in definition.attributes:
            if (value := attributes.get(attribute.name, attribute.default)) is None:
                raise TypeError(f"{definition.type} requires the attribute {attribute.name}")
            try:
                parts.append(pack_bytes(protocol.encode_attribute(attribute.kind, value)))
            except TypeError, OverflowError, struct.error:
                raise TypeError(f"attribute {attribute.name} must be of type {attribute.kind}, got {value!r}") from None
        return b"".join(parts)


def _select_definition(reply: Reader, name: str) -> tuple[OperatorDefinition, dict[str, int]]:
    """Return the definition, and the address of each host function, which is 0 if it is not registered."""
    entries = {}
    while not reply.is_at_end:
        type = reply.read_string()
        entries[type] = reply.read_string(), reply.read_integers(len(_FUNCTION_NAMES)), reply.read_integers(2)
    matches = [type for type in entries if type.replace("_", "").lower() == name.replace("_", "").lower()]
    if len(matches or entries) != 1:
        raise ValueError(f"the host code has no OP_ADD for {name}; it defines: {', '.join(entries) or 'no operator'}")
    (type,) = matches or entries
    calls, addresses, masks = entries[type]
    definition = parse_definition(type, json.loads(calls, strict=False), *masks)
    return definition, dict(zip(_FUNCTION_NAMES, addresses, strict=True))


def _group_tensors(tensors: Sequence[TensorDefinition], arguments: Sequence[Argument]) -> list[Sequence[TensorSpec]]:
    """Return the tensors at each position of the OpDef."""
    if len(arguments) > len(tensors):
        names = ", ".join(tensor.name for tensor in tensors)
        raise TypeError(f"expected at most {len(tensors)} tensors ({names}), got {len(arguments)}")
    groups: list[Sequence[TensorSpec]] = []
    for index, tensor in enumerate(tensors):
        argument = arguments[index] if index < len(arguments) else None
        group = [argument] if isinstance(argument, TensorSpec) else argument or ()
        if not tensor.is_list and not (len(group) == 1 or (tensor.is_optional and not group)):
            raise TypeError(f"{tensor.name} must be one tensor, got {len(group)}")
        groups.append(group)
    return groups


def _regroup_tensors(structure: Sequence[Argument], specs: Iterator[TensorSpec]) -> list[Argument]:
    return [
        next(specs) if isinstance(each, TensorSpec) else None if each is None else [next(specs) for _ in each]
        for each in structure
    ]


def _pack_tensor(tensor: TensorDefinition, spec: TensorSpec) -> bytes:
    shape, origin_shape = spec.shape, spec.shape if spec.origin_shape is None else spec.origin_shape
    if (rank := max(len(shape), len(origin_shape))) > MAX_RANK:
        raise ValueError(f"{tensor.name} must have at most {MAX_RANK} dimensions, got {rank}")
    try:
        numbers = DATA_TYPES[spec.dtype], FORMATS[spec.origin_format or spec.format], FORMATS[spec.format]
    except KeyError as error:
        raise ValueError(f"{tensor.name} has the unknown dtype or format {error}") from None
    data = bytes(spec.data) if tensor.is_value_dependent and spec.data is not None else None
    if data is not None and len(data) != (size := (math.prod(shape) * BIT_COUNTS.get(spec.dtype, 0) + 7) // 8):
        raise ValueError(f"the data of {tensor.name} must have {size} bytes, got {len(data)}")
    return pack_integers(*numbers, len(origin_shape), *origin_shape, len(shape), *shape) + pack_bytes(data)

"""An OpDef as data, read from the setter calls that op_def.h records.

Dtypes and formats have the vendor's names, such as "DT_FLOAT16" and "FORMAT_ND".
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ascsim.operators.tiling.enums import DATA_TYPE_NAMES, DATA_TYPES, FOLLOW_TYPES, FORMAT_NAMES, FORMATS, OPTIONS
from ascsim.operators.tiling.errors import TilingError

SOC_NAMES = ("ascend950", "ascend910_95")
MAX_COMBINATIONS = 1 << 18
_ZERO_VALUES = {"Bool": False, "Int": 0, "Float": 0.0, "String": ""} | dict.fromkeys(
    ("ListBool", "ListInt", "ListFloat", "ListListInt"), ()
)

type Calls = Sequence[Sequence[Any]]  # each is a method name and its arguments
type _Settings = dict[str, Sequence[Any]]  # the arguments of the last call of each method
type AttributeValue = bool | int | float | str | Sequence[AttributeValue]


@dataclass(frozen=True)
class TensorDefinition:
    """An input or output. Entry i of every tensor's `dtypes` and `formats` is one supported combination."""

    name: str
    is_optional: bool
    is_list: bool
    dtypes: tuple[str, ...]
    formats: tuple[str, ...]
    # Host code reads the elements of this input.
    is_value_dependent: bool = False
    # The kernel writes the actual shape of this output.
    is_shape_computed: bool = False
    # The value that the framework fills this output with before the launch, for each combination.
    initial_values: tuple[int | float, ...] = ()
    # The input whose shape this output has, by `Follow`.
    shape_source: str | None = None


@dataclass(frozen=True)
class AttributeDefinition:
    name: str
    kind: str  # Bool, Int, Float, String, ListBool, ListInt, ListFloat or ListListInt
    is_optional: bool
    default: AttributeValue | None  # None if a value must be given


@dataclass(frozen=True)
class OperatorDefinition:
    type: str
    inputs: tuple[TensorDefinition, ...]
    outputs: tuple[TensorDefinition, ...]
    attributes: tuple[AttributeDefinition, ...]
    soc_names: tuple[str, ...]
    # The ExtendCfgInfo entries for the 950, such as "opFile.value".
    config: Mapping[str, str]
    launches_with_empty_outputs: bool


def parse_definition(
    type: str, calls: Calls, value_dependent_mask: int, shape_computed_mask: int
) -> OperatorDefinition:
    """Return the definition for the 950. Bit i of a mask stands for input or output i."""
    core_calls = _get_settings(calls)["AICore"][0]
    configs = {call[1]: call[2] for call in core_calls if call[0] == "AddConfig"}
    config_calls = next((configs[name] for name in SOC_NAMES if name in configs), ())
    inputs, outputs = (_merge_tensors(side, [*calls, *config_calls]) for side in ("Input", "Output"))
    tensors = [*inputs.items(), *outputs.items()]
    columns = _expand_combinations(type, tensors)
    masks = (value_dependent_mask & (1 << len(inputs)) - 1, shape_computed_mask << len(inputs))
    definitions = [
        _create_tensor(name, settings, *columns[index], *(bool(mask >> index & 1) for mask in masks))
        for index, (name, settings) in enumerate(tensors)
    ]
    return OperatorDefinition(
        type,
        tuple(definitions[: len(inputs)]),
        tuple(definitions[len(inputs) :]),
        tuple(_create_attribute(call[1], _get_settings(call[2])) for call in calls if call[0] == "Attr"),
        tuple(configs),
        {call[1]: call[2] for call in config_calls if call[0] == "ExtendCfgInfo"},
        bool(_get_settings(core_calls).get("LaunchWithZeroEleOutputTensors", [False])[0]),
    )


def _get_settings(calls: Calls) -> _Settings:
    return {method: arguments for method, *arguments in calls}


def _merge_tensors(side: str, calls: Calls) -> dict[str, _Settings]:
    """Return the settings of each tensor. Later calls, which are those of the chip's config, override."""
    tensors: dict[str, _Settings] = {}
    for _, name, tensor_calls in (call for call in calls if call[0] == side):
        settings, overrides = tensors.setdefault(name, {}), _get_settings(tensor_calls)
        for method in ("DataType", "Format"):
            if method in overrides:
                settings.pop(f"{method}List", None)
        settings |= overrides
    return tensors


def _get_followed(settings: _Settings, aspect: str) -> str | None:
    name, follow_type, *_ = (*settings.get("Follow", [None]), 0)
    return name if FOLLOW_TYPES[follow_type] in ("ALL", aspect) else None


def _expand_combinations(type: str, tensors: Sequence[tuple[str, _Settings]]) -> list[tuple[list[int], list[int]]]:
    """Return each tensor's dtype and format in every combination.

    The `DataType` and `Format` lists vary together, and each `DataTypeList` or `FormatList` varies on its own.
    """
    aspects = {"DataType": "DTYPE", "Format": "FORMAT"}
    defaults = {"DataType": DATA_TYPES["DT_UNDEFINED"], "Format": FORMATS["FORMAT_ND"]}
    indices = {name: index for index, (name, _) in reversed(list(enumerate(tensors)))}
    # The values of each tensor and aspect, and the axis of the product that selects among them.
    sources: dict[tuple[int, str], tuple[Sequence[int], int]] = {}
    axis_sizes = [1]
    for (index, (_, settings)), method in itertools.product(enumerate(tensors), aspects):
        if values := settings.get(f"{method}List", [()])[0]:
            sources[index, method] = values, len(axis_sizes)
            axis_sizes.append(len(values))
        else:
            sources[index, method] = (values := settings.get(method, [()])[0] or [defaults[method]]), 0
            axis_sizes[0] = max(axis_sizes[0], len(values))
    for index, method in sources:
        if (followed := _get_followed(tensors[index][1], aspects[method])) in indices:
            sources[index, method] = sources[indices[followed], method]
    if (count := math.prod(axis_sizes)) > MAX_COMBINATIONS:
        reason = f"unsupported: {type} has {count} dtype and format combinations; the limit is {MAX_COMBINATIONS}"
        raise TilingError("unsupported", reason)
    points = list(itertools.product(*map(range, axis_sizes)))

    def expand(values: Sequence[int], axis: int) -> list[int]:
        return [values[min(point[axis], len(values) - 1)] for point in points]

    return [(expand(*sources[index, "DataType"]), expand(*sources[index, "Format"])) for index in range(len(tensors))]


def _get_option(settings: _Settings, method: str, default: str) -> str:
    return OPTIONS[int(settings[method][0])] if method in settings else default


def _create_tensor(
    name: str, settings: _Settings, dtypes: list[int], formats: list[int], is_dependent: bool, is_computed: bool
) -> TensorDefinition:
    option = _get_option(settings, "ParamType", "REQUIRED")
    initial = settings.get("InitValue", [[]])[0]
    return TensorDefinition(
        name,
        is_optional=option in ("OPTIONAL", "VIRTUAL", "IGNORE"),
        is_list=option == "DYNAMIC",
        dtypes=tuple(DATA_TYPE_NAMES[number] for number in dtypes),
        formats=tuple(FORMAT_NAMES[number & 0xFF] for number in formats),
        is_value_dependent=is_dependent or _get_option(settings, "ValueDepend", "IGNORE") != "IGNORE",
        is_shape_computed=is_computed or "OutputShapeDependOnCompute" in settings,
        initial_values=tuple(initial if isinstance(initial, list) else [initial] * len(dtypes)),
        shape_source=_get_followed(settings, "SHAPE"),
    )


def _create_attribute(name: str, settings: _Settings) -> AttributeDefinition:
    kind = next((method for method in reversed(settings) if method in _ZERO_VALUES), "Int")
    is_optional = _get_option(settings, "AttrType", "REQUIRED") == "OPTIONAL"
    default: Any = settings[kind][0] if settings.get(kind) else _ZERO_VALUES[kind] if is_optional else None
    if default is not None and kind.endswith("Bool"):
        default = bool(default) if kind == "Bool" else list(map(bool, default))
    return AttributeDefinition(name, kind, is_optional, default)

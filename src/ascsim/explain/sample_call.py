"""A call of one instruction on a private core, which can be repeated with different source data."""

import contextlib
import ctypes
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ascsim.api import scalar_encoding
from ascsim.api.instructions import python_signatures, wrapper_generator
from ascsim.api.instructions.core import Core
from ascsim.api.instructions.operands import MaskReg, Pointer, RegTensor
from ascsim.explain.examples import EXAMPLES
from ascsim.explain.signature_format import format_value
from ascsim.explain.specialization_filter import NoMatchingSpecializationError, UnknownOptionError, parse_value
from ascsim.formats.element_types import Element, uint8_t
from ascsim.isa.spec.declarations import (
    Enumeration,
    Opaque,
    Record,
    evaluate_default,
    find_declaration,
)
from ascsim.isa.spec.signatures import Parameter
from ascsim.isa.spec.specializations import Specialization
from ascsim.report.errors import KernelWarning
from ascsim.state.layout.registers import VL

Bytes = npt.NDArray[np.uint8]

OPERAND_BUFFER_SIZE = 48 * 1024  # bytes per memory operand
STRIDE = "stride"  # placeholder for the first of _STRIDES that an overload has
_STRIDES = ("block_stride", "dstBlkStride", "srcStride", "srcGap", "src_stride", "src_gap", "stride")
_IN_UB, _IN_GM = ("ub", "tensor"), ("gm", "gmtensor")
_SHUFFLE = np.array([3, 0, 5, 1, 7, 2, 6, 4])


@dataclass(frozen=True)
class Outcome:
    data: list[Bytes]  # one array per result
    arguments: Mapping[str, Any]


def parse_mask(text: str, lane_count: int) -> npt.NDArray[np.bool_]:
    """Parse a mask: `20` is the first 20 lanes, and `0-3,8,16-63/2` lists lanes and ranges with an optional step."""
    active = np.zeros(lane_count, bool)
    if re.fullmatch("[0-9]+", text):
        active[: min(int(text), lane_count)] = True
        return active
    for item in filter(None, text.split(",")):
        if not (match := re.fullmatch(r"([0-9]+)(?:-([0-9]+)(?:/([1-9][0-9]*))?)?", item.strip())):
            raise NoMatchingSpecializationError(
                f"the mask must be a count such as 20, or lanes such as 0-3,8,16-63/2, not {text!r}"
            )
        first, last = int(match[1]), int(match[2] or match[1])
        if not first <= last < lane_count:
            raise NoMatchingSpecializationError(f"the mask has {item}, and the lanes are 0 to {lane_count - 1}")
        active[first : last + 1 : int(match[3] or 1)] = True
    return active


def _is_bit_mask(parameter: Parameter) -> bool:
    """Return whether `parameter` is a mask in memory, with one bit per lane."""
    return (parameter.name, parameter.kind) in (("mask", "host"), ("pattern", "tensor"))


def _get_option_names(parameter: Parameter) -> list[str]:
    if isinstance(record := find_declaration(parameter.declared), Record):
        return [name for field in record.fields for name in (field.name, field.synonym) if name]
    name = "mask" if _is_bit_mask(parameter) else python_signatures.get_parameter_name(parameter)
    return [name] * (parameter.kind in ("value", "scalar", "enum", "host") or name in ("mask", "index", "offsets"))


class SampleCall:
    def __init__(self, specialization: Specialization, values: Mapping[str, str]) -> None:
        signature = specialization.overload.signature
        self.specialization, self.example, self.core = specialization, EXAMPLES[specialization.overload.body], Core()
        self._values = self.example.defaults | self._resolve_option_names(values)
        returned = [signature.returns] if signature.returns and signature.returns.kind == "mask" else []
        data = [parameter for parameter in signature.parameters if parameter.kind in ("reg", "mask", *_IN_UB, *_IN_GM)]
        self.results = returned or [parameter for parameter in data if parameter.name.startswith("dst")]
        self.sources = [parameter for parameter in data if parameter.name.startswith("src")]
        self.ub_operands = [parameter for parameter in (*self.sources, *self.results) if parameter.kind in _IN_UB]
        self._arrays = {
            parameter.name: np.zeros(OPERAND_BUFFER_SIZE, np.uint8) for parameter in data if parameter.kind in _IN_GM
        }
        self._buffers = {name: self.core.global_memory(array) for name, array in self._arrays.items()}
        self._buffers |= {
            parameter.name: self.core.ub.allocate(uint8_t, OPERAND_BUFFER_SIZE)
            for parameter in data
            if parameter.kind in _IN_UB
        }
        self.notes: list[str] = []
        other_parameters = (
            parameter for parameter in signature.parameters if parameter not in (*self.sources, *self.results)
        )
        self._fixed_arguments = {
            parameter.name: self._make_argument(parameter)
            for parameter in other_parameters
            if parameter.kind != "opaque"
        }
        self._routine = wrapper_generator.bind_routine(specialization, self.core.codegen_options)

    def _resolve_option_names(self, values: Mapping[str, str]) -> dict[str, str]:
        signature = self.specialization.overload.signature
        known_names = [
            name for parameter in (*signature.parameters, *signature.template) for name in _get_option_names(parameter)
        ]
        stride = next((name for name in _STRIDES if name in known_names), STRIDE)
        resolved = {stride if name == STRIDE else name: text for name, text in values.items()}
        if unknown := [name for name in resolved if name not in known_names]:
            raise UnknownOptionError(f"no form that is drawn has a parameter {unknown[0]}")
        return resolved

    def _make_argument(self, parameter: Parameter) -> Any:
        name, declared = python_signatures.get_parameter_name(parameter), find_declaration(parameter.declared)
        text = self._values.get(name)
        if parameter.static:
            return self.specialization.constants[parameter.name]
        if isinstance(declared, Record):
            field_texts = {f: self._values.get(f.synonym) or self._values.get(f.name) for f in declared.fields}
            return declared(**{f.name: parse_value(f.type, f.name, item) for f, item in field_texts.items() if item})
        if parameter.kind == "mask":
            return self._make_mask(text)
        if _is_bit_mask(parameter):
            return self._make_bit_mask(parameter, self._values["mask"])
        if name in ("index", "offsets"):
            return self._make_indices(parameter, text)
        if parameter.name in self._buffers:
            return self._buffers[parameter.name].view(self.specialization.get_element(parameter))
        if parameter.kind == "host":
            return [parse_value("", name, item) for item in (text or "0,0").split(",")]
        if text is not None:
            return parse_value(parameter.declared, name, text)
        if isinstance(declared, Enumeration) or parameter.default:
            return evaluate_default(parameter.declared, parameter.default or "{}")
        is_post_update = any(
            item.kind == "ub" and item.indirection for item in self.specialization.overload.signature.parameters
        )
        return {"offset": 128, "repeat_stride": 16}.get(name, 0) if is_post_update else 0

    def _make_mask(self, text: str | None) -> MaskReg:
        if text is None:
            self.notes.append("mask: every lane")
            return MaskReg.of(np.ones(VL, bool))
        return MaskReg.of(self._parse_active_lanes(text))

    def _make_bit_mask(self, parameter: Parameter, text: str) -> Pointer | list[int]:
        flags = np.packbits(np.resize(self._parse_active_lanes(text), VL), bitorder="little")
        if parameter.kind == "host":
            return list(flags.view(np.uint64)[:2].tolist())
        self.core.ub.write(self._buffers[parameter.name], flags)
        return self._buffers[parameter.name].view(self.get_element_type(parameter))

    def _parse_active_lanes(self, text: str) -> npt.NDArray[np.bool_]:
        """Parse the mask `text` for the lanes of the first register operand, or else of the first source."""
        masked_operand = min((*self.sources, *self.results), key=lambda parameter: parameter.kind != "reg")
        active = parse_mask(text, VL // self.specialization.get_element(masked_operand).size)
        lanes = f"the first {active.sum()} lanes" if text.isdigit() else f"lanes {text.replace(',', ', ')}"
        self.notes.append(f"mask: {lanes} of {masked_operand.name}")
        return active

    def _make_indices(self, parameter: Parameter, text: str | None) -> RegTensor | Pointer:
        element, unit = self.specialization.get_element(parameter), self.example.index_unit
        lanes = np.arange((VL if parameter.kind == "reg" else OPERAND_BUFFER_SIZE) // element.size)
        unit = unit or self.specialization.get_element(self.results[0]).size
        if text is None:
            indices = ((lanes & ~7) | _SHUFFLE[lanes & 7]) * unit
        else:
            parsed_values = [parse_value("", parameter.name, item) for item in text.split(",")]
            indices = np.array([*parsed_values, *lanes[len(parsed_values) :] * unit][: lanes.size])
        self.notes.append(f"{parameter.name} = {', '.join(map(str, indices[:10]))}, ...")
        if parameter.kind == "reg":
            return RegTensor.of(indices, element)
        self.core.ub.write(self._buffers[parameter.name], scalar_encoding.convert_lanes(element, indices))
        return self._buffers[parameter.name].view(element)

    def format_call(self, name: str) -> str:
        """Format the call as C++, with the names and values of its arguments."""
        signature, specialization = self.specialization.overload.signature, self.specialization
        template = [
            str(specialization.types[template_parameter.name])
            if template_parameter.kind == "type"
            else format_value(specialization.constants[template_parameter.name], specialization.overload)
            for template_parameter in signature.template
            if not template_parameter.name.startswith("_") and template_parameter.name != "reg_trait"
        ]

        def format_argument(parameter: Parameter) -> str:
            value = self._fixed_arguments.get(parameter.name)
            is_plain = isinstance(value, int | float | tuple | list) and not _is_bit_mask(parameter)
            return python_signatures.get_parameter_name(parameter) + (
                f" = {format_value(value, specialization.overload)}" if is_plain else ""
            )

        return (
            name
            + f"<{', '.join(template)}>" * bool(template)
            + f"({', '.join(map(format_argument, signature.parameters))})"
        )

    def get_element_type(self, parameter: Parameter) -> Element:
        return self.specialization.get_element(parameter) if parameter.element else uint8_t

    def get_size(self, parameter: Parameter) -> int:
        return {"reg": VL, "mask": VL // 8}.get(parameter.kind, OPERAND_BUFFER_SIZE)

    def get_start_offset(self, parameter: Parameter) -> int:
        """Return the initial offset of the pointer in its buffer, in bytes."""
        return self.example.start * self.get_element_type(parameter).size

    def get_increment(self, parameter: Parameter, outcome: Outcome) -> int:
        """Return the post-update increment of the pointer, in bytes."""
        distance = outcome.arguments[parameter.name].address - self._buffers[parameter.name].address
        return ctypes.c_int32(distance - self.get_start_offset(parameter)).value

    def _make_operand(self, parameter: Parameter, data: Bytes, pointer_offset: int) -> RegTensor | MaskReg | Pointer:
        element = self.get_element_type(parameter)
        if parameter.kind == "reg":
            return RegTensor.of(data).view(element)
        if parameter.kind == "mask":
            return MaskReg.of(np.unpackbits(data, bitorder="little"))
        if parameter.kind in _IN_GM:
            self._arrays[parameter.name][:] = data
        else:
            self.core.ub.write(self._buffers[parameter.name], data)
        return (self._buffers[parameter.name] + self.get_start_offset(parameter) + pointer_offset).view(element)

    def _read_operand(self, parameter: Parameter, argument: Any) -> Bytes:
        if parameter.kind == "reg":
            return np.asarray(argument).view(np.uint8)
        if parameter.kind == "mask":
            return np.packbits(np.asarray(argument), bitorder="little")
        name = parameter.name
        return (
            self._arrays[name].copy()
            if name in self._arrays
            else self.core.ub.read(self._buffers[name], count=OPERAND_BUFFER_SIZE)
        )

    def get_undefined_bytes(self, parameter: Parameter, outcome: Outcome) -> npt.NDArray[np.bool_]:
        """Return which bytes of a result are undefined after the last run."""
        if parameter.kind in _IN_UB:
            return self.core.ub.undefined(self._buffers[parameter.name], OPERAND_BUFFER_SIZE)
        if parameter.kind == "reg":
            return np.asarray(outcome.arguments[parameter.name].view(uint8_t).undefined)
        return np.zeros(self.get_size(parameter), bool)

    def run(self, sources: list[Bytes], initial_byte: int, pointer_offsets: Mapping[str, int] | None = None) -> Outcome:
        """Run with the results initialized to `initial_byte`. `pointer_offsets` are added to pointers, in bytes."""
        signature, arguments = self.specialization.overload.signature, dict(self._fixed_arguments)
        initial_data = [np.full(self.get_size(operand), initial_byte, np.uint8) for operand in self.results]
        with self._activate_core():
            for operand, data in zip((*self.sources, *self.results), (*sources, *initial_data), strict=True):
                arguments[operand.name] = self._make_operand(
                    operand, data, (pointer_offsets or {}).get(operand.name, 0)
                )
            for operand in signature.parameters:
                if isinstance(opaque := find_declaration(operand.declared), Opaque):
                    arguments[operand.name] = opaque.structure()
            types = [self.specialization.types[name] for name in python_signatures.list_explicit_types(signature)]
            if self.example.before:
                self.example.before(arguments)
            arguments["result"] = self._routine(
                self.core, 0, *types, *(arguments[p.name] for p in signature.parameters)
            )
            if self.example.after:
                self.example.after(arguments)
        return Outcome([self._read_operand(operand, arguments[operand.name]) for operand in self.results], arguments)

    @contextlib.contextmanager
    def _activate_core(self) -> Iterator[None]:
        with warnings.catch_warnings(action="ignore", category=KernelWarning), self.core:
            yield

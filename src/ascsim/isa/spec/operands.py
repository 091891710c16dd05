"""Conversion between a routine's 64-bit arguments and result and the operands of its definition."""

from dataclasses import dataclass
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import Element, bool_
from ascsim.isa.spec.declarations import Opaque, Record, find_declaration
from ascsim.isa.spec.signatures import Parameter
from ascsim.isa.spec.specializations import Specialization
from ascsim.machine.registers import Mask, Pointer, Register
from ascsim.sanitizer.bounds import global_provenance
from ascsim.state import global_pointer
from ascsim.state.layout.kernel_abi import TensorSpan


@dataclass(frozen=True)
class Tensor(Pointer):
    """A LocalTensor or GlobalTensor. `reference_address` points to its `TensorSpan`."""

    @property
    def size(self) -> ir.Value:
        """The size in bytes."""
        assert self.reference_address is not None
        return TensorSpan[ir.Value].view_at(self.reference_address).size


@dataclass(frozen=True)
class Reference:
    """A reference to a scalar variable of the kernel."""

    address: ir.Value
    element: Element

    def read(self) -> ir.Value:
        return ir.load(self.element.lane, self.address)

    def write(self, value: ir.Operand) -> None:
        ir.store(self.address, ir.coerce(self.element.lane, value))


def decode_operand(specialization: Specialization, parameter: Parameter, word: ir.Value) -> Any:
    match find_declaration(parameter.declared):
        case Record() as record:
            return ir.StructView(
                record.make_structure(specialization.get_element(parameter) if parameter.element else None), word
            )
        case Opaque(structure=structure):
            return ir.StructView(structure, word)
    if parameter.kind == "mask":
        return Mask(word)
    if parameter.kind == "enum":
        return word.cast(ir.i32)
    element = specialization.get_element(parameter)
    match parameter.kind, parameter.indirection:
        case "reg", _:
            return Register(word, element, 1 + (parameter.name in specialization.pairs))
        case "gmtensor", _:
            return Tensor(_decode_global_pointer(specialization, ir.load(ir.u64, word)), element, word)
        case "gm", "":
            return Pointer(_decode_global_pointer(specialization, word), element)
        case "tensor", _:
            return Tensor(ir.load(ir.u64, word), element, word)
        case "ub" | "host", "&":
            return Pointer(ir.load(ir.u64, word), element, word)
        case "ub" | "host", _:
            return Pointer(word, element)
        case _, "&":
            return Reference(word, element)
    bits = word.cast(ir.unsigned(element.bits))
    return bits != 0 if element is bool_ else bits.bitcast(element.lane)


def _decode_global_pointer(specialization: Specialization, pointer: ir.Value) -> ir.Value:
    """Return the host address. The tag bounds the routine's accesses if it has no other global memory operand."""
    count = sum(operand.kind in ("gm", "gmtensor") for operand in specialization.overload.signature.operands)
    return global_provenance.select_allocation(pointer) if count == 1 else global_pointer.remove_tag(pointer)


def encode_result(result: ir.Operand | None) -> ir.Operand:
    if isinstance(result, ir.Value):
        return (result.as_unsigned() if result.type.is_float else result).cast(ir.u64)
    return result or 0

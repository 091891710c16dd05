"""Tensor lists, which the framework passes in global memory.

A list is 64-bit words: the offset of the data pointers, then a header (rank, and above it an index or the count) and
a shape for each tensor, then the data pointers. A list without shapes has one header, of rank 0, and one more word.
"""

import ctypes
from ctypes import c_uint64

from ascsim import ir
from ascsim.ir import Value
from ascsim.isa.dma.loop_nest import to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.declarations import Opaque
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import gm_access
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.target.pipes import Pipe

_UNCHECKED = 0xFFFFFFFF


class TensorList(ctypes.Structure):
    _fields_ = (("headers", c_uint64), ("pointers", c_uint64), ("rank", c_uint64), ("count", c_uint64))


Opaque("op::TensorList", TensorList)


def _load_word(address: Value) -> Value:
    gm_access.check_and_record_access(address, 8, Pipe.S, False, cached=True)
    return ir.load(ir.u64, address)


@instruction(
    Overload("op::parse_list(TensorList& tensors, gm<void> data, uint32_t length, uint32_t count)"),
    attributes=presets.BUFFER_INTERNAL,
    scope=Scope.OUTSIDE_VF,
)
def parse_list(tensors: ir.StructView, data: Pointer, length: Value, count: Value) -> None:
    offset, header = _load_word(data.address), _load_word(data.address + 8)
    tensors.headers, tensors.pointers, tensors.rank = data.address + 8, data.address + offset, header & 0xFFFFFFFF
    header_count = (offset - 8) // (8 * ir.maximum(tensors.rank + 1, 2))
    tensors.count = ir.select((header >> 32) != 0, header >> 32, header_count)
    with ir.if_then((length != _UNCHECKED) & (count != _UNCHECKED)):
        size = offset + 8 * tensors.count
        is_consistent = (to_u64(count) == tensors.count) & (to_u64(length) == size)
        emit_context.check_or_abort(
            is_consistent, "the list has {} tensors in {} bytes, not {} in {}", tensors.count, size, count, length
        )


@instruction(Overload("uint32_t op::get_list_size(TensorList tensors)"), attributes=presets.BUFFER_INTERNAL)
def get_list_size(tensors: ir.StructView) -> Value:
    return to_u64(tensors.count)


@instruction(
    Overload("gm<void> op::get_list_data(TensorList tensors, uint32_t index)"), attributes=presets.BUFFER_INTERNAL
)
def get_list_data(tensors: ir.StructView, index: Value) -> Value:
    emit_context.check_or_abort(
        to_u64(index) < tensors.count, "index {} is out of range for a list of {} tensors", index, tensors.count
    )
    return _load_word(tensors.pointers + to_u64(index) * 8)


@instruction(
    Overload("uint64_t op::get_list_shape(TensorList tensors, uint32_t index, host<void> shape)"),
    attributes=presets.BUFFER_INTERNAL,
)
def get_list_shape(tensors: ir.StructView, index: Value, shape: Pointer) -> Value:
    """Copy the shape of tensor `index` to `shape`, and return its rank."""
    emit_context.check_or_abort(shape.address != 0, "GetDesc needs a shape buffer: call SetShapeAddr first")
    sizes = tensors.headers + (to_u64(index) * (tensors.rank + 1) + 1) * 8
    for n in ir.for_range(tensors.rank):
        ir.store(shape.address + n * 8, _load_word(sizes + n * 8))
    return to_u64(tensors.rank)

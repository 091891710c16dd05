"""Tensor operands as sequences of repeats, and checked accesses to one repeat."""

import ctypes
from dataclasses import dataclass, replace
from enum import IntEnum

from ascsim import ir
from ascsim.formats.element_types import Element, uint8_t
from ascsim.isa.common.argument_checks import check_non_negative
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer, Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue
from ascsim.state import byte_mask, emit_context, tagged_pointer
from ascsim.state.layout.registers import BLOCK, VL, RegisterSlot


@ir.out_of_line(byte_mask.BYTE_MASK_TYPE, ir.u64, ir.u64, returns=byte_mask.BYTE_MASK_TYPE)
def rescale_mask(flags: ir.Value, source_width: ir.Value, target_width: ir.Value) -> ir.Value:
    """Convert `flags` from one bit per `source_width` data bits to one per `target_width`. Merged bits are ORed."""
    result, width = ir.LocalVariable(flags), ir.LocalVariable(source_width)
    with ir.while_loop(lambda: width.value > target_width):
        result.value, width.value = byte_mask.duplicate_bits(result.value), width.value >> 1
    with ir.while_loop(lambda: width.value < target_width):
        result.value, width.value = byte_mask.downsample_bits(result.value | (result.value >> 1)), width.value << 1
    return result.value


def expand_to_byte_mask(active: ir.Value, element: Element) -> ir.Value:
    """Expand the lane mask `active` to a byte mask."""
    lanes = VL // element.size
    result = ir.LocalVariable(byte_mask.make_full_mask())
    with ir.if_then(~unpack_mask(active, lanes).all()):
        result.value = rescale_mask(active, element.bits, 8)
    return result.value


def allocate_register(element: Element = uint8_t) -> Register:
    return Register(ir.allocate_stack_bytes(ctypes.sizeof(RegisterSlot)), element)


@ir.out_of_line(ir.u64, ir.u64, ir.u64, byte_mask.BYTE_MASK_TYPE)
def load_repeat(slot: ir.Value, address: ir.Value, block_stride: ir.Value, active_bytes: ir.Value) -> None:
    """Load the `active_bytes` of 8 blocks into the register `slot`. Contiguous blocks need no alignment."""
    with ir.if_else(block_stride == BLOCK) as otherwise:
        Register(slot, uint8_t).write(ub_access.read(address, alignment=1, active_bytes=active_bytes))
        otherwise()
        Register(slot, uint8_t).write(ub_access.read_blocks(address, block_stride, active_bytes, None))


@ir.out_of_line(ir.u64, ir.u64, ir.u64, byte_mask.BYTE_MASK_TYPE)
def store_repeat(slot: ir.Value, address: ir.Value, block_stride: ir.Value, active: ir.Value) -> None:
    """Store the `active` bytes of the register `slot` to 8 blocks. Contiguous blocks need no alignment."""
    with ir.if_else(block_stride == BLOCK) as otherwise:
        ub_access.write(address, Register(slot, uint8_t).read(), alignment=1, active_bytes=active)
        otherwise()
        ub_access.write_blocks(address, block_stride, Register(slot, uint8_t).read(), active, None)


def check_disjoint(dst: ir.Value, dst_size: ir.Value | int, src: ir.Value, src_size: ir.Value | int) -> None:
    if emit_context.is_checking_enabled():
        dst_offset, src_offset = tagged_pointer.get_ub_offset(dst), tagged_pointer.get_ub_offset(src)
        are_disjoint = (dst_offset + dst_size <= src_offset) | (src_offset + src_size <= dst_offset)
        emit_context.check_or_abort(
            are_disjoint, "dst at UB address {} overlaps the source at {}, which is not allowed", dst_offset, src_offset
        )


def read_bytes(address: ir.Value, size: ir.Value | int, element: Element) -> ShadowedValue:
    """Read `size` bytes, at most 256, from an unaligned `address` into the first lanes."""
    register = allocate_register(element)
    load_repeat(register.address, address, BLOCK, byte_mask.make_prefix_mask(size))
    return register.read()


def write_bytes(address: ir.Value, size: ir.Value | int, value: ShadowedValue) -> None:
    """Write the first `size` bytes of `value` to an unaligned `address`."""
    write_blocks(
        address, BLOCK, replace(value, data=value.data.bitcast(ir.u8[1]).resize(VL)), byte_mask.make_prefix_mask(size)
    )


def write_blocks(address: ir.Value, block_stride: ir.Value | int, value: ShadowedValue, active: ir.Value) -> None:
    register = allocate_register()
    register.write(value)
    store_repeat(register.address, address, block_stride, active)


def load_first_element(tensor: Pointer) -> ShadowedValue:
    """Load the first element of `tensor` as a scalar operand."""
    ub_access.check_alignment(tensor.address, tensor.element.size)
    value = read_bytes(tensor.address, tensor.element.size, tensor.element)
    return replace(value, data=value.data[0])


class ShadowRole(IntEnum):
    """Rule by which the undefined bytes of a source propagate to the result."""

    LANES = 0  # an undefined byte makes its whole lane undefined
    BYTES = 1  # each byte propagates to the same position
    SELECTOR = 2  # as LANES; one bit or integer per lane, which selects the IF_SET or the IF_CLEAR operand
    IF_SET = 3
    IF_CLEAR = 4


@dataclass(frozen=True)
class TensorOperand:
    """A tensor with its strides, in 32-byte blocks. By default the repeats are contiguous."""

    tensor: Pointer
    block_stride: ir.Value | int = 1
    repeat_stride: ir.Value | int | None = None
    packed: int = 0  # lane width in bits if it is below 8, else 0
    role: ShadowRole = ShadowRole.LANES

    @property
    def width(self) -> int:
        return self.packed or self.tensor.element.bits

    @property
    def block_bytes(self) -> ir.Value:
        return check_non_negative(self.block_stride, "a block stride") * BLOCK

    def get_repeat_bytes(self, lanes: int) -> ir.Value:
        if self.repeat_stride is None:
            return ir.const(ir.u64, lanes * self.width // 8)
        return check_non_negative(self.repeat_stride, "a repeat stride") * BLOCK


def unpack_mask(flags: ir.Value, lanes: int) -> ir.Value:
    """Convert the first `lanes` bits of `flags` to a boolean vector."""
    return flags.bitcast(ir.unsigned(VL)).cast(ir.unsigned(lanes)).bitcast(ir.boolean)

"""Operands that are stored in the user's variables: registers, masks and pointers."""

import ctypes
from dataclasses import dataclass, replace

import numpy as np

from ascsim import ir
from ascsim.formats.element_types import Element, uint8_t
from ascsim.sanitizer.definedness.propagation import (
    ShadowedValue,
    make_defined_value,
    merge_undefined_masks,
    propagate_shadow,
    record_data_dependent_shadow,
)
from ascsim.sanitizer.pipe_races import deferred_races
from ascsim.state import byte_mask
from ascsim.state.emit_context import get_codegen_options, is_checking_enabled
from ascsim.state.fault_deduplication import check_or_report
from ascsim.state.layout.registers import VL, MaskSlot, RegisterSlot


def _load_slot(slot: RegisterSlot[ir.Value] | MaskSlot[ir.Value], type: ir.Type) -> ShadowedValue:
    data = ir.load(type, slot.data.address())
    return (
        ShadowedValue(data, slot.undefined.vector(), slot.origin, slot.loads)
        if is_checking_enabled()
        else make_defined_value(data)
    )


def _store_slot(slot: RegisterSlot[ir.Value] | MaskSlot[ir.Value], value: ShadowedValue) -> None:
    ir.store(slot.data.address(), value.data)
    if is_checking_enabled():
        slot.undefined[0], slot.origin, slot.loads = value.undefined, value.origin, value.loads


def blend_by_mask(
    mask: ShadowedValue, lanes: int, new: ShadowedValue, old: ShadowedValue | None = None
) -> ShadowedValue:
    """Return `new` in the lanes that are active in `mask`, and `old` (by default zero) in the others."""
    old = old or make_defined_value(ir.const(new.data.type, 0))
    lane, active = ir.unsigned(new.data.type.total_bits // lanes), byte_mask.broadcast_lane_lsb(mask.data, lanes)
    if is_checking_enabled():
        with ir.if_then(~active.all() & (mask.loads == 0)):  # a mask that depends on loaded data is not a tail mask
            deferred_races.record_partial_mask()
        record_data_dependent_shadow((new.undefined | old.undefined).any() & (mask.loads != 0))
    data = ir.select(byte_mask.to_lanes(mask.data, lanes), new.data.bitcast(lane), old.data.bitcast(lane))
    parts = [
        replace(new, undefined=new.undefined & active),
        replace(old, undefined=old.undefined & ~active),
        replace(mask, undefined=byte_mask.broadcast_lane_lsb(mask.undefined, lanes)),
    ]
    return propagate_shadow(data.bitcast(new.data.type), parts, lambda: merge_undefined_masks(parts))


@dataclass(frozen=True)
class Mask:
    address: ir.Value

    def read(self) -> ShadowedValue:
        """Load the mask as a byte mask."""
        return _load_slot(MaskSlot[ir.Value].view_at(self.address), byte_mask.BYTE_MASK_TYPE)

    def write(self, value: ShadowedValue) -> None:
        _store_slot(MaskSlot[ir.Value].view_at(self.address), value)

    def get_active_lanes(self, count: int) -> ir.Value:
        """Return a boolean for each of `count` lanes: whether it is active."""
        return byte_mask.to_lanes(self.read().data, count)

    def get_active_bytes(self, lanes: int) -> ir.Value:
        """Return the byte mask of all bytes of the active lanes."""
        return byte_mask.broadcast_lane_lsb(self.read().data, lanes)

    def is_full(self, lanes: int) -> ir.Value:
        """Return whether every lane is active and defined."""
        value = self.read()
        return ~((~value.data | value.undefined) & byte_mask.make_lane_lsb_mask(lanes)).any()


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _write_active_lanes(destination: ir.Value, source: ir.Value, mask: ir.Value, *, lanes: int, merging: bool) -> None:
    register = Register(destination, uint8_t)
    new = Register(source, uint8_t).read()
    register.write(blend_by_mask(Mask(mask).read(), lanes, new, register.read() if merging else None))


@dataclass(frozen=True)
class Register:
    """A vector register, or a RegTraitNumTwo pair that holds the low and the high halves of the elements."""

    address: ir.Value
    element: Element
    count: int = 1

    @property
    def lanes(self) -> int:
        return self.count * VL // self.element.size

    def get_part(self, index: int, element: Element = uint8_t) -> Register:
        return Register(self.address + index * ctypes.sizeof(RegisterSlot), element)

    def read(self) -> ShadowedValue:
        """Load the register as lanes of `element.lane`. The halves of a pair are interleaved."""
        if self.count == 1:
            return _load_slot(RegisterSlot[ir.Value].view_at(self.address), self.element.lane[self.lanes])
        low, high = (self.get_part(index).read().bitcast(ir.unsigned(self.element.bits // 2)) for index in (0, 1))
        joined = ir.shuffle(low.data, high.data, np.arange(2 * self.lanes).reshape(2, -1).T.ravel())
        return propagate_shadow(
            joined.bitcast(self.element.lane), [low, high], lambda: merge_undefined_masks([low, high])
        )

    def write(self, value: ShadowedValue, mask: Mask | None = None, *, merging: bool = False, lanes: int = 0) -> None:
        """Store `value`. Inactive lanes are zeroed, or preserved if `merging`. `lanes` is the lane count of `mask`."""
        lanes = lanes or self.lanes
        assert value.data.type.size == self.count * VL, f"{value.data.type} does not fill the register"
        if self.count == 2:
            halves = value.data.bitcast(ir.unsigned(self.element.bits // 2))
            for index in (0, 1):
                self.get_part(index).write(replace(value, data=halves[index::2]), mask, merging=merging, lanes=lanes)
        elif mask is None:
            _store_slot(RegisterSlot[ir.Value].view_at(self.address), value)
        elif get_codegen_options().whole_vf:
            self.write(blend_by_mask(mask.read(), lanes, value, self.read() if merging else None))
        else:
            is_full = mask.is_full(lanes)
            if is_checking_enabled():  # other data could make this mask partial; see `blend_by_mask`
                is_full &= mask.read().loads == 0
            with ir.if_else(is_full, likely=True) as otherwise:
                self.write(replace(value, loads=value.loads | mask.read().loads))
                otherwise()
                new = Register(ir.allocate_stack_bytes(ctypes.sizeof(RegisterSlot)), uint8_t) if merging else self
                new.write(value)
                _write_active_lanes(self.address, new.address, mask.address, lanes=lanes, merging=merging)


def check_no_aliasing(dst: Register, *sources: Register) -> None:
    for source in sources:
        check_or_report(dst.address != source.address, "with these types, dst must not be one of the source registers")


@dataclass(frozen=True)
class Pointer:
    """A pointer into UB or global memory."""

    address: ir.Value
    element: Element
    reference_address: ir.Value | None = None  # address of the user's variable, if passed by reference

    def get_element_address(self, elements: ir.Value | int) -> ir.Value:
        return (
            self.address + (elements.cast(ir.u64) if isinstance(elements, ir.Value) else elements) * self.element.size
        )

    def update_reference(self, address: ir.Value) -> None:
        """Store `address` in the user's pointer variable."""
        assert self.reference_address is not None, "the overload must take this pointer by reference"
        ir.store(self.reference_address, address)

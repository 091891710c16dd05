"""The active lanes of a tensor-level call, from its count, its mask or the mask register."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from ascsim import ir
from ascsim.isa.common.argument_checks import check_non_negative
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Constant, enumeration
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine import control_register
from ascsim.machine.registers import Pointer
from ascsim.state import byte_mask, emit_context
from ascsim.state.layout.control_register import COUNTER_MASK

Constant("AscendC::MASK_PLACEHOLDER", "uint64_t", 0)
_MASK_REGISTER_TYPE = ir.u64[2]


@enumeration("AscendC::MaskMode", underlying="uint8_t")
class MaskMode(IntEnum):
    NORMAL = 0
    COUNTER = 1


def is_counter_mode() -> ir.Value:
    return control_register.is_bit_set(COUNTER_MASK)


@dataclass(frozen=True)
class Extent:
    """Active lanes of a call: among the first `total` lanes of consecutive repeats, those set in `flags`."""

    lanes: ir.Value  # lane count of one repeat
    total: ir.Value
    flags: ir.Value  # bit mask with one bit per lane

    @property
    def repeat_count(self) -> ir.Value:
        return (self.total + self.lanes - 1) >> ir.count_trailing_zeros(self.lanes)

    def get_active_lanes(self, repeat: ir.Value) -> ir.Value:
        """Return the bit mask of the active lanes of `repeat`."""
        return self.flags & byte_mask.make_prefix_mask(self.total - repeat * self.lanes)

    @staticmethod
    def from_count(lanes: int, count: ir.Value | int) -> Extent:
        return Extent(ir.const(ir.u64, lanes), check_non_negative(count, "count"), byte_mask.make_prefix_mask(lanes))

    @staticmethod
    def from_mask(lanes: int, repeat_time: ir.Value, mask: ir.Value | Pointer | None = None) -> Extent:
        """Return the extent of a mask overload. `mask` is a lane count, a bit array, or None for the mask register.

        In counter mode it holds an element count. In normal mode, an array of up to 128 bits is also loaded into the
        mask register.
        """
        if mask is None:
            words = ~emit_context.get_core_state().vector.masked_off.vector()
            count, flags = words[0], words.resize(4)
        elif isinstance(mask, Pointer):
            words = ir.load(ir.u64[max(lanes // 64, 2)], mask.address)
            count, flags = words[0], words.resize(4)
            if lanes <= 128:
                with ir.if_then(~is_counter_mode()):
                    load_mask_register(mask)
        else:
            count = check_non_negative(mask, "mask")
            flags = byte_mask.make_prefix_mask(ir.minimum(count, lanes))
        if lanes > 128 and mask is None:  # the mask register has only 128 bits
            flags = flags[[0, 1, 0, 1]]
        is_counter, repeats = is_counter_mode(), check_non_negative(repeat_time, "repeatTime")
        total = ir.select(is_counter, count & 0xFFFFFFFF, repeats * lanes)
        return Extent(
            ir.const(ir.u64, lanes),
            total,
            ir.select(is_counter, byte_mask.make_full_mask(), flags) & byte_mask.make_prefix_mask(lanes),
        )

    @staticmethod
    def from_arguments(
        lanes: int,
        count: Any = None,
        mask: Any = None,
        repeat_time: Any = None,
        is_set_mask: bool = True,
        lane_filter: ir.Value | None = None,
        total: ir.Value | None = None,
    ) -> Extent:
        """Return the extent for the arguments of any overload.

        `lane_filter` is a bit mask that deactivates further lanes. `total` overrides the lane count of a mask overload.
        """
        if count is not None:
            return Extent.from_count(lanes, count)
        extent = Extent.from_mask(lanes, repeat_time, mask if is_set_mask else None)
        extent = extent if total is None else replace(extent, total=total)
        return extent if lane_filter is None else replace(extent, flags=extent.flags & lane_filter)


@instruction(
    Overload("AscendC::SetMaskCount()", counter=1),
    Overload("AscendC::SetMaskNorm()", counter=0),
    attributes=presets.TENSOR_STATE,
)
def set_mask_mode(counter: int) -> None:
    """Select whether the mask is an element count for the whole call, or one bit per lane of a repeat.

    A count form works in either mode and does not change the mode.
    """
    control_register.set_field(COUNTER_MASK, COUNTER_MASK, counter)


@instruction(
    Overload("AscendC::SetVectorMask<_T, MaskMode _mode = NORMAL>(uint64_t high, uint64_t low)"),
    Overload("AscendC::ResetMask()", high=-1, low=-1),
    attributes=presets.TENSOR_STATE,
)
def set_mask(high: ir.Operand, low: ir.Operand) -> None:
    """Set the mask of the instructions whose isSetMask is false.

    A call with a mask array also sets it, in normal mode. A call with a scalar mask or a count does not.
    """
    emit_context.get_core_state().vector.masked_off[0] = ~ir.coerce(_MASK_REGISTER_TYPE, low).with_lane(1, high)


def load_mask_register(mask: ir.Value | Pointer | None) -> None:
    """Load `mask` into the mask register if it is an array."""
    if isinstance(mask, Pointer):
        words = ir.load(_MASK_REGISTER_TYPE, mask.address)
        set_mask(words[1], words[0])


@instruction(
    Overload("AscendC::SetVectorMask<_T, MaskMode mode = NORMAL>(int32_t length)"), attributes=presets.TENSOR_STATE
)
def set_mask_length(length: ir.Value, mode: MaskMode) -> None:
    """Set the mask register to the first `length` lanes of each repeat, or to a count in counter mode."""
    count = check_non_negative(length, "len")
    flags = byte_mask.make_prefix_mask(count)
    set_mask(*((0, count) if mode is MaskMode.COUNTER else (flags[1], flags[0])))

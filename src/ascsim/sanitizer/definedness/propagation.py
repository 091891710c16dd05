"""Values with shadow state, and the functions that propagate it through an instruction."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ascsim import ir
from ascsim.state import byte_mask
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.layout.registers import VL

type LaneFunction = Callable[..., ir.Value]


@dataclass(frozen=True)
class ShadowedValue:
    """The lanes of a register (256 bytes), a register pair (512), a boolean vector or a mask, with their shadow."""

    data: ir.Value
    undefined: ir.Value  # a byte mask; each of n lanes has 256 / n bits
    origin: ir.Value  # origin of the undefined bytes; unspecified if there are none
    loads: ir.Value  # bit n % 64 for each load number n that the value depends on

    def bitcast(self, lane: ir.Type) -> ShadowedValue:
        return replace(self, data=self.data.bitcast(lane))


def make_defined_value(data: ir.Value) -> ShadowedValue:
    """Wrap `data` as a fully defined value that depends on no load."""
    return ShadowedValue(data, byte_mask.make_empty_mask(), ir.const(ir.u64, 0), ir.const(ir.u64, 0))


def merge_undefined_masks(sources: Sequence[ShadowedValue]) -> ir.Value:
    return functools.reduce(operator.or_, (source.undefined for source in sources))


def record_data_dependent_shadow(condition: ir.Value) -> None:
    """Record that other data could give another shadow if `condition` holds, so that no summary of the VF is made."""
    get_core_state().vf.has_data_dependent_shadow |= condition.cast(ir.u32)


def propagate_shadow(
    data: ir.Value,
    sources: Sequence[ShadowedValue],
    undefined: Callable[[], ir.Value],
    depends_on_loads: Callable[[], ir.Value] | None = None,
) -> ShadowedValue:
    """Attach the shadow of `sources` to `data`.

    `undefined` returns the result's undefined byte mask, and runs only if a source has undefined bytes. If it reads
    more than their undefined masks, its result is taken to depend on loaded data unless `depends_on_loads` is false.
    """
    if not (is_checking_enabled() and sources):
        return make_defined_value(data)
    result, origin = ir.LocalVariable(byte_mask.make_empty_mask()), ir.LocalVariable(0)
    with ir.if_unlikely(merge_undefined_masks(sources).any()):
        mask, operands = ir.find_free_values(undefined)
        result.value = mask
        if operands - {source.undefined.name for source in sources}:
            record_data_dependent_shadow(depends_on_loads() if depends_on_loads else ir.const(ir.boolean, 1))
        for source in reversed(sources):
            origin.value = ir.select(source.undefined.any(), source.origin, origin.value)
    return ShadowedValue(
        data, result.value, origin.value, functools.reduce(operator.or_, (item.loads for item in sources))
    )


def map_lanes(function: LaneFunction, *operands: ShadowedValue | ir.Value) -> ShadowedValue:
    """Apply `function`, whose result lane n depends on all of lane n of each operand. Scalars are broadcast."""
    sources = [operand for operand in operands if isinstance(operand, ShadowedValue)]
    lane_count = min(source.data.type.lanes for source in sources)
    vectors = (
        item.data if isinstance(item, ShadowedValue) else ir.coerce(item.type[lane_count], item) for item in operands
    )
    return propagate_shadow(
        function(*vectors), sources, lambda: byte_mask.expand_to_lanes(merge_undefined_masks(sources), lane_count)
    )


def _expand_shadow(source: ShadowedValue) -> ir.Value:
    """Return integers shaped like the data of `source`, with all ones in each undefined byte."""
    type = source.data.type
    if type.bits == 1:
        return byte_mask.to_lanes(source.undefined, type.lanes)
    if type.total_bits == VL:
        return source.undefined.bitcast(type)
    lane = ir.signed(type.bits) if type.is_signed else ir.unsigned(type.bits)
    if type.size == VL:
        return byte_mask.to_bytes(source.undefined).bitcast(lane)
    return byte_mask.to_bytes(source.undefined).bitcast(ir.signed(type.bits // 2)).cast(lane)


def _compress_shadow(shadow: ir.Value) -> ir.Value:
    if shadow.type.total_bits == VL and shadow.type.bits > 1:
        return shadow.bitcast(ir.u64)
    if shadow.type.size == VL:
        return byte_mask.from_bytes(shadow)
    return byte_mask.broadcast_lane_lsb(byte_mask.from_lanes(shadow.as_unsigned() != 0), shadow.type.lanes)


def apply_with_shadow_function(
    function: LaneFunction,
    shadow_function: LaneFunction,
    *sources: ShadowedValue,
    depends_on_loads: Callable[[], ir.Value] | None = None,
) -> ShadowedValue:
    """Apply `function` to the data and `shadow_function` to the shadow of `sources`.

    `shadow_function` takes and returns integers shaped like the data, with all ones in each undefined byte.
    """
    data = function(*(source.data for source in sources))
    return propagate_shadow(
        data, sources, lambda: _compress_shadow(shadow_function(*map(_expand_shadow, sources))), depends_on_loads
    )


def permute_with_shadow(function: LaneFunction, *sources: ShadowedValue) -> ShadowedValue:
    """Apply `function`, which only moves, drops or zeroes bytes, to both the data and the shadow of `sources`."""
    return apply_with_shadow_function(function, function, *sources)

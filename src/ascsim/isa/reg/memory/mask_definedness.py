"""Propagation of undefined mask bits to the lanes that they control."""

from dataclasses import replace

from ascsim.machine.registers import Mask
from ascsim.sanitizer.definedness.propagation import ShadowedValue, merge_undefined_masks, propagate_shadow
from ascsim.state import byte_mask


def propagate_mask(value: ShadowedValue, mask: Mask, lanes: int) -> ShadowedValue:
    """Return `value` with each of its `lanes` lanes also undefined where the bit of `mask` is undefined."""
    flags = mask.read()
    parts = [value, replace(flags, undefined=byte_mask.broadcast_lane_lsb(flags.undefined, lanes))]
    return propagate_shadow(value.data, parts, lambda: merge_undefined_masks(parts))

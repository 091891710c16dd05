"""Byte masks: 256 bits as `<4 x u64>`, one per register byte. They represent predicates and undefined bytes."""

import numpy as np

from ascsim import ir
from ascsim.state.layout.registers import VL

BYTE_MASK_TYPE = ir.u64[4]


def make_empty_mask() -> ir.Value:
    return ir.const(BYTE_MASK_TYPE, 0)


def make_full_mask() -> ir.Value:
    return ir.const(BYTE_MASK_TYPE, -1)


def make_prefix_mask(count: ir.Value | int) -> ir.Value:
    """Return a mask with the lowest `count` bits set. `count` is clamped to [0, 256]."""
    count = count.cast(ir.i64) if isinstance(count, ir.Value) else ir.const(ir.i64, count)
    bits_per_word = ir.maximum(count - ir.const(ir.i64, range(0, VL, 64)), 0).cast(ir.u64)
    return ir.select(bits_per_word >= 64, make_full_mask(), (1 << (bits_per_word & 63)) - 1)


def get_bit_length(mask: ir.Value) -> ir.Value:
    """Return the index of the highest set bit plus 1, as a u64."""
    return VL - ir.count_leading_zeros(mask.bitcast(ir.unsigned(VL))).cast(ir.u64)


def align_to_blocks(mask: ir.Value, address: ir.Value) -> ir.Value:
    """Return `mask`, of the 256 bytes from `address`, as a u32 for each of the 16 blocks from that of `address`."""
    padded = mask.bitcast(ir.u32).resize(16)
    return ir.intrinsic("fshl", padded, padded[range(-1, 15)], address.cast(ir.u32))


def make_lane_lsb_mask(lanes: int) -> ir.Value:
    """Return a mask with the least significant bit of each of `lanes` equal lanes set."""
    return ir.const(BYTE_MASK_TYPE, sum(1 << bit for bit in range(0, 64, VL // lanes)))


def broadcast_lane_lsb(mask: ir.Value, lanes: int) -> ir.Value:
    """Copy the least significant bit of each lane to all bits of that lane."""
    lane_lsbs = mask & make_lane_lsb_mask(lanes)
    return (lane_lsbs << (VL // lanes)) - lane_lsbs if lanes < VL else mask


def expand_to_lanes(mask: ir.Value, lanes: int) -> ir.Value:
    """Set all bits of each lane that has any bit set."""
    for level in range((VL // lanes).bit_length() - 1):
        mask = mask | (mask >> (1 << level))
    return broadcast_lane_lsb(mask, lanes)


def _make_even_group_mask(group: int) -> int:
    return sum(1 << bit for bit in range(64) if bit // group % 2 == 0)


def interleave_with_zeros(mask: ir.Value, group: int = 1) -> ir.Value:
    """Insert `group` zero bits after every `group` bits, which doubles the length."""
    words = mask.bitcast(ir.u32).cast(ir.u64)
    for step in (step for step in (16, 8, 4, 2, 1) if step >= group):
        words = (words | (words << step)) & _make_even_group_mask(step)
    return words


def extract_even_groups(words: ir.Value, group: int = 1) -> ir.Value:
    """Keep the even-numbered groups of `group` bits, which halves the length."""
    for step in (step for step in (1, 2, 4, 8, 16) if step >= group):
        words = words & _make_even_group_mask(step)
        words = words | (words >> step)
    return words.cast(ir.u32).bitcast(ir.u64)


def duplicate_bits(mask: ir.Value, half: int = 0) -> ir.Value:
    """Repeat each bit of the low (`half` = 0) or high (`half` = 1) 128 bits twice."""
    interleaved = interleave_with_zeros(mask.bitcast(ir.u64)[2 * half : 2 * half + 2])
    return interleaved | (interleaved << 1)


def downsample_bits(mask: ir.Value, factor: int = 2) -> ir.Value:
    """Pack every `factor`th bit of `mask`, which may have 512 bits, into the low bits of a byte mask."""
    for _ in range(factor.bit_length() - 1):
        mask = extract_even_groups(mask.bitcast(ir.u64)).resize(BYTE_MASK_TYPE.lanes)
    return mask


def to_lanes(mask: ir.Value, lanes: int) -> ir.Value:
    """Return the least significant bit of each lane as a boolean vector."""
    if lanes == VL:
        return mask.bitcast(ir.boolean)
    bit_indices = np.arange(0, VL, VL // lanes)
    return (mask.bitcast(ir.u8)[bit_indices // 8] & ir.const(ir.u8, 1 << (bit_indices % 8))) != 0


def from_lanes(booleans: ir.Value) -> ir.Value:
    """Return a mask with each boolean in the least significant bit of its lane, and the other bits clear."""
    width = VL // booleans.type.lanes
    if width == 1:
        return booleans.bitcast(ir.u64)
    per_byte = 8 // width
    folded = booleans.cast(ir.u8).bitcast(ir.unsigned(8 * per_byte))
    for level in range(per_byte.bit_length() - 1):
        folded = folded | (folded >> ((8 - width) << level))
    return folded.cast(ir.u8).bitcast(ir.u64)


def to_bytes(mask: ir.Value) -> ir.Value:
    """Return 256 bytes: 0xFF for a set bit and 0 for a clear bit."""
    return ir.select(mask.bitcast(ir.boolean), ir.const(ir.u8[VL], -1), 0)


def from_bytes(vector: ir.Value) -> ir.Value:
    """Return a mask with a bit set for each non-zero byte of the 256-byte `vector`."""
    return (vector.bitcast(ir.u8) != 0).bitcast(ir.u64)

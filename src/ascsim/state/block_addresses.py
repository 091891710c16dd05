"""Conversions between UB addresses and the 32-byte blocks by which shadow memory is indexed."""

from ascsim import ir
from ascsim.target.memory_spaces import BLOCK_BYTES

_BLOCK_SHIFT = BLOCK_BYTES.bit_length() - 1


def get_block_index(address: ir.Value) -> ir.Value:
    """Return the index of the block that contains `address`, rounding down also for a negative address."""
    return address >> _BLOCK_SHIFT


def count_blocks(size: ir.Value) -> ir.Value:
    """Return `size` in blocks, rounded up. For an address, that is the first block that starts at or after it."""
    return get_block_index(size + (BLOCK_BYTES - 1))


def get_block_offset(address: ir.Value) -> ir.Value:
    return address & (BLOCK_BYTES - 1)


def round_down_to_block(address: ir.Value) -> ir.Value:
    return address & -BLOCK_BYTES


def round_up_to_block(address: ir.Value) -> ir.Value:
    return round_down_to_block(address + (BLOCK_BYTES - 1))


def make_block_mask(begin: ir.Value, end: ir.Value) -> ir.Value:
    """Return a u32 with one bit for each byte of a block from offset `begin` up to `end`, which may be 32."""
    return ((1 << end.cast(ir.u64)) - (1 << begin.cast(ir.u64))).cast(ir.u32)

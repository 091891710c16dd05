"""Encoding and decoding of tagged UB pointers, for Python ints and for u64 IR values.

Bits 0-31 hold the hardware address, bits 32-39 the core's mapping slot, and bits 40-45 the buffer's tag.
"""

from ascsim.state.layout.unified_buffer import SLOT_SHIFT, TAG_COUNT, TAG_SHIFT
lazy from ascsim import ir

_ADDRESS_MASK = (1 << SLOT_SHIFT) - 1
# A pointer before the start of UB has borrowed from the slot and the tag. Adding this undoes the borrow.
_BORROW_BIAS = 1 << (SLOT_SHIFT - 1)


def encode_slot(slot: int) -> int:
    """Return the `slot_bits` of the pointers into the UB mapping with index `slot`."""
    return slot << SLOT_SHIFT


def encode_tag[V: (int, ir.Value)](tag: V) -> V:
    return tag << TAG_SHIFT


def make_pointer[V: (int, ir.Value)](address: V, slot_bits: V, tag: V) -> V:
    return get_address_bits(address) | slot_bits | encode_tag(tag)


def get_address_bits[V: (int, ir.Value)](pointer: V) -> V:
    """Return the hardware address as an unsigned number."""
    return pointer & _ADDRESS_MASK


def get_ub_offset[V: (int, ir.Value)](pointer: V) -> V:
    """Return the hardware address as a signed number (i64), which is negative before the start of UB."""
    if isinstance(pointer, int):
        return get_address_bits(pointer + _BORROW_BIAS) - _BORROW_BIAS
    return pointer.cast(ir.i32).cast(ir.i64)


def get_tag_bits[V: (int, ir.Value)](pointer: V) -> V:
    """Return the tag of a pointer whose offset is not negative."""
    return (pointer >> TAG_SHIFT) & (TAG_COUNT - 1)


def get_pointer_tag(pointer: int) -> int:
    """Return the tag of a pointer whose offset may be negative."""
    return get_tag_bits(pointer + _BORROW_BIAS)


def has_tag(pointer: ir.Value) -> ir.Value:
    """Return whether a host address is in the range of tagged pointers."""
    return (pointer >> TAG_SHIFT) - 1 < TAG_COUNT - 1


def is_ub_pointer(pointer: ir.Value) -> ir.Value:
    """As `has_tag`, for a pointer whose offset may be negative."""
    return has_tag(pointer + _BORROW_BIAS)


def is_bare_address(number: ir.Value) -> ir.Value:
    """Return whether `number` is a zero- or sign-extended hardware address, with no slot or tag."""
    high_bits = number >> SLOT_SHIFT
    return (high_bits == 0) | (high_bits == _ADDRESS_MASK)

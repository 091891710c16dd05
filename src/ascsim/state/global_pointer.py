"""Encoding and decoding of tagged global memory pointers, for Python ints and for u64 IR values.

Bits 0-47 hold the host address, bits 48-60 the tag of an allocation, and bits 61-63 a marker. A word without the marker
is untagged, so values such as -1 survive a round trip through a pointer.
"""

from ascsim.state.layout.global_memory import GM_MARKER, GM_MARKER_SHIFT, GM_TAG_COUNT, GM_TAG_SHIFT
lazy from ascsim import ir

_ADDRESS_MASK = (1 << GM_TAG_SHIFT) - 1
_MARKER_BITS = GM_MARKER << GM_MARKER_SHIFT


def add_tag[V: (int, ir.Value)](address: V, tag: V) -> V:
    """Return `address` with `tag`, modulo GM_TAG_COUNT."""
    return address | ((tag % GM_TAG_COUNT) << GM_TAG_SHIFT) | _MARKER_BITS


def get_tag[V: (int, ir.Value)](pointer: V) -> V:
    return (pointer >> GM_TAG_SHIFT) % GM_TAG_COUNT


def has_tag(pointer: ir.Value) -> ir.Value:
    return pointer >> GM_MARKER_SHIFT == GM_MARKER


def get_address_bits(pointer: ir.Value) -> ir.Value:
    """Return the host address of a pointer that is known to be valid."""
    return pointer & _ADDRESS_MASK


def remove_tag(pointer: ir.Value) -> ir.Value:
    return ir.select(has_tag(pointer), get_address_bits(pointer), pointer)

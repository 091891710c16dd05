"""Descriptions of instructions, byte ranges and buffers for fault messages."""

from collections.abc import Hashable
from typing import Literal

from ascsim.state import upcalls
from ascsim.state.allocation_table import Allocation, AllocationTable
from ascsim.state.core_instance import CoreInstance
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.unified_buffer import EMPTY_SIZE, FIRST_TAG, TAG_COUNT

RelatedNotes = list[tuple[int, str]]


def describe_instruction(core: CoreInstance, lane: int = -1, piece_bytes: int = 0) -> str:
    """Describe the current instruction, or its `lane` if that is not negative."""
    name = upcalls.get_instruction_name(core)
    name = "scalar code" if name.startswith("op::scalar") else "this call" if name.startswith("op::") else name
    return name if lane < 0 else f"{'block' if piece_bytes == BLOCK else 'lane'} {lane} of {name}"


def format_byte_count(size: int) -> str:
    return f"{size} byte{'s' * (size != 1)}"


def format_byte_range(begin: int, size: int) -> str:
    return f"byte {begin}" if size == 1 else f"bytes {begin} to {begin + size - 1}"


def describe_allocation(allocation: Allocation) -> str:
    return (
        f"{allocation.name} ({format_byte_count(allocation.size)})"
        if allocation.name
        else f"an allocation of {format_byte_count(allocation.size)}"
    )


def describe_gm_range(allocations: AllocationTable, address: int, size: int) -> str:
    """Describe `size` bytes at `address` by their offset in an allocation, because addresses vary between runs."""
    allocation = allocations.find_nearest(address)
    if allocation is None:
        return f"{format_byte_count(size)} of global memory"
    return f"{format_byte_range(address - allocation.address, size)} of {describe_allocation(allocation)}"


def find_buffer_tag(core: CoreInstance, address: int) -> int:
    """Return the tag of the smallest buffer that contains `address`, or 0."""
    buffers = core.state.buffers
    containing_tags = (
        tag
        for tag in range(FIRST_TAG, TAG_COUNT)
        if buffers.size[tag] and buffers.begin[tag] <= address < buffers.end[tag]
    )
    return min(containing_tags, key=lambda tag: buffers.size[tag], default=0)


def get_buffer_size(core: CoreInstance, tag: int) -> int:
    size: int = core.state.buffers.size[tag]
    return 0 if size == EMPTY_SIZE else size


def make_buffer_causes(core: CoreInstance, kind: Literal["size", "contents"], tag: int) -> list[Hashable]:
    """Return the `Fault.causes` for a mistake in the size or the contents of the buffer `tag`."""
    buffers = core.state.buffers
    return [(kind, buffers.site[tag], buffers.begin[tag])] if tag >= FIRST_TAG and buffers.site[tag] else []


def make_buffer_notes(core: CoreInstance, tag: int) -> RelatedNotes:
    """Return a note for the allocation site of the buffer `tag`, or no note if it is unknown."""
    buffers = core.state.buffers
    if tag < FIRST_TAG or not buffers.site[tag]:
        return []
    if buffers.size[tag] == EMPTY_SIZE:
        return [(buffers.site[tag], "the buffer is allocated here, with a size of 0")]
    return [
        (
            buffers.site[tag],
            f"the buffer, UB {format_byte_range(buffers.begin[tag], buffers.size[tag])}, is allocated here",
        )
    ]


def describe_ub_range(core: CoreInstance, address: int, size: int, tag: int = 0) -> str:
    """Describe `size` bytes at the UB `address`, by their offset in a buffer if it is known."""
    tag = tag if tag >= FIRST_TAG else find_buffer_tag(core, address)
    if not tag:
        return f"UB {format_byte_range(address, size)}"
    buffers, name = core.state.buffers, core.buffer_names.get(tag)
    buffer = (
        f"{name} ({format_byte_count(get_buffer_size(core, tag))})"
        if name
        else f"a buffer of {format_byte_count(get_buffer_size(core, tag))}"
    )
    return f"{format_byte_range(address - buffers.begin[tag], size)} of {buffer} at UB address {buffers.begin[tag]}"

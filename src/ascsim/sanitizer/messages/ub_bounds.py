"""Faults for UB bounds, alignment and capacity."""

from collections.abc import Hashable

from ascsim.sanitizer.messages import formatting
from ascsim.sanitizer.messages.formatting import (
    describe_instruction,
    format_byte_count,
    format_byte_range,
    make_buffer_notes,
)
from ascsim.state import upcalls
from ascsim.state.api_references import DATA_COPY_PAD, LOAD, STORE, UPDATE_MASK, FaultText
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.global_memory import GM_TAG_SHIFT
from ascsim.state.layout.unified_buffer import FIRST_TAG, MAX_ARRAYS, TAG_COUNT, UB_BYTES, UNASSIGNED_ADDRESS
from ascsim.state.tagged_pointer import get_pointer_tag, get_ub_offset

_RESERVED_USE = "the rest of UB holds spilled registers and the scratch data of some instructions"


def _is_register_access(core: CoreInstance) -> bool:
    return core.state.pipes.vf_depth != 0 and not upcalls.get_instruction_name(core).startswith("op::")


def _get_alignment_help(core: CoreInstance, alignment: int, lane: int) -> FaultText:
    if lane >= 0:
        return f"keep the address, and each offset from it, to a multiple of {alignment} bytes"
    if _is_register_access(core):
        return t"keep offsets and row pitches to multiples of {alignment} bytes; {LOAD} and {STORE} need none"
    return t"start each row in UB at a multiple of {alignment} bytes; {DATA_COPY_PAD} pads rows to that"


def _get_overrun_help(core: CoreInstance, is_underflow: bool) -> FaultText:
    if is_underflow:
        return "check the offset, which is negative or has wrapped"
    if _is_register_access(core):
        return (
            t"mask the tail with {UPDATE_MASK}, or enlarge the buffer; "
            t"first-element and interleaving stores ignore their mask, and the latter write 512 bytes"
        )
    return "shorten the access or enlarge the buffer"


def _reject_gm_address(core: CoreInstance, pointer: int) -> None:
    address = pointer % (1 << GM_TAG_SHIFT)
    if any(allocation.address <= address < allocation.end for allocation in core.allocations.allocations):
        message = f"{describe_instruction(core)} needs an address in UB, and is given one in global memory"
        raise Fault(FindingCode.UB_BOUNDS, message, help="copy the data into UB first")


def _reject_unassigned_tensor(core: CoreInstance, pointer: int) -> None:
    if 0 <= get_ub_offset(pointer) - UNASSIGNED_ADDRESS < UB_BYTES and get_pointer_tag(pointer) < FIRST_TAG:
        message = f"{describe_instruction(core)} accesses a LocalTensor that was never assigned"
        raise Fault(
            FindingCode.UB_BOUNDS, message, help="assign it from AllocTensor, DeQue or Get before this statement"
        )


def raise_misaligned(core: CoreInstance, pointer: int, alignment: int, lane: int = -1) -> None:
    _reject_gm_address(core, pointer)
    address = get_ub_offset(pointer)
    raise Fault(
        FindingCode.MISALIGNED,
        f"{describe_instruction(core, lane, alignment)} needs an address that is a multiple of {alignment}, "
        f"but UB address {address} is {format_byte_count(address % alignment)} past one",
        related=make_buffer_notes(core, get_pointer_tag(pointer)),
        help=_get_alignment_help(core, alignment, lane),
    )


def raise_out_of_bounds(core: CoreInstance, pointer: int, size: int, is_write: int, lane: int = -1) -> None:
    _reject_gm_address(core, pointer)
    _reject_unassigned_tensor(core, pointer)
    raise Fault(
        FindingCode.UB_BOUNDS,
        f"{describe_instruction(core, lane, size)} {('reads', 'writes')[is_write]} "
        f"UB {format_byte_range(get_ub_offset(pointer), size)}, "
        f"but UB has only {format_byte_range(0, UB_BYTES)}",
        related=make_buffer_notes(core, get_pointer_tag(pointer)),
        help="check the offset and the stride, and mask off the lanes that should not take part",
        causes=[("write length", core.state.request.site)],
    )


def report_overrun(core: CoreInstance, pointer: int, size: int, lane: int = -1) -> None:
    """Report a write of `size` bytes at `pointer`, some of which lie outside the pointer's buffer."""
    address, tag, buffers = get_ub_offset(pointer), get_pointer_tag(pointer), core.state.buffers
    end = buffers.begin[tag] + formatting.get_buffer_size(core, tag)
    is_underflow = address < buffers.begin[tag]
    excess = (
        f"{format_byte_count(buffers.begin[tag] - address)} before its start"
        if is_underflow
        else f"{format_byte_count(address + size - end)} past its end"
    )
    related = make_buffer_notes(core, tag)
    overwritten_tag = formatting.find_buffer_tag(core, address if is_underflow else max(address, buffers.end[tag]))
    if overwritten_tag and overwritten_tag != tag and buffers.site[overwritten_tag]:
        related.append((buffers.site[overwritten_tag], "the write lands in the buffer that is allocated here"))
    core.record_fault(
        Fault(
            FindingCode.BUFFER_OVERRUN,
            f"{describe_instruction(core, lane, size)} writes "
            f"{formatting.describe_ub_range(core, address, size, tag)}: {excess}",
            related=related,
            help=_get_overrun_help(core, is_underflow),
            causes=[*formatting.make_buffer_causes(core, "size", tag), ("overrun", core.state.request.site)],
        ).set_ub_range(address, size)
    )


def report_duplicate_index(core: CoreInstance, pointer: int, lane: int, size: int) -> None:
    where = formatting.describe_ub_range(core, get_ub_offset(pointer), size, get_pointer_tag(pointer))
    message = (
        f"{describe_instruction(core, lane)} writes {where}, as an earlier lane does; the hardware may keep either"
    )
    advice = "make the active indices distinct, or mask off the duplicates"
    core.record_fault(Fault(FindingCode.BAD_ARGUMENT, message, help=advice).set_ub_range(get_ub_offset(pointer), size))


def raise_ub_exhausted(core: CoreInstance, size: int, total: int) -> None:
    raise _make_exhaustion_fault(core, size, total)


def report_reserved_ub_use(core: CoreInstance, size: int, total: int) -> None:
    fault = _make_exhaustion_fault(core, size, total)
    fault.help, fault.causes = t"{fault.help}; {_RESERVED_USE}", ["reserved UB"]
    core.record_fault(fault)


def report_reserved_ub_write(core: CoreInstance, end: int) -> None:
    ub = core.state.ub
    message = f"{describe_instruction(core)} writes up to UB address {end - 1}, but only {ub.usable} bytes are usable"
    related = (
        [(ub.reserved_tensor_site, "this tensor extends into the reserved part")] if ub.reserved_tensor_site else []
    )
    advice = f"use lower addresses; {_RESERVED_USE}"
    causes: list[Hashable] = ["reserved UB", ("write length", core.state.request.site)]
    core.record_fault(Fault(FindingCode.UB_EXHAUSTED, message, related=related, help=advice, causes=causes))


def report_array_subscript(core: CoreInstance, index: int, length: int, is_write: int) -> None:
    """A read is a warning, because its value may be unused."""
    message = f"scalar code {('reads', 'writes')[is_write]} element {index} of an array of length {length}"
    advice = "check the index, or enlarge the array"
    core.record_fault(
        Fault(FindingCode.BUFFER_OVERRUN, message, help=advice, severity="error" if is_write else "warning")
    )


def _make_exhaustion_fault(core: CoreInstance, size: int, total: int) -> Fault:
    buffers, usable = core.state.buffers, core.state.ub.usable
    bytes_by_site: dict[int, int] = {}
    for tag in range(FIRST_TAG, TAG_COUNT):
        bytes_by_site[buffers.site[tag]] = bytes_by_site.get(buffers.site[tag], 0) + formatting.get_buffer_size(
            core, tag
        )
    largest = sorted(bytes_by_site.items(), key=lambda item: -item[1])[:4]
    return Fault(
        FindingCode.UB_EXHAUSTED,
        f"a buffer of {format_byte_count(size)} brings the total to {total}, "
        f"but a kernel may use only {usable} bytes of UB",
        related=[
            (site, f"{format_byte_count(byte_count)} are allocated here")
            for site, byte_count in largest
            if site and byte_count
        ],
        help=f"free {format_byte_count(total - usable)}: use smaller tiles or fewer buffers",
    )


def raise_array_limit(core: CoreInstance) -> None:
    raise Fault(FindingCode.UNSUPPORTED, f"ascsim models at most {MAX_ARRAYS} __ubuf__ arrays in one kernel")

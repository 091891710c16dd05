"""Faults for accesses outside the allocations of global memory."""

from ascsim.sanitizer.messages import formatting
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.api_references import DATA_COPY, DATA_COPY_PAD, FaultText
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.unified_buffer import UB_BYTES

_MAX_ALLOCATION_DISTANCE = 1 << 28  # beyond this, naming the nearest allocation would mislead
_MAX_SCALAR_BYTES = 8


def raise_out_of_bounds(core: CoreInstance, address: int, size: int, is_write: int) -> None:
    raise _make_bounds_fault(core, address, size, is_write)


def report_overrun(core: CoreInstance, address: int, size: int, is_write: int) -> None:
    """Report a non-fatal access that ends in the redzone after its allocation."""
    fault = _make_bounds_fault(core, address, size, is_write)
    fault.causes.append(("read length", core.state.request.site))  # a copy that is too long may also over-read UB
    core.record_fault(fault)


def reject_read_only_write(core: CoreInstance, address: int, size: int) -> None:
    message = f"a write to {formatting.describe_gm_range(core.allocations, address, size)}, which is read-only"
    raise Fault(
        FindingCode.GM_BOUNDS, message, help="do not write through a pointer to const, or pass a writable array"
    )


def _make_bounds_fault(core: CoreInstance, address: int, size: int, is_write: int) -> Fault:
    access = f"{'write' if is_write else 'read'} of {formatting.format_byte_count(size)}"
    is_tagged, allocations = core.state.gm.selected_site == core.state.request.site, core.allocations
    if is_tagged:
        allocations = AllocationTable([allocations.get_live_allocation(core.state.gm.selected_index)])
    allocation = allocations.find_nearest(address)
    if allocation is None or not (
        is_tagged or allocation.address - _MAX_ALLOCATION_DISTANCE < address < allocation.end + _MAX_ALLOCATION_DISTANCE
    ):
        address_description = (
            "through a null pointer" if address < _MAX_ALLOCATION_DISTANCE else "at an address that is in no allocation"
        )
        advice: FaultText = (
            "give the kernel memory from aclrtMalloc, and call SetGlobalBuffer before using a GlobalTensor"
        )
        return Fault(FindingCode.GM_BOUNDS, f"{access} of global memory {address_description}", help=advice)
    location = formatting.describe_gm_range(allocations, address, size)
    related = [(allocation.site, "allocated here")] if allocation.site else []
    if allocation.freed and allocation.address <= address < allocation.end:
        related += [(allocation.freed_site, "freed here")] if allocation.freed_site else []
        advice = "free memory only after the kernels that use it have finished"
        return Fault(
            FindingCode.GM_BOUNDS, f"{access} to {location}, which has been freed", related=related, help=advice
        )
    if address < allocation.address:
        excess = f"starts {formatting.format_byte_count(allocation.address - address)} before"
        advice = "check the offset, which is negative or has wrapped"
    else:
        excess = f"ends {formatting.format_byte_count(address + size - allocation.end)} after"
        advice = t"shorten the last tile; {DATA_COPY} moves whole 32-byte blocks, and {DATA_COPY_PAD} an exact length"
        if size <= _MAX_SCALAR_BYTES or address >= allocation.end:
            advice = "check the offset and the loop's bounds; a core with no share of the data must do nothing"
        elif size > UB_BYTES:
            advice = "check the length, which is negative or has wrapped"
    return Fault(
        FindingCode.GM_BOUNDS,
        f"a {access} {excess} its allocation in global memory: {location}",
        related=related,
        help=advice,
    )

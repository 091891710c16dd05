"""Faults for uses of undefined data, with notes on its origin."""

import ctypes
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ascsim.sanitizer.messages import formatting, pipe_races
from ascsim.sanitizer.messages.formatting import (
    RelatedNotes,
    describe_instruction,
    make_buffer_notes,
)
from ascsim.state.api_references import DUPLICATE, FaultText
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import ByteRange, Fault, StepQuery
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.shadow_memory import (
    DECLARED_ONLY,
    LEFT_UNDEFINED,
    ORIGIN_BLOCK_SHIFT,
    ORIGIN_CAUSE_SHIFT,
    READ_BEYOND_BUFFER,
    READ_IN_RACE,
    READ_UNWRITTEN,
    READ_UNWRITTEN_GM,
    SENT_TO_WORKSPACE,
    STORED_UNASSIGNED,
)
from ascsim.state.layout.unified_buffer import UB_BLOCK_COUNT
from ascsim.state.tagged_pointer import get_pointer_tag, get_ub_offset

UNASSIGNED_ORIGIN = STORED_UNASSIGNED << ORIGIN_CAUSE_SHIFT


def report_undefined_bytes(core: CoreInstance, use: int, pointer: int, size: int, offset: int, origin: int) -> None:
    address, tag = get_ub_offset(pointer) + offset, get_pointer_tag(pointer)
    if (origin >> ORIGIN_CAUSE_SHIFT) != READ_BEYOND_BUFFER or _get_origin_site(origin) != core.state.request.site:
        size = offset + int(np.append(~core.get_undefined_mask(address, size - offset), True).argmax())
    location = formatting.describe_ub_range(core, address, size - offset, tag)
    fault = _make_undefined_fault(
        core, f"undefined data reaches {ctypes.string_at(use).decode()} from {location}", origin
    )
    core.record_fault(fault if fault.byte_range else fault.set_ub_range(address, size - offset))


def report_undefined_lanes(core: CoreInstance, use: int, lane_count: int, origin: int, *words: int) -> None:
    flags = np.unpackbits(np.array(words, np.uint64).view(np.uint8), bitorder="little")
    indices = np.flatnonzero(flags.reshape(min(lane_count, VL), -1).any(axis=1))
    lane_description = f"lane {indices[0]}" + (f" and {indices.size - 1} more" if indices.size > 1 else "")
    sink = ctypes.string_at(use).decode()
    message = f"undefined data reaches {sink} from {lane_description} of an operand of {describe_instruction(core)}"
    core.record_fault(_make_undefined_fault(core, message, origin))


def report_undefined_count(core: CoreInstance, origin: int) -> None:
    message = "undefined data reaches scalar code from AR, in which a Squeeze has counted an undefined mask"
    core.record_fault(_make_undefined_fault(core, message, origin))


def report_undefined_gm(core: CoreInstance, address: int, origin: int, is_accumulation: int) -> None:
    location = formatting.describe_gm_range(core.allocations, address, 1)
    reader = "a SIMT thread" if core.state.simt.access_handler else "scalar code"
    message = (
        f"an atomic copy accumulates onto undefined data at {location}"
        if is_accumulation
        else f"undefined data reaches {reader} from {location}"
    )
    fault = _make_undefined_fault(core, message, origin)
    if fault.unwritten_read_site:
        fault.related = [note for note in fault.related if note[0] != core.state.request.site]
    if (allocation := core.allocations.find_nearest(address)) and allocation.site:
        fault.related.append((allocation.site, "allocated here"))
    core.record_fault(fault)


def make_undefined_result_fault(
    core: CoreInstance, pointer: int, size: int, item_size: int, name: str, site: int
) -> Fault | None:
    """Return the warning for an array that is read back from UB with undefined bytes, or None."""
    if not (
        core.may_be_undefined(pointer, size)
        and (indices := np.flatnonzero(core.get_undefined_mask(pointer, size))).size
    ):
        return None
    origin = core.state.shadow.origins[(get_ub_offset(pointer) + int(indices[0])) // BLOCK]
    message = f"{name} comes back with {indices.size} undefined bytes, the first in element {indices[0] // item_size}"
    fault = _make_undefined_fault(core, message, origin, site)
    if fault.code == FindingCode.UNDEFINED_DATA:
        fault.severity, fault.site = "warning", site
        fault.set_ub_range(get_ub_offset(pointer) + int(indices[0]), int(indices[-1] - indices[0]) + 1)
    return core.record_position(fault)


def _get_origin_site(origin: int) -> int:
    return origin % (1 << ORIGIN_BLOCK_SHIFT)


def _make_undefined_fault(core: CoreInstance, message: str, origin: int, result_site: int = 0) -> Fault:
    site, detail, cause = (
        _get_origin_site(origin),
        (origin >> ORIGIN_BLOCK_SHIFT) % UB_BLOCK_COUNT,
        origin >> ORIGIN_CAUSE_SHIFT,
    )
    related: RelatedNotes
    advice: FaultText
    causes: list[Hashable] = [("origin", site, cause)] if site else []
    if cause == READ_IN_RACE:
        race = pipe_races.make_deferred_race_fault(core, core.state.shadow.deferred_races[detail])
        use_site = result_site or core.state.request.site
        race.add_related(use_site, "what it read is used here", StepQuery(includes_current=True))
        return race
    if cause == READ_UNWRITTEN:
        tag = formatting.find_buffer_tag(core, detail * BLOCK)
        related = [(site, f"it comes from this read: nothing had written there, near UB address {detail * BLOCK}")]
        if tag and core.state.buffers.invalidated_site[tag]:
            related.append(
                (core.state.buffers.invalidated_site[tag], "whatever the buffer held before is given up here")
            )
        related += make_buffer_notes(core, tag)
        causes = formatting.make_buffer_causes(core, "contents", tag) or causes
        advice = (
            t"write those bytes first ({DUPLICATE} fills a buffer), or leave them out with a mask or an exact length"
        )
    elif cause == READ_BEYOND_BUFFER:
        related = [(site, "it comes from this read, which goes outside its buffer"), *make_buffer_notes(core, detail)]
        causes = [*formatting.make_buffer_causes(core, "size", detail), ("read length", site)]
        advice = "leave out the lanes beyond the buffer with a mask or an exact length, or enlarge the buffer"
    elif cause == READ_UNWRITTEN_GM:
        related = [(site, "it comes from this read of global memory that nothing had written")]
        advice = "write those bytes first, in a kernel or on the host; new device memory and workspaces are not zeroed"
    elif cause == SENT_TO_WORKSPACE:
        related = [(site, "this copy took undefined bytes to the workspace")]
        advice = "give them a value before that copy, or read back only the bytes that have one"
    elif cause == DECLARED_ONLY:
        related = [(site, "it depends on a register or mask that is declared here and used before it is assigned")]
        advice = "assign it first; a fresh register does not hold zeros, and a fresh mask does not select every lane"
    elif cause == LEFT_UNDEFINED and site:
        related = [(site, "this leaves those bytes without a value")]
        advice = "give them a value, or leave them out with a mask or an exact length"
    else:
        related = [(site, "this stores a register, or lanes of one, that nothing had assigned")] if site else []
        advice = "assign the register before it is used; a fresh one does not hold zeros"
    queries = [StepQuery(is_origin=True, includes_current=True)]
    if cause == READ_UNWRITTEN:
        block = ByteRange("ub", detail * BLOCK, (detail + 1) * BLOCK)
        queries = [replace(queries[0], accessed=block), StepQuery(block), StepQuery(block)]
    fault = Fault(FindingCode.UNDEFINED_DATA, message, related=related, help=advice, causes=causes)
    fault.unwritten_read_site = site if cause == READ_UNWRITTEN_GM else 0
    return fault.set_queries(None, *queries)

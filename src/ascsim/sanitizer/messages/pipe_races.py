"""Faults for data races between the pipes of one core."""

import numpy as np

from ascsim.sanitizer.messages import formatting
from ascsim.state import api_references
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import ByteRange, Fault, StepQuery
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.shadow_memory import EPOCH_STEP, HISTORY_LENGTH, DeferredRace, get_padded_index
from ascsim.state.layout.unified_buffer import UB_BYTES
from ascsim.target.access_classes import AccessClass
from ascsim.target.memory_spaces import MemorySpace
from ascsim.target.pipes import Pipe

# The MemType of each access class inside a VF.
_MEMORY_TYPES = {
    AccessClass.VEC_LOAD: "VEC_LOAD",
    AccessClass.VEC_STORE: "VEC_STORE",
    AccessClass.VF_SCALAR_LOAD: "SCALAR_LOAD",
    AccessClass.VF_SCALAR_STORE: "SCALAR_STORE",
}
# The position of the queue that orders each pair of an earlier and a later access class.
_QUEUE_POSITIONS = {
    (AccessClass.COPY_IN, AccessClass.VEC_LOAD): "VECIN",
    (AccessClass.VEC_STORE, AccessClass.COPY_OUT): "VECOUT",
}


def report_ub_race(
    core: CoreInstance, access_class: int, conflicting_class: int, conflicting_site: int, begin: int
) -> None:
    shadow = core.state.shadow
    addresses = np.arange(begin, min(max(shadow.access_end, begin + 1), UB_BYTES))
    timestamps = np.frombuffer(shadow.timestamps[conflicting_class], np.int32)[addresses // BLOCK]
    epochs = np.where(
        timestamps & 1,
        np.frombuffer(shadow.byte_epochs[conflicting_class], np.int32)[get_padded_index(addresses)],
        timestamps,
    )
    size = max(
        int(np.append(epochs <= core.state.pipes.synchronized_clocks[access_class][conflicting_class], True).argmax()),
        1,
    )
    latest_epoch = int(epochs[:size].max())
    if not conflicting_site and shadow.clocks[conflicting_class] - latest_epoch < EPOCH_STEP * HISTORY_LENGTH:
        conflicting_site = shadow.history[conflicting_class][latest_epoch // EPOCH_STEP % HISTORY_LENGTH].site
    core.record_fault(
        _make_ub_race_fault(
            core, AccessClass(access_class), AccessClass(conflicting_class), conflicting_site, begin, size
        )
    )


def make_deferred_race_fault(core: CoreInstance, race: DeferredRace) -> Fault:
    """Return the fault for a deferred race whose bytes were used; see sanitizer/pipe_races/deferred_races.py."""
    size = race.end - race.begin
    fault = _make_ub_race_fault(
        core, AccessClass.VEC_LOAD, AccessClass(race.conflicting_class), race.conflicting_site, race.begin, size
    )
    fault.site, fault.query = race.site, StepQuery(fault.byte_range, AccessClass.VEC_LOAD, includes_current=True)
    return fault


def _make_ub_race_fault(
    core: CoreInstance, current: AccessClass, previous: AccessClass, conflicting_site: int, begin: int, size: int
) -> Fault:
    location, tag = formatting.describe_ub_range(core, begin, size), formatting.find_buffer_tag(core, begin)
    if current.pipe == previous.pipe == Pipe.V:
        fault = _make_missing_barrier_fault(current, previous, conflicting_site, location)
    else:
        is_write, was_write = current.writes_to(MemorySpace.UB), previous.writes_to(MemorySpace.UB)
        queue_position = _QUEUE_POSITIONS.get((previous, current)) if core.state.buffers.invalidated_site[tag] else None
        fault = _make_pipe_race_fault(
            core, current.pipe, is_write, previous.pipe, was_write, conflicting_site, location, queue_position
        )
    fault.set_ub_range(begin, size).set_queries(None, StepQuery(fault.byte_range, previous))
    fault.related += formatting.make_buffer_notes(core, tag)
    # A write that passes the end of its buffer also passes the end of a part, such as half of a double buffer.
    accesses = (current, core.state.request.site), (previous, conflicting_site)
    fault.causes = [("overrun", site) for access_class, site in accesses if access_class.writes_to(MemorySpace.UB)]
    return fault


def report_gm_race(
    core: CoreInstance,
    access_class: int,
    is_write: int,
    conflicting_class: int,
    was_write: int,
    conflicting_site: int,
    begin: int,
    end: int,
) -> None:
    location = f"{formatting.describe_gm_range(core.allocations, begin, end - begin)} in global memory"
    fault = _make_pipe_race_fault(
        core,
        AccessClass(access_class).pipe,
        bool(is_write),
        AccessClass(conflicting_class).pipe,
        bool(was_write),
        conflicting_site,
        location,
    )
    fault.byte_range = ByteRange("gm", begin, end)
    core.record_fault(fault.set_queries(None, StepQuery(fault.byte_range, conflicting_class)))


def _make_missing_barrier_fault(
    current: AccessClass, previous: AccessClass, conflicting_site: int, location: str
) -> Fault:
    source, target = _MEMORY_TYPES[previous], _MEMORY_TYPES[current]
    current_operation, previous_operation = (
        ("load", "store")[item.writes_to(MemorySpace.UB)] for item in (current, previous)
    )
    return Fault(
        FindingCode.MISSING_BARRIER,
        f"a {current_operation} of {location} may overtake an earlier {previous_operation} in the same VF",
        related=[(conflicting_site, f"the earlier {previous_operation}")],
        help=t"between them call {api_references.make_memory_barrier_call(source, target)}",
    )


def _make_pipe_race_fault(
    core: CoreInstance,
    current: Pipe,
    is_write: bool,
    previous: Pipe,
    was_write: bool,
    conflicting_site: int,
    location: str,
    queue_position: str | None = None,
) -> Fault:
    verb, previous_verb = ("reads", "writes")[is_write], ("reading", "writing")[was_write]
    if current == previous:
        conflicting_class = f"an earlier copy on {current.name}"
        barrier = api_references.make_pipe_barrier_call(current.name)
        advice = t"copies in one pipe can overlap in time: between them call {barrier}"
    else:
        conflicting_class = f"pipe {previous.name}"
        set_flag, wait_flag = api_references.make_flag_calls(previous.name, current.name)
        advice = t"between them "
        if queue_position:
            advice += t"pass the tensor through EnQue and DeQue of a {queue_position} queue, or "
        advice += t"call {set_flag} and {wait_flag}, or {api_references.HOLD_MUTEX} around each"
        if Pipe.S in (current, previous):
            auto_sync_scope = "covers only GetValue and SetValue" if core.auto_sync else "is off"
            advice += t"; no queue orders the scalar pipe, and auto sync {auto_sync_scope}"
    previous_location = "here" if conflicting_site else f"more than {HISTORY_LENGTH:,} accesses earlier"
    return Fault(
        FindingCode.PIPE_RACE,
        f"pipe {current.name} {verb} {location} while {conflicting_class} may still be {previous_verb} them",
        related=[
            (
                conflicting_site,
                f"{previous.name} {('reads', 'writes')[was_write]} them {previous_location}, and nothing waits for it",
            )
        ],
        help=advice,
    )

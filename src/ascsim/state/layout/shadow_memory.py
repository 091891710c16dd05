"""The sanitizer's shadow memory. Pages that are never accessed cost nothing, and most of it is never cleared."""

from typing import Annotated, Any

from ascsim.state.layout.access_cursors import AccessCursors
from ascsim.state.layout.fields import I32, U32, U64, Array, Struct
from ascsim.state.layout.global_memory import LOG_CAPACITY, AccessRange, RecentAccessRing
from ascsim.state.layout.pipe_order import CLOCK_WIDTH, FLAG_COUNT, FlagState, MutexState, VectorClock
from ascsim.state.layout.registers import BLOCK, VL, RegisterSlot
from ascsim.state.layout.scalar_cache import CacheLines
from ascsim.state.layout.unified_buffer import MAX_SPILLED_BUFFERS, UB_BLOCK_COUNT, UB_BYTES, SpilledBuffer
from ascsim.target.pipes import MUTEX_COUNT

EPOCH_STEP = 2  # the increment of a clock per access; timestamps use the lowest bit
HISTORY_LENGTH = 2048
FAULT_COUNTER_COUNT = 128
MAX_DEFERRED_RACES = 1024
MAX_REGISTER_DECLARATIONS = 256

# Includes a vector that begins at the last block. The padding also puts the arrays in distinct cache sets.
_PADDED_BLOCK_COUNT = UB_BLOCK_COUNT + 80

# An origin packs a site, a block index and a cause, from bit 0 up. 0 denotes memory that was never written.
ORIGIN_BLOCK_SHIFT, ORIGIN_CAUSE_SHIFT = 48, 61
LEFT_UNDEFINED, READ_UNWRITTEN, STORED_UNASSIGNED = range(3)
READ_BEYOND_BUFFER = 3  # the block field holds the buffer's tag
READ_IN_RACE = 4  # the block field holds an index into `deferred_races`
DECLARED_ONLY, SENT_TO_WORKSPACE, READ_UNWRITTEN_GM = 5, 6, 7


def get_padded_index[Number: Any](address: Number) -> Number:
    """Return the index of a byte in `byte_epochs`. Padding keeps a matrix column's elements in distinct cache sets."""
    return address + ((address >> 8) << 4)  # type: ignore[no-any-return]


class AccessRecord[V = int](Struct[V]):
    """One entry of the access history. All fields but `site` apply only to register accesses."""

    site: U64
    register_id: U32  # the low bits of the register's address
    opposite_epoch: I32  # the current epoch of VEC_LOAD for a store, and of VEC_STORE for a load
    dependencies: U64  # for a store, `ShadowedValue.loads`; for a load, the synchronized store epoch


class DeferredRace[V = int](Struct[V]):
    """A race on the tail of a load, which is reported only if those lanes are used."""

    site: U64
    conflicting_site: U64
    conflicting_class: U32
    begin: U32
    end: U32


class CurrentAccess[V = int](Struct[V]):
    """The state of the access that is being checked, for deferred races."""

    begin: I32
    has_deferred_race: U32
    racing_bytes: Annotated[Array[U32], VL // BLOCK + 1]  # a bit for each byte, from the block of `begin`


class RegisterDeclaration[V = int](Struct[V]):
    """The register variable at one stack address, which the compiler may reuse for several variables."""

    register_id: U32
    line: U32
    declared_clock: VectorClock


class ShadowMemory[V = int](Struct[V]):
    """Definedness bits, timestamps and access history. sanitizer/pipe_races/epochs.py defines the timestamp format."""

    clocks: VectorClock  # the current epoch of each access class
    masks: Annotated[Array[U32], VL // BLOCK]
    # Operands of out-of-line functions, passed here so that their callers need no stack frame.
    staging_register: RegisterSlot[V]
    offsets: Annotated[Array[I32], VL]
    active_lanes: Annotated[Array[U64], 4]
    access_end: U32  # the end address of the current access, for the report
    current_access: CurrentAccess[V]
    padding: Annotated[Array[U32], 12]
    undefined: Annotated[Array[U32], _PADDED_BLOCK_COUNT]  # a bit for each byte
    timestamps: Annotated[Array[Array[I32]], CLOCK_WIDTH, _PADDED_BLOCK_COUNT]
    origins: Annotated[Array[U64], _PADDED_BLOCK_COUNT]
    history: Annotated[Array[Array[AccessRecord[V]]], CLOCK_WIDTH, HISTORY_LENGTH]
    byte_epochs: Annotated[Array[Array[I32]], CLOCK_WIDTH, get_padded_index(UB_BYTES)]
    masked_load_epochs: Annotated[Array[I32], HISTORY_LENGTH]  # a load's epoch, if a partial mask followed it
    deferred_races: Annotated[Array[DeferredRace[V]], MAX_DEFERRED_RACES]
    declarations: Annotated[Array[RegisterDeclaration[V]], MAX_REGISTER_DECLARATIONS]
    flags: Annotated[Array[FlagState[V]], FLAG_COUNT]
    mutexes: Annotated[Array[MutexState[V]], MUTEX_COUNT]
    program_pages: Annotated[Array[U64], 256]  # a cache of the pages known to hold static data
    recent_accesses: Annotated[Array[RecentAccessRing[V]], CLOCK_WIDTH]
    log: Annotated[Array[AccessRange[V]], LOG_CAPACITY]
    access_cursors: AccessCursors[V]
    cache: CacheLines[V]
    spilled_buffers: Annotated[Array[SpilledBuffer[V]], MAX_SPILLED_BUFFERS]


class FaultCounters[V = int](Struct[V]):
    """The number of times that each fault has recurred since its upcall."""

    keys: Annotated[Array[U64], FAULT_COUNTER_COUNT]
    repeats: Annotated[Array[U64], FAULT_COUNTER_COUNT]
    last_access_epochs: Annotated[Array[U32], FAULT_COUNTER_COUNT]
    reporting: U32  # 1 + the index of the fault whose upcall is running

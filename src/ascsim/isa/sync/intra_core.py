"""Synchronization within a core: flags, barriers and mutexes between pipes, and barriers inside a VF."""

from enum import IntEnum

from ascsim import ir
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.sync import flags_and_mutexes
from ascsim.sanitizer.pipe_races import class_sets, vector_clocks
from ascsim.state.emit_context import check_or_abort, is_checking_enabled
from ascsim.target.access_classes import AccessClass, make_class_set
from ascsim.target.pipes import EVENT_ID_COUNT, MUTEX_COUNT, Pipe


def _make_enum(name: str, members: str | dict[str, int]) -> type[IntEnum]:
    return IntEnum(name, members, start=0)  # type: ignore[return-value]


pipe_t = enumeration("pipe_t", scoped=False)(_make_enum("pipe_t", {f"PIPE_{pipe.name}": pipe.value for pipe in Pipe}))
event_t = enumeration("event_t", scoped=False)(
    _make_enum("event_t", " ".join(f"EVENT_ID{n}" for n in range(EVENT_ID_COUNT)))
)
HardEvent = enumeration("AscendC::HardEvent", underlying="uint8_t")(
    _make_enum(
        "HardEvent",
        """MTE2_MTE1 MTE1_MTE2 MTE1_M M_MTE1 MTE2_V V_MTE2 MTE3_V V_MTE3 M_V V_M V_V MTE3_MTE1 MTE1_MTE3 MTE1_V MTE2_M
        M_MTE2 V_MTE1 M_FIX FIX_M MTE3_MTE2 MTE2_MTE3 S_V V_S S_MTE2 MTE2_S S_MTE3 MTE3_S MTE2_FIX FIX_MTE2 FIX_S M_S
        FIX_MTE3 MTE1_FIX FIX_MTE1 FIX_FIX MAX""",
    )
)
MemDsbT = enumeration("AscendC::MemDsbT", underlying="uint8_t")(_make_enum("MemDsbT", "ALL DDR UB SEQ"))
mem_dsb_t = enumeration("mem_dsb_t", scoped=False)(_make_enum("mem_dsb_t", "DSB_ALL DSB_DDR DSB_UB DSB_SEQ"))
ascMutexExecuteMode = enumeration("ascMutexExecuteMode", scoped=False)(
    _make_enum("ascMutexExecuteMode", "ASC_LOCK_BLOCK ASC_LOCK_NON_BLOCK")
)

_ACCESS_CLASSES = {
    "VEC_STORE": (AccessClass.VEC_STORE,),
    "VEC_LOAD": (AccessClass.VEC_LOAD,),
    "SCALAR_STORE": (AccessClass.VF_SCALAR_STORE,),
    "SCALAR_LOAD": (AccessClass.VF_SCALAR_LOAD,),
    "VEC_ALL": (AccessClass.VEC_STORE, AccessClass.VEC_LOAD),
    "SCALAR_ALL": (AccessClass.VF_SCALAR_STORE, AccessClass.VF_SCALAR_LOAD),
}
_LOCAL_BARRIERS = {
    "VV_ALL": ("VEC_ALL", "VEC_ALL"),
    "VST_VLD": ("VEC_STORE", "VEC_LOAD"),
    "VLD_VST": ("VEC_LOAD", "VEC_STORE"),
    "VST_VST": ("VEC_STORE", "VEC_STORE"),
    "VS_ALL": ("VEC_ALL", "SCALAR_ALL"),
    "VST_LD": ("VEC_STORE", "SCALAR_LOAD"),
    "VLD_ST": ("VEC_LOAD", "SCALAR_STORE"),
    "VST_ST": ("VEC_STORE", "SCALAR_STORE"),
    "SV_ALL": ("SCALAR_ALL", "VEC_ALL"),
    "ST_VLD": ("SCALAR_STORE", "VEC_LOAD"),
    "LD_VST": ("SCALAR_LOAD", "VEC_STORE"),
    "ST_VST": ("SCALAR_STORE", "VEC_STORE"),
    "SS_ALL": ("SCALAR_ALL", "SCALAR_ALL"),
    "ST_LD": ("SCALAR_STORE", "SCALAR_LOAD"),
    "LD_ST": ("SCALAR_LOAD", "SCALAR_STORE"),
    "ST_ST": ("SCALAR_STORE", "SCALAR_STORE"),
}
MemType = enumeration("Reg::MemType")(_make_enum("MemType", " ".join(_ACCESS_CLASSES)))
MEM_TYPE = enumeration("MEM_TYPE", scoped=False)(_make_enum("MEM_TYPE", " ".join(_LOCAL_BARRIERS)))

# SetFlag and WaitFlag skip these on a vector core.
_CUBE_EVENTS = ("MTE2_MTE1", "MTE1_MTE2", "MTE1_M", "M_MTE1", "M_FIX", "FIX_M")

PipeOperand = IntEnum | ir.Value


def get_event_pipes(event: IntEnum) -> tuple[Pipe, Pipe]:
    """Return the source and target pipes of `event`."""
    if "_" not in event.name:
        raise InvalidSpecializationError(f"HardEvent::{event.name} is not an event")
    source, target = event.name.split("_")
    return Pipe[source], Pipe[target]


def _check_single_pipe(pipe: PipeOperand) -> ir.Value:
    number = pipe.cast(ir.u32) if isinstance(pipe, ir.Value) else ir.const(ir.u32, pipe)
    check_or_abort((number < Pipe.ALL) | (number == Pipe.FIX), "pipe_t {} is not a single pipe", number)
    return number


def _get_flag_operands(event: IntEnum | None, source: PipeOperand, target: PipeOperand, id: ir.Value) -> list[ir.Value]:
    check_or_abort(id.cast(ir.u32) < EVENT_ID_COUNT, f"the event id is {{}}, and must be 0 to {EVENT_ID_COUNT - 1}", id)
    return [*map(_check_single_pipe, (source, target) if event is None else get_event_pipes(event)), id.cast(ir.u32)]


@instruction(
    Overload("AscendC::SetFlag<HardEvent event>(int32_t id)"),
    Overload("asc_sync_notify(pipe_t source, pipe_t target, int32_t id)", aliases=["set_flag"]),
    attributes=presets.SYNC,
)
def set_flag(
    id: ir.Value, event: IntEnum | None = None, source: PipeOperand = Pipe.S, target: PipeOperand = Pipe.S
) -> None:
    """Set a flag after the source pipe completes its earlier instructions. Events of the cube core are skipped."""
    if event is None or event.name not in _CUBE_EVENTS:
        flags_and_mutexes.set_flag(*_get_flag_operands(event, source, target, id))


@instruction(
    Overload("AscendC::WaitFlag<HardEvent event>(int32_t id)"),
    Overload("asc_sync_wait(pipe_t source, pipe_t target, int32_t id)", aliases=["wait_flag"]),
    fidelity="While the scalar pipe waits it issues nothing, so a flag to PIPE_S orders all later work of every pipe. "
    "A wait may come before its set in the source; the instructions between them still run in source order.",
    attributes=presets.SYNC,
)
def wait_flag(
    id: ir.Value, event: IntEnum | None = None, source: PipeOperand = Pipe.S, target: PipeOperand = Pipe.S
) -> None:
    """Block the target pipe until the flag is set, then clear the flag. Events of the cube core are skipped."""
    if event is None or event.name not in _CUBE_EVENTS:
        flags_and_mutexes.wait_flag(*_get_flag_operands(event, source, target, id))


@instruction(
    Overload("AscendC::PipeBarrier<pipe_t pipe>()"),
    Overload("asc_sync_pipe(pipe_t pipe)", aliases=["pipe_barrier"]),
    Overload("asc_sync()", aliases=["asc_sync_vec"], pipe=Pipe.ALL),
    attributes=presets.SYNC,
)
def pipe_barrier(pipe: PipeOperand) -> None:
    """Order later instructions of `pipe`, or of all pipes, after earlier ones. PipeBarrier does not accept PIPE_S."""
    if not isinstance(pipe, ir.Value) and pipe == Pipe.S:
        raise InvalidSpecializationError("the 950 has no PipeBarrier<PIPE_S>; the scalar pipe runs in order")
    number = pipe.cast(ir.u32) if isinstance(pipe, ir.Value) else ir.const(ir.u32, pipe)
    with ir.if_else(number == Pipe.ALL) as otherwise:
        flags_and_mutexes.drain_pipes()
        otherwise()
        vector_clocks.add_pipe_barrier(number)


@instruction(
    Overload("asc_sync_mte2(int32_t id)", pipe=Pipe.MTE2),
    Overload("asc_sync_mte3(int32_t id)", pipe=Pipe.MTE3),
    attributes=presets.SYNC,
)
def await_copies(id: ir.Value, pipe: Pipe) -> None:
    """Order later vector instructions and copies, but not the scalar pipe, after the earlier copies of one pipe."""
    for target in (Pipe.V, Pipe.MTE3 if pipe is Pipe.MTE2 else Pipe.MTE2):
        flag = _get_flag_operands(None, pipe, target, id)
        flags_and_mutexes.set_flag(*flag)
        flags_and_mutexes.wait_flag(*flag)
    vector_clocks.add_pipe_barrier(pipe)


@instruction(
    Overload("AscendC::DataSyncBarrier<MemDsbT _memory>()"),
    Overload("asc_sync_data_barrier(mem_dsb_t _memory)", aliases=["dsb"]),
    fidelity="Assumed to wait for scalar accesses only, in both memories regardless of the argument.",
    attributes=presets.SYNC,
)
def data_barrier() -> None:
    """Order all later instructions after the earlier scalar accesses."""
    vector_clocks.add_happens_before(Pipe.S, Pipe.ALL)


def _get_mutex_operands(pipe: PipeOperand, id: ir.Value) -> tuple[ir.Value, ir.Value]:
    check_or_abort(id < MUTEX_COUNT, f"the mutex id is {{}}, and must be 0 to {MUTEX_COUNT - 1}", id)
    return _check_single_pipe(pipe), id.cast(ir.u32)


@instruction(
    Overload("AscendC::Mutex::Lock<pipe_t pipe>(uint8_t id)"),
    Overload("asc_lock(pipe_t pipe, uint8_t id, ascMutexExecuteMode mode = ASC_LOCK_BLOCK)"),
    Overload("get_buf(pipe_t pipe, uint8_t id, int32_t mode)"),
    attributes=presets.SYNC,
)
def lock(pipe: PipeOperand, id: ir.Value, mode: ir.Value | None = None) -> None:
    """Block `pipe` until every earlier unlock of the mutex by another pipe has executed."""
    flags_and_mutexes.lock_mutex(*_get_mutex_operands(pipe, id), 1 if mode is None else mode == 0)


@instruction(
    Overload("AscendC::Mutex::Unlock<pipe_t pipe>(uint8_t id)"),
    Overload("asc_unlock(pipe_t pipe, uint8_t id, ascMutexExecuteMode _mode = ASC_LOCK_BLOCK)"),
    Overload("rls_buf(pipe_t pipe, uint8_t id, int32_t _mode)"),
    attributes=presets.SYNC,
)
def unlock(pipe: PipeOperand, id: ir.Value) -> None:
    """Release the mutex after `pipe` completes its earlier instructions."""
    flags_and_mutexes.unlock_mutex(*_get_mutex_operands(pipe, id))


@instruction(Overload("Reg::LocalMemBar<MemType source, MemType target>()"), attributes=presets.VF_BARRIER)
def local_barrier(source: IntEnum, target: IntEnum) -> None:
    """Order later accesses of kind `target` after earlier accesses of kind `source`, inside a VF."""
    pair = source.name, target.name
    if pair not in _LOCAL_BARRIERS.values() or all(name.startswith("SCALAR") for name in pair):
        raise InvalidSpecializationError(f"there is no barrier from {source.name} to {target.name}")
    if is_checking_enabled():
        vector_clocks.add_local_barrier(*(make_class_set(_ACCESS_CLASSES[name]) for name in pair))


@instruction(
    Overload("asc_mem_bar(MEM_TYPE kind)", aliases=["mem_bar"]),
    fidelity="Scalar accesses inside a VF are assumed to execute in program order, with or without a barrier.",
    attributes=presets.VF_BARRIER,
)
def named_local_barrier(kind: ir.Value) -> None:
    """Order accesses like LocalMemBar. `kind` names both the source and the target."""
    check_or_abort(kind.cast(ir.u32) < len(_LOCAL_BARRIERS), "{} is not a MEM_TYPE", kind)
    if is_checking_enabled():
        sides = zip(*_LOCAL_BARRIERS.values(), strict=True)
        vector_clocks.add_local_barrier(
            *(
                ir.const(class_sets.CLASS_SET_TYPE, [make_class_set(_ACCESS_CLASSES[name]) for name in side])[kind]
                for side in sides
            )
        )

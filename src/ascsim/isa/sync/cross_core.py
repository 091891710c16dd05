"""Cross-core barriers and flags. machine/sync/cross_core_handlers.py holds their counters."""

from enum import IntEnum

from ascsim import ir
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.declarations import Constant, Record, enumeration
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.isa.sync import intra_core  # noqa: F401 (sync declares pipe_t)
from ascsim.isa.system import block_index
from ascsim.machine.registers import Pointer
from ascsim.machine.sync import cross_core_handlers, serialization
from ascsim.sanitizer.core_races import access_log, pipe_waits
from ascsim.sanitizer.pipe_races import class_sets, vector_clocks
from ascsim.state import emit_context
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.launch import CROSS_CORE_FLAG_COUNT
from ascsim.state.layout.registers import BLOCK
from ascsim.target.access_classes import AccessClass
from ascsim.target.pipes import Pipe

SyncAllConfig = Record("AscendC::SyncAllConfig", "pipe_t triggerPipe = PIPE_ALL, pipe_t waitPipe = PIPE_ALL")
Constant("AscendC::DEFAULT_SYNC_ALL_CONFIG", "SyncAllConfig", SyncAllConfig())


@enumeration("AscendC::PipeMode", underlying="uint8_t")
class PipeMode(IntEnum):
    SCALAR_MODE = 0
    MTE3_MODE = 1
    MAX = 2


_WORKSPACES = "gmtensor<int32_t> gmWorkspace, tensor<int32_t> ubWorkspace"
_WORKSPACE_NOTE = "The signals do not pass through the workspace in global memory, so its contents are unchanged."
_ALL_CORES, _OWN_BLOCK, _WITH_CUBE, _ONE_WITH_CUBE = 0, 1, 2, 4  # the modes of a flag


def _emit_serialized_upcall(handler: emit_context.UpcallHandler, *arguments: ir.Value | int) -> None:
    if emit_context.is_checking_enabled():
        access_log.flush_pending_checksum()
    serialization.wait_for_earlier_blocks()
    emit_context.emit_upcall(handler, *arguments)


def _get_core_count() -> ir.Value:
    return block_index.get_block_count() << block_index.has_two_vector_cores()


def _check_workspace_size(workspace: Tensor, size: ir.Value | int) -> None:
    # A tensor constructed from a raw address has size 0.
    fits = (workspace.size == 0) | (workspace.size.cast(ir.i64) >= size)
    emit_context.check_or_abort(fits, "ubWorkspace has {} bytes, but {} are required", workspace.size, size)


def _overwrite_workspace(workspace: Tensor, size: ir.Value | int) -> None:
    """Overwrite `size` bytes of ubWorkspace, where the 950 polls the signals, between barriers of all pipes."""
    vector_clocks.add_pipe_barrier()
    use_scratch(workspace, size=size)
    vector_clocks.add_pipe_barrier()


@instruction(
    Overload("AscendC::SyncAll<bool isAIVOnly = true, SyncAllConfig& config = DEFAULT_SYNC_ALL_CONFIG>()"),
    fidelity="The manual requires `__mix__(0, 1)` on the kernel, but the vendor's samples use `__vector__`, so both "
    "are accepted. A SyncAllConfig orders the accesses as a cross-core flag between its pipes does.",
    attributes=presets.SYNC,
)
def sync_all(isAIVOnly: bool, config: tuple[int, int]) -> None:
    """Wait until every vector core of the launch has reached this barrier."""
    trigger_pipe, waiting_pipe = map(Pipe, config)
    if not {trigger_pipe, waiting_pipe} <= {Pipe.MTE2, Pipe.MTE3, Pipe.ALL}:
        raise InvalidSpecializationError("the pipes of a SyncAllConfig are PIPE_MTE2, PIPE_MTE3 or PIPE_ALL")
    if not isAIVOnly:
        message = "with isAIVOnly = false it waits for cube cores, and this kernel has none"
        emit_context.check_or_abort(
            emit_context.get_core_state().launch.is_vector_only == 0, message, code=FindingCode.DEADLOCK
        )
        trigger_pipe = waiting_pipe = Pipe.ALL
    vector_clocks.add_happens_before(trigger_pipe, trigger_pipe)
    vector_clocks.add_happens_before(trigger_pipe, waiting_pipe)
    if trigger_pipe is waiting_pipe is Pipe.ALL:
        _emit_serialized_upcall(cross_core_handlers.arrive_at_barrier, 0, _get_core_count())
    else:
        copy_epoch = vector_clocks.release_clock(trigger_pipe)[AccessClass.COPY_OUT]
        _emit_serialized_upcall(cross_core_handlers.arrive_on_pipe, copy_epoch)
    emit_context.emit_upcall(cross_core_handlers.leave_barrier, 0)
    pipe_waits.record_wait(Pipe.S if waiting_pipe is Pipe.ALL else waiting_pipe)


@instruction(
    Overload(f"AscendC::SyncAll<bool _isAIVOnly = true>({_WORKSPACES}, int32_t usedCores = 0)"),
    fidelity=_WORKSPACE_NOTE,
    attributes=presets.SYNC,
    scope=Scope.OUTSIDE_VF,
)
def sync_in_software(gmWorkspace: Tensor, ubWorkspace: Tensor, usedCores: ir.Value) -> None:
    """Wait until the first `usedCores` cores, or all cores, have reached this barrier. ubWorkspace is overwritten."""
    core_count = ir.select(usedCores == 0, _get_core_count(), usedCores.cast(ir.i64))
    emit_context.check_or_abort(
        (core_count > 0) & (core_count <= _get_core_count()),
        "usedCores is {}, and the launch has {} cores",
        core_count,
        _get_core_count(),
    )
    emit_context.check_or_abort(gmWorkspace.address != 0, "gmWorkspace is null", code=FindingCode.GM_BOUNDS)
    _check_workspace_size(ubWorkspace, core_count * BLOCK)
    _overwrite_workspace(ubWorkspace, core_count * BLOCK)
    _emit_serialized_upcall(cross_core_handlers.arrive_at_barrier, gmWorkspace.address, core_count)
    emit_context.emit_upcall(cross_core_handlers.leave_barrier, gmWorkspace.address)


def _is_among_vector_cores(mode: int) -> bool:
    if mode not in (_ALL_CORES, _OWN_BLOCK, _WITH_CUBE, _ONE_WITH_CUBE):
        raise InvalidSpecializationError(f"the mode of a cross-core flag is 0, 1, 2 or 4, not {mode}")
    if mode >= _WITH_CUBE:
        emit_context.abort_as_unsupported("flags between vector cores and a cube core")
    return mode < _WITH_CUBE


def _is_cube_pipe(pipe: int | ir.Value) -> bool:
    """Return whether the template argument `pipe` belongs to the cube core, so that a vector core skips the call."""
    return not isinstance(pipe, ir.Value) and pipe in (Pipe.M, Pipe.MTE1, Pipe.FIX)


def _make_c_overloads(action: str) -> list[Overload]:
    modes = {"inter": _ALL_CORES, "subblock": _OWN_BLOCK, "block": _WITH_CUBE, "intra": _ONE_WITH_CUBE}
    return [
        Overload(f"asc_sync_{name}_{action}(pipe_t pipe, int64_t flagId)", modeId=mode) for name, mode in modes.items()
    ]


@instruction(
    Overload("AscendC::CrossCoreSetFlag<uint8_t modeId, pipe_t pipe>(uint16_t flagId)"),
    _make_c_overloads("arrive"),
    fidelity="The C++ page forbids PIPE_S but the C examples use it, so it is accepted. A flag orders the copies "
    "out that its pipe has waited for, and all other earlier accesses.",
    attributes=presets.SYNC,
)
def set_flag(modeId: int, pipe: int | ir.Value, flagId: ir.Value) -> None:
    """Set a flag. After all cores (mode 0), or both of a block (mode 1), have set it, one wait completes on each."""
    if not _is_cube_pipe(pipe) and _is_among_vector_cores(modeId):
        sender, flag = _get_pipe_number(pipe), flagId.cast(ir.u32) % CROSS_CORE_FLAG_COUNT
        emit_context.get_core_state().launch.flag_pipes[flag] = sender.cast(ir.u8)
        _emit_serialized_upcall(
            cross_core_handlers.set_flag,
            int(modeId == _ALL_CORES),
            flag,
            vector_clocks.release_clock(sender)[AccessClass.COPY_OUT],
        )


@instruction(
    Overload("AscendC::CrossCoreWaitFlag<uint8_t modeId = 0, pipe_t pipe = PIPE_S>(uint16_t flagId)"),
    _make_c_overloads("wait"),
    attributes=presets.SYNC,
)
def wait_flag(modeId: int, pipe: int | ir.Value, flagId: ir.Value) -> None:
    """Block `pipe` until every core of the mode has set the flag."""
    if not _is_cube_pipe(pipe) and _is_among_vector_cores(modeId):
        waiting_pipe, flag = _get_pipe_number(pipe), flagId.cast(ir.u32) % CROSS_CORE_FLAG_COUNT
        _emit_serialized_upcall(cross_core_handlers.wait_flag, flag)
        vector_clocks.add_happens_before(emit_context.get_core_state().launch.flag_pipes[flag], waiting_pipe)
        pipe_waits.record_wait(waiting_pipe)


def _get_pipe_number(pipe: int | ir.Value) -> ir.Value:
    number = class_sets.make_pipe_value(pipe if isinstance(pipe, ir.Value) else Pipe(pipe))
    emit_context.check_or_abort(number != Pipe.ALL, "a cross-core flag cannot use PIPE_ALL")
    return number


def _make_slot_overload(name: str, handler: emit_context.UpcallHandler) -> Overload:
    return Overload(
        f"AscendC::{name}<bool _isAIVOnly = true>({_WORKSPACES}, int32_t blockIdx, int32_t eventID)", handler=handler
    )


@instruction(
    _make_slot_overload("IBSet", cross_core_handlers.set_slot),
    _make_slot_overload("IBWait", cross_core_handlers.wait_slot),
    fidelity=_WORKSPACE_NOTE,
    attributes=presets.SYNC,
    scope=Scope.OUTSIDE_VF,
)
def signal_one_core(
    handler: emit_context.UpcallHandler, gmWorkspace: Tensor, ubWorkspace: Tensor, blockIdx: ir.Value, eventID: ir.Value
) -> None:
    """Signal or wait: an IBSet releases one IBWait with the same workspace, `blockIdx` and `eventID`.

    ubWorkspace is overwritten.
    """
    block = blockIdx.cast(ir.i64)
    emit_context.check_or_abort(
        (block >= 0) & (block < _get_core_count()),
        "blockIdx is {}, and the launch has {} cores",
        block,
        _get_core_count(),
    )
    _check_workspace_size(ubWorkspace, BLOCK)
    _overwrite_workspace(ubWorkspace, BLOCK)
    _emit_serialized_upcall(
        handler, gmWorkspace.address + ((eventID.cast(ir.i64) * _get_core_count() + block) * BLOCK).cast(ir.u64)
    )


@instruction(
    Overload(f"AscendC::InitDetermineComputeWorkspace({_WORKSPACES})", handler=cross_core_handlers.begin_chain),
    Overload(f"AscendC::WaitPreBlock({_WORKSPACES})", handler=cross_core_handlers.wait_for_previous_block),
    Overload(f"AscendC::NotifyNextBlock({_WORKSPACES})", handler=cross_core_handlers.notify_next_block),
    fidelity=_WORKSPACE_NOTE,
    attributes=presets.SYNC,
    scope=Scope.OUTSIDE_VF,
)
def synchronize_in_block_order(handler: emit_context.UpcallHandler, gmWorkspace: Tensor, ubWorkspace: Tensor) -> None:
    """Serialize cores: the nth WaitPreBlock completes after the previous core's nth NotifyNextBlock."""
    _check_workspace_size(ubWorkspace, (_get_core_count() + 1) * BLOCK)
    _overwrite_workspace(ubWorkspace, _get_core_count() * BLOCK + 4)
    _emit_serialized_upcall(handler, gmWorkspace.address)


_GROUP_PARAMETERS = "gm<uint8_t> workspace, uint32_t arrivers, uint32_t waiters, uint32_t index"


@instruction(
    Overload(f"op::group_arrive({_GROUP_PARAMETERS})"),
    fidelity=_WORKSPACE_NOTE,
    attributes=presets.SYNC_METHOD,
    scope=Scope.OUTSIDE_VF,
    display_name="Arrive",
)
def group_arrive(workspace: Pointer, arrivers: ir.Value, waiters: ir.Value, index: ir.Value) -> None:
    """Implement GroupBarrier::Arrive."""
    emit_context.check_or_abort(
        index < arrivers, "index {} must be less than the number of arriving cores, {}", index, arrivers
    )
    _emit_serialized_upcall(cross_core_handlers.arrive_in_group, workspace.address, arrivers, waiters)


@instruction(
    Overload(f"op::group_wait({_GROUP_PARAMETERS})"),
    attributes=presets.SYNC_METHOD,
    scope=Scope.OUTSIDE_VF,
    display_name="Wait",
)
def group_wait(workspace: Pointer, arrivers: ir.Value, waiters: ir.Value, index: ir.Value) -> None:
    """Implement GroupBarrier::Wait."""
    emit_context.check_or_abort(
        index < waiters, "index {} must be less than the number of waiting cores, {}", index, waiters
    )
    vector_clocks.add_pipe_barrier()
    _emit_serialized_upcall(cross_core_handlers.wait_in_group, workspace.address, arrivers, index)


@instruction(Overload("op::set_schedule_mode(uint32_t mode)"), attributes=presets.SYSTEM_INTERNAL)
def set_schedule_mode(mode: ir.Value) -> None:
    """Implement `__schedmode__`. In mode 1, a launch starts only when it can have all its cores."""
    emit_context.get_core_state().launch.is_batch_mode = mode


@instruction(
    Overload(
        "AscendC::SetNextTaskStart<pipe_t _AIV_PIPE = PIPE_MTE3, pipe_t _AIC_PIPE = PIPE_FIX, bool _FORCE = false>()"
    ),
    Overload("AscendC::WaitPreTaskEnd<bool _FORCE = false>()"),
    attributes=presets.SYNC,
)
def overlap_with_next_kernel() -> None:
    """Allow the kernels inside a SuperKernel to overlap. Outside one, the calls have no effect, as on the chip."""

"""Block and core indices of a launch."""

from ascsim import ir
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.sync import cross_core_handlers
from ascsim.state import emit_context
from ascsim.target.dav3510 import VECTOR_CORE_COUNT


def get_task_index() -> ir.Value:
    index: ir.Value = emit_context.get_core_state().launch.task.cast(ir.i64)
    return index


def has_two_vector_cores() -> ir.Value:
    """Return 1 if each block has two vector cores, else 0."""
    flag: ir.Value = emit_context.get_core_state().launch.has_two_vector_cores.cast(ir.i64)
    return flag


@instruction(Overload("int64_t AscendC::GetBlockIdx()"), attributes=presets.SCALAR)
def get_vector_core_index() -> ir.Value:
    """Return the index of this vector core in the launch. With two per block, there are twice as many as blocks."""
    return get_task_index()


@instruction(Overload("int64_t asc_get_block_idx()", aliases=["get_block_idx"]), attributes=presets.SCALAR)
def get_block_index() -> ir.Value:
    """Return the index of this block in the launch."""
    return get_task_index() >> has_two_vector_cores()


@instruction(
    Overload("int64_t AscendC::GetBlockNum()"),
    Overload("int64_t asc_get_block_num()", aliases=["get_block_num"]),
    attributes=presets.SCALAR,
)
def get_block_count() -> ir.Value:
    """Return the number of blocks in the launch."""
    last: ir.Value = emit_context.get_core_state().launch.last_block.cast(ir.i64)
    return last + 1


@instruction(
    Overload("int64_t AscendC::GetSubBlockIdx()"),
    Overload("int64_t asc_get_sub_block_id()", aliases=["get_subblockid"]),
    attributes=presets.SCALAR,
)
def get_sub_block_index() -> ir.Value:
    """Return the index of this vector core within its block."""
    return get_task_index() & has_two_vector_cores()


@instruction(
    Overload("int64_t AscendC::GetSubBlockNum()", aliases=["AscendC::GetTaskRatio", "AscendC::GetTaskRation"]),
    Overload("int64_t asc_get_sub_block_num()", aliases=["get_subblockdim"]),
    attributes=presets.SCALAR,
)
def get_sub_block_count() -> ir.Value:
    """Return the number of vector cores per block."""
    return has_two_vector_cores() + 1


@instruction(
    Overload("int64_t asc_get_core_id()", aliases=["get_coreid"]),
    fidelity="The manual does not say which physical core a block gets. ascsim uses 64 cores round-robin.",
    attributes=presets.SCALAR,
)
def get_physical_core() -> ir.Value:
    """Return the index of the physical core."""
    return get_task_index() % VECTOR_CORE_COUNT


@instruction(
    Overload("op::set_kernel_type(uint32_t cubes, uint32_t vectors)"),
    fidelity="Of a `__mix__` kernel only the vector cores run. Waiting for its cube core is `unsupported`.",
    attributes=presets.SYSTEM_INTERNAL,
)
def set_kernel_type(cubes: ir.Value, vectors: ir.Value) -> None:
    """Set the core counts of a block. It is the first statement of a kernel with `__mix__` or a kernel type macro."""
    with ir.if_unlikely(vectors == 0):
        emit_context.abort_as_unsupported("kernels that run on cube cores alone")
    emit_context.get_core_state().launch.is_vector_only = (cubes == 0).cast(ir.u32)
    with ir.if_unlikely((vectors == 2) & (has_two_vector_cores() == 0)):
        emit_context.emit_upcall(cross_core_handlers.enable_core_pairs)

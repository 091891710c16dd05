"""System registers, and instructions that affect timing or profiling only."""

from enum import IntEnum

from ascsim import ir
from ascsim.ir import Value
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.operands import Reference
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.system import block_index
from ascsim.state import emit_context
from ascsim.state.layout.registers import VL

_ARCHITECTURE = 3510
_CYCLES_BETWEEN_READS = 1000


@enumeration("AscendC::EngineType")
class EngineType(IntEnum):
    AIC = 1
    AIV = 2


@enumeration("KernelMetaType", scoped=False)
class KernelMetaType(IntEnum):
    KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_AIC_ONLY, KERNEL_TYPE_MIX_AIV_1_0, KERNEL_TYPE_MIX_AIC_1_0 = range(4)
    KERNEL_TYPE_MIX_AIC_1_1, KERNEL_TYPE_MIX_AIC_1_2, KERNEL_TYPE_AICORE, KERNEL_TYPE_VECTORCORE = range(4, 8)
    KERNEL_TYPE_MIX_AICORE, KERNEL_TYPE_MIX_VECTOR_CORE, KERNEL_TYPE_MAX = range(8, 11)


# The cube and vector cores of a block, for the types that the 950 has.
_CORE_COUNTS = dict(zip(KernelMetaType, [(0, 1), (1, 0), (0, 1), (1, 0), (1, 1), (1, 2)], strict=False))


@instruction(Overload("op::set_kernel_task_type<KernelMetaType type>()"), attributes=presets.SYSTEM_INTERNAL)
def set_kernel_task_type(type: KernelMetaType) -> None:
    """Implement KERNEL_TASK_TYPE_DEFAULT."""
    if type in _CORE_COUNTS:  # the vendor's build ignores the types of other chips
        block_index.set_kernel_type(*(ir.const(ir.u32, count) for count in _CORE_COUNTS[type]))


@instruction(Overload("uint32_t AscendC::GetRuntimeUBSize()"), attributes=presets.SCALAR)
def get_usable_ub_size() -> Value:
    """Return the size in bytes of the UB that the kernel may use."""
    size: Value = emit_context.get_core_state().ub.usable
    return size


@instruction(Overload("int64_t asc_get_vf_len()", constant=VL), attributes=presets.SCALAR)
def get_vector_length(constant: int) -> int:
    """Return the size of a vector register in bytes."""
    return constant


@instruction(Overload("uint64_t asc_get_phy_buf_addr(uint64_t offset)", aliases=["get_imm"]), attributes=presets.SCALAR)
def get_physical_address(offset: Value) -> Value:
    """Return the physical address of UB byte `offset`. UB starts at address 0."""
    return offset


@instruction(
    Overload("AscendC::GetArchVersion(uint32_t& coreVersion)", aliases=["asc_get_arch_ver"]),
    fidelity="The value has 12 bits, and is undocumented. ascsim returns 3510, the architecture number.",
    attributes=presets.SCALAR,
)
def get_architecture(coreVersion: Reference) -> None:
    """Write the architecture version to `coreVersion`."""
    coreVersion.write(_ARCHITECTURE)


@instruction(
    Overload("int64_t AscendC::GetSystemCycle()", aliases=["asc_get_system_cycle"]),
    fidelity="Time is not modeled. The count grows by 1,000 at each read, so that a timed wait ends.",
    attributes=presets.SCALAR,
)
def get_cycle_count() -> Value:
    """Return the system cycle counter."""
    dma = emit_context.get_core_state().dma
    dma.cycles += _CYCLES_BETWEEN_READS
    count: Value = dma.cycles
    return count.cast(ir.i64)


@instruction(
    Overload("int64_t AscendC::GetProgramCounter()", aliases=["asc_get_program_counter"]),
    fidelity="It is an address in the host's code.",
    attributes=presets.SCALAR,
)
def get_program_counter() -> Value:
    """Return the address of the call site."""
    return emit_context.get_call_site()


@instruction(
    (
        Overload(f"int64_t asc_get_{name}()", feature=feature)
        for name, feature in {
            "status": "the status register's overflow and NaN flags",
            "smmu_tag_version": "the SMMU",
            "phy_stack_base": "the core's own address space",
            "sys_virtual_base": "the core's own address space",
        }.items()
    ),
    attributes=presets.SCALAR,
)
def read_unmodeled_register(feature: str) -> None:
    """Report the register as `unsupported`."""
    emit_context.abort_as_unsupported(feature)


@instruction(Overload("AscendC::Nop<int32_t _count = 1>()"), attributes=presets.SCALAR)
def delay() -> None:
    """Wait for some cycles, which affects timing only."""


@instruction(
    Overload("AscendC::MetricsProfStart()", aliases=["asc_prof_start"]),
    Overload("AscendC::MetricsProfStop()", aliases=["asc_prof_stop"]),
    Overload("AscendC::MarkStamp<pipe_t _pipe = PIPE_S>(uint16_t _index)", aliases=["asc_mark_stamp"]),
    Overload("AscendC::MarkStamp<pipe_t _pipe, uint16_t _index>()", aliases=["asc_mark_stamp"]),
    Overload("AscendC::PrintTimeStamp(uint32_t _descId)", aliases=["asc_time_stamp"]),
    fidelity="Time is not modeled, so nothing is recorded or printed, as on the chip when profiling is off.",
    attributes=presets.SCALAR,
)
def emit_profiler_marker() -> None:
    """Emit a marker for the vendor's profiler."""

"""Addresses of the workspace and of the launch arguments."""

from ascsim import ir
from ascsim.ir import Value
from ascsim.isa.common.vendor_constants import SYSTEM_WORKSPACE_BYTES
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.bounds import global_provenance
from ascsim.state import emit_context


@instruction(
    Overload(
        "AscendC::SetSysWorkspace(gm<uint8_t> workspace)",
        aliases=["AscendC::SetSysWorkSpace", "AscendC::SetSysWorkspaceForce", "SetSysWorkSpacePtr"],
    ),
    attributes=presets.COPY_STATE,
    scope=Scope.OUTSIDE_VF,
)
def set_system_workspace(workspace: Pointer) -> None:
    """Set the workspace address. The first 16 MiB are reserved for the system."""
    emit_context.get_core_state().dma.workspace = workspace.address


@instruction(Overload("gm<uint8_t> GetSysWorkSpacePtr()"), attributes=presets.COPY_STATE)
def get_system_workspace() -> Value:
    """Return the start address of the whole workspace."""
    user_address = emit_context.get_core_state().launch.workspace
    return ir.select(
        user_address != 0, user_address - SYSTEM_WORKSPACE_BYTES, emit_context.get_core_state().dma.workspace
    )


@instruction(
    Overload("gm<uint8_t> AscendC::GetUserWorkspace(gm<uint8_t> workspace)"),
    fidelity="In a launch with `ascsim.workspace` this returns that array and ignores the argument. "
    "Otherwise the argument is the address of the whole workspace.",
    attributes=presets.COPY_STATE,
    scope=Scope.OUTSIDE_VF,
)
def get_user_workspace(workspace: Pointer) -> Value:
    """Return the address of the user workspace, which follows the system workspace."""
    user_address = emit_context.get_core_state().launch.workspace
    derived = global_provenance.restore_tag(workspace.address + SYSTEM_WORKSPACE_BYTES)
    return ir.select(user_address != 0, global_provenance.tag_by_address(user_address), derived)


@instruction(Overload("uint64_t op::tag_global_address(uint64_t address)"), attributes=presets.SYSTEM_INTERNAL)
def tag_global_address(address: Value) -> Value:
    """Return a pointer argument of a program's launch, with the tag of its allocation."""
    return global_provenance.tag_by_address(address)


@instruction(Overload("uint64_t get_para_base()"), attributes=presets.COPY_STATE)
def get_parameter_block() -> Value:
    """Return the address of the launch arguments, which may outnumber the kernel's parameters."""
    address: Value = emit_context.get_core_state().launch.parameters
    with ir.if_unlikely(address == 0):
        emit_context.abort_as_unsupported(
            "get_para_base, except in a launch from Python whose arguments are all pointers"
        )
    return address

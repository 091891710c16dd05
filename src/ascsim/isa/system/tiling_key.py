"""The check that a tiling key selects one of the kernel's branches."""

from typing import TYPE_CHECKING

from ascsim import ir
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.kernel_abi import TilingBranch

if TYPE_CHECKING:
    from ascsim.state.core_instance import CoreInstance

_MAX_LISTED_KEYS = 40


def _raise_unknown_key(core: CoreInstance, key: int, branch: int) -> None:
    keys = set()
    while branch:
        keys.add(TilingBranch.from_address(branch).key)
        branch = TilingBranch.from_address(branch).next
    key_list = ", ".join(map(str, sorted(keys)[:_MAX_LISTED_KEYS])) + ", ..." * (len(keys) > _MAX_LISTED_KEYS)
    message = f"tiling key {key} matches no TILING_KEY_IS branch; the kernel has branches for {key_list}"
    raise Fault(
        FindingCode.BAD_ARGUMENT, message, help="choose one with `tiling_key=` of ascsim.load, or -DTILING_KEY_VAR="
    )


@instruction(Overload("op::require_branch(uint64_t key, host<void> branches)"), attributes=presets.SYSTEM_INTERNAL)
def require_branch(key: ir.Value, branches: Pointer) -> None:
    """Abort unless `key` is in `branches`. The vendor's build has a binary only for keys that the source tests."""
    first = ir.load(ir.u64, branches.address)
    branch = ir.LocalVariable(first)
    with ir.while_loop(lambda: TilingBranch[ir.Value].view_at(branch.value).key != key):
        branch.value = TilingBranch[ir.Value].view_at(branch.value).next
        with ir.if_unlikely(branch.value == 0):
            emit_context.emit_fatal_upcall(_raise_unknown_key, key, first)

"""The LLVM pipelines of the whole-VF compiler."""

from typing import Any

import llvmlite.binding as llvm

from ascsim.codegen.vf.errors import IneligibleError
from ascsim.ir import jit
from ascsim.ir.targets import get_host_target

_CLEANUP = ("sroa", "instruction_combine", "simplify_cfg")
# Inline everything, and promote to SSA values what no longer has its address taken.
INLINE = ("always_inliner", "global_dead_code_eliminate", "lower_invoke", *_CLEANUP, *_CLEANUP)
# The next stage moves instructions, which needs names in place of numbers.
NAME_VALUES = ("instruction_namer",)


def _parse_module(text: str) -> Any:
    try:
        return jit.parse_module(text, get_host_target())
    except RuntimeError as error:  # user code has a form that the text transformations do not handle
        raise IneligibleError(f"LLVM rejects its IR: {error}") from None


def run_passes(text: str, pass_names: tuple[str, ...]) -> str:
    """Return the module `text` after the passes `pass_names`."""
    with jit.llvm_lock:
        module = _parse_module(text)
        jit.run_passes(module, get_host_target(), pass_names)
        return str(module)


def optimize_fully(text: str) -> tuple[str, bytes]:
    """Return the module `text` after the standard pipeline, and its object file."""
    with jit.llvm_lock:
        machine, module = jit.get_target_machine(get_host_target()), _parse_module(text)
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
        options.slp_vectorization = False
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
        return str(module), bytes(machine.emit_object(module))

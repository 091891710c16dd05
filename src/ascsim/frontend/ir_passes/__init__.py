"""The passes over the unoptimized IR of a translation unit. docs/architecture.md says how to add one."""

from collections.abc import Callable

from ascsim.frontend.ir_passes import (
    array_bounds,
    bfloat16,
    copy_truncations,
    excluded_kernels,
    global_hooks,
    gm_pointers,
    host_overloads,
    line_flags,
    memory_accesses,
    pointer_punning,
    polling_loops,
    scalar_dependencies,
    thread_accesses,
    ub_pointers,
    undefined_results,
    vector_functions,
    warp_positions,
)
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.module import Module

PASSES: tuple[Callable[[TranslationUnit], None], ...] = (
    host_overloads.redirect_host_calls,
    # It analyzes the loads and calls of the source, so it precedes the passes that insert others.
    polling_loops.mark_polling_reads,
    scalar_dependencies.mark_completed_reads,
    array_bounds.check_subscripts,
    ub_pointers.reject_unallocated_variables,
    pointer_punning.reject_integer_reads,
    gm_pointers.hide_tags,
    ub_pointers.lower_pointer_operations,
    memory_accesses.instrument_accesses,
    undefined_results.track_undefined_results,
    thread_accesses.specialize_thread_code,
    warp_positions.number_collectives,
    global_hooks.specialize_hooks,
    bfloat16.round_explicitly,
)


def run_passes(
    ir_text: bytes, records_lines: bool = False, *, compiles_vfs: bool = True, warnings: list[str] | None = None
) -> bytes:
    """Return `ir_text` after all passes, and extend `warnings`. Raises `BuildError` for an unsupported form."""
    unit = TranslationUnit(Module(ir_text.decode("latin-1")))
    # It edits the text of the functions, so it precedes everything that parses them.
    copy_truncations.instrument_truncations(unit)
    if warnings is not None:
        warnings += excluded_kernels.format_warnings(unit)
    for run_pass in PASSES:
        run_pass(unit)
    if records_lines:
        line_flags.insert_line_flags(unit)
    elif compiles_vfs:  # It copies the code as the other passes leave it.
        vector_functions.embed_vector_functions(unit)
    return unit.module.emit().encode("latin-1")

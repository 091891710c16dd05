"""Runs the token passes, which turn preprocessed Ascend C into C++ and preserve line numbers."""

from ascsim.frontend.build_options import BuildOptions
from ascsim.frontend.lexer.declaration_index import index_declarations
from ascsim.frontend.lexer.token_buffer import TokenBuffer
from ascsim.frontend.passes import (
    buffer_names,
    casts,
    debug_line_anchors,
    device_functions,
    dialect,
    entry_points,
    launch_syntax,
    loop_indices,
    simt_functions,
    tiling_macros,
    ub_arrays,
    unsupported_bodies,
)
from ascsim.frontend.passes.template_selection import TemplateSelections
from ascsim.frontend.source_dialect import SourceDialect


def rewrite_source(text: bytes, options: BuildOptions, source_dialect: SourceDialect | None = None) -> bytes:
    """Rewrite syntax only; frontend/ir_passes does what depends on types."""
    source_dialect = source_dialect or SourceDialect()
    tokens = TokenBuffer(text)
    declarations = index_declarations(tokens)
    selections = TemplateSelections(tokens, declarations)
    selections.declare_kernel_types()
    if options.types_only:
        entry_points.remove_kernel_bodies(tokens, declarations)
    tiling_macros.select_registered_struct(tokens, selections.find_tiling_structs)
    unsupported_bodies.replace_unsupported_code(tokens, declarations)
    tiling_macros.resolve_branches(tokens)
    dialect.cast_string_literals(tokens)
    dialect.remove_unused_template_packs(tokens)
    if source_dialect.generic_ub:
        casts.map_ub_addresses(tokens)
    if source_dialect.float16_casts:
        casts.widen_float16_operands(tokens)
    casts.convert_bit_cast_pointers(tokens)
    device_functions.unqualify_host_parameters(tokens, declarations)
    simt_functions.insert_thread_entries(tokens, declarations, in_kernels=options.enable_simt)
    ub_arrays.allocate_ub_arrays(tokens, declarations, traced=options.traced)
    launch_syntax.rewrite_launches(tokens)
    loop_indices.pass_loop_indices(tokens)
    entry_points.insert_vf_scopes(tokens, declarations)
    entry_points.declare_kernel_types(tokens)
    if options.traced:
        buffer_names.pass_buffer_names(tokens, declarations)
    entry_points.set_cxx_linkage_on_libc_names(tokens, declarations)
    if options.debug:
        debug_line_anchors.insert_breakpoint_anchors(tokens, declarations)
    if source_dialect.host_overloads:
        device_functions.separate_overloads(tokens, declarations)
    device_functions.annotate_definitions(tokens, declarations)
    tail = entry_points.generate_launch_functions(tokens, declarations)
    if options.registers_entry_points:
        tail += entry_points.generate_entry_registrations(tokens, declarations)
    return tokens.render(tail)

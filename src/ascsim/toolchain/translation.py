"""Translates preprocessed Ascend C to LLVM IR, and retries with the relaxations that some sources need."""

import contextlib
import re
from collections.abc import Callable, Sequence

from ascsim.frontend.build_errors import UNUSED_TEMPLATE_SUFFIX, BuildError, create_compile_error
from ascsim.frontend.build_options import BuildOptions
from ascsim.frontend.ir_passes.copy_truncations import SANITIZER_FLAGS
from ascsim.frontend.passes.simt_functions import has_simt_code
from ascsim.frontend.pipeline import rewrite_source
from ascsim.frontend.source_dialect import SourceDialect
from ascsim.support.cache import compute_digest, get_or_create_entry
from ascsim.toolchain import clang, header_cache
lazy from ascsim.frontend.headers import toolkit_names

_UNMATCHED_CALL = re.compile(r"^(.*): error: no matching function for call to '(\w+)'$", re.MULTILINE)
_DEDUCED_TYPES = re.compile(
    r"^(.*): error: call to .*\n(?:(?!.*: error: ).*\n)*?.*\[with AscsimArguments = <(.*)>\]", re.MULTILINE
)


def translate_to_ir(
    text: bytes, prelude: header_cache.Prelude, options: BuildOptions, flags: Sequence[str]
) -> clang.ClangOutput:
    """Return the IR of `text`. Only clang's errors show which dialect it needs. Raises `BuildError`."""
    dialect = SourceDialect(has_simt=options.enable_simt or has_simt_code(text))
    errors: list[BuildError] = []
    while True:
        source = rewrite_source(text, options, dialect)
        try:
            return _emit_ir(source, prelude, dialect, flags)
        except BuildError as error:
            errors.append(error)
        if not (relaxed := dialect.find_relaxation(errors[-1].log, text)):
            break
        dialect = relaxed
    # The pinned clang rejects more than the vendor's does in a template that is never instantiated.
    if b"template" in text and ": note: in instantiation of " not in errors[-1].log:
        with contextlib.suppress(BuildError):
            output = _emit_ir(source, prelude, dialect, [*flags, "-fdelayed-template-parsing"])
            warnings = re.sub(r": error: (.*)", rf": warning: \1{UNUSED_TEMPLATE_SUFFIX}", errors[-1].log)
            return clang.ClangOutput(output.data, warnings + output.diagnostics)
    raise _add_argument_types(errors[-1], lambda extra: _emit_ir(source, prelude, dialect, flags, extra))


def _add_argument_types(error: BuildError, compile_with: Callable[[str], object]) -> BuildError:
    """Add the argument types of each call that matches no overload. clang prints them for a deleted catch-all."""
    if not (names := sorted({name for _, name in _UNMATCHED_CALL.findall(error.log)})):
        return error
    catch_alls = "".join(
        f"template <class... AscsimArguments> void {name}(AscsimArguments&&...) = delete;" for name in names
    )
    try:
        compile_with(f"{catch_alls} namespace AscendC {{ {catch_alls} namespace Reg {{ {catch_alls} }} }}")
    except BuildError as probe:
        types_by_location = dict(reversed(_DEDUCED_TYPES.findall(probe.log)))

        def add_note(match: re.Match[str]) -> str:
            types = types_by_location.get(match[1])
            return f"{match[0]}\n{match[1]}: note: the arguments are ({types.replace(' &', '')})" if types else match[0]

        return BuildError(str(create_compile_error(_UNMATCHED_CALL.sub(add_note, error.log))), error.log)
    return error


def _emit_ir(
    source: bytes, prelude: header_cache.Prelude, dialect: SourceDialect, flags: Sequence[str], declarations: str = ""
) -> clang.ClangOutput:
    if dialect.prelude_flags:
        prelude = header_cache.precompile_prelude([*prelude.flags, *dialect.prelude_flags], prelude.has_host_headers)
    # The rewriter's output uses the prelude's macros, so it is preprocessed once more.
    headers = [header_cache.STATIC_INCLUDE_DIRECTORY / "ascsim" / "resolved_markers.h"]
    if dialect.has_simt:
        static_directory = header_cache.STATIC_INCLUDE_DIRECTORY
        headers.append(static_directory / "ascsim" / "simt.h")
        flags = [*flags, f"-I{static_directory}", f"-I{header_cache.get_generated_include_directory()}"]
    if dialect.toolkit_names or declarations:
        text = toolkit_names.format_declarations(dialect.toolkit_names) + declarations
        entry = get_or_create_entry(
            "headers-on-demand", compute_digest(text), lambda path: (path / "names.h").write_text(text), keep=500
        )
        headers.append(entry / "names.h")
    includes = (argument for header in headers for argument in ("-include", header))
    limit = "-ferror-limit=200"  # a retry resolves only the errors that clang has reported
    return clang.emit_ir(
        source, *prelude.flags, *SANITIZER_FLAGS, *flags, limit, "-include-pch", prelude.precompiled, *includes
    )

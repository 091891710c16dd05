"""Links objects, the routines that they reference and the runtime library into a shared object."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
lazy import tempfile

from ascsim.frontend.build_errors import BuildError, create_link_error, format_diagnostic
from ascsim.frontend.build_options import BuildOptions
from ascsim.isa.spec.mangling import RoutineGenerationError, is_routine
from ascsim.runtime import native_library
from ascsim.state.codegen_options import CodegenOptions
from ascsim.support.cache import compute_digest, get_abi_fingerprint, get_or_create_entry
from ascsim.support.symbolizer import SourceLocation, symbolize_offsets
from ascsim.toolchain.clang import build_support_object
from ascsim.toolchain.compiler import Compiler, run_tool
lazy from ascsim.codegen.routines import get_prewarm_symbols, get_routine_objects


def link_library(compiler: Compiler, inputs: Sequence[str | Path], output: Path, options: BuildOptions) -> None:
    """Link the shared object `output`. `inputs` are objects, archives, libraries and flags, in link order."""
    runtime = native_library.build_native_library()
    routines = [*_get_routine_objects(compiler, inputs, options), build_support_object()]
    search = ("-Xlinker", "-rpath", "-Xlinker", runtime.parent)
    compiler.run(
        *_get_link_flags(compiler), *inputs, *routines, runtime, *search, "-o", output, error=create_link_error
    )


def list_symbols(
    inputs: Sequence[str | Path], selection_flag: str, suffixes: tuple[str, ...] = (".o", ".a")
) -> set[str]:
    """Return the symbols that `nm selection_flag` lists for the `inputs` that have one of `suffixes`."""
    files = [Path(item).absolute() for item in inputs if str(item).endswith(suffixes) and not str(item).startswith("-")]
    command = ["nm", selection_flag, "--portability", "--plugin="]  # loading its plugins takes longer than a link
    return set(os.fsdecode(run_tool([*command, *files])).split()) if files else set()


def _get_link_flags(compiler: Compiler) -> list[str]:
    # Without -Bsymbolic, a libc function would interpose a user function of the same name. gold is twice as fast.
    linker_flags = compiler.filter_supported_flags("-fuse-ld=gold")
    return ["-shared", "-pthread", "-Wl,--wrap=exit,-Bsymbolic,-z,noexecstack", *linker_flags]


def prewarm_routine_cache(options: BuildOptions) -> None:
    """Generate the most common routines if the cache is empty. This can run in parallel with the compiler."""

    def generate_common_routines(_: Path) -> None:
        get_routine_objects(get_prewarm_symbols(), _get_variant(options))

    get_or_create_entry(
        "prepared", compute_digest(get_abi_fingerprint(), _get_variant(options)), generate_common_routines, keep=16
    )


def _get_variant(options: BuildOptions) -> CodegenOptions:
    return CodegenOptions(options.checked, options.traced)


def _get_routine_objects(compiler: Compiler, inputs: Sequence[str | Path], options: BuildOptions) -> list[Path]:
    """Return the routine objects for `inputs`. Each set is cached, so most builds do not import the code generator."""
    routines = sorted(filter(is_routine, list_symbols(inputs, "--undefined-only")))

    def symlink_routines(directory: Path) -> None:
        for path in get_routine_objects(routines, _get_variant(options)):
            (directory / path.name).symlink_to(os.path.relpath(path, directory))

    try:
        directory = get_or_create_entry(
            "selections",
            compute_digest(get_abi_fingerprint(), _get_variant(options), routines),
            symlink_routines,
            keep=1000,
        )
    except RoutineGenerationError as error:
        location = _find_first_call(compiler, inputs, routines, error.symbol)
        message = format_diagnostic(location, error.message) if location else f"error: {error.message}"
        raise BuildError(message) from None
    return sorted(directory.glob("*.o"))


def _find_first_call(
    compiler: Compiler, inputs: Sequence[str | Path], routines: list[str], symbol: str
) -> SourceLocation | None:
    """Return the user's line that calls `symbol`, from the relocations of a link with stub routines."""
    with tempfile.TemporaryDirectory() as directory:
        stub_library = Path(directory, "stubs.so")
        stubs = "".join(f".globl {name}\n{name}: nop\n" for name in routines).encode()
        arguments = ("-shared", "-Wl,--emit-relocs,-z,undefs", "-x", "assembler", "-", "-o", stub_library)
        compiler.run(*inputs, *arguments, stdin=stubs, error=create_link_error)
        relocations = os.fsdecode(run_tool(["readelf", "--relocs", "--wide", stub_library]))
        calls = re.findall(rf"^(\w+) .* {re.escape(symbol)} ", relocations, re.MULTILINE)
        chains = symbolize_offsets(bytes(stub_library), [int(offset, 16) for offset in calls]) if calls else []
    return next((chain[0] for chain in chains if chain), None)

"""Builds Ascend C sources into a shared object that the runtime can load."""

import contextlib
import importlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ascsim.frontend.build_errors import BuildError
from ascsim.frontend.build_options import BuildOptions
from ascsim.frontend.lexer.line_markers import iterate_files
from ascsim.runtime import native_library
from ascsim.support.cache import compute_digest, get_abi_fingerprint, get_or_create_entry
from ascsim.support.files import check_outputs_distinct
from ascsim.toolchain import header_cache
from ascsim.toolchain.compiler import find_compiler
from ascsim.toolchain.linker import link_library, prewarm_routine_cache
from ascsim.toolchain.object_compiler import compile_object, preprocess_source

__all__ = ["BuildError", "BuildOptions", "BuildResult", "build_library", "prewarm_caches"]


@dataclass(frozen=True)
class BuildResult:
    # The shared object. Each distinct build has its own path, so a process can load several.
    library: Path
    # The first source, preprocessed.
    preprocessed_text: bytes


@contextlib.contextmanager
def prewarm_caches(options: BuildOptions) -> Iterator[None]:
    """Do the work that is independent of the sources, in parallel with the body of the `with` statement."""

    def generate_code() -> None:
        header_cache.get_generated_include_directory()  # first, because preprocessing blocks on it
        importlib.import_module("ascsim.runtime.execution.launch")
        prewarm_routine_cache(options)

    with ThreadPoolExecutor(2) as pool:
        futures = pool.submit(native_library.build_native_library), pool.submit(generate_code)
        yield
    for future in futures:
        future.result()


def build_library(sources: Sequence[str | Path], options: BuildOptions, outputs: Sequence[Path] = ()) -> BuildResult:
    """Build `sources`, or return the cached build. Raises `BuildError`.

    Raises `OverwriteError` if one of `outputs`, which the caller will write, is a source or an included file.
    """
    check_outputs_distinct(outputs, sources)
    compiler = find_compiler()

    def compile_source(index: int) -> tuple[Path, bytes]:
        unit_options = replace(options, appended_source="") if index else options
        unit = preprocess_source(compiler, Path(sources[index]), unit_options)
        check_outputs_distinct(outputs, iterate_files(unit.text))
        return compile_object(unit, unit_options), unit.text

    with prewarm_caches(options), ThreadPoolExecutor(os.cpu_count()) as pool:
        objects, texts = zip(*pool.map(compile_source, range(len(sources))), strict=True)

    def link_program(output_directory: Path) -> None:
        link_library(compiler, [*objects, "-Wl,-z,defs", *options.flags], output_directory / "program.so", options)

    runtime = native_library.build_native_library()
    key = compute_digest(objects, runtime, get_abi_fingerprint(), options.checked, options.traced)
    return BuildResult(get_or_create_entry("programs", key, link_program, keep=1000) / "program.so", texts[0])

"""Runs clang on an operator's host code, as plain C++17 with no instrumentation, and caches the results."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ascsim.support.cache import PACKAGE_DIRECTORY, compute_digest, get_or_create_entry, hash_package_sources
from ascsim.toolchain import clang
from ascsim.toolchain.compiler import find_compiler
lazy from ascsim.operators.tiling.headers import write_headers

TILING_PACKAGE = PACKAGE_DIRECTORY / "operators" / "tiling"
INPUTS_FILE = "inputs.json"
MAX_CACHED_OBJECTS = 4096
_FLAGS = (
    *("-std=c++17", "-O0", "-gline-tables-only", "-gdwarf-4", "-fno-pie", "-fno-caret-diagnostics"),
    # Host code is written for g++, which accepts what clang's default errors reject.
    *("-Wno-everything", "-fno-strict-return", "-fbracket-depth=1024", "-ftemplate-depth=2048"),
    *("-ffp-contract=off", "-fsigned-char", "-fwrapv", "-ffunction-sections", "-fdata-sections"),
)


def run_host_clang(*arguments: str | Path, check: bool = True) -> clang.ClangOutput:
    """Run clang with the system's C++ library. With `check`, raise `BuildError` if it fails."""
    return clang.run_clang(*_FLAGS, *clang.get_search_flags(find_compiler()), *arguments, check=check)


@functools.cache
def _get_toolchain_key() -> str:
    # The generated headers also take tables from the front end and from the instruction set.
    sources = hash_package_sources("operators/tiling", "frontend/headers", "isa/advanced/common", "toolchain")
    return compute_digest(sources, clang.get_identity(), find_compiler().identity)


def _get_stamps(files: Iterable[Path | str]) -> dict[str, list[int]]:
    """Return what identifies the version of each file; a missing file has an empty list."""
    stamps: dict[str, list[int]] = {}
    for file in map(str, files):
        stamps[file] = []
        with contextlib.suppress(OSError):
            status = os.stat(file)  # noqa: PTH116
            stamps[file] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return stamps


def build_cached(kind: str, key: tuple[object, ...], build: Callable[[Path], Iterable[Path]], keep: int) -> Path:
    """Return the entry that `build` fills. It returns the files that it read, and runs again when one changes."""

    def fill(entry: Path) -> None:
        (entry / INPUTS_FILE).write_text(json.dumps(_get_stamps(build(entry))))

    # The input files are known only after a build, so an outdated entry supplies those for the next key.
    stamps: dict[str, list[int]] = {}
    while True:
        key = (compute_digest(_get_toolchain_key(), key, stamps),)
        entry = get_or_create_entry(kind, str(key[0]), fill, keep)
        recorded = json.loads((entry / INPUTS_FILE).read_bytes())
        if (stamps := _get_stamps(recorded)) == recorded:
            return entry


def read_dependencies(file: Path) -> list[Path]:
    """Return the prerequisites in a Make rule."""
    text = os.fsdecode(file.read_bytes()).replace("\\\n", " ").partition(": ")[2] if file.exists() else ""
    return [Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in re.findall(r"(?:\\ |\S)+", text)]


def _get_header_directory() -> Path:
    return get_or_create_entry("host-headers", _get_toolchain_key(), lambda entry: write_headers(entry), 8)


def get_include_flags(directories: Sequence[Path]) -> list[str]:
    # ascsim's headers come first, in case a directory holds the vendor's.
    flags = [f"-I{directory}" for directory in (TILING_PACKAGE / "include", _get_header_directory())]
    return [*flags, "-include-pch", str(_get_precompiled_header(flags)), *(f"-I{each}" for each in directories)]


def _get_precompiled_header(include_flags: Sequence[str]) -> Path:
    def precompile(entry: Path) -> Iterable[Path]:
        flags = ("-xc++-header", "-fpch-instantiate-templates", "-MD", "-MF", entry / "dependencies")
        run_host_clang(
            *include_flags, *flags, TILING_PACKAGE / "include/ascsim_host/prelude.h", "-o", entry / "prelude"
        )
        return read_dependencies(entry / "dependencies")

    return build_cached("host-preludes", (), precompile, 8) / "prelude"

"""The include directories of the static and the generated headers, and the precompiled prelude."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascsim.frontend.lexer.line_markers import iterate_files
from ascsim.support.cache import (
    PACKAGE_DIRECTORY,
    ROUTINE_PACKAGES,
    compute_digest,
    get_or_create_entry,
    hash_package_sources,
)
from ascsim.toolchain import clang
lazy from ascsim.frontend import address_spaces
lazy from ascsim.frontend.headers import function_generator, include_stubs, operator_macros, simt_generator
lazy from ascsim.frontend.passes import unsupported_names
lazy from ascsim.operators.tiling.library import declarations as tiling_library
lazy from ascsim.state.layout import kernel_abi

STATIC_INCLUDE_DIRECTORY = PACKAGE_DIRECTORY / "frontend" / "include"

# Parsing these takes far longer than compiling a small program does.
HOST_HEADERS = ("algorithm", "fstream", "iomanip", "iostream", "iterator", "sstream", "string", "vector")

END_OF_PRELUDE = "namespace ascsim_end_of_prelude {}"
_MACRO_DIRECTIVE = re.compile(rb"^(#(?:define|undef) (\w+).*\n)", re.MULTILINE)


@dataclass(frozen=True)
class Prelude:
    """The header that precedes every source file, its precompiled form, and the flags that this requires."""

    header: Path
    precompiled: Path
    flags: Sequence[str]
    has_host_headers: bool


def get_generated_include_directory() -> Path:
    """Return the directory of the generated headers. Its name is a content hash, so unrelated edits preserve it."""
    sources = hash_package_sources(*ROUTINE_PACKAGES, "frontend", "operators", "toolchain")
    listing = get_or_create_entry("listings", sources, _write_header_listing, keep=16)

    def write_headers(directory: Path) -> None:
        for name, text in json.loads((listing / "files.json").read_bytes()).items():
            path = directory / "include" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")

    return get_or_create_entry("headers", (listing / "digest").read_text(), write_headers, keep=16) / "include"


def create_stub_directories(names: Iterable[str]) -> list[Path]:
    """Return include directories that provide the toolkit's headers among the include `names`, if there are any."""
    stubs = {name: text for name in sorted(set(names)) if (text := include_stubs.find_stub_text(name)) is not None}
    if not stubs:
        return []
    # Deep enough for each name that starts with `..`.
    subdirectory = Path(*"_" * max(Path(name).parts.count("..") for name in stubs))

    def write_stubs(directory: Path) -> None:
        (directory / subdirectory).mkdir(exist_ok=True, parents=True)
        for name, text in stubs.items():
            (directory / subdirectory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / subdirectory / name).write_text(text)

    return [get_or_create_entry("headers-on-demand", compute_digest(stubs), write_stubs, keep=500) / subdirectory]


def precompile_prelude(flags: Sequence[str], host: bool) -> Prelude:
    includes = [*(HOST_HEADERS if host else ()), "ascsim/kernel.h"]
    include_flags = _get_include_flags()

    def precompile(directory: Path) -> None:
        header = directory / "prelude.h"
        header.write_text("".join(f"#include <{name}>\n" for name in includes))
        # The cache key covers the content, so a changed timestamp must not invalidate the precompiled header.
        pch_flags = ["-Xclang", "-fno-pch-timestamp", "-fpch-instantiate-templates"]
        clang.run_clang(*flags, *pch_flags, *include_flags, "-x", "c++-header", header, "-o", f"{header}.pch")

    directory = get_or_create_entry(
        "preludes", compute_digest(clang.get_identity(), flags, include_flags, includes), precompile, keep=12
    )
    return Prelude(directory / "prelude.h", directory / "prelude.h.pch", flags, host)


def get_prelude_macro_flags(prelude: Prelude) -> list[str | Path]:
    """Return the flags that put the preprocessor in its state after `prelude`, without reading the declarations."""

    def extract_macros(directory: Path) -> None:
        own_directories = (STATIC_INCLUDE_DIRECTORY / "ascsim", get_generated_include_directory() / "ascsim")
        text = clang.run_clang(*prelude.flags, *_get_include_flags(), "-E", "-dD", "-xc++", prelude.header).data
        last_directives = {name: directive for directive, name in _MACRO_DIRECTIVE.findall(text)}
        # A system header may redefine the built-in macros.
        lines = [b"#pragma clang system_header\n", *last_directives.values(), END_OF_PRELUDE.encode(), b"\n"]
        (directory / "macros.h").write_bytes(b"".join(lines))
        # The macros include the guards of the system headers. ascsim's have `#pragma once`, so empty files hide them.
        (directory / "ascsim").mkdir()
        for file in map(Path, iterate_files(text)):
            if file.parent in own_directories:
                (directory / "ascsim" / file.name).touch()

    entry = get_or_create_entry("prelude-macros", prelude.header.parent.name, extract_macros, keep=12)
    return [f"-I{entry}", "-include", entry / "macros.h"]


def _get_include_flags() -> list[str]:
    return [f"-I{STATIC_INCLUDE_DIRECTORY}", f"-I{get_generated_include_directory()}"]


def _write_header_listing(directory: Path) -> None:
    files = dict.fromkeys(include_stubs.STUB_NAMES, "") | include_stubs.HOST_STUBS | include_stubs.ASSERT_STUBS
    files |= function_generator.generate_headers() | unsupported_names.generate_headers()
    files |= simt_generator.generate_headers()
    files["ascsim/generated_address_spaces.h"] = address_spaces.generate_header()
    files["ascsim/generated_layout.h"] = kernel_abi.generate_header()
    files[include_stubs.TILING_LIBRARY_HEADER] = tiling_library.format_program_header()
    files |= operator_macros.generate_headers() | include_stubs.OPT_IN_STUBS
    static_headers = sorted((str(path), path.read_bytes()) for path in STATIC_INCLUDE_DIRECTORY.rglob("*.h"))
    (directory / "files.json").write_text(json.dumps(files))
    (directory / "digest").write_text(compute_digest(files, static_headers))

"""Compiles one source file to an object: preprocessing, translation to IR, IR passes and code generation."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ascsim.frontend.build_errors import BuildError, format_warnings
from ascsim.frontend.build_options import BuildOptions
from ascsim.frontend.headers.operator_macros import add_implied_defines, select_type_constants_header
from ascsim.operators import include_staging
from ascsim.operators.repository_layout import expand_opbase_directories
from ascsim.support.cache import compute_digest, get_or_create_entry, hash_package_sources
from ascsim.toolchain import clang, header_cache
from ascsim.toolchain.compiler import INCLUDE_PATH_VARIABLES, Compiler
from ascsim.toolchain.tiling_declarations import generate_tiling_declarations
lazy from ascsim.frontend.ir_passes import run_passes
lazy from ascsim.toolchain.translation import translate_to_ir

MAX_SOURCE_BYTES = 16 << 20

_HOST_HEADER_INCLUDE = re.compile(rb'#\s*include\s*(<(iostream|fstream|sstream|vector|string)>|"acl/acl\.h")')
_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?")
_SIMT_FLAGS = ("-DASCSIM_PURE_SIMT", "-DASCSIM_GENERIC_UB")
# These configure the standard library, so they must be set before it is read.
_LIBRARY_MACRO = re.compile(r"_(GLIBCXX|LIBCPP|FILE_OFFSET)_")


@dataclass(frozen=True)
class PreprocessedSource:
    """A preprocessed source file. Every build preprocesses, which detects changes to included headers."""

    text: bytes
    prelude: header_cache.Prelude


def preprocess_source(
    compiler: Compiler, source: Path, options: BuildOptions, *preprocessor_flags: str
) -> PreprocessedSource:
    """Preprocess `source`. `preprocessor_flags` apply to this step only, such as those for a dependency file."""
    content = _read_source(source)
    defines = add_implied_defines({name: _format_macro_body(name, value) for name, value in options.defines.items()})
    library_defines = [f"-D{name}={body}" for name, body in defines.items() if _LIBRARY_MACRO.match(name)]
    flags = [*clang.get_front_end_flags(compiler, options.debug), *library_defines, *options.flags]
    flags += _SIMT_FLAGS if options.enable_simt else ()
    prelude = header_cache.precompile_prelude(flags, host=bool(_HOST_HEADER_INCLUDE.search(content)))

    # The user's macros follow the prelude, which a definition such as -D T=half would break.
    start = f'#include "{select_type_constants_header(content, defines)}"\n#line 1 "<command line>"\n'
    lines = os.fsencode(start + "".join(f"#define {n} {body}\n" for n, body in defines.items()))
    macros = get_or_create_entry(
        "macros", compute_digest(lines), lambda directory: (directory / "macros.h").write_bytes(lines), keep=2000
    )
    forced = [macros / "macros.h", *map(Path, options.forced_includes), source.absolute()]
    arguments = [
        *flags,
        *header_cache.get_prelude_macro_flags(prelude),
        *_get_include_flags(source.absolute(), options),
        # clang's driver would swap a header for its precompiled form, which -E cannot read.
        *(argument for path in forced for argument in ("-Xclang", "-include", "-Xclang", path)),
        *("-x", "c++", "-"),
    ]
    output = _run_preprocessor(arguments, preprocessor_flags, f'#line 1 "<instantiate>"\n{options.appended_source}\n')
    sys.stderr.write(format_warnings(output.diagnostics))
    text = output.data.split(header_cache.END_OF_PRELUDE.encode(), maxsplit=1)[-1]
    return PreprocessedSource(
        generate_tiling_declarations(source.absolute(), text, list(map(Path, options.include_dirs))) + text,
        prelude,
    )


def compile_object(unit: PreprocessedSource, options: BuildOptions) -> Path:
    """Return the object file of `unit`, and print its warnings, also if it is cached."""

    def compile_unit(directory: Path) -> None:
        output = translate_to_ir(unit.text, unit.prelude, options, ["-g2"] if options.types_only else [])
        compiles_vfs = not (options.traced or options.debug or options.types_only)
        warnings = [output.diagnostics]
        clang.compile_ir(
            run_passes(output.data, options.records_lines, compiles_vfs=compiles_vfs, warnings=warnings),
            directory / "unit.o",
            options.debug,
        )
        (directory / "diagnostics").write_bytes(b"" if options.types_only else os.fsencode("".join(warnings)))

    key = compute_digest(
        unit.text,
        unit.prelude.header,
        options.registers_entry_points,
        options.types_only,
        options.traced,
        options.records_lines,
        hash_package_sources("support/llvm", "state/layout", "target", "frontend", "operators", "toolchain"),
    )
    entry = get_or_create_entry("objects", key, compile_unit, keep=2000)
    sys.stderr.write(format_warnings(os.fsdecode((entry / "diagnostics").read_bytes())))
    return entry / "unit.o"


def _run_preprocessor(arguments: Sequence[str | Path], output_flags: Sequence[str], text: str) -> clang.ClangOutput:
    """Preprocess `text`. If headers are missing and some are the toolkit's, retry with stubs for those."""
    command = [*arguments, "-E", "-Wcomment", *output_flags]
    try:
        return clang.run_clang(*command, stdin=text.encode())
    except BuildError as error:
        if "' file not found" not in error.log:
            raise
        dependencies = os.fsdecode(clang.run_clang(*arguments, "-M", "-MG", stdin=text.encode(), check=False).data)
        # clang omits a file from that list if it can suggest another spelling.
        names = [*dependencies.split(), *re.findall(r"'([^'\n]*)' file not found", error.log)]
        if not (directories := header_cache.create_stub_directories(names)):
            raise
    return clang.run_clang(*command, *(f"-I{directory}" for directory in directories), stdin=text.encode())


def _get_include_flags(source: Path, options: BuildOptions) -> list[str]:
    """Return the -I flags. User directories precede the stub headers, unless they contain the vendor's headers."""
    variables = (os.environ.get(name, "") for name in INCLUDE_PATH_VARIABLES)
    inherited = [Path(path).absolute() for value in variables if value for path in value.split(os.pathsep)]
    directories = expand_opbase_directories([Path(directory).absolute() for directory in options.include_dirs])
    toolkit = [
        path for path in directories if any((path / name).exists() for name in ("kernel_operator.h", "acl/acl.h"))
    ]
    user_directories = [directory for directory in directories if directory not in toolkit]
    generated_directory = header_cache.get_generated_include_directory()
    staged = include_staging.get_staged_include_directories(source, user_directories, generated_directory)
    return [
        f"-I{directory}"
        for directory in [
            header_cache.STATIC_INCLUDE_DIRECTORY,
            *user_directories,
            generated_directory,
            *staged,
            *toolkit,
            *inherited,
        ]
    ]


def _format_macro_body(name: str, value: object) -> str:
    body = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
    if not _MACRO_NAME.fullmatch(name):
        raise BuildError(f"cannot define {name!r}: it is not a macro name")
    if "\n" in body or "\r" in body or body.rstrip().endswith("\\"):
        raise BuildError(f"cannot define {name}: its value {body!r} does not fit on one line")
    return body


def _read_source(source: Path) -> bytes:
    try:
        if source.stat().st_size > MAX_SOURCE_BYTES:
            raise BuildError(f"{source}: larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB for a source file")
        if not source.is_file():
            raise BuildError(f"{source}: not a file")
        content = source.read_bytes()
    except OSError as error:
        raise BuildError(f"{source}: {error.strerror}") from None
    if b"\0" in content:
        raise BuildError(f"{source}: contains NUL bytes, so it is binary or UTF-16; save it as UTF-8")
    return content

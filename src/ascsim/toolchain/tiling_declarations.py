"""Declares the host's BEGIN_TILING_DATA_DEF structs for a kernel, with the layouts that the compiler gives them."""

import functools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ascsim.frontend.build_errors import BuildError, create_compile_error
from ascsim.frontend.lexer import line_markers
from ascsim.operators.repository_layout import KERNEL_DIRECTORY, find_operator_directory
lazy from ascsim.operators.tiling.library import registry as library_registry
lazy from ascsim.operators.tiling.sources import find_host_sources
lazy from ascsim.operators.tiling.struct_files import find_struct_registrar, list_struct_files
lazy from ascsim.operators.tiling.structs import TilingStructs, parse_layout_dumps
lazy from ascsim.toolchain.host_compiler import (
    MAX_CACHED_OBJECTS,
    build_cached,
    get_include_flags,
    read_dependencies,
    run_host_clang,
)

_DEFAULT_REGISTRATION = re.compile(r'ascsim_register_tiling\(\s*""')
_FILE_MARKER = re.compile(rf"\n# 1 {line_markers.FILE_NAME_PATTERN}")


def generate_tiling_declarations(source: Path, preprocessed: bytes, include_directories: Sequence[Path]) -> bytes:
    """Return the text that precedes the kernel: the host's structs that it names and lacks, and their registrations."""
    text = preprocessed.decode("latin-1")
    names = (name for name in _FILE_MARKER.findall(text) if KERNEL_DIRECTORY in name)
    kernel_files = [source, *(Path(line_markers.decode_file_name(name)) for name in names)]
    operators = list(dict.fromkeys(filter(None, map(find_operator_directory, kernel_files))))
    loose_files = [file for each in (source.parent, *include_directories) for file in sorted(each.glob("*tiling*.h"))]

    if not (operators or loose_files):
        return b""

    def read_structs() -> TilingStructs:
        files, unincluded = list_struct_files(operators, loose_files)
        search_path = include_directories
        if files and operators:
            search_path = find_host_sources(operators[0], include_directories).include_directories
        _reject_conflicts({file: read_tiling_structs([file], search_path) for file in unincluded})
        return read_tiling_structs(files, search_path)

    host = read_structs()
    registrations: dict[int | None, str] = {}
    if "ascsim_registered_tiling" in text and not _DEFAULT_REGISTRATION.search(text):
        name = operators[0].name if operators else source.stem.removesuffix("_apt")
        # The directory of an operator may have any name.
        types = [type for type in host.registrations if not type.rpartition("_")[2].isdecimal()]
        if operators and None not in host.get_registrations(name) and (other := find_struct_registrar(operators[0])):
            operators.append(other)
            host = read_structs()
        registrations = host.get_registrations(name)
        if None not in registrations:
            registrations = host.get_registrations(types[0]) if len(types) == 1 else {}
    named = (name for name in (*host.structs, *host.errors) if re.search(rf"{name}\b", text))
    missing = [name for name in (*registrations.values(), *named) if not _is_defined(name, text)]
    lines = list(_format_definitions(host, missing, text, set()))
    for key, name in registrations.items():
        lines.append(f'ascsim_register_tiling("{"" if key is None else f"TILING_KEY_VAR == {key}ULL"}", {name});')
    return os.fsencode("".join(f"\n{line}" for line in lines))


def _format_definitions(host: TilingStructs, names: Iterable[str], kernel_text: str, done: set[str]) -> Iterator[str]:
    """Yield the definition of each struct, after those of the structs that it contains."""
    for name in names:
        if name in library_registry.TILING_STRUCTS:  # the prelude declares these
            continue
        if name in host.errors:
            raise create_compile_error(host.errors[name])
        if name in host.structs and name not in done:
            done.add(name)
            yield from _format_definitions(host, (field.type for field in host.structs[name].fields), kernel_text, done)
            yield host.structs[name].format_definition()
            if f"optiling::{name}" in kernel_text:
                yield f"namespace optiling {{ using ::{name}; }}"


def _is_defined(name: str, text: str) -> bool:
    prefixes = (text[max(match.start() - 80, 0) : match.start()] for match in re.finditer(rf"{name}\s*[:{{=]", text))
    return any(re.search(r"\b(struct|class|using)\s+(\w+\s*\(.*\)\s*)?\Z", prefix) for prefix in prefixes)


def _reject_conflicts(structs_by_file: dict[Path, TilingStructs]) -> None:
    """Raise `BuildError` if two files in one directory define a struct differently, as a header and its backup do."""
    first_files: dict[tuple[Path, str], Path] = {}
    for file, host in structs_by_file.items():
        for name, struct in host.structs.items():
            first = first_files.setdefault((file.parent, name), file)
            if structs_by_file[first].structs[name] != struct:
                raise BuildError(f"{first} and {file} define {name} differently, and no host source includes either")


def read_tiling_structs(files: Iterable[Path], include_directories: Sequence[Path]) -> TilingStructs:
    """Return the tiling structs that `files` define or register. Nothing is linked.

    A missing header counts as empty, and an error outside a struct's definition is ignored.
    """

    def dump_layouts(file: Path, entry: Path) -> Iterable[Path]:
        flags = ["-xc++", "-DASCSIM_TILING_LAYOUTS", "-ferror-limit=0", *get_include_flags(include_directories)]
        # A header may rely on its includer for the macros.
        flags += ["-include", "register/tilingdata_base.h", f"-idirafter{entry}/empty"]
        run_host_clang(*flags, "-M", "-MG", "-MF", entry / "dependencies", file, check=False)
        inputs = read_dependencies(entry / "dependencies")
        missing = [path for path in inputs if not path.is_absolute()]
        overlay = {"version": 0, "roots": [_map_to_empty_file(entry / "empty" / "a" / "b", path) for path in missing]}
        (entry / "overlay").write_text(json.dumps(overlay))
        options = ("-fdump-record-layouts-complete", "-fdump-record-layouts-canonical", "-skip-function-bodies")
        flags += [f"-idirafter{entry}/empty/a/b", "-ivfsoverlay", str(entry / "overlay"), "-fsyntax-only"]
        result = run_host_clang(*flags, *(f"-Xclang={option}" for option in options), file, check=False)
        (entry / "dump").write_text(json.dumps([os.fsdecode(result.data), result.diagnostics]))
        expected = (directory / path for path in missing for directory in (file.parent, *include_directories))
        return [file, *filter(Path.is_absolute, inputs), *expected]

    def read_dump(file: Path) -> tuple[str, str]:
        build = functools.partial(dump_layouts, file.resolve())
        entry = build_cached("host-layouts", (file.resolve(), include_directories), build, MAX_CACHED_OBJECTS)
        dump, diagnostics = json.loads((entry / "dump").read_bytes())
        return dump, diagnostics

    return parse_layout_dumps(map(read_dump, files))


def _map_to_empty_file(directory: Path, name: Path) -> dict[str, str]:
    return {"type": "file", "name": os.path.normpath(directory / name), "external-contents": os.devnull}

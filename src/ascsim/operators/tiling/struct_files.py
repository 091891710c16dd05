"""Selects the host files from which the compiler reads an operator's tiling structs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ascsim.operators.include_staging import find_first_file, read_quoted_includes
from ascsim.operators.repository_layout import HOST_DIRECTORY, iterate_parent_directories
from ascsim.operators.tiling.sources import HEADER_SUFFIXES, SOURCE_SUFFIXES, list_files

_MACRO_USE = re.compile(rb"BEGIN_TILING_DATA_DEF|REGISTER_TILING_DATA_CLASS")
_NAME_FOR_950 = re.compile(r"arch35|regbase|_apt\b|950|910_95")


def list_struct_files(operators: Sequence[Path], loose_files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Return the files that use the tiling macros, by priority, and those of them that no host source includes."""
    roots = list(iterate_parent_directories(operators[0])) if operators else []
    hosts = [operator / HOST_DIRECTORY for operator in operators]
    search_path = [*hosts, *roots, *(root / "common/inc" for root in roots)]
    files: list[Path] = []
    unincluded: list[Path] = []
    for host in hosts:
        included = _add_includes(list_files(host, SOURCE_SUFFIXES), search_path)
        others = [
            file for file in _add_includes(list_files(host, HEADER_SUFFIXES), search_path) if file not in included
        ]
        real_host = host.resolve()
        files += sorted(
            [*included, *others],
            key=lambda file: (not file.is_relative_to(real_host), not _is_named_for_950(file)),
        )
        unincluded += (file for file in others if not _NAME_FOR_950.search(file.name))
    files += _add_includes(filter(Path.is_file, loose_files), search_path)
    files = [file for file in dict.fromkeys(files) if _MACRO_USE.search(file.read_bytes())]
    return files, [file for file in unincluded if file in files]


def find_struct_registrar(operator: Path) -> Path | None:
    """Return the directory of another operator in the repository that registers a struct for `operator`."""
    type_pattern = "_?".join(map(re.escape, operator.name.replace("_", "")))
    registration = re.compile(rf"REGISTER_TILING_DATA_CLASS\s*\(\s*(?i:{type_pattern})\s*,")
    for root in iterate_parent_directories(operator):
        for host in sorted((*root.glob(f"*/{HOST_DIRECTORY}"), *root.glob(f"*/*/{HOST_DIRECTORY}"))):
            headers = list_files(host, HEADER_SUFFIXES) if host.parent != operator else []
            if any(registration.search(file.read_text("latin-1")) for file in headers):
                return host.parent
    return None


def _is_named_for_950(file: Path) -> bool:
    return bool(_NAME_FOR_950.search(f"{file.parent.name}/{file.name}"))


def _add_includes(files: Iterable[Path], search_path: Sequence[Path]) -> list[Path]:
    """Return `files`, followed by the files that they include, transitively."""
    closure = [file.resolve() for file in files]
    for file in closure:  # grows during iteration
        for name in read_quoted_includes(file):
            included = find_first_file(directory / name for directory in (file.parent, *search_path))
            if included and included not in closure:
                closure.append(included)
    return closure

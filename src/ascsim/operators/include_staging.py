"""Resolves includes that rely on the vendor's build, which copies each `<name>/op_kernel` to `<stage>/<name>`.

A cache directory reproduces that layout, with a forwarding header for each such include.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ascsim.operators.repository_layout import KERNEL_DIRECTORY, find_operator_directory, iterate_parent_directories
from ascsim.support.cache import compute_digest, get_or_create_entry

_INCLUDE = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*"([^"\n\0]+)"', re.MULTILINE)
# Patterns for the source of a staged directory, relative to a directory of the repository.
_ORIGIN_PATTERNS = (
    *(f"{{}}/{KERNEL_DIRECTORY}", f"*/{{}}/{KERNEL_DIRECTORY}", f"*/*/{{}}/{KERNEL_DIRECTORY}"),
    *("common/{}/kernel", "common/{}", "*/common/{}", "{}", "*/{}"),
)
# Code that a repository's operators share. It is staged as `common` or `inc`, and is also on the include path.
_SHARED_DIRECTORIES = tuple(
    f"common/{inner}"
    for inner in ("inc", "include", f"inc/{KERNEL_DIRECTORY}", f"include/{KERNEL_DIRECTORY}", KERNEL_DIRECTORY, "")
)


def get_staged_include_directories(
    source: Path, user_directories: Sequence[Path], generated_directory: Path
) -> list[Path]:
    """Return the directories to search last, so that the includes of `source` resolve as they do when staged.

    A header in `generated_directory`, which has ascsim's generated headers, is never staged.
    """
    # A test outside the operator may include its kernel.
    kernels = (
        find_first_file(directory / name for directory in (source.parent, *user_directories))
        for name in read_quoted_includes(source)
    )
    operator = find_operator_directory(source) or next(
        filter(None, map(find_operator_directory, filter(None, kernels))), None
    )
    roots = list(iterate_parent_directories(operator or source.parent))
    shared = [
        root / subdirectory
        for root in roots
        for subdirectory in _SHARED_DIRECTORIES
        if operator and (root / subdirectory).is_dir()
    ]
    directories = [operator / KERNEL_DIRECTORY, *shared] if operator else []
    staged = _find_staged_includes(source, [*user_directories, *directories], roots, generated_directory)
    if not staged:
        return directories

    depth = max(Path(name).parts.count("..") for name in staged)

    def write_forwarding_headers(stage: Path) -> None:
        stage.joinpath(*"_" * depth).mkdir(parents=True, exist_ok=True)
        for name, origin in staged.items():
            header = stage / _get_staged_path(name)
            header.parent.mkdir(parents=True, exist_ok=True)
            header.write_bytes(b'#include "%b"\n' % bytes(origin))

    stage = get_or_create_entry("stages", compute_digest(sorted(staged.items())), write_forwarding_headers, keep=500)
    return [*directories, *(stage.joinpath(*"_" * level) for level in range(depth + 1))]


def read_quoted_includes(file: Path) -> list[str]:
    """Return the quoted includes of `file`, ignoring preprocessor conditions."""
    try:
        return [os.path.normpath(os.fsdecode(name)) for name in _INCLUDE.findall(file.read_bytes())]
    except OSError:
        return []  # the compiler reports the error if it needs the file


def _find_staged_includes(
    source: Path, directories: Sequence[Path], roots: Sequence[Path], generated_directory: Path
) -> dict[str, Path]:
    staged: dict[str, Path] = {}
    seen, pending = {source}, [source]
    while pending:
        file = pending.pop()
        for name in read_quoted_includes(file):
            resolved = find_first_file(directory / name for directory in (file.parent, *directories)) or staged.get(
                name
            )
            # The stage's root is on the include path too.
            if not resolved and (
                name.startswith("../") or (find_operator_directory(file) and _may_be_staged(name, generated_directory))
            ):
                resolved = find_first_file(_iterate_origins(_get_staged_path(name), directories, roots))
                staged |= {name: resolved} if resolved else {}
            # A library such as atvoss is large, and includes nothing that is staged.
            if resolved and resolved not in seen and "atvoss" not in resolved.parts:
                seen.add(resolved)
                pending.append(resolved)
    return staged


def _may_be_staged(name: str, generated_directory: Path) -> bool:
    return "/" in name and not name.startswith("/") and not (generated_directory / name).exists()


def _get_staged_path(name: str) -> Path:
    return Path(*(part for part in Path(name).parts if part != ".."))


def _iterate_origins(name: Path, directories: Sequence[Path], roots: Sequence[Path]) -> Iterator[Path]:
    head, *rest = name.parts or ("",)
    if head == "ascendc":  # the stage itself
        yield from _iterate_origins(Path(*rest), directories, roots)
    for root in (*roots, *directories):
        for origin in _ORIGIN_PATTERNS:
            yield from (directory.joinpath(*rest) for directory in sorted(root.glob(origin.format(glob.escape(head)))))
    if head in ("common", "inc"):
        yield from (directory.joinpath(*rest) for directory in directories)


def find_first_file(paths: Iterator[Path]) -> Path | None:
    return next((Path(os.path.realpath(path)) for path in paths if os.path.isfile(path)), None)  # noqa: PTH113

"""The directory layout of an operator repository: `<family>/<operator>/op_kernel`, beside `op_host`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ascsim.frontend.build_errors import BuildError

KERNEL_DIRECTORY, HOST_DIRECTORY = "op_kernel", "op_host"
ARCHITECTURE = "arch35"

# An operator's tests have subdirectories named op_kernel and op_host too.
_TEST_DIRECTORIES = ("ut", "st", "tests")
_OPBASE_INCLUDE_DIRECTORIES = ("pkg_inc/op_common", "include/op_common", "pkg_inc", "include")


def find_kernel_file(directory: Path) -> Path:
    """Return the 950's kernel source. `directory` is the operator's directory or its `op_kernel`."""
    kernel_directory = directory / KERNEL_DIRECTORY if (directory / KERNEL_DIRECTORY).is_dir() else directory
    other_chips = ["*/*.cpp"] * (kernel_directory.name == KERNEL_DIRECTORY)
    for pattern in ("*_apt.cpp", f"{ARCHITECTURE}/*.cpp", "*.cpp", "*.asc", *other_chips):
        candidates = sorted(kernel_directory.glob(pattern))
        same_name = [
            path for path in candidates if path.stem.removesuffix("_apt") == kernel_directory.resolve().parent.name
        ]
        if len(same_name or candidates) == 1:
            return (same_name or candidates)[0]
        if candidates:
            names = ", ".join(path.name for path in candidates)
            raise BuildError(f"{directory}: several kernel files match; pass one of them: {names}")
    raise BuildError(f"{directory}: not an operator directory: it contains no {KERNEL_DIRECTORY}/*.cpp")


def find_operator_directory(file: Path) -> Path | None:
    """Return the directory of the operator that contains the kernel, header or kernel test `file`."""
    directories = Path(os.path.normpath(file)).parents
    if not any(directory.name == KERNEL_DIRECTORY for directory in directories):
        return None
    owners = (
        directory
        for directory in directories
        if directory.name not in _TEST_DIRECTORIES and (directory / KERNEL_DIRECTORY).is_dir()
    )
    return next(owners, None)


def iterate_parent_directories(operator: Path) -> Iterator[Path]:
    """Yield the parent directories of `operator`, up to the root of the repository."""
    for level, directory in enumerate(operator.parents):
        if directory == directory.parent or (level > 1 and not (directory / "CMakeLists.txt").exists()):
            return
        yield directory
        if (directory / ".git").exists():
            return


def expand_opbase_directories(directories: Sequence[Path]) -> list[Path]:
    """Return `directories`, with the include directories of each opbase checkout among them added."""
    expanded = []
    for directory in directories:
        is_opbase = any((directory / subdirectory).is_dir() for subdirectory in _OPBASE_INCLUDE_DIRECTORIES[:2])
        expanded += [
            directory,
            *(directory / subdirectory for subdirectory in _OPBASE_INCLUDE_DIRECTORIES if is_opbase),
        ]
    return expanded

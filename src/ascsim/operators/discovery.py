"""Finds the operators below a directory, and the case files of an operator."""

import re
from pathlib import Path

from ascsim.operators.repository_layout import ARCHITECTURE, HOST_DIRECTORY, KERNEL_DIRECTORY

_CASE_DIRECTORIES = (f"tests/st/{ARCHITECTURE}", "tests/st")
# Cases for the other layers of the vendor's stack, and the lock files of editors and spreadsheets.
_EXCLUDED_FILE = re.compile(r"ttk_(aclnn|geir|e2e)_|[.~]")
_EXCLUDED_DIRECTORY = re.compile(r"\..*|build(_out)?|third_party")


def is_operator_directory(directory: Path) -> bool:
    return (directory / KERNEL_DIRECTORY).is_dir() and (directory / HOST_DIRECTORY).is_dir()


def find_operators(root: Path) -> list[Path]:
    """Return `root` if it is an operator's directory, and otherwise those below it."""
    operators = []
    for directory, names, _ in root.walk():
        if is_operator_directory(directory):
            operators.append(directory)
            names.clear()
        names[:] = sorted(name for name in names if not _EXCLUDED_DIRECTORY.fullmatch(name))
    return operators


def list_case_files(operator_directory: Path) -> list[Path]:
    directories = (operator_directory / name for name in _CASE_DIRECTORIES)
    files = (file for directory in directories for file in sorted(directory.glob("*.csv", case_sensitive=False)))
    return [file for file in files if not _EXCLUDED_FILE.match(file.name)]


def find_case_file_owner(file: Path) -> Path | None:
    """Return the directory of the operator that has the case file `file`."""
    owners = (each for each in file.parents[2:4] if is_operator_directory(each) and file in list_case_files(each))
    return next(owners, None)

"""The system's C++ toolchain, which supplies the standard library and links. clang.py compiles the sources."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascsim.frontend.build_errors import BuildError, create_compile_error
from ascsim.runtime.native_library import get_compiler_command
from ascsim.support.cache import compute_digest, get_or_create_entry
from ascsim.support.files import raise_storage_error

ARCHITECTURE = "dav-3510"
INCLUDE_PATH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")

_INSTALL_HELP = "ascsim needs the system's C++ library and linker: install g++ (or gcc-c++), or name a compiler in $CXX"
_FORWARDED_OPTIONS = ("-D", "-U", "-I", "-isystem", "-include", "-std=")
_SEARCH_LIST = re.compile(r"#include <\.\.\.> search starts here:\n(.*)End of search list", re.DOTALL)


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    identity: str
    # The directories before and after the compiler's built-in headers, which clang's replace.
    library_include_directories: tuple[str, ...]
    system_include_directories: tuple[str, ...]

    @property
    def preprocessor_flags(self) -> list[str]:
        """The options in `$CXX` that also apply to clang."""
        pairs = zip(self.command, self.command[1:], strict=False)
        return [
            flag for previous, flag in pairs if flag.startswith(_FORWARDED_OPTIONS) or previous in _FORWARDED_OPTIONS
        ]

    def filter_supported_flags(self, *flags: str) -> tuple[str, ...]:
        """Return `flags` if an empty library builds with them, and otherwise an empty tuple."""

        def try_build(output_directory: Path) -> None:
            with contextlib.suppress(BuildError):
                self.run(*flags, "-shared", "-x", "c++", "-", "-o", output_directory / "built")

        return (
            flags
            if (get_or_create_entry("flags", compute_digest(self.identity, flags), try_build, 64) / "built").exists()
            else ()
        )

    def run(
        self, *arguments: str | Path, stdin: bytes = b"", error: Callable[[str], BuildError] = create_compile_error
    ) -> bytes:
        return run_tool([*self.command, *arguments], stdin, error)


def run_tool(
    command: Sequence[str | Path], stdin: bytes = b"", error: Callable[[str], BuildError] = BuildError
) -> bytes:
    """Return the standard output of `command`."""
    return run_process(command, stdin, error).stdout


def run_process(
    command: Sequence[str | Path],
    stdin: bytes = b"",
    error: Callable[[str], BuildError] = BuildError,
    check: bool = True,
) -> subprocess.CompletedProcess[bytes]:
    """Run `command` with messages in English, since they are parsed. Raise `error(stderr)` if it fails."""
    # object_compiler.py passes these directories with -I, since system headers are not rewritten.
    environment = {name: value for name, value in os.environ.items() if name not in INCLUDE_PATH_VARIABLES}
    try:
        process = subprocess.run(command, input=stdin, capture_output=True, env=environment | {"LC_ALL": "C"})
    except OSError as os_error:
        raise BuildError(f"cannot run {command[0]}: {os_error.strerror}") from None
    if check and process.returncode:
        raise_storage_error(os.fsdecode(process.stderr))
        raise error(os.fsdecode(process.stderr) or f"{command[0]} failed with status {process.returncode}")
    return process


def find_compiler() -> Compiler:
    return _probe_compiler(get_compiler_command(), os.environ.get("PATH"))


def require_architecture(name: str) -> None:
    if name != ARCHITECTURE:
        raise BuildError(f"--npu-arch={name} is not supported: ascsim models only {ARCHITECTURE} (Ascend 950)")


@functools.cache
def _probe_compiler(command: tuple[str, ...], path: str | None) -> Compiler:
    programs = [shutil.which(word, path=path) for word in command]
    if not programs[0]:
        raise BuildError(f"no C++ compiler: '{command[0]}' was not found; {_INSTALL_HELP}")
    stats = [Path(program).stat() for program in programs if program]
    identity = compute_digest(command, programs, [(stat.st_size, stat.st_mtime_ns) for stat in stats])

    def list_directories(entry: Path) -> None:
        (entry / "search").write_bytes(run_process([*command, "-v", "-E", "-xc++", "-"]).stderr)

    search = _SEARCH_LIST.search(
        os.fsdecode((get_or_create_entry("toolchains", identity, list_directories, 16) / "search").read_bytes())
    )
    search_list = [line.strip() for line in search[1].splitlines()] if search else []
    directories = [str(Path(path_text).resolve()) for path_text in search_list]
    if not any(Path(directory, "type_traits").exists() for directory in directories):
        raise BuildError(f"'{command[0]}' has no C++ standard library headers; {_INSTALL_HELP}")
    built_in = next((index for index, path_text in enumerate(directories) if Path(path_text, "stdarg.h").exists()), 0)
    # The built-in directory comes last, for headers that only it has, such as omp.h.
    system = (*directories[built_in + 1 :], directories[built_in])
    return Compiler(command, identity, tuple(directories[:built_in]), system)

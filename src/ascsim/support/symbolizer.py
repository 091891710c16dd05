"""Symbolization of call sites, which are return addresses, to the user's files and lines."""

import ctypes
import itertools
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ascsim.support import cache


@dataclass(frozen=True)
class SourceLocation:
    file: str | None
    line: int | None
    function: str = ""
    callee: str = ""  # the function that the line calls at this site, if known

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def is_user_code(self) -> bool:
        """Whether the file is the user's, and not ascsim's, a system header or a pseudo-file such as `<built-in>`."""
        file = self.file or "<unknown>"
        return not file.startswith((*get_internal_directories(), *_SYSTEM_DIRECTORIES)) and not Path(file).match("<*>")


UNKNOWN_LOCATION = SourceLocation(None, None)

_LOCATION = re.compile(r"(.+):([1-9]\d*)( \(discriminator \d+\))?")
_ADDRESS = re.compile(r"^0x[0-9a-f]+\n", re.MULTILINE)
_SYSTEM_DIRECTORIES = ("/usr/include/", "/usr/lib/")


class _SyntheticSiteTable:
    """Sites for Python source lines. The lowest addresses are never mapped, so these count up from 1."""

    def __init__(self) -> None:
        self._sites: dict[SourceLocation, int] = {}
        self._numbers = itertools.count(1)

    def get_site(self, location: SourceLocation) -> int:
        return self._sites.get(location) or self._sites.setdefault(location, next(self._numbers))

    def get_locations(self) -> dict[int, SourceLocation]:
        return {site: location for location, site in self._sites.copy().items()}


_SYNTHETIC_SITES = _SyntheticSiteTable()


def get_internal_directories() -> tuple[str, ...]:
    """Return the path prefixes of ascsim's static and generated headers."""
    return f"{cache.PACKAGE_DIRECTORY}/", f"{cache.get_cache_directory()}/"


def get_synthetic_site(file: str, line: int, function: str = "", callee: str = "") -> int:
    """Return a synthetic site for a source line that has no code address."""
    return _SYNTHETIC_SITES.get_site(SourceLocation(file, line, function, callee))


def read_source_line(file: str | None, line: int | None) -> str:
    if not (file and line):
        return ""
    try:
        return Path(file).read_bytes().splitlines()[line - 1].decode("utf-8-sig", errors="replace")
    except OSError, IndexError:  # the source has moved or changed since it was built
        return ""


class _DlInfo(ctypes.Structure):
    _fields_ = (("path", ctypes.c_char_p), ("base", ctypes.c_size_t), ("symbol", ctypes.c_size_t * 2))


def find_library_path(address: int) -> str:
    """Return the path of the loaded library that contains `address`."""
    module = _DlInfo()
    if not ctypes.CDLL(None).dladdr(ctypes.c_size_t(address), ctypes.byref(module)):
        raise ValueError(f"address {address:#x} is in no loaded library")
    return os.fsdecode(module.path)


def symbolize_sites(sites: Iterable[int]) -> dict[int, list[SourceLocation]]:
    """Return the user's source locations for each site, one per inlined function, innermost first."""
    synthetic = _SYNTHETIC_SITES.get_locations()
    chains = {site: [synthetic[site]] if site in synthetic else [] for site in sites}
    by_module: dict[tuple[bytes, int], list[int]] = defaultdict(list)
    module = _DlInfo()
    for site in chains.keys() - synthetic.keys():
        if ctypes.CDLL(None).dladdr(ctypes.c_size_t(site), ctypes.byref(module)) and not _is_system_module(module.path):
            by_module[module.path, module.base].append(site)
    for (path, base), module_sites in by_module.items():
        # Subtract 1 because a return address may belong to the next line.
        offsets = [site - 1 - base for site in module_sites]
        chains.update(zip(module_sites, symbolize_offsets(path, offsets), strict=False))
    return chains


def _is_system_module(module: bytes) -> bool:
    """Return whether `module` is Python or a system library, whose debug information takes seconds to read."""
    return bool(re.match(rb"(lib)?python|_ctypes|lib(c|m|ffi|stdc\+\+|gcc_s)[.-]", module.rpartition(b"/")[2]))


def symbolize_offsets(module: bytes, offsets: list[int]) -> list[list[SourceLocation]]:
    """Return the user's source locations for each of `offsets` into the shared object `module`, innermost first."""
    command: list[str | bytes] = ["addr2line", "-a", "-f", "-i", "-C", "-e", module, *map(hex, offsets)]
    try:
        output = os.fsdecode(subprocess.run(command, capture_output=True, check=False).stdout)
    except FileNotFoundError:  # addr2line is not installed; findings are reported without locations
        return []
    return [_parse_user_locations(record.splitlines()) for record in _ADDRESS.split(output)[1:]]


def _parse_user_locations(lines: list[str]) -> list[SourceLocation]:
    frames = [
        SourceLocation(_normalize_path(match[1]), int(match[2]), _extract_function_name(function))
        for function, location in zip(lines[::2], lines[1::2], strict=False)
        if (match := _LOCATION.fullmatch(location))
    ]
    frames[1:] = [replace(caller, callee=callee.function) for callee, caller in itertools.pairwise(frames)]
    # The generated closure that starts a kernel has the line of the launch, but is not user code.
    return [frame for frame in frames if frame.is_user_code and not frame.function.startswith("ascsim::")]


def _normalize_path(path: str) -> str:
    """Remove `..` components. Symlinks are resolved only if a `..` after one changes which file the path names."""
    lexical = os.path.normpath(path)
    if ".." in path and (resolved := os.path.realpath(path)) != os.path.realpath(lexical):
        return resolved
    return lexical


def _extract_function_name(signature: str) -> str:
    """Return the qualified name in `signature`: `Op::Run` for `void Op<float, 2>::Run(int) const`."""
    stripped = signature.replace("(anonymous namespace)::", "")
    while stripped != (stripped := re.sub(r"<[^<>]*>", "", stripped)):
        pass
    return stripped.partition("(")[0].rpartition(" ")[2].strip("?")

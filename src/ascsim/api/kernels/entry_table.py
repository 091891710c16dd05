"""The kernels and VFs of a built library, as frontend/include/ascsim/launch.h describes them."""

import ctypes
import itertools
import os
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ascsim.formats.element_types import BY_CODE, ELEMENTS, Element
from ascsim.runtime.execution.launch import BlockEntryPoints
from ascsim.runtime.native_library import load_native_library
from ascsim.state.layout.kernel_abi import Entry, ParameterInfo
from ascsim.support.cache import compute_digest, get_or_create_entry


@dataclass(frozen=True)
class EntryParameter:
    """A parameter of a kernel or VF. For a pointer, the first five fields describe the pointee."""

    name: str
    element: Element | None
    kind: str  # see TypeTraits in launch.h
    size: int
    is_const: bool
    is_pointer: bool
    dtype_macro: tuple[str, Element] | None = None  # the name and value of the DTYPE_ macro of an untyped pointer

    def __str__(self) -> str:
        return f"{'const ' * self.is_const}{self.element or self.name}{'*' * self.is_pointer}"


@dataclass(frozen=True)
class EntrySignature:
    name: str
    is_kernel: bool | None  # None if unknown
    code: BlockEntryPoints
    parameters: tuple[EntryParameter, ...] | None  # None if the name does not identify one function

    def __str__(self) -> str:
        return f"{self.name}({'...' if self.parameters is None else ', '.join(map(str, self.parameters))})"


def _read_parameter(address: int) -> EntryParameter:
    info = ParameterInfo.from_address(address)
    name = re.sub(r".*?\bT = (.*)\]", r"\1", os.fsdecode(ctypes.string_at(info.name)))
    kind = chr(info.kind)
    element = BY_CODE[info.element] if info.element >= 0 else None
    if kind in "iu":  # enums and `long long` too
        element = element or ELEMENTS.get(f"{'u' * (kind == 'u')}int{8 * info.size}_t")
    return EntryParameter(name, element, kind, info.size, bool(info.is_const), bool(info.is_pointer))


class _LibraryCopies:
    """Counts the loads of each library in this process."""

    def __init__(self) -> None:
        self._load_counters: defaultdict[Path, itertools.count[int]] = defaultdict(itertools.count)

    def get_unloaded_copy(self, library: Path) -> Path:
        """Return `library`, or a copy if it is loaded already, so that each load has its own static variables."""
        if not (load_index := next(self._load_counters[library])):
            return library
        entry = get_or_create_entry(
            "copies", compute_digest(library, load_index), lambda directory: shutil.copy(library, directory), keep=200
        )
        return entry / library.name


_library_copies = _LibraryCopies()


def load_entry_table(library: Path) -> dict[str, EntrySignature]:
    """Load the library, which then stays loaded, and list its entries."""
    load_native_library()
    signatures = {}
    address = ctypes.c_int64.in_dll(
        ctypes.CDLL(str(_library_copies.get_unloaded_copy(library))), "ascsim_entries"
    ).value
    while address:
        entry = Entry.from_address(address)
        name = os.fsdecode(ctypes.string_at(entry.name))
        addresses = (entry.parameters + index * ctypes.sizeof(ParameterInfo) for index in range(entry.parameter_count))
        parameters = tuple(map(_read_parameter, addresses)) if entry.parameters else None
        is_kernel = {"k": True, "v": False}.get(chr(entry.role))
        signatures[name] = EntrySignature(
            name, is_kernel, BlockEntryPoints(entry.begin, entry.body, entry.end), parameters
        )
        address = entry.next
    return signatures

"""Decides when a VF is compiled, and loads its code. A program whose VFs are cached never imports the compiler."""

import ctypes
import itertools
import json
import logging
import os
import threading
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from ascsim.codegen.vf.cache_entry import LIBRARY_NAME, PROPERTIES_NAME
from ascsim.state.core_instance import CoreInstance
from ascsim.state.layout.compiled_vf import VfDescriptor
from ascsim.support import cache
lazy from ascsim.codegen.vf.compiler import compile_vf

MODE_VARIABLE = "ASCSIM_COMPILE_VF"
UPCALL_PERIOD_NANOSECONDS = 20_000_000
_ENTRY_POINTS = ("read_inputs", "dry_run", "run")

# A VF is compiled after this much time on the per-instruction path. In its first run that is five times a compilation.
_FIRST_RUN_SECONDS, _LATER_RUN_SECONDS = 2.5, 0.04
_MAX_CACHE_ENTRIES = 2000

_logger = logging.getLogger("ascsim.vf")
_lock = threading.Lock()
_serial_numbers = itertools.count(1)


@dataclass
class _Usage:
    """What this process knows about a VF that it has not compiled."""

    is_first_run: bool
    seconds: float = 0
    launch_ids: dict[int, int] = field(default_factory=dict)  # by core address: the first launch that ran the VF there


_usages: dict[str, _Usage] = {}
compiled_vfs: list[VfDescriptor] = []


def compile_if_hot(core: CoreInstance, descriptor_address: int, is_checked: int) -> None:
    """The upcall handler that installs the compiled functions in a descriptor, or disables it."""
    vf, mode = VfDescriptor.from_address(descriptor_address), os.environ.get(MODE_VARIABLE) or "auto"
    if mode not in ("auto", "always", "never"):
        raise ValueError(f"${MODE_VARIABLE} must be auto, always or never, got {mode!r}")
    seconds, vf.nanoseconds = vf.nanoseconds / 1e9, 0
    vf.is_disabled |= mode == "never"
    # Other threads continue on the per-instruction path.
    if vf.is_disabled or vf.run or not _lock.acquire(blocking=False):
        return
    try:
        source, control = ctypes.string_at(vf.source, vf.source_size), core.state.control.xor_with_launch_value
        key = cache.compute_digest(cache.get_abi_fingerprint(), source, vf.index, control, is_checked)

        def build(directory: Path) -> None:
            compile_vf(zlib.decompress(source).decode("latin-1"), vf.index, control, bool(is_checked), directory)

        is_cached = cache.is_valid_entry(cache.get_cache_directory("vfs", key))
        if mode == "always" or is_cached or _add_usage(core, key, seconds):
            vf.control, vf.is_forced = control, mode == "always"
            _install(vf, cache.get_or_create_entry("vfs", key, build, _MAX_CACHE_ENTRIES))
    except OSError as error:  # such as a read-only cache; the per-instruction path gives the same results
        _logger.debug("VF %d is not compiled: %s", vf.index, error)
        vf.is_disabled = True
    finally:
        _lock.release()


def _add_usage(core: CoreInstance, key: str, seconds: float) -> bool:
    """Add `seconds` on the per-instruction path to the VF with the cache key `key`, and return whether it is hot."""
    if key not in _usages:
        _usages[key] = _Usage(is_first_run=not cache.is_valid_entry(cache.get_cache_directory("warm-vfs", key)))
        cache.get_or_create_entry("warm-vfs", key, lambda _: None, _MAX_CACHE_ENTRIES)
    usage, state = _usages[key], core.state.vf
    state.launch_id = state.launch_id or next(_serial_numbers)
    usage.is_first_run &= usage.launch_ids.setdefault(core.address, state.launch_id) == state.launch_id
    usage.seconds += seconds
    return usage.seconds >= (_FIRST_RUN_SECONDS if usage.is_first_run else _LATER_RUN_SECONDS)


def _install(vf: VfDescriptor, directory: Path) -> None:
    properties = json.loads((directory / PROPERTIES_NAME).read_bytes())
    if reason := properties.get("ineligible"):
        _logger.debug("VF %d is not compiled: %s", vf.index, reason)
        vf.is_disabled = True
        return
    library = ctypes.CDLL(str(directory / LIBRARY_NAME))
    addresses = {name: ctypes.cast(library[f"vf_{name}"], ctypes.c_void_p).value for name in _ENTRY_POINTS}
    for name, value in (properties | {"serial_number": next(_serial_numbers)} | addresses).items():
        setattr(vf, name, value)
    compiled_vfs.append(vf)
    _logger.debug("VF %d is compiled in %s", vf.index, directory)

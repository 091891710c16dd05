"""The build cache: locking, validation and eviction.

An entry is a directory. It is filled under a file lock, and is valid while each file has the size in its manifest,
which is written last. Any other entry is rebuilt. Reading a valid entry needs no lock and no write access.
"""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

lazy import platformdirs

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The subpackages that determine the native code of routines.
ROUTINE_PACKAGES = ("target", "ir", "formats", "state", "probes", "sanitizer", "machine", "isa", "codegen")
# A build in another process may still be reading an entry that was used this recently.
GRACE_SECONDS = 3600
# $ASCSIM_CACHE_DIR may contain the user's files, so only this subdirectory is written and evicted.
_OWNED_SUBDIRECTORY = "ascsim-cache"
_LOCK, _MANIFEST = ".lock", ".manifest"
# A build looks up the generated headers many times, and validating their files takes milliseconds.
_LARGE_ENTRY_FILE_COUNT, _REVALIDATION_SECONDS = 100, 1.0
_validation_deadlines: dict[Path, float] = {}


def compute_digest(*parts: object) -> str:
    """Return a 24-character hash of the reprs of `parts`."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def hash_package_sources(*subdirectories: str) -> str:
    """Return a hash of the path, size and modification time of each file in these `subdirectories` of the package."""
    return compute_digest([_hash_directory(f"{PACKAGE_DIRECTORY}/{name}") for name in sorted(subdirectories)])


@functools.cache
def _hash_directory(directory: str) -> str:
    with os.scandir(directory) as entries:
        records = {
            entry.path: _hash_directory(entry.path)
            if entry.is_dir()
            else (entry.stat().st_size, entry.stat().st_mtime_ns)
            for entry in entries
            if entry.name != "__pycache__"
        }
    return compute_digest(sorted(records.items()))


@functools.cache
def get_abi_fingerprint() -> str:
    """Return a hash of ascsim's code and the CPU features. Linked code is valid only while it is unchanged."""
    with Path("/proc/cpuinfo").open() as cpu:
        features = next((line for line in cpu if line.startswith(("flags", "Features"))), "")
    code = hash_package_sources(*ROUTINE_PACKAGES, "runtime/native")
    return compute_digest(code, features, os.environ.get("ASCSIM_NO_AVX512"))


def get_cache_directory(*parts: str) -> Path:
    """Return the path of a directory in the cache, which may not exist yet."""
    root = os.environ.get("ASCSIM_CACHE_DIR") or platformdirs.user_cache_dir("ascsim")
    return Path(root, _OWNED_SUBDIRECTORY).resolve().joinpath(*parts)


def get_or_create_entry(kind: str, key: str, build: Callable[[Path], object], keep: int) -> Path:
    """Return the entry for `key`, filled by `build` unless it is valid. Keep the `keep` last used entries of `kind`."""
    entry = get_cache_directory(kind, key)
    if fill_entry(entry, build):
        _evict_entries(entry.parent, keep)
    with contextlib.suppress(OSError):  # the cache may be read-only
        os.utime(entry)
    return entry


def is_valid_entry(entry: Path) -> bool:
    """Return whether the entry is complete and undamaged. A symlink is validated by its target."""
    if time.monotonic() < _validation_deadlines.get(entry, 0):
        return (entry / _MANIFEST).exists()
    try:
        sizes = json.loads((entry / _MANIFEST).read_bytes())
        # Constructing a Path costs more than the system call.
        is_intact = all(os.stat(f"{entry}/{name}").st_size == size for name, size in sizes.items())  # noqa: PTH116
    except OSError, ValueError:
        return False
    if is_intact and len(sizes) > _LARGE_ENTRY_FILE_COUNT:
        _validation_deadlines[entry] = time.monotonic() + _REVALIDATION_SECONDS
    return is_intact


def fill_entry(entry: Path, build: Callable[[Path], object]) -> bool:
    """Fill the entry with `build` unless it is valid, and return whether this call did.

    An entry may be nested in another, and is then evicted with it.
    """
    if is_valid_entry(entry):
        return False
    entry.mkdir(parents=True, exist_ok=True)
    with (entry / _LOCK).open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if is_valid_entry(entry):
                return False
            _clear_entry(entry)
            build(entry)
            files = (path for path in entry.rglob("*") if path.is_file() and path.name != _LOCK)
            sizes = {str(path.relative_to(entry)): path.stat().st_size for path in files}
            (entry / _MANIFEST).write_text(json.dumps(sizes))
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # closing would not release it if a forked child has the descriptor
    return True


def _clear_entry(entry: Path) -> None:
    (entry / _MANIFEST).unlink(missing_ok=True)
    for path in entry.iterdir():
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif path.name != _LOCK:
            path.unlink(missing_ok=True)


def _evict_entries(parent: Path, keep: int) -> None:
    entries = list(parent.iterdir())
    if len(entries) <= keep:
        return
    # Another process may be pruning too.
    with contextlib.suppress(FileNotFoundError):
        for last_use, entry in sorted((entry.stat().st_mtime, entry) for entry in entries)[:-keep]:
            if last_use < time.time() - GRACE_SECONDS:
                shutil.rmtree(entry, ignore_errors=True)

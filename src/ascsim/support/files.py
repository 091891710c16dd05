"""File output that leaves no partial file and overwrites no input."""

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_DESCRIPTOR_PREFIXES = ("/dev/std", "/dev/fd/", "/proc/")


class OverwriteError(Exception):
    """An output path names the same file as an input."""


def is_stream(path: Path) -> bool:
    """Return whether `path` is a device, a pipe or an open descriptor, which must not be replaced or deleted."""
    return str(path.absolute()).startswith(_DESCRIPTOR_PREFIXES) or (path.exists() and not path.is_file())


@contextlib.contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` (or its symlink target) if the block succeeds."""
    if is_stream(path):
        yield path
        return
    target = path.resolve()
    temporary = target.with_name(f".ascsim-{os.urandom(8).hex()}.tmp")
    try:
        temporary.touch(exist_ok=False)
        yield temporary
        temporary.replace(target)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, content: bytes, *, executable: bool = False) -> None:
    with replace_atomically(path) as temporary:
        temporary.write_bytes(content)
        if executable and temporary != path:
            mode = temporary.stat().st_mode
            temporary.chmod(mode | ((mode & 0o444) >> 2))


def check_outputs_distinct(outputs: Iterable[Path | None], inputs: Iterable[str | Path]) -> None:
    """Raise `OverwriteError` if an output is one of `inputs`, also through a symlink or a hard link.

    `inputs` is consumed only if an output exists.
    """
    existing = [output for output in outputs if output and output.is_file()]
    for input_path in map(Path, inputs if existing else ()):
        for output in existing:
            if input_path.is_file() and output.samefile(input_path):
                raise OverwriteError(f"the output {output} would overwrite the input {input_path}")


def raise_storage_error(log: str) -> None:
    """Raise `OSError` if the `log` of a failed tool, run with LC_ALL=C, reports a full or read-only file system."""
    for number in _STORAGE_ERRORS:
        for line in log.splitlines():
            if os.strerror(number) in line:
                raise OSError(number, line)

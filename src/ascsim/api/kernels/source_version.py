"""The version of the files that a module was built from."""

import hashlib
import re
from pathlib import Path

from ascsim.frontend.build_errors import BuildError
from ascsim.frontend.lexer import line_markers
from ascsim.support.cache import get_cache_directory

type SourceVersion = dict[Path, bytes | None]  # the digest of each file; None if it cannot be read

_LINE_MARKER = re.compile(rf"\n# \d+ {line_markers.FILE_NAME_PATTERN}")


def _digest_file(file: Path) -> bytes | None:
    try:
        return hashlib.sha256(file.read_bytes()).digest()
    except OSError:
        return None


def read_source_version(source: Path, preprocessed: str) -> SourceVersion:
    """Digest `source` and every file outside the cache that a line marker of `preprocessed` names."""
    files = {source, *(Path(line_markers.decode_file_name(name)) for name in set(_LINE_MARKER.findall(preprocessed)))}
    cache = get_cache_directory()
    return {file: _digest_file(file) for file in files if file.is_absolute() and not file.is_relative_to(cache)}


def require_unchanged(version: SourceVersion) -> None:
    for file, digest in version.items():
        if _digest_file(file) != digest:
            raise BuildError(f"{file} has changed since the module was loaded; call ascsim.load again")

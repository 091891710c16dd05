"""Line markers of the preprocessor, `# 12 "file"`, whose file name is escaped as a C string."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

FILE_NAME_PATTERN = r'"((?:[^"\\\n]|\\.)*)"'


def decode_file_name(escaped: str) -> str:
    """Decode `escaped`, the group of `FILE_NAME_PATTERN` in text that was decoded as Latin-1."""
    return os.fsdecode(escaped.encode("latin-1").decode("unicode_escape").encode("latin-1"))


def format_line_marker(line: int, file: Path) -> str:
    escaped = "".join(f"\\{ord(character):03o}" if character in '"\\\n' else character for character in str(file))
    return f'# {line} "{escaped}"'


def iterate_files(preprocessed: bytes) -> Iterator[str]:
    """Yield each file that the preprocessor read, once."""
    names = re.findall(rf"\n# \d+ {FILE_NAME_PATTERN}", "\n" + preprocessed.decode("latin-1"))
    yield from map(decode_file_name, dict.fromkeys(names))

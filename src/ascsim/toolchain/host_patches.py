"""Applies the front end's rewrite of ambiguous template packs to host code, which is not preprocessed separately."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ascsim.frontend.build_errors import BuildError
lazy from ascsim.frontend.lexer.token_buffer import TokenBuffer
lazy from ascsim.frontend.passes.dialect import remove_unused_template_packs

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\n\0]+)')
# From a template template parameter that has a pack to the end of its declaration's head.
_PACK_DECLARATION = re.compile(rb"template\s*<[^<>;{}]*\.\.\.\s*>\s*(?:class|typename)\b[^;{}]*")


class HeaderPatcher:
    """Reads each file once, so an instance is valid for one build."""

    def __init__(self) -> None:
        self._scan_file = functools.cache(_scan_file)
        self._is_file = functools.cache(os.path.isfile)

    def get_flags(self, source: Path, include_directories: Sequence[Path], output_directory: Path) -> list[str]:
        """Return the flags that make clang read patched copies of the files that `source` may include."""
        flags = []
        for index, file in enumerate(self._iterate_included_files(source, include_directories)):
            if patched := self._scan_file(file)[1]:
                replacement = output_directory / f"patched_{index}.h"
                replacement.write_bytes(patched)
                flags += ["-Xclang", "-remap-file", "-Xclang", f"{file};{replacement}"]
        return flags

    def _iterate_included_files(self, source: Path, include_directories: Sequence[Path]) -> Iterator[Path]:
        """Yield `source` and its transitive includes, ignoring preprocessor conditions."""
        seen, pending = {source}, [source]
        while pending:
            yield (file := pending.pop())
            directories = (file.parent, *include_directories)
            for name in self._scan_file(file)[0]:
                found = next(filter(self._is_file, (f"{directory}/{name}" for directory in directories)), None)
                if found and (header := Path(found).resolve()) not in seen:
                    seen.add(header)
                    pending.append(header)


def _scan_file(file: Path) -> tuple[list[str], bytes | None]:
    """Return the include names in `file`, and its patched text if that differs."""
    try:
        text = file.read_bytes()
    except OSError:
        return [], None  # the compiler reports the error if it needs the file
    patched = _PACK_DECLARATION.sub(_patch_declaration, text)
    return list(map(os.fsdecode, _INCLUDE.findall(text))), None if patched == text else patched


def _patch_declaration(match: re.Match[bytes]) -> bytes:
    try:
        tokens = TokenBuffer(match[0])
    except BuildError:  # unbalanced brackets, as in a comment
        return match[0]
    remove_unused_template_packs(tokens)
    return tokens.render("")

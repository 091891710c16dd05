"""Records the source lines that an operator's kernels execute."""

import ctypes
import json
import os
from dataclasses import dataclass

from ascsim.api.kernels.kernel_function import Function
from ascsim.frontend.source_outline import SourceOutline, read_outline
from ascsim.frontend.template_arguments import TemplateLists
from ascsim.support.symbolizer import find_library_path
lazy from ascsim.frontend.ir_passes.line_flags import FLAGS_SYMBOL, TABLE_SYMBOL

type Line = tuple[str, int]  # a resolved path and a line number


@dataclass(frozen=True)
class CaseCoverage:
    """The lines that one case executed. The other fields describe the builds so far, and cases share them."""

    executed_lines: frozenset[Line]
    compiled_lines: frozenset[Line]
    outlines: frozenset[SourceOutline]
    templates: TemplateLists | None


class CoverageRecorder:
    """Reads the flags of kernels that are built with `records_lines`."""

    def __init__(self) -> None:
        self._flag_tables: dict[Function, tuple[ctypes.Array[ctypes.c_ubyte], list[Line]]] = {}
        self._selected_functions: set[Function] = set()
        self._compiled_lines: frozenset[Line] = frozenset()
        self._unread_texts: list[bytes] = []
        self._outlines: frozenset[SourceOutline] = frozenset()
        self._templates: TemplateLists | None = None

    def add_source(self, preprocessed_text: bytes, templates: TemplateLists | None) -> None:
        self._unread_texts.append(preprocessed_text)
        self._templates = templates

    def select_function(self, function: Function) -> None:
        """Include `function` in the next result of `collect_coverage`."""
        if function not in self._flag_tables:
            library = ctypes.CDLL(find_library_path(function.signature.code.body))
            table = json.loads(ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(library, TABLE_SYMBOL))))
            paths = {file: os.path.realpath(file) for file in {file for file, _ in table}}
            lines = [(paths[file], line) for file, line in table]
            self._flag_tables[function] = (ctypes.c_ubyte * len(lines)).in_dll(library, FLAGS_SYMBOL), lines
            self._compiled_lines |= frozenset(lines)
        self._selected_functions.add(function)

    def collect_coverage(self, with_outlines: bool) -> CaseCoverage:
        """Return the coverage of the launches since the last call."""
        executed: set[Line] = set()
        for flags, lines in map(self._flag_tables.__getitem__, self._selected_functions):
            executed.update(line for line, flag in zip(lines, bytes(flags), strict=True) if flag)
            ctypes.memset(flags, 0, len(lines))
        if with_outlines and self._unread_texts:
            self._outlines |= frozenset(map(read_outline, self._unread_texts))
        self._selected_functions, self._unread_texts = set(), []
        return CaseCoverage(frozenset(executed), self._compiled_lines, self._outlines, self._templates)

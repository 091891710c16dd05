"""The output path, filters and limits of a trace."""

import operator
import os
import re
from dataclasses import dataclass
from pathlib import Path

MAX_STEPS = 100_000
MAX_BYTES = 80 << 20

_LINE_FILTER = re.compile(r"(?:(.+):)?([0-9]+)(?:-([0-9]+))?")


@dataclass(frozen=True)
class Trace:
    """The path of the trace page, and filters. An instruction is recorded if it passes all filters."""

    path: str | os.PathLike[str]
    core: int | None = None
    vf: str | None = None  # the name of a VF, or of a function with a `__VEC_SCOPE__`
    line: int | str | None = None  # `[FILE:]FIRST[-LAST]`
    skip: int = 0  # the number of instructions to skip on each core
    steps: int = MAX_STEPS

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path).absolute())  # the program may change directory
        for name, minimum, maximum in (("core", 0, 1 << 17), ("skip", 0, (1 << 32) - 1), ("steps", 1, MAX_STEPS)):
            if (number := getattr(self, name)) is not None and not minimum <= operator.index(number) <= maximum:
                raise ValueError(f"the trace's {name} must be from {minimum} to {maximum:,}, got {number:,}")
        if self.line is not None and not self._parse_line_filter()[1]:
            raise ValueError(f"the trace's line must have the form 30, 30-42 or add.asc:30, got {self.line!r}")

    def _parse_line_filter(self) -> tuple[str, range]:
        match = _LINE_FILTER.fullmatch(str(self.line))
        return (match[1] or "", range(int(match[2]), int(match[3] or match[2]) + 1)) if match else ("", range(0))

    def has_line(self, file: str, line: int) -> bool:
        expected, lines = self._parse_line_filter()
        is_file = not expected or file.endswith(f"/{expected}") or Path(file).resolve() == Path(expected).resolve()
        return line in lines and is_file

    def has_vf(self, function: str) -> bool:
        expected = f"::{self.vf}".partition("<")[0]
        return f"::{function}".endswith(expected) or expected.endswith(f"::{function}")

    @property
    def conditions(self) -> str:
        """The filters as text; empty if there are none."""
        filters = {"on core {}": self.core, "in the VF {}": self.vf, "at line {}": self.line}
        filters["after each core's first {:,}"] = self.skip or None
        return ", ".join(text.format(value) for text, value in filters.items() if value is not None)

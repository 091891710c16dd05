"""The fields of a finding, which are also those of the JSON report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """A source location that is related to a finding."""

    file: str | None
    line: int | None
    message: str


@dataclass(frozen=True)
class FindingRecord:
    code: str  # the value of a FindingCode
    severity: str
    message: str
    file: str | None = None
    line: int | None = None
    core: int | None = None  # the lowest index of a block in which it occurred
    related: tuple[Note, ...] = ()
    help: str = ""
    count: int = 1
    function: str = ""
    calls: tuple[Note, ...] = ()  # the call stack from the caller of `function` outward; messages are function names
    is_fatal: bool = False  # it stopped the launch or the program

    @property
    def identity(self) -> object:
        """The deduplication key: the code, the severity and the set of source lines."""
        lines = frozenset([(self.file, self.line), *((note.file, note.line) for note in self.related)])
        return self.code, self.severity, lines, None if self.line else self.message

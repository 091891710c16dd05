"""The error for host code that refuses its arguments or fails."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ascsim.support.symbolizer import SourceLocation

type FailureKind = Literal["refused", "invalid", "crash", "timeout", "unsupported"]

MAX_SHOWN_RECORDS = 8
# The location, then the module, function, thread and operator name that the vendor's OP_LOGE adds.
_LOG_PREFIX = re.compile(r"\[(.+?):(\d+)\](?:(?:\[[^\]]*\])* ?OpName:\[[^\]]*\])?\s*")


@dataclass(frozen=True)
class LogRecord:
    message: str
    location: SourceLocation | None = None

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


def parse_log_record(text: str) -> LogRecord:
    if prefix := _LOG_PREFIX.match(text):
        return LogRecord(text[prefix.end() :].strip(), SourceLocation(prefix[1], int(prefix[2])))
    return LogRecord(text.strip())


class TilingError(Exception):
    """An operator's host code refused its arguments, crashed, timed out or called something unsupported.

    `log` has its error-level records, and `output` the end of what it printed during the call.
    """

    def __init__(
        self,
        kind: FailureKind,
        reason: str,
        location: SourceLocation | None = None,
        log: Sequence[LogRecord] = (),
        output: str = "",
    ) -> None:
        super().__init__(kind, reason, location, tuple(log), output)
        self.kind, self.reason, self.location, self.log, self.output = kind, reason, location, tuple(log), output

    def __str__(self) -> str:
        details = [*map(str, self.log[:MAX_SHOWN_RECORDS]), *self.output.splitlines()[-MAX_SHOWN_RECORDS:]]
        return "\n  ".join([str(LogRecord(self.reason, self.location)), *details])

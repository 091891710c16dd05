"""Fault records: findings whose locations are not yet symbolized and whose texts are not yet rendered."""

import ctypes
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from ascsim.state.api_references import FaultText
from ascsim.state.finding_codes import FindingCode


class ByteRange(NamedTuple):
    """The addresses from `begin` up to, but excluding, `end`."""

    memory: Literal["ub", "gm"]
    begin: int
    end: int


class StepPosition(NamedTuple):
    """The position of a traced core in its block."""

    launch: int
    number: int  # of the last step that began, counted from 1
    site: int  # of that step if it is still executing, else 0


@dataclass(frozen=True)
class StepQuery:
    """Selects one execution of a site for the trace page: the latest completed step that meets all conditions."""

    accessed: ByteRange | None = None
    access_class: int | None = None  # of the access to `accessed`
    is_origin: bool = False  # the step produced the fault's undefined data; with `accessed`, by reading that block
    sync: tuple[int, int, int, int] | None = None  # Sync, pipe, id, and a flag's other pipe or a mutex's lock depth
    includes_current: bool = False  # the step that reported the fault is a candidate too
    blocks: tuple[int, ...] = ()  # search each of these instead of `Fault.block`
    gm_times: range | None = None  # values of `GlobalMemory.time` during which the step ran
    is_polling: bool = False  # every iteration is equivalent, so any recorded one matches


@dataclass(eq=False)
class Fault(Exception):
    """A fault record. An upcall handler raises it if it is fatal, and otherwise passes it to `record_fault`."""

    code: FindingCode
    message: FaultText
    site: int = 0  # 0 selects the site of the current upcall
    related: list[tuple[int, str]] = field(default_factory=list)
    help: FaultText = ""
    severity: Literal["error", "warning"] = "error"
    block: int | None = None  # `CoreInstance.record_fault` sets this and `callers`
    count: int = 1
    callers: list[int] = field(default_factory=list)  # return addresses above `site`, innermost first
    unwritten_read_site: int = 0  # the read of unwritten global memory that caused the fault
    causes: list[Hashable] = field(default_factory=list)  # faults that share one of these keys become one finding
    is_fatal: bool = False  # set by the code that stops the launch or the program
    # The remaining fields are used by the trace page.
    byte_range: ByteRange | None = None  # the bytes that the message reports
    position: StepPosition | None = None  # at detection; None in an untraced run and in host code
    query: StepQuery | None = None  # for `site`, unless that is the executing step
    related_queries: dict[tuple[int, str], StepQuery] = field(default_factory=dict)  # by item of `related`
    repeats: list[Fault] = field(default_factory=list)  # later occurrences, which `count` includes

    def set_queries(self, query: StepQuery | None, *related_queries: StepQuery) -> Self:
        """Set the query for `site`, and those for the first items of `related`."""
        self.query = query
        self.related_queries.update(zip(self.related, related_queries, strict=False))
        return self

    def add_related(self, site: int, message: str, query: StepQuery) -> None:
        self.related.append((site, message))
        self.related_queries[site, message] = query

    def set_ub_range(self, address: int, size: int) -> Self:
        self.byte_range = ByteRange("ub", address, address + size)
        return self


def make_unsupported_fault(feature: int, site: int = 0) -> Fault:
    """Return the `unsupported` fault for cube code. `feature` is the address of a C string."""
    return Fault(FindingCode.UNSUPPORTED, f"ascsim does not model {ctypes.string_at(feature).decode()}", site)

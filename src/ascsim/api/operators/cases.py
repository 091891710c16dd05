"""A test case of an operator, and its result."""

import fnmatch
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ascsim.api.operators.arguments import Nested, flatten_tensors
from ascsim.report.findings import Finding
from ascsim.report.suppressions import Suppression
lazy from ascsim.api.operators.coverage import CaseCoverage

type Status = Literal["passed", "skipped", "rejected", "mismatch", "error", "finding"]


@dataclass(frozen=True)
class CaseTensor:
    shape: tuple[int, ...] | None  # None for an output whose shape InferShape gives
    dtype: str  # a key of dtypes.HOST_DTYPES
    format: str = "ND"
    origin_shape: tuple[int, ...] | None = None
    origin_format: str | None = None
    # The lower and upper bound of random values, then values that must occur. None is the default bound.
    value_range: tuple[float | None, ...] = (None, None)


@dataclass(frozen=True)
class Case:
    """Tensors are in OpDef order. With no `outputs`, the host code infers them."""

    name: str
    inputs: Sequence[Nested[CaseTensor]] = ()
    outputs: Sequence[Nested[CaseTensor]] = ()
    # A key that names an input gives the values of that input.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # The (rtol, ptol) and the atol of each output. The last entry also applies to later outputs.
    tolerances: Sequence[tuple[float, float] | None] = ()
    absolute_tolerances: Sequence[float | None] = ()
    operator_name: str = ""
    is_enabled: bool = True
    is_generated: bool = False
    file: Path | None = None
    row: int | None = None
    # Why the row could not be read.
    error: str = ""

    @property
    def element_count(self) -> int:
        """The number of elements of the largest tensor."""
        tensors: list[CaseTensor] = flatten_tensors([*self.inputs, *self.outputs])
        return max((math.prod(tensor.shape or ()) for tensor in tensors), default=0)


@dataclass(frozen=True)
class CaseResult:
    operator_directory: Path
    case: Case
    status: Status
    message: str = ""
    tiling_key: int | None = None
    block_count: int | None = None
    findings: Sequence[Finding] = ()
    is_build_error: bool = False
    duration_seconds: float = 0.0
    repeat_command: str = ""
    # A generated case that failed, as text for a case file.
    case_rows: str = ""
    coverage: CaseCoverage | None = None
    suppressed_count: int = 0
    matched_suppressions: frozenset[Suppression] = frozenset()

    @property
    def operator_name(self) -> str:
        return self.operator_directory.name

    @property
    def is_failure(self) -> bool:
        return self.status not in ("passed", "skipped") and not (self.status == "rejected" and self.case.is_generated)


def get_broadcast_item[T](items: Sequence[T], index: int) -> T | None:
    """Return item `index`, or the last item if there are fewer, or None if there are none."""
    return items[min(index, len(items) - 1)] if items else None


def select_cases(cases: Iterable[Case], patterns: Sequence[str]) -> list[Case]:
    """Return the cases whose name equals one of `patterns`, or contains it if no name equals it."""
    cases = list(cases)
    exact = {case.name for case in cases} & set(patterns)
    globs = [f"*{pattern}*" for pattern in patterns if pattern not in exact]
    return [
        case
        for case in cases
        if not patterns or case.name in exact or any(fnmatch.fnmatchcase(case.name, glob) for glob in globs)
    ]

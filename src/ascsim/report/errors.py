"""The exception and the warning that report findings to Python code."""

import sys
import warnings
from collections.abc import Sequence

from ascsim.report.findings import Finding, has_error
from ascsim.report.text_renderer import render_plain_text
from ascsim.support import cache


class _FindingsException(Exception):
    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    def __str__(self) -> str:
        return "\n" + render_plain_text(self.findings)


class KernelError(_FindingsException):
    """A kernel has a finding of severity `error`. `findings` lists all its findings; the text is the report."""


class KernelWarning(_FindingsException, UserWarning):
    """A kernel has a finding of severity `warning`, which is the only item of `findings`."""


def raise_or_warn(findings: Sequence[Finding]) -> None:
    """Raise `KernelError` if any finding is an error; otherwise issue a `KernelWarning` for each."""
    __tracebackhide__ = True
    if has_error(findings):
        raise KernelError(findings)
    for finding in findings:
        warnings.warn(KernelWarning([finding]), stacklevel=_get_user_stack_level())


def _get_user_stack_level() -> int:
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(f"{cache.PACKAGE_DIRECTORY}/"):
        frame, level = frame.f_back, level + 1
    return level

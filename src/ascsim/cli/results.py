"""Prepares the output files of a run: the JSON report and the trace page."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

import click

from ascsim.runtime.settings import Settings
from ascsim.support.files import check_outputs_distinct, is_stream

_RESULT_HEADER = re.compile(rb'\{\s*"findings":|<!doctype html>.*<title>ascsim trace', re.DOTALL)
_HEADER_BYTES = 1024


def prepare_files(settings: Settings, inputs: Sequence[Path]) -> list[Path]:
    """Return the files that the run will write, and delete earlier results, which a failed run would leave in place."""
    trace = settings.trace_session.trace if settings.trace_session else None
    outputs = [Path(path) for path in (settings.report, trace.path if trace else None) if path]
    files = [path.resolve() for path in outputs if not is_stream(path)]
    if len(set(files)) < len(files):
        raise click.UsageError(f"--report and --trace name the same file, {files[0]}")
    suppression_files = [settings.suppressions.path] if settings.suppressions else []
    check_outputs_distinct(outputs, [*inputs, *suppression_files])
    for path in files:
        # Any other file may be an included header. If it cannot be deleted, writing it reports the error.
        with contextlib.suppress(OSError), path.open("rb") as file:
            if _RESULT_HEADER.match(file.read(_HEADER_BYTES)):
                path.unlink()
    return outputs

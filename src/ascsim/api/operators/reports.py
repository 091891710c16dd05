"""The results of `ascsim test` as text, JSON, JUnit XML and an exit status."""

import dataclasses
import itertools
import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from ascsim.api.operators.cases import CaseResult
from ascsim.api.operators.config import Options
from ascsim.report.findings import EXIT_ON_ERROR
from ascsim.report.text_renderer import format_path, render_plain_text
from ascsim.support.files import write_atomically

EXIT_CASE_FAILED = 1
# Control characters could be terminal escape sequences, and XML can hold neither them nor surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def replace_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub("?", text)


def get_exit_status(results: Sequence[CaseResult]) -> int:
    if any(result.status == "finding" for result in results):
        return EXIT_ON_ERROR
    if any(result.is_build_error for result in results):
        return os.EX_DATAERR
    has_run = any(result.status == "passed" for result in results)
    return 0 if has_run and not any(result.is_failure for result in results) else EXIT_CASE_FAILED


def format_repeat_command(result: CaseResult, options: Options, case_files: Sequence[Path] = ()) -> str:
    """Return the command that runs only this case. `options` and `case_files` are those of the command line."""
    arguments = [("-I", path) for path in options.include_dirs]
    arguments += [("--host-sources", path) for path in options.host_sources]
    arguments += [("--suppressions", options.suppressions)] if options.suppressions else []
    arguments += [("--cases", path) for path in case_files if path == result.case.file or result.case.is_generated]
    words = [word for option, path in arguments for word in (option, format_path(str(path)))]
    generated_count = options.generated_count if result.case.is_generated else None
    for option, value in (
        ("--max-elements", options.max_elements),
        ("--seed", options.seed),
        ("--generate", generated_count),
    ):
        words += [] if value is None else [option, str(value)]
    directory = format_path(str(result.operator_directory))
    return shlex.join(["ascsim", "test", "./" * directory.startswith("-") + directory, *words, "-k", result.case.name])


def format_details(result: CaseResult) -> str:
    """Return the message, the findings, the origin of the case and the command that repeats it."""
    # The first line of the message of a finding repeats that finding.
    case, lines = result.case, [result.message.partition("\n")[2] if result.status == "finding" else result.message]
    lines += [render_plain_text(result.findings)] if result.findings else []
    context = [f"{format_path(str(case.file))}, row {case.row}"] if case.row and not case.error else []
    if result.tiling_key is not None:
        context.append(f"tiling key {result.tiling_key}, block count {result.block_count}")
    lines += [f"case:   {'; '.join(context)}"] if context else []
    lines += [f"for the case file:\n{result.case_rows}"] if result.case_rows else []
    lines += [f"repeat: {result.repeat_command}"] if result.repeat_command else []
    return replace_unprintable("\n".join(filter(None, lines)))


def write_json_report(results: Sequence[CaseResult], path: Path) -> None:
    cases = [
        {
            "operator": result.operator_name,
            "name": result.case.name,
            "status": result.status,
            "message": result.message,
            "tiling_key": result.tiling_key,
            "block_count": result.block_count,
            "findings": [dataclasses.asdict(finding) for finding in result.findings],
            "suppressed": result.suppressed_count,
            "file": result.case.file and str(result.case.file),
            "row": result.case.row,
            "seconds": round(result.duration_seconds, 4),
            "command": result.repeat_command,
            "csv": result.case_rows,
        }
        for result in results
    ]
    write_atomically(path, f"{json.dumps({'cases': cases}, indent=2)}\n".encode())


def write_junit_report(results: Sequence[CaseResult], path: Path) -> None:
    root = ElementTree.Element("testsuites", {"name": "ascsim", **_count_outcomes(results)})
    for directory, group in itertools.groupby(results, key=lambda result: result.operator_directory):
        name, members = replace_unprintable(directory.name), list(group)
        suite = ElementTree.SubElement(root, "testsuite", {"name": name, **_count_outcomes(members)})
        for result in members:
            case_name, seconds = replace_unprintable(result.case.name), f"{result.duration_seconds:.3f}"
            element = ElementTree.SubElement(suite, "testcase", classname=name, name=case_name, time=seconds)
            if tag := _get_junit_tag(result):
                message = replace_unprintable(result.message.partition("\n")[0])
                ElementTree.SubElement(element, tag, message=message, type=result.status).text = format_details(result)
            elif result.findings or result.message:
                ElementTree.SubElement(element, "system-out").text = format_details(result)
    ElementTree.indent(root)
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _get_junit_tag(result: CaseResult) -> str | None:
    if result.is_failure:
        return "error" if result.status == "error" else "failure"
    return None if result.status == "passed" else "skipped"


def _count_outcomes(results: Sequence[CaseResult]) -> dict[str, str]:
    tags = list(map(_get_junit_tag, results))
    counts = {
        "tests": len(tags),
        "failures": tags.count("failure"),
        "errors": tags.count("error"),
        "skipped": tags.count("skipped"),
    }
    return {name: str(count) for name, count in counts.items()} | {
        "time": f"{sum(each.duration_seconds for each in results):.3f}"
    }

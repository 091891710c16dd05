"""The `ascsim test` command."""

import contextlib
import itertools
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ascsim.api.operators import config
from ascsim.cli.options import create_output_option
from ascsim.operators import discovery
from ascsim.support.files import check_outputs_distinct, is_stream
lazy from ascsim.api.operators import coverage_report, reports
lazy from ascsim.api.operators.case_files import read_cases
lazy from ascsim.api.operators.cases import Case, CaseResult, select_cases
lazy from ascsim.api.operators.generation.generator import create_placeholders
lazy from ascsim.api.operators.worker_pool import run_operators
lazy from ascsim.cli.case_display import CaseDisplay
lazy from ascsim.report.suppressions import SuppressionError, read_suppressions

_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path, resolve_path=True)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path, resolve_path=True)
_REPORT_HEADER = re.compile(rb'\{\s*"cases":|<\?xml [^>]*>\s*<testsuites name="ascsim"|TN:ascsim\n')
_HEADER_BYTES = 128
_DEFAULT_LCOV_NAME = "ascsim-coverage.info"


@click.command("test")
@click.argument("directories", metavar="OPERATOR_DIR...", nargs=-1, required=True, type=_DIRECTORY)
@click.option(
    "-I", "include_dirs", metavar="DIR", multiple=True, type=_DIRECTORY, help="Search a directory for headers."
)
@click.option(
    "--host-sources",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, path_type=Path, resolve_path=True),
    help="Supporting C++ that the host code links against.",
)
@click.option(
    "-k", "patterns", metavar="PATTERN", multiple=True, help="Run the cases with this name, or with this in it."
)
@click.option("--cases", "case_files", metavar="FILE.csv", multiple=True, type=_FILE, help="Run these cases instead.")
@click.option(
    "--generate",
    "generated_count",
    metavar="N",
    type=click.IntRange(0, config.MAX_GENERATED_COUNT),
    default=0,
    help="Also derive and run N cases for each operator.",
)
@click.option(
    "--seed",
    metavar="S",
    type=click.IntRange(0),
    help=f"For inputs and generated cases; default: {config.DEFAULT_SEED}.",
)
@click.option(
    "--max-elements",
    metavar="N",
    type=click.IntRange(1),
    help=f"Skip cases with a larger tensor; default: {config.DEFAULT_MAX_ELEMENTS}.",
)
@click.option(
    "-j", "--jobs", metavar="N", type=click.IntRange(1), help="Processes that run at once; default: one per CPU."
)
@click.option("--suppressions", metavar="FILE", type=_FILE, help="Ignore the findings that this file lists.")
@click.option("-v", "--verbose", is_flag=True, help="List every case, and show repeated failures in full.")
@click.option("--coverage", is_flag=True, help="List the tiling keys and lines that never ran, and write an lcov file.")
@create_output_option("--lcov", metavar="FILE", help=f"The file for --coverage; default: {_DEFAULT_LCOV_NAME}.")
@click.option(
    "--coverage-include",
    "covered_dirs",
    metavar="DIR",
    multiple=True,
    type=_DIRECTORY,
    help="Also report the files in this directory.",
)
@create_output_option("--report", metavar="FILE.json", help="Write the result of each case.")
@create_output_option("--junit", metavar="FILE.xml", help="Write the results as JUnit XML.")
def run_operator_tests(
    directories: Sequence[Path],
    patterns: Sequence[str],
    verbose: bool,
    lcov: Path | None,
    covered_dirs: Sequence[Path],
    report: Path | None,
    junit: Path | None,
    **option_values: Any,
) -> None:
    """Run the cases of operators with their own host code, and compare with their golden functions.

    A directory that holds operators stands for all of them. Their tests/assets/golden.py is executed.
    """
    if option_values["coverage"] or lcov or covered_dirs:
        option_values["coverage"], lcov = True, lcov or Path(_DEFAULT_LCOV_NAME).absolute()
    options, case_files = config.Options(**option_values), option_values["case_files"]
    operators = _find_operators(directories)
    files = {operator: case_files or discovery.list_case_files(operator) for operator in operators}
    config_files = filter(None, map(config.find_config_file, operators))
    _prepare_reports([report, junit, lcov], [*(file for each in files.values() for file in each), *config_files])
    try:
        configured = [config.apply_config_file(options, operator) for operator in operators]
        suppression_files = list(dict.fromkeys(each.suppressions for each in configured if each.suppressions))
        suppressions = [entry for file in suppression_files for entry in read_suppressions(file).entries]
    except (config.ConfigError, SuppressionError) as error:
        raise click.UsageError(str(error)) from None
    check_outputs_distinct([path for path in (report, junit) if path], suppression_files)
    cases = {
        operator: select_cases(
            _read_operator_cases(operator, files[operator], len(operators) > 1 and bool(case_files), options), patterns
        )
        for operator in operators
    }

    results: dict[int, CaseResult] = {}
    with CaseDisplay(cases, verbose) as display:
        for index, result in run_operators(cases, replace(options, jobs=configured[0].jobs)):
            results[index] = replace(result, repeat_command=reports.format_repeat_command(result, options, case_files))
            display.add_result(results[index])
    ordered = [results[index] for index in sorted(results)]
    display.print_unused_suppressions(suppressions, ordered)
    if lcov:
        for _, group in itertools.groupby(ordered, key=lambda result: result.operator_directory):
            click.echo(reports.replace_unprintable(coverage_report.format_summary(list(group), covered_dirs)))
        coverage_report.write_lcov_file(coverage_report.count_lines(ordered, covered_dirs), lcov)
    without_cases = [operator for operator in operators if not (files[operator] or options.generated_count)]
    display.print_summary(ordered, without_cases, patterns)
    if report:
        reports.write_json_report(ordered, report)
    if junit:
        reports.write_junit_report(ordered, junit)
    sys.exit(reports.get_exit_status(ordered))


def _find_operators(directories: Sequence[Path]) -> list[Path]:
    operators = []
    for directory in directories:
        if not (found := discovery.find_operators(directory)):
            raise click.UsageError(f"{directory} holds no operator: a directory with op_kernel and op_host")
        operators += found
    return list(dict.fromkeys(operators))


def _read_operator_cases(operator: Path, files: Sequence[Path], is_shared: bool, options: config.Options) -> list[Case]:
    """If the files are shared among operators, `op_name` assigns each row to one."""
    cases = [case for file in files for case in read_cases(file)]
    cases += create_placeholders(options.generated_count, cases)
    return [case for case in cases if not is_shared or case.operator_name in ("", operator.name)]


def _prepare_reports(paths: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Reject paths that would overwrite an input, and delete earlier reports, which an interrupted run would leave."""
    files = [path.resolve() for path in paths if path and not is_stream(path)]
    if len(set(files)) < len(files):
        raise click.UsageError(f"two reports name the same file, {max(files, key=files.count)}")
    check_outputs_distinct(files, inputs)
    for path in files:
        if path.suffix.lower() == ".csv":
            raise click.UsageError(f"{path} would overwrite a case file; a report is JSON, XML or lcov")
        with contextlib.suppress(OSError), path.open("rb") as file:
            if _REPORT_HEADER.match(file.read(_HEADER_BYTES)):
                path.unlink()

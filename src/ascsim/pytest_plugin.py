"""With `pytest --ascsim`, each row of an operator's case files is a test item."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

lazy from ascsim.api.operators import reports
lazy from ascsim.api.operators.case_files import read_cases
lazy from ascsim.api.operators.cases import Case
lazy from ascsim.api.operators.config import ConfigError, Options
lazy from ascsim.api.operators.worker_pool import get_runner
lazy from ascsim.operators.discovery import find_case_file_owner
lazy from ascsim.report.errors import KernelWarning


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ascsim")
    group.addoption("--ascsim", action="store_true", help="Collect the CSV cases of Ascend C operators.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if parent.config.getoption("ascsim") and (directory := find_case_file_owner(file_path)):
        return CaseFile.from_parent(parent, path=file_path, operator_directory=directory)
    return None


class CaseFile(pytest.File):
    def __init__(self, *, operator_directory: Path, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._operator_directory = operator_directory

    def collect(self) -> Iterator[pytest.Item]:
        for case in read_cases(self.path):
            yield CaseItem.from_parent(self, name=case.name, operator_directory=self._operator_directory, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, operator_directory: Path, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._operator_directory, self._case = operator_directory, case

    def runtest(self) -> None:
        try:
            result = get_runner(self._operator_directory, Options()).run_case(self._case)
        except ConfigError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if result.status == "skipped":
            raise pytest.skip.Exception(result.message, _use_item_location=True)
        if result.is_failure:
            result = replace(result, repeat_command=reports.format_repeat_command(result, Options()))
            pytest.fail(f"{result.status}: {reports.format_details(result)}", pytrace=False)
        for finding in result.findings:
            warnings.warn_explicit(KernelWarning([finding]), KernelWarning, finding.file or "", finding.line or 0)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if excinfo.errisinstance(pytest.fail.Exception) else super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._case.row or 1) - 1, f"{self._operator_directory.name}/{self.name}"

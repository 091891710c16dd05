"""Formats a generated case for the user's case file."""

import contextlib
import csv
from pathlib import Path

from ascsim.api.operators.arguments import flatten_tensors
from ascsim.api.operators.case_files import COLUMNS, format_case_row, read_table_layout
from ascsim.api.operators.cases import Case, CaseTensor


def format_pasteable_rows(case: Case, file: Path | None) -> str:
    """Return a row to append to `file`. A header precedes it if there is no file, or if that lacks a column."""
    header: list[str] = []
    delimiter = ","
    if file:
        with contextlib.suppress(OSError, ValueError, csv.Error):
            header, delimiter = read_table_layout(file)
    needed = _list_needed_columns(case)
    if set(needed) <= set(header):
        return format_case_row(case, header, delimiter)
    return f"{delimiter.join(needed)}\n{format_case_row(case, needed, delimiter)}"


def _list_needed_columns(case: Case) -> list[str]:
    is_needed = {
        **dict.fromkeys(("testcase_name", "input_shapes", "input_dtypes", "output_shapes", "output_dtypes"), True),
        "op_name": bool(case.operator_name),
        "attributes": bool(case.attributes),
        "precision_tolerances": any(case.tolerances),
        "absolute_precision": any(each is not None for each in case.absolute_tolerances),
    }
    for side, arguments in (("input", case.inputs), ("output", case.outputs)):
        tensors: list[CaseTensor] = flatten_tensors(arguments)
        is_needed[f"{side}_data_ranges"] = any(tensor.value_range != (None, None) for tensor in tensors)
        is_needed[f"{side}_formats"] = any(tensor.format != "ND" for tensor in tensors)
        is_needed[f"{side}_ori_shapes"] = any(tensor.origin_shape for tensor in tensors)
        is_needed[f"{side}_ori_formats"] = any(tensor.origin_format for tensor in tensors)
    return [column for column in COLUMNS if is_needed.get(column)]

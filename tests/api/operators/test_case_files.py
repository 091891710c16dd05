"""Case files: their cells, the forms in which spreadsheets save them, and their errors."""

import csv
import io
import math
from dataclasses import replace

import pytest

from ascsim.api.operators.case_files import COLUMNS, format_case_row, read_cases
from ascsim.api.operators.cases import Case, CaseTensor, select_cases

ROW = {
    "testcase_name": "first",
    "input_shapes": "((4, 8), None, ((1,), ()))",
    "input_dtypes": "('fp16', None, 'int32')",
    "output_shapes": "((4, 8))",
    "output_dtypes": "('bf16')",
    "attributes": "{'alpha': -inf, 'mode': 'nan'}",
    "input_data_ranges": "((None, 1, float('inf')),)",
    "input_ori_shapes": "((-1, 8),)",
    "precision_tolerances": "((0.001, 0.01),)",
    "absolute_precision": "1e-08",
    "is_enabled": "True",
}
VALUE_RANGE = (None, 1, math.inf)
EXPECTED = Case(
    "first",
    [
        CaseTensor((4, 8), "float16", value_range=VALUE_RANGE),
        None,
        [CaseTensor(shape, "int32", value_range=VALUE_RANGE) for shape in ((1,), ())],
    ],
    [CaseTensor((4, 8), "bfloat16")],
    {"alpha": -math.inf, "mode": "nan"},
    [(0.001, 0.01)],
    [1e-8],
)


def format_table(rows, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows([rows[0], *(row.values() for row in rows)])
    return output.getvalue()


def read_text_cases(directory, text, encoding="utf-8"):
    (directory / "cases.csv").write_bytes(text.encode(encoding))
    return [replace(case, file=None, row=None) for case in read_cases(directory / "cases.csv")]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (format_table([ROW]), "utf-8"),
        (format_table([ROW]) + ",,,,\r\n\r\n", "utf-8-sig"),
        (format_table([ROW | {"absolute_precision": "1,00E-08", "is_enabled": "TRUE"}], delimiter=";"), "utf-8"),
        (format_table([ROW], delimiter="\t", lineterminator="\r"), "utf-8"),
        ("Cases of scale,,\n\n" + format_table([ROW], quoting=csv.QUOTE_ALL), "utf-8"),
        (format_table([{f" {name.upper()} ": f" {cell} " for name, cell in reversed(ROW.items())}]), "utf-8"),
        (format_table([ROW | {"remark": "尾块\n用例"}]), "gbk"),
    ],
)
def test_saved_forms_give_same_case(tmp_path, text, encoding):
    assert read_text_cases(tmp_path, text, encoding) == [EXPECTED]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("input_shapes", "((4, 8)"),
        ("input_shapes", "((4, -1),)"),
        ("input_shapes", "((2 ** 8,),)"),
        ("input_shapes", ""),
        ("input_dtypes", "('flaot32',)"),
        ("attributes", "{'alpha': open('created', 'w')}"),
        ("attributes", "[" * 5000),
        ("precision_tolerances", "((0.1,),)"),
        ("is_enabled", "maybe"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_cell_names_row_and_column(tmp_path, monkeypatch, column, cell):
    monkeypatch.chdir(tmp_path)
    valid, invalid = read_text_cases(tmp_path, format_table([ROW, ROW | {column: cell}]))
    assert valid == EXPECTED
    assert (invalid.name, f"row 3, column {column}: " in invalid.error) == ("first@3", True)
    assert not (tmp_path / "created").exists()


def test_file_without_header_is_one_error(tmp_path):
    (case,) = read_text_cases(tmp_path, format_table([ROW]), "utf-16")
    assert "save it as CSV in UTF-8" in case.error


@pytest.mark.parametrize("case", [EXPECTED, replace(EXPECTED, name='=1+1,"x"', outputs=[]), Case("no_inputs", [], [])])
def test_formatted_row_is_read_back(tmp_path, case):
    row = format_case_row(case)
    (actual,) = read_text_cases(tmp_path, f"{','.join(COLUMNS)}\n{row}\n")
    assert (actual.name, actual.inputs, actual.outputs) == (case.name, case.inputs, case.outputs)
    assert (actual.attributes, list(actual.tolerances)) == (case.attributes, list(case.tolerances))
    assert not row.lstrip('"').startswith("=")


@pytest.mark.parametrize(("pattern", "expected"), [("a1", ["a1"]), ("1", ["a1", "a10"]), ("a*0", ["a10"]), ("c", [])])
def test_exact_name_selects_one_case(pattern, expected):
    assert [case.name for case in select_cases(map(Case, ["a1", "a10", "b"]), [pattern])] == expected

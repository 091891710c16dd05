"""Reads and writes cases in the CSV format of the vendor's test tool."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ascsim.api.operators import cells
from ascsim.api.operators.arguments import Nested, map_tensors
from ascsim.api.operators.cases import Case, CaseTensor, get_broadcast_item

MAX_FILE_BYTES = 64 << 20
COLUMNS = (
    *("testcase_name", "op_name", "input_shapes", "input_dtypes", "output_shapes", "output_dtypes", "attributes"),
    *("input_data_ranges", "precision_tolerances", "absolute_precision", "input_formats", "output_formats"),
    *("input_ori_shapes", "input_ori_formats", "output_ori_shapes", "output_ori_formats", "is_enabled"),
)
_REQUIRED_COLUMNS = ("input_shapes", "input_dtypes")
_OLDER_COLUMNS = {
    "stc_inputs": "input_shapes",
    "stc_outputs": "output_shapes",
    "stc_ori_inputs": "input_ori_shapes",
    "stc_ori_outputs": "output_ori_shapes",
    **{f"stc_input_{name}": f"input_{name}" for name in ("dtypes", "formats", "ori_formats")},
}
_ATTRIBUTE_COLUMNS = ("other_compilation_params", "other_runtime_params", "attributes")
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_MAX_SHOWN_CELL_LENGTH = 80


def read_cases(file: Path) -> list[Case]:
    """Return the cases of `file`. A row or a file that cannot be read gives a case with `error` set."""
    cases: dict[str, Case] = {}
    try:
        for row, header, texts in _read_rows(file):
            case = _parse_row(file, row, header, texts)
            name = f"{case.name}@{row}" if case.name in cases else case.name
            cases[name] = replace(case, name=name)
    except (OSError, ValueError, csv.Error) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        return [*cases.values(), Case(file.name, file=file, error=f"{file}: {reason}")]
    return list(cases.values())


def format_case_row(case: Case, columns: Sequence[str] = COLUMNS, delimiter: str = ",") -> str:
    """Return `case` as a CSV row, with no line terminator. A column that is not in `COLUMNS` is empty."""

    def format_tensors(tensors: Sequence[Nested[CaseTensor]], field: str) -> str:
        values: list[Any] = map_tensors(lambda tensor: getattr(tensor, field), tensors)
        values = [
            (tuple(each) if each and None not in each else None) if isinstance(each, list) else each for each in values
        ]
        is_required = tensors is case.inputs and field in ("shape", "dtype")
        return repr(tuple(values)) if is_required or any(value is not None for value in values) else ""

    texts = {
        "testcase_name": _escape_formula(case.name),
        "op_name": _escape_formula(case.operator_name),
        "attributes": repr(dict(case.attributes)),
        "input_data_ranges": format_tensors(case.inputs, "value_range"),
        "precision_tolerances": repr(tuple(case.tolerances)) if case.tolerances else "",
        "absolute_precision": repr(tuple(case.absolute_tolerances)) if case.absolute_tolerances else "",
        "is_enabled": str(case.is_enabled),
    }
    for side, tensors in (("input", case.inputs), ("output", case.outputs)):
        for field in ("shape", "dtype", "format", "origin_shape", "origin_format"):
            texts[f"{side}_{field.replace('origin', 'ori')}s"] = format_tensors(tensors, field)
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter).writerow(texts.get(column, "") for column in columns)
    return output.getvalue().removesuffix("\r\n")


def read_table_layout(file: Path) -> tuple[list[str], str]:
    """Return the columns of the last row of `file`, and its delimiter."""
    headers = [header for _, header, _ in _read_rows(file)]
    return headers[-1] if headers else [], _find_delimiter(file.read_bytes().decode(errors="replace"))


def _find_delimiter(text: str) -> str:
    """Return the delimiter next to a known column name. A title may precede the header."""
    match = re.search(r'(?i)(?:input[ _](?:shape|dtype)s|stc_inputs)"? *([,;\t|])', text)
    return match[1] if match else ","


def _escape_formula(text: str) -> str:
    return f"'{text}" if text.startswith(_FORMULA_PREFIXES) else text


def _unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_PREFIXES) else text


def _read_rows(file: Path) -> Iterator[tuple[int, list[str], list[str]]]:
    """Yield the number, the column names and the cells of each row that follows the header and is not empty."""
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB for a case file")
    text = file.read_bytes().decode("utf-8-sig", errors="replace")
    header: list[str] = []
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=_find_delimiter(text), skipinitialspace=True)
    for row, raw_texts in enumerate(reader, 1):
        texts = [cell.strip() for cell in raw_texts]
        names = [_OLDER_COLUMNS.get(name, name) for name in (re.sub(r"\s+", "_", cell.lower()) for cell in texts)]
        if any(name in _REQUIRED_COLUMNS for name in names):
            if missing := [name for name in _REQUIRED_COLUMNS if name not in names]:
                raise ValueError(f"row {row}: the header has no column {missing[0]}")
            if repeated := [name for name in COLUMNS if names.count(name) > 1]:
                raise ValueError(f"row {row}: the header has the column {repeated[0]} twice")
            header = names
        elif header and any(texts) and not (texts[0].startswith("#") and not any(texts[1:])):
            yield row, header, texts
    if not header:
        raise ValueError(f"no row has the column names {' and '.join(_REQUIRED_COLUMNS)}; save it as CSV in UTF-8")


def _parse_row(file: Path, row: int, header: list[str], texts: list[str]) -> Case:
    by_column = dict(zip(header, texts, strict=False))
    case = Case(
        _unescape_formula(by_column.get("testcase_name", "")) or f"row_{row}",
        operator_name=_unescape_formula(by_column.get("op_name", "")),
        file=file,
        row=row,
    )

    def parse[T](column: str, parse_cell: Callable[[str], T]) -> T:
        text = by_column.get(column, "")
        try:
            if not text and column in _REQUIRED_COLUMNS:
                raise ValueError("the cell is empty")
            return parse_cell(text)
        except (ValueError, TypeError) as error:
            shown = text[:_MAX_SHOWN_CELL_LENGTH] + "..." * (len(text) > _MAX_SHOWN_CELL_LENGTH)
            raise ValueError(f"column {column}: {error}" + f"\n  the cell is: {shown}" * bool(text)) from None

    def parse_tensors(side: str, shapes: list[Any], ranges: list[Any]) -> list[Nested[CaseTensor]]:
        return _create_tensors(
            side,
            shapes,
            dtype=parse(f"{side}_dtypes", cells.parse_dtypes),
            format=parse(f"{side}_formats", cells.parse_formats),
            origin_format=parse(f"{side}_ori_formats", cells.parse_formats),
            origin_shape=parse(f"{side}_ori_shapes", cells.parse_origin_shapes),
            value_range=ranges,
        )

    try:
        if not parse("is_enabled", cells.parse_boolean):
            return replace(case, is_enabled=False)
        if any(texts[len(header) :]) and header[-1] != "remark":
            raise ValueError(f"column {len(header) + 1}: the header has {len(header)} columns; quote cells with commas")
        ranges = parse("input_data_ranges", cells.parse_ranges)
        inputs = parse_tensors("input", parse("input_shapes", cells.parse_shapes), ranges)
        # The older format omits constant inputs from its shapes.
        for index in parse("const_input_indexes", cells.parse_indices) if "other_runtime_params" in header else ():
            inputs.insert(index, None)
        if shapes := parse("output_shapes", cells.parse_output_shapes):
            outputs = parse_tensors("output", shapes, [])
        else:
            dtypes = parse("output_dtypes", cells.parse_dtypes)
            outputs = map_tensors(lambda dtype: CaseTensor(None, dtype), dtypes)
        attributes = (parse(column, cells.parse_attributes) for column in _ATTRIBUTE_COLUMNS)
        return replace(
            case,
            inputs=inputs,
            outputs=outputs,
            attributes={name: value for each in attributes for name, value in each.items()},
            tolerances=parse("precision_tolerances", cells.parse_tolerances),
            absolute_tolerances=parse("absolute_precision", cells.parse_absolute_tolerances),
        )
    except ValueError as error:
        return replace(case, error=f"{file}: row {row}, {error}")


def _create_tensors(side: str, shapes: list[Any], **columns: list[Any]) -> list[Nested[CaseTensor]]:
    """Combine `shapes` with the other columns, in which the last entry also applies to later tensors."""

    def create_tensor(shape: tuple[int, ...], position: int, index: int) -> CaseTensor:
        fields = {}
        for name, column in columns.items():
            entry = None if name == "origin_shape" and position >= len(column) else get_broadcast_item(column, position)
            if (value := get_broadcast_item(entry, index) if isinstance(entry, list) else entry) is not None:
                fields[name] = value
        if "dtype" not in fields:
            raise ValueError(f"column {side}_dtypes: {side} {position + 1} has a shape and no dtype")
        return CaseTensor(shape, **fields)

    return [
        [create_tensor(shape, position, index) for index, shape in enumerate(entry)]
        if isinstance(entry, list)
        else (None if entry is None else create_tensor(entry, position, 0))
        for position, entry in enumerate(shapes)
    ]

import pytest
from click.testing import CliRunner

import ascsim
from ascsim.cli.commands import app
from ascsim.report.trace import source_identifiers


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--trace-core 1", "--trace-core requires --trace"),
        ("--trace page.html --trace-core -1", "core must be from 0"),
        ("--trace page.html --trace-steps 100001", "steps must be from 1 to 100,000"),
        ("--trace page.html --trace-line 9-3", "line must have the form"),
        ("--trace kernel.asc", "would overwrite a source file"),
    ],
)
def test_invalid_options_are_rejected_before_build(arguments, message):
    result = CliRunner().invoke(app, ["run", "absent.asc", *arguments.split()], obj=[])
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_invalid_paths_are_rejected_from_python(tmp_path):
    for trace, message in ((tmp_path / "add.asc", "overwrite"), (tmp_path / "absent/page.html", "does not exist")):
        with pytest.raises(ValueError, match=message):
            ascsim.load("absent.asc", trace=trace)
    with pytest.raises(TypeError, match="path of the page"):
        ascsim.Core(trace=True)


@pytest.mark.parametrize(
    ("source", "line", "expected"),
    [
        ("Reg::Add<T, MODE>(sum, at(a, b), Get<x, y>(), m); // Add(c)", 1, ["sum", "at(a, b)", "Get<x, y>()", "m"]),
        ("Add(a, b);\nAdd(this->c,\n    i < n ? d : e);", 3, ["this->c", "i < n ? d : e"]),
        ("Add(a, b); Add(c, d);", 1, []),
        ("ADD_BY_MACRO(a, b);", 1, []),
    ],
)
def test_arguments_are_named_only_if_unambiguous(source, line, expected):
    assert source_identifiers.find_call_arguments(source.split("\n"), line, ["Add"]) == expected

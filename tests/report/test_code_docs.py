"""Each page's example fails as the page says, and passes once fixed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.finding_capture import UNTOUCHED, capture_findings, make_ramp_and_output, wrap_in_namespace

import ascsim
from ascsim.report import code_docs

# The example of stream-race is host code; tests/sanitizer/test_streams.py runs it.
KERNEL_CODES = [code for code in code_docs.list_codes() if code != "stream-race"]
parametrize_codes = pytest.mark.parametrize("code", KERNEL_CODES)


def get_example_lines(code, sign):
    """Return the lines of the failing ("-") or fixed ("+") kernel."""
    (diff,) = re.findall(r"```diff\n(.*?)```", code_docs.read_page(code), re.DOTALL)
    return [line[1:] for line in diff.splitlines() if line[:1] in ("", " ", sign)]


def get_namespace(code, sign):
    return f"{'fixed' if sign == '+' else 'failing'}_{code.replace('-', '_')}"


@pytest.fixture(scope="module")
def run_example(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pages")
    lines = ['#include "kernel_operator.h"', '#include "c_api/asc_simd.h"', "using namespace AscendC;"]
    for code in KERNEL_CODES:
        for sign in "-+":
            (directory / f"{get_namespace(code, sign)}.h").write_text("\n".join(get_example_lines(code, sign)))
            lines.append(
                wrap_in_namespace(get_namespace(code, sign), f'#include "{get_namespace(code, sign)}.h"', "example")
            )
    (directory / "all.asc").write_text("\n".join(lines))
    module = ascsim.load(directory / "all.asc")

    def launch(code, sign):
        x, y = make_ramp_and_output()
        cores = 2 if "two cores." in code_docs.read_page(code) else 1
        return capture_findings(getattr(module, f"run_{get_namespace(code, sign)}")[cores], x, y), y

    return launch


@parametrize_codes
def test_failing_example_is_reported_where_marked(run_example, code):
    findings, _ = run_example(code, "-")
    (line,) = (n for n, text in enumerate(get_example_lines(code, "-"), 1) if text.endswith("// reported"))
    assert (findings[0].code, findings[0].severity, findings[0].line) == (code, "error", line)


@parametrize_codes
def test_fixed_example_has_no_findings(run_example, code):
    findings, y = run_example(code, "+")
    assert findings == []
    assert y[0] != UNTOUCHED


def test_pages_and_codes_correspond():
    pages = Path(code_docs.__file__).with_name("pages").iterdir()
    assert sorted(page.stem for page in pages) == code_docs.list_codes()


def test_explain_prints_the_page():
    result = subprocess.run(
        [sys.executable, "-m", "ascsim.cli", "explain", "pipe-race"], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, code_docs.read_page("pipe-race"))

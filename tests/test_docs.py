"""The manual's examples run as written, and its links resolve.

A page's `python` blocks are one file, which pytest runs if it has tests. In a `console` block each `$` command must
print the lines below it, where `...` stands for anything. A block that follows a "not run" comment is left out.
"""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from support.cli_runner import assert_success, run_command

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def extract_code_blocks(page, language):
    matches = re.findall(rf"(<!-- not run.*\n)?```{language}\n((?s:.*?))```", page.read_text(encoding="utf-8"))
    return [text for skip_marker, text in matches if not skip_marker]


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


@parametrize_pages([page for page in PAGES if extract_code_blocks(page, "python")])
def test_python_examples(page, clone):
    source = "\n".join(extract_code_blocks(page, "python"))
    (clone / "page.py").write_text(source, encoding="utf-8")
    runner = ["-m", "pytest"] if "def test_" in source else []
    assert_success(run_command(sys.executable, *runner, "page.py", cwd=clone))


@parametrize_pages([page for page in PAGES if extract_code_blocks(page, "console")])
def test_console_examples(page, clone):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    for step in re.split(r"^\$ ", "".join(extract_code_blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, _, expected = step.partition("\n")
        actual = run_command("sh", "-c", f"exec 2>&1; {command}", cwd=clone, PATH=path).stdout
        pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", expected)))
        assert re.fullmatch(pattern, actual, re.DOTALL), f"$ {command}\n{actual}"


@parametrize_pages(PAGES)
def test_links(page):
    prose = re.sub(r"(`+).*?\1", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_runs_the_commands_of_both_readmes():
    commands = extract_code_blocks(ROOT / "README.md", "sh")
    assert commands == extract_code_blocks(ROOT / "README.zh.md", "sh")
    assert all(command in (ROOT / ".ci/run").read_text() for command in commands)

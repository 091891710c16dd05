"""The documentation page of each finding code."""

from pathlib import Path

lazy from rich.console import Console
lazy from rich.markdown import Markdown

from ascsim.state.finding_codes import FindingCode

_PAGES = Path(__file__).parent / "pages"


def list_codes() -> list[str]:
    return sorted(code.value for code in FindingCode)


def read_page(code: str) -> str:
    """Return the Markdown page of `code`."""
    return (_PAGES / f"{code}.md").read_text(encoding="utf-8")


def print_page(code: str) -> None:

    console = Console()
    if console.is_terminal:
        console.print(Markdown(read_page(code), code_theme="ansi_dark"))
    else:
        print(read_page(code), end="")

"""The reference, the fidelity page and the type stubs match the instruction definitions."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_generated_files_are_up_to_date():
    tool = runpy.run_path(str(ROOT / "tools/generate.py"))
    files = tool["generate_files"]()
    changed = [path for path, text in files.items() if not path.exists() or path.read_text(encoding="utf-8") != text]
    stale = [str(path.relative_to(ROOT)) for path in changed + tool["find_obsolete_files"](files)]
    assert not stale, f"out of date: {', '.join(stale)}; run `python tools/generate.py`"

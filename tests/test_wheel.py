"""An installed ascsim has every file that a checkout has."""

import sys
import zipfile
from pathlib import Path

from support.cli_runner import assert_success, run_command

ROOT = Path(__file__).parents[1]


def test_wheel_contains_every_package_file(tmp_path):
    assert_success(run_command(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT))
    (wheel,) = tmp_path.glob("*.whl")
    files = [*(ROOT / "src").rglob("*"), *(ROOT / "src/ascsim/report/pages").iterdir()]
    expected = {str(path.relative_to(ROOT / "src")) for path in files if path.is_file() and path.suffix != ".pyc"}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("ascsim/")} == expected

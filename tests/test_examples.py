"""The examples run as documented, with no finding."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("command", "expected_output"),
    [
        (
            [Path(sysconfig.get_path("scripts")) / "ascsim", "run", "split_complex.asc"],
            "5000 of 5000 samples are in the right place",
        ),
        ([sys.executable, "split_complex.py"], "all 5000 samples are in the right place"),
    ],
)
def test_split_complex(command, expected_output):
    result = subprocess.run(command, cwd=EXAMPLES, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    assert expected_output in result.stdout

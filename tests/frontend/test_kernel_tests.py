"""The harness of the vendor's kernel tests, tikicpulib.h."""

from pathlib import Path

import pytest
from support.cli_runner import ascsim, assert_success, run_command

SOURCE = Path(__file__).parent / "sources" / "kernel_test.cpp"
TILING = Path(__file__).parents[2] / "examples/soft_sign/op_host/soft_sign_tiling.h"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Build a program whose main is in a static library, as with gtest."""
    directory = tmp_path_factory.mktemp("harness")
    (directory / "empty.cpp").touch()
    assert_success(ascsim("cc", "-c", SOURCE, "-DDTYPE_X=half", "-include", TILING, "-o", "test.o", cwd=directory))
    assert_success(run_command("ar", "rc", "libtest.a", "test.o", cwd=directory))
    assert_success(ascsim("cc", "empty.cpp", "-L.", "-ltest", "-o", "test", cwd=directory))
    return directory / "test"


def test_kernel_test_runs(program):
    assert assert_success(run_command(program, "1", "3")) == "0.5 -0.75 2"


@pytest.mark.parametrize(("key", "total", "message"), [("3", "3", "tiling key 3 matches no"), ("1", "4", "gm-bounds")])
def test_kernel_test_reports_findings(program, key, total, message):
    result = run_command(program, key, total)
    assert result.returncode == 66
    assert message in result.stderr

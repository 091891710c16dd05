"""`--gdb`: re-executes the command under gdb."""

import json
import os
import shutil
import sys
from pathlib import Path

import click
import numpy as np

from ascsim.formats.element_types import ELEMENTS

_TABLES_VARIABLE = "ASCSIM_GDB_TABLES"
_SETUP_COMMANDS = (
    # The user's code is loaded only after Python has started.
    "set breakpoint pending on",
    "set print thread-events off",
    "set print inferior-events off",
    # Stepping stays in the user's code.
    "skip -rfunction ^(ascsim|AscendC)::",
    "skip -gfile */include/ascsim/*",
)


def exec_under_gdb() -> None:
    """Replace this process with gdb. Returns only in the process that gdb starts."""
    if os.environ.get(_TABLES_VARIABLE):
        return
    if not (gdb := shutil.which("gdb")):
        raise click.BadParameter("gdb is not installed", param_hint="--gdb")
    setup = [argument for command in _SETUP_COMMANDS for argument in ("-ex", command)]
    printers = str(Path(__file__).with_name("gdb_printers.py"))
    command_line = [sys.executable, "-P", "-m", "ascsim.cli", *sys.argv[1:]]
    os.execve(
        gdb,
        [gdb, "-q", "-iex", "set auto-load python-scripts off", "-x", printers, *setup, "--args", *command_line],
        os.environ | {_TABLES_VARIABLE: json.dumps(_build_float8_tables())},
    )


def _build_float8_tables() -> dict[str, list[float]]:
    float8_types = [
        element for element in ELEMENTS.values() if element.kind == "float" and element.size == 1 and element.numpy_name
    ]
    return {
        element.name: np.arange(256, dtype=np.uint8).view(element.dtype).astype(float).tolist()
        for element in float8_types
    }

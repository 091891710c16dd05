"""The format of a built program: a shell script that runs ascsim on its own file, followed by the shared object."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from ascsim.frontend.build_errors import BuildError
from ascsim.support.cache import compute_digest, get_abi_fingerprint, get_or_create_entry
from ascsim.support.files import write_atomically

_ELF_MAGIC = b"\n\x7fELF"


def format_ascsim_command(*arguments: str) -> str:
    """Return a shell command that runs this installation. -P removes the working directory from `sys.path`."""
    return shlex.join([sys.executable, "-P", "-m", "ascsim.cli", *arguments])


def write_program(output: Path, library: Path, run_options: Sequence[str]) -> None:
    """Write the program `output`. `run_options` are options of `ascsim run`; $ASCSIM_OPTIONS follows them."""
    start = format_ascsim_command("start", *run_options)
    script = f'#!/bin/sh\n# {get_abi_fingerprint()}\nexec {start} -- "$0" "$@"\n'
    write_atomically(output, os.fsencode(script) + library.read_bytes(), executable=True)


def extract_library(program: Path) -> Path:
    content = program.read_bytes()
    start = content.index(_ELF_MAGIC) + 1
    if get_abi_fingerprint().encode() not in content[:start]:
        raise BuildError(f"{program} was built by another installation of ascsim, or for another CPU; build it again")
    directory = get_or_create_entry(
        "programs", compute_digest(content), lambda output: (output / "program.so").write_bytes(content[start:]), 1000
    )
    return directory / "program.so"

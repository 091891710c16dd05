"""The `ascsim` command."""

import gc
import os
import shlex
import signal
import sys

import click

from ascsim.frontend.build_errors import BuildError
from ascsim.support.files import OverwriteError
lazy from ascsim.cli.commands import app

EXIT_BUILD_FAILED = 65
_GC_THRESHOLD = 100_000


def main() -> None:
    arguments = sys.argv[1:]
    # Imports create many objects and no garbage. In `test`, a reference cycle may hold large arrays.
    if arguments[:1] != ["test"]:
        gc.set_threshold(_GC_THRESHOLD)
    # What follows `--` belongs to the user's program.
    separator_index = arguments.index("--") if "--" in arguments else len(arguments)
    try:
        app(
            [*arguments[:separator_index], *_read_environment_options(arguments)],
            "ascsim",
            standalone_mode=False,
            obj=arguments[separator_index + 1 :],
        )
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except BuildError as error:
        click.echo(error.log if os.environ.get("ASCSIM_VERBOSE") and error.log else str(error), err=True)
        sys.exit(EXIT_BUILD_FAILED)
    except OverwriteError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(click.UsageError.exit_code)
    except OSError as error:  # a full disk, or a cache that cannot be written
        click.echo(f"error: {error}", err=True)
        sys.exit(os.EX_IOERR)


def _read_environment_options(arguments: list[str]) -> list[str]:
    """Return the options in ASCSIM_OPTIONS for `start`. A built program's arguments all belong to the program."""
    try:
        return shlex.split(os.environ.get("ASCSIM_OPTIONS", "")) if arguments[:1] == ["start"] else []
    except ValueError as error:
        raise click.UsageError(f"ASCSIM_OPTIONS: {error}") from None

"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ascsim.frontend.build_options import has_source_suffix
from ascsim.toolchain.compiler import ARCHITECTURE
lazy from ascsim.report.suppressions import SuppressionError, Suppressions, read_suppressions

type Command = Callable[..., None]


def create_output_option(*names: str, **attributes: Any) -> Callable[[Command], Command]:
    """Declare an output file option. The path is made absolute, since the user's program may change directory."""

    def validate_path(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
        if path and has_source_suffix(path):
            raise click.BadParameter(f"{path} would overwrite a source file")
        if path and not path.absolute().parent.is_dir():
            raise click.BadParameter(f"the directory {path.parent} does not exist")
        return path and path.absolute()

    return click.option(*names, type=click.Path(dir_okay=False, path_type=Path), callback=validate_path, **attributes)


def combine_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add_options(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


def _read_suppressions(context: click.Context, option: click.Parameter, path: Path | None) -> Suppressions | None:
    try:
        return read_suppressions(path) if path else None
    except SuppressionError as error:
        raise click.BadParameter(str(error)) from None


build_options = combine_options(
    click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=Path),
    click.option("-D", "defines", metavar="NAME[=VALUE]", multiple=True, help="Define a macro."),
    click.option("-I", "include_dirs", metavar="DIR", multiple=True, help="Search a directory for headers."),
    click.option("--enable-simt", is_flag=True, help="Compile each kernel as the function of one SIMT thread."),
    click.option("--npu-arch", metavar="ARCH", default=ARCHITECTURE, help=f"Only {ARCHITECTURE} is modeled."),
)

# These two groups have the names of the fields of Settings.
check_options = combine_options(
    click.option("--check/--no-check", default=True, help="Without checks, only alignment and bounds are checked."),
    click.option("--auto-sync/--no-auto-sync", default=True, help="As the vendor compiler's --cce-auto-sync."),
)
run_options = combine_options(
    create_output_option("--report", metavar="FILE.json", help="Write the findings, also when there are none."),
    click.option(
        "--suppressions",
        type=Path,
        metavar="FILE",
        callback=_read_suppressions,
        help="Ignore the findings that this file lists.",
    ),
    click.option("--threads", type=click.IntRange(1), metavar="N", help="Host threads that run at once; default: all."),
    click.option("--saturate", is_flag=True, help="Start kernels in saturation mode, not inf/NaN mode."),
    click.option(
        "--extra-ub",
        type=click.IntRange(0, 8),
        default=0,
        metavar="KIB",
        callback=lambda context, option, kib: kib << 10,
        help="Let kernels use this much of the reserved UB.",
    ),
)
gdb_option = click.option("--gdb", is_flag=True, help="Start the program under gdb.")

"""The options for a profile and a trace page."""

from typing import Any

import click

from ascsim.cli.options import combine_options, create_output_option
from ascsim.report.trace.options import MAX_STEPS, Trace
lazy from ascsim.runtime.trace_session import TraceSession

options = combine_options(
    click.option("--profile", is_flag=True, help="Print counts for each line: lanes, bytes, bank conflicts."),
    create_output_option("--trace", metavar="FILE.html", help="Write a page that steps through the instructions."),
    click.option("--trace-core", type=int, metavar="N", help="Record this core only."),
    click.option("--trace-vf", metavar="NAME", help="Record this VF only."),
    click.option("--trace-line", metavar="[FILE:]N[-M]", help="Record these lines only."),
    click.option("--trace-skip", type=int, metavar="N", help="Skip each core's first N instructions."),
    click.option("--trace-steps", type=int, metavar="N", help=f"Stop recording after N; at most {MAX_STEPS:,}."),
)


traceable_option = click.option("--traceable", is_flag=True, help="Let the program take --trace and --profile.")


def pop_trace_session(option_values: dict[str, Any], *, is_traced: bool = False) -> TraceSession | None:
    """Remove the trace options from `option_values` and return their session. `is_traced` code always needs one."""
    profile, path = option_values.pop("profile"), option_values.pop("trace")
    trace_values = {
        name.removeprefix("trace_"): option_values.pop(name)
        for name in list(option_values)
        if name.startswith("trace_")
    }
    specified = {name: value for name, value in trace_values.items() if value is not None}
    if specified and not path:
        raise click.UsageError(f"--trace-{min(specified)} requires --trace FILE.html")
    if not (profile or path or is_traced):
        return None

    try:
        return TraceSession(path and Trace(path, **specified), prints_profile=profile)
    except ValueError as error:
        raise click.UsageError(str(error)) from None

"""The subcommands. Their heavy imports are lazy, to keep start-up fast."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ascsim.cli import options, results, trace_options
from ascsim.cli.explain import explain
from ascsim.cli.operator_tests import run_operator_tests
from ascsim.frontend.build_options import BuildOptions, parse_defines
from ascsim.runtime.settings import Settings
from ascsim.toolchain.compiler import require_architecture
lazy from ascsim.cli import debugger
lazy from ascsim.operators.tiling import library as tiling_library
lazy from ascsim.runtime.host import program_runner
lazy from ascsim.toolchain import cmake_package, launcher_script
lazy from ascsim.toolchain.build import build_library as build_library
lazy from ascsim.toolchain.cc_driver import run_compiler_driver


@click.group(context_settings={"max_content_width": 120})
@click.version_option(package_name="ascsim")
def app() -> None:
    """Run and check Ascend 950 vector kernels on an ordinary CPU."""


@app.command()
@options.build_options
@options.check_options
@options.run_options
@trace_options.options
@options.gdb_option
@click.pass_obj
def run(
    arguments: list[str],
    /,
    sources: Sequence[Path],
    defines: Sequence[str],
    include_dirs: Sequence[str],
    enable_simt: bool,
    npu_arch: str,
    gdb: bool,
    **option_values: Any,
) -> None:
    """Build a program and run it. What follows -- goes to the program."""
    trace_session = trace_options.pop_trace_session(option_values)
    settings = Settings(**option_values, trace_session=trace_session)
    build_options = BuildOptions(
        parse_defines(defines),
        include_dirs,
        settings.check,
        bool(trace_session),
        debug=gdb,
        registers_entry_points=False,
        enable_simt=enable_simt,
    )
    library = _build_program(sources, build_options, npu_arch, results.prepare_files(settings, sources))
    _run_program(library, [str(sources[0].with_suffix("")), *arguments], settings, gdb, image=library)


@app.command()
@options.build_options
@options.create_output_option("-o", "output", metavar="FILE", required=True, help="The program to write.")
@options.check_options
@trace_options.traceable_option
@click.option("-g", "debug", is_flag=True, help="Build for gdb.")
def build(
    sources: Sequence[Path],
    defines: Sequence[str],
    include_dirs: Sequence[str],
    enable_simt: bool,
    npu_arch: str,
    output: Path,
    check: bool,
    auto_sync: bool,
    traceable: bool,
    debug: bool,
) -> None:
    """Build a standalone executable."""

    build_options = BuildOptions(
        parse_defines(defines),
        include_dirs,
        check,
        traceable,
        debug=debug,
        registers_entry_points=False,
        enable_simt=enable_simt,
    )
    run_options = ["--no-check"] * (not check) + ["--no-auto-sync"] * (not auto_sync) + ["--traceable"] * traceable
    launcher_script.write_program(output, _build_program(sources, build_options, npu_arch, [output]), run_options)


@app.command(hidden=True)
@options.check_options
@options.run_options
@trace_options.options
@trace_options.traceable_option
@options.gdb_option
@click.pass_obj
def start(argv: list[str], /, traceable: bool, gdb: bool, **option_values: Any) -> None:
    """Run a built program. Its launcher script passes the program's name and arguments after --."""

    if not argv:
        raise click.UsageError("this command is for programs that ascsim has built")
    trace_session = trace_options.pop_trace_session(option_values, is_traced=traceable)
    if trace_session and not traceable:
        raise click.UsageError("build the program with --traceable, or in CMake with -DASCSIM_TRACEABLE=ON")
    settings, program = Settings(**option_values, trace_session=trace_session), Path(argv[0])
    results.prepare_files(settings, [program])
    _run_program(launcher_script.extract_library(program), argv, settings, gdb, image=program)


app.add_command(explain)
app.add_command(run_operator_tests)


@app.command("cmake-dir")
def cmake_dir() -> None:
    """Print the directory to give CMake as CMAKE_PREFIX_PATH."""

    click.echo(os.fsencode(cmake_package.create_cmake_package()))


@app.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="ARGUMENT...", nargs=-1)
def cc(arguments: Sequence[str]) -> None:
    """Compile and link, with the options of the vendor's compiler."""

    run_compiler_driver(arguments)


def _build_program(
    sources: Sequence[Path], build_options: BuildOptions, architecture: str, outputs: Sequence[Path]
) -> Path:

    require_architecture(architecture)
    return build_library(sources, build_options, outputs).library


def _call_tiling_library(key: str, words: Sequence[int]) -> list[int]:
    """Import the library only for a program that calls it."""
    return tiling_library.call_function(key, words)


def _run_program(library: Path, argv: list[str], settings: Settings, gdb: bool, image: Path) -> None:
    if gdb:
        debugger.exec_under_gdb()

    program_runner.run_program(library, argv, settings, image, _call_tiling_library)

"""Runs a program: calls its `main`, dispatches its host calls and reports its findings."""

import contextlib
import copy
import ctypes
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from ascsim.report import findings, text_renderer
from ascsim.runtime.execution.crash_report import create_crash_fault
from ascsim.runtime.host.acl_api import HostApi, ProgramAborted, TilingLibrary
from ascsim.runtime.native_library import HostCallback, load_native_library
from ascsim.runtime.progress import ProgressLine
from ascsim.runtime.settings import Settings
from ascsim.state.faults import Fault
from ascsim.state.layout.native_runtime import ExitInfo

__all__ = ["Settings", "run_program"]

EXIT_NOT_BUILT = 65
EXIT_INTERNAL_ERROR = 70
EXIT_INTERRUPTED = 128 + signal.SIGINT
_STACK_BYTES = 64 << 20  # the default for a thread can be far smaller than that of a main thread
_RUNTIME_FRAME_COUNT = 2  # of the runtime library, before the caller of ascsim_host_call


def run_program(
    library: Path, argv: Sequence[str], settings: Settings, image: Path, tiling_library: TilingLibrary
) -> NoReturn:
    """Run `main` with `argv`, which begins with the program's path; report; and end the process.

    /proc/self/exe names `argv[0]`, and opening it reads the file `image`.

    Python is not shut down, because the program's thread may have stopped while it holds a lock of the C library.
    """
    host, runtime = HostApi(settings, tiling_library), load_native_library()

    def handle_host_call(name: bytes, words: Any, backtrace: Any) -> int:
        try:
            if name == b"prepare_exec":
                return _prepare_exec(host, settings)
            return host.dispatch_call(
                name.decode(), words, backtrace.contents.get_return_addresses()[_RUNTIME_FRAME_COUNT:] or [0]
            )
        except ProgramAborted:
            return int(runtime.ascsim_stop_program(findings.EXIT_ON_ERROR))
        except BaseException:  # ctypes would swallow it
            traceback.print_exc()
            return int(runtime.ascsim_stop_program(EXIT_INTERNAL_ERROR))

    callback = HostCallback(handle_host_call)
    arguments = (ctypes.c_char_p * (len(argv) + 1))(*map(os.fsencode, argv))
    paths = bytes(Path(argv[0]).resolve()), bytes(image.resolve())
    runtime.ascsim_set_program_paths(*paths)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it; a native program does not
    runtime.ascsim_prepare_program(callback)
    start_arguments = os.fsencode(library), len(argv), arguments
    threading.stack_size(_STACK_BYTES)
    try:
        threading.Thread(target=runtime.ascsim_run_program, args=start_arguments, name="main", daemon=True).start()
        status, signal_number = _wait_for_exit(host)
        is_interrupted = bool(signal_number)
    except KeyboardInterrupt:
        status, signal_number, is_interrupted = EXIT_INTERRUPTED, 0, True
    if is_interrupted:
        ProgressLine.disable()
    runtime.ascsim_flush_output()
    faults = host.collect_faults()
    all_findings = findings.collect_findings(faults, settings.suppressions)
    if not _write_results(faults, all_findings, settings):
        status = os.EX_IOERR
    elif findings.has_error(all_findings) and not is_interrupted:
        status = findings.EXIT_ON_ERROR
    _exit_process(status, signal_number)


def _write_results(faults: Sequence[Fault], all_findings: Sequence[findings.Finding], settings: Settings) -> bool:
    """Write the report and the trace, and print the findings even if that fails. Return whether both were written."""
    errors = []
    try:
        if settings.report:
            findings.write_json(all_findings, settings.report, settings.suppressions)
    except OSError as error:
        errors.append(error)
    try:
        if settings.trace_session:
            settings.trace_session.finish(faults)
    except OSError as error:
        errors.append(error)
    finally:
        with contextlib.suppress(OSError, SystemExit):  # rich raises SystemExit if standard error is a closed pipe
            text_renderer.print_findings(all_findings)
            for line in settings.suppressions.format_summary() if settings.suppressions else ():
                print(line, file=sys.stderr)
            for write_error in errors:
                print(f"error: {write_error}", file=sys.stderr)
    return not errors


def _prepare_exec(host: HostApi, settings: Settings) -> int:
    """Report before the process is replaced. After an error, end the program instead, or its status would be lost."""
    faults = host.collect_faults()
    suppressions = copy.deepcopy(settings.suppressions)  # if the program goes on, its end counts the findings again
    all_findings = findings.collect_findings(faults, suppressions)
    if findings.has_error(all_findings) or not _write_results(
        faults, all_findings, replace(settings, suppressions=suppressions)
    ):
        raise ProgramAborted
    return 0


def _wait_for_exit(host: HostApi) -> tuple[int, int]:
    """Return the exit status, and the number of the terminating signal or 0."""
    while not (address := load_native_library().ascsim_wait_for_exit()):
        pass
    exit_info = ExitInfo.from_address(address)
    if exit_info.load_error:
        print(f"error: {os.fsdecode(ctypes.string_at(exit_info.load_error))}", file=sys.stderr)
        return EXIT_NOT_BUILT, 0
    if exit_info.crash.signal:
        fault = create_crash_fault(exit_info.crash)
        if exit_info.crash.signal == signal.SIGSEGV:
            fault.help = "this is host code; a call to the kernel API crashes here too, unless it is inside a launch"
            if access := host.explain_access(exit_info.crash.address):
                access.site, access.callers = fault.site, fault.callers
                fault = access
        fault.is_fatal = True
        host.faults.append(fault)
    return 128 + exit_info.signal if exit_info.signal else exit_info.status & 0xFF, exit_info.signal


def _exit_process(status: int, signal_number: int) -> NoReturn:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError):
            stream.flush()
    if signal_number:
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)
    os._exit(status)

"""Creates the fault for a fatal signal in the user's C++ code."""

import signal

from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.native_runtime import Backtrace

_NULL_PAGE = range(65536)
_CAUSES = {
    signal.SIGFPE: "integer division by zero, or one that overflows",
    signal.SIGABRT: "the code aborted: a failed assertion, an uncaught exception or a call to abort or exit",
    signal.SIGILL: "the code reached a trap, which compilers put where behavior is undefined",
    signal.SIGTRAP: "the code reached a trap, which compilers put where behavior is undefined",
}


def create_crash_fault(backtrace: Backtrace, stack_guard: range = range(0)) -> Fault:
    """Return the `crash` fault. Its message omits the address, which differs between runs."""
    signal_number = signal.Signals(backtrace.signal)
    if signal_number in _CAUSES:
        cause = _CAUSES[signal_number]
    elif backtrace.address in stack_guard:
        cause = "the stack overflowed"
    elif backtrace.address in _NULL_PAGE:
        cause = "access through a null or invalid pointer"
    else:
        cause = "access to unmapped or read-only memory"
    # A site is a return address, so it must point past the start of its instruction.
    fault = Fault(FindingCode.CRASH, f"{cause} ({signal_number.name})", backtrace.pc + 1)
    fault.callers = backtrace.get_return_addresses(after=backtrace.pc)
    return fault

"""The structs that the runtime library (runtime/native) shares with Python."""

import enum
from typing import Annotated

from ascsim.state.layout import cxx_declarations
from ascsim.state.layout.cxx_declarations import Address, ClosureProcedure, ConstAddress, CString, Procedure
from ascsim.state.layout.fields import I64, U64, Array, Struct

MAX_WORKERS = 128
MAX_FRAMES = 48
MAX_TEMPLATE_SPANS = 16


class SuspendReason(enum.IntEnum):
    """The reason why a fiber returned control to Python."""

    IDLE = 0  # it has no task left
    UPCALL = 1
    TICK = 2
    CRASH = 3
    FINISHED = 4  # the worker, or the launch, has ended and needs no service


class U32Address(Address):
    cxx_type = "uint32_t*"


class ByteAddress(Address):
    cxx_type = "char*"


class JobAddress(Address):
    cxx_type = "Job*"


class LogTestAddress(Address):
    cxx_type = "Function<void*, void*, void*, LogQuery*>**"  # see `IMPLICIT_ARGUMENT_COUNT`


class ByteSpan(Struct):
    offset: I64
    size: I64


class LogSpan[V = int](Struct[V]):
    ranges: ConstAddress  # an array of `AccessRange`
    range_count: U64


class LogQuery[V = int](Struct[V]):
    """The argument of `check_logs` in sanitizer/core_races/disjointness.py."""

    logs: ConstAddress  # an array of `LogSpan`
    log_count: I64
    is_disjoint: I64


class Backtrace(Struct):
    signal: I64
    address: Address  # the faulting address
    pc: Address  # the interrupted instruction
    frames: Annotated[Array[Address], MAX_FRAMES]  # return addresses, then nulls

    def get_return_addresses(self, after: int = 0) -> list[int]:
        """Return the return addresses, innermost first. If `after` is one of them, return only its callers."""
        frames = [frame for frame in self.frames if frame]
        return frames[frames.index(after) + 1 :] if after in frames else frames


class Job(Struct):
    """The code and the task queue of a launch."""

    begin: Procedure
    body: ClosureProcedure
    end: Procedure
    arguments: ConstAddress
    block_count: I64
    worker_count: I64  # the maximum, including the launching thread
    core_template: ByteAddress  # a `CoreState`, whose `template_spans` each core starts with
    template_spans: Annotated[Array[ByteSpan], MAX_TEMPLATE_SPANS]
    fibers: Annotated[Array[Address], MAX_WORKERS]  # the first fiber of each worker, or null
    is_serviced: I64  # Python has taken over, so each worker must enter it
    # The runtime library initializes the rest.
    next_task: I64  # the lowest unclaimed task index
    task_count: I64
    joined_count: I64  # including the launching thread
    active_pool_workers: I64
    tickets: Annotated[Array[I64], MAX_WORKERS]  # for each worker, the ticket of its earliest unfinished slice


class Assignment(Struct):
    """The launch for which a pool thread enters Python."""

    job: JobAddress
    worker: I64
    reason: I64  # a `SuspendReason`
    serial: I64  # of the last launch that the thread has seen
    is_stopped: I64


class FiberState(Struct):
    """The part of a fiber that Python accesses. `Fiber` in runtime.h adds the saved contexts."""

    job: JobAddress
    worker: I64
    core: Address
    task: U32Address  # this and the next four point into the core's state
    has_pending_predecessors: U32Address
    log: Address
    log_length: U32Address
    log_test: LogTestAddress
    stack_end: ByteAddress
    stack_pointer: ByteAddress  # at the last suspension
    stack_size: I64
    backtrace: Backtrace


class ExitInfo(Struct):
    """How a program ended."""

    status: I64
    load_error: CString  # null unless the program could not be loaded
    crash: Backtrace
    signal: I64  # a terminating signal other than a crash, or 0
    is_immediate: I64  # by _exit or quick_exit, which flush no files


def generate_header() -> str:
    return cxx_declarations.generate_header(
        [ByteSpan, LogSpan, LogQuery, Backtrace, Job, Assignment, FiberState, ExitInfo],
        [SuspendReason],
        {"kMaxWorkers": MAX_WORKERS},
    )

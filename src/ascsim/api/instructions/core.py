"""`Core`: a simulated core that executes instructions called from Python."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar, Token
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from ascsim.api.instructions import overload_resolution, trampoline, wrapper_generator
from ascsim.api.instructions.call_sites import get_call_site
from ascsim.api.instructions.operands import Pointer
from ascsim.api.instructions.unified_buffer import UnifiedBuffer
from ascsim.api.trace_options import TraceArgument, create_trace_session
from ascsim.isa.spec import registry
from ascsim.report.errors import raise_or_warn
from ascsim.report.findings import collect_findings
from ascsim.report.suppressions import load_shared_suppressions
from ascsim.state import core_instance, upcalls
from ascsim.state.allocation_table import Allocation, AllocationTable
from ascsim.state.codegen_options import CodegenOptions
from ascsim.state.faults import Fault

_UpcallHandler = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
current_core: ContextVar[Core | None] = ContextVar("core", default=None)


@functools.cache
def _bind_internal_routine(name: str, options: CodegenOptions) -> Callable[..., Any]:
    specialization = overload_resolution.resolve_overload(name, registry.get_overloads_by_name()[name], (), {})
    return wrapper_generator.bind_routine(specialization, options)


class Core:
    """Instructions called inside `with Core() as core:` run on it, as one VF of one kernel."""

    def __init__(
        self,
        *,
        check: bool = True,
        auto_sync: bool = True,
        saturate: bool = False,
        trace: TraceArgument = None,
        profile: bool = False,
        suppressions: str | os.PathLike[str] | None = None,
    ) -> None:
        """At the end of each `with`, the `trace` page is written and `core.profile` is updated.

        `suppressions` is a file of findings to ignore.
        """
        self._suppressions = load_shared_suppressions(suppressions)
        self._trace_session = create_trace_session(trace, profile)
        self._trace_faults: list[Fault] = []  # for the trace page
        if self._trace_session:
            self.profile = self._trace_session.profile
        self.codegen_options = CodegenOptions(checked=check, traced=bool(self._trace_session))
        self.options_key = sys.intern(repr(self.codegen_options))  # compared by identity
        self.has_pending_upcall = False
        self._token: Token[Core | None] | None = None
        self._upcall_exception: BaseException | None = None
        self._arrays: list[npt.NDArray[Any]] = []
        # Not taken from the pool, so that UB stays readable after the `with`.
        self.machine = core_instance.CoreInstance(check, auto_sync)
        self.ub = UnifiedBuffer(self.machine)
        self._handler = _UpcallHandler(self._handle_upcall)
        state = self.machine.state
        state.request.handler = ctypes.cast(self._handler, ctypes.c_void_p).value
        state.control.saturating_launch = saturate
        self.call = trampoline.Call(core=self.machine.address)
        cells = [ctypes.c_uint64() for _ in range(trampoline.MAX_OPERANDS)]
        self.cells = [(cell, ctypes.addressof(cell)) for cell in cells]  # for scalars passed by reference
        self.call_address = ctypes.byref(self.call)

    def __repr__(self) -> str:
        settings = f"check={self.machine.checked}, auto_sync={self.machine.auto_sync}"
        return f"Core({settings}, saturate={bool(self.machine.state.control.saturating_launch)})"

    def __enter__(self) -> Self:
        if self._token:
            raise RuntimeError("the core is already active in a `with` statement")
        site = get_call_site(sys._getframe(1))
        if self._trace_session:
            self._trace_session.attach_core(self, self.machine, 1)
        self._run_internal("op::begin_block", site)
        self._run_internal("op::enter_vf", site)
        self._token = current_core.set(self)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        __tracebackhide__ = True
        assert self._token
        current_core.reset(self._token)
        self._token = None
        try:
            if error is None:
                site = get_call_site(sys._getframe(1))
                self._run_internal("op::leave_vf", site)
                self._run_internal("op::end_block", site)
        finally:
            if self._trace_session:
                faults, self._trace_faults = self._trace_faults, []
                self._trace_session.finish(faults)

    def end_vf(self) -> None:
        """End the current VF, which is a fence, and begin the next."""
        __tracebackhide__ = True
        with self.vf_scope(get_call_site(sys._getframe(1)), in_vf=False):
            pass

    def activate(self) -> Self:
        """Make this the current core without a `with`, for a REPL or a notebook."""
        return self.__enter__()

    def global_memory(self, array: npt.NDArray[Any], dtype: Any = None) -> Pointer:
        """Return a `__gm__` pointer to `array`, without copying it. Accesses are checked against its size."""
        if not (isinstance(array, np.ndarray) and array.flags.c_contiguous and array.flags.writeable):
            raise ValueError("array is used in place, so it must be a contiguous, writable NumPy array")
        self._arrays.append(array)
        table = AllocationTable(Allocation(other.ctypes.data, other.nbytes) for other in self._arrays)
        self.machine.attach_allocations(table)
        origin = AllocationTable([Allocation(array.ctypes.data, array.nbytes)])
        dtype = array.dtype if dtype is None else dtype
        return Pointer.create(array.ctypes.data, array.nbytes, dtype, is_global=True, origin=origin)

    @contextlib.contextmanager
    def restrict_memory(self, pointer: Pointer) -> Iterator[None]:
        """Check accesses to global memory against the array that `pointer` is derived from."""
        table = self.machine.allocations
        try:
            self.machine.attach_allocations(pointer.origin or table)
            yield
        finally:
            self.machine.attach_allocations(table)

    @contextlib.contextmanager
    def vf_scope(self, site: int, *, in_vf: bool) -> Iterator[None]:
        """Run the body inside or outside a VF, as `in_vf` selects, and then restore the previous state."""
        __tracebackhide__ = True
        if not self._token:
            raise RuntimeError("the core is not running: call this inside `with core:`")
        was_in_vf = self._is_in_vf()
        try:
            self._set_in_vf(in_vf, site)
            yield
        finally:
            self._set_in_vf(was_in_vf, site)

    def _is_in_vf(self) -> bool:
        return bool(self.machine.state.pipes.vf_depth)

    def _set_in_vf(self, in_vf: bool, site: int) -> None:
        __tracebackhide__ = True
        if in_vf != self._is_in_vf():
            self._run_internal("op::enter_vf" if in_vf else "op::leave_vf", site)

    def report_pending_faults(self) -> None:
        """Raise or warn for the faults of the last routine."""
        __tracebackhide__ = True
        exception, self._upcall_exception, self.has_pending_upcall = self._upcall_exception, None, False
        if exception:
            raise exception
        faults = self.machine.take_faults()
        if self._trace_session:
            self._trace_faults += faults
        raise_or_warn(collect_findings(faults, self._suppressions))

    def _handle_upcall(self, _: int) -> int:
        self.has_pending_upcall = True
        try:
            upcalls.dispatch_upcall(self.machine)
        except Fault as fault:
            fault.is_fatal = True
            self.machine.record_fault(fault)
        except BaseException as exception:  # ctypes ignores exceptions in callbacks
            self._upcall_exception = exception
        else:
            return 0
        return 1

    def _run_internal(self, name: str, site: int) -> None:
        __tracebackhide__ = True
        _bind_internal_routine(name, self.codegen_options)(self, site)

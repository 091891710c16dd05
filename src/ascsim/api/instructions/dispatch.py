"""Instructions as Python functions, with an inline cache for each call site."""

import functools
import inspect
import sys
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from ascsim.api.instructions import overload_resolution, python_signatures, wrapper_generator
from ascsim.api.instructions.call_sites import get_call_site
from ascsim.api.instructions.core import current_core
from ascsim.isa.spec import registry
from ascsim.isa.spec.declarations import get_unqualified_name
from ascsim.isa.spec.overloads import Overload


@functools.cache
def get_instruction_function(name: str) -> Callable[..., Any]:
    """Return the Python function that dispatches among the overloads of the instruction `name`."""
    overloads = registry.get_overloads_by_name()[name]
    operand_names = frozenset(
        python_signatures.get_parameter_name(parameter)
        for overload in overloads
        for parameter in overload.signature.parameters
    )
    wrappers: dict[tuple[type, ...], list[Callable[..., Any]]] = {}  # keyed by the argument types
    inline_cache: dict[int, tuple[Callable[..., Any], int]] = {}  # last routine and site, by bytecode position
    get_core, get_frame, guard_failed = current_core.get, sys._getframe, wrapper_generator.GUARD_FAILED

    def call(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if (core := get_core()) is None:
            raise _make_no_core_error(get_unqualified_name(name))
        frame = get_frame(1)
        cached = inline_cache.get(cache_key := id(frame.f_code) + frame.f_lasti)
        if cached and (result := cached[0](core, cached[1], arguments, keywords)) is not guard_failed:
            return result
        if not operand_names.isdisjoint(keywords):
            arguments, keywords = overload_resolution.convert_to_positional(name, overloads, arguments, keywords)
        call_site, routines = get_call_site(frame, name), wrappers.setdefault(tuple(map(type, arguments)), [])
        for routine in routines:
            if (result := routine(core, call_site, arguments, keywords)) is not guard_failed:
                inline_cache[cache_key] = routine, call_site
                return result
        selected = overload_resolution.resolve_overload(name, overloads, arguments, keywords)
        routines.append(
            routine := wrapper_generator.bind_with_guard(selected, core.codegen_options, arguments, keywords)
        )
        return routine(core, call_site, arguments, keywords)

    call.__name__ = call.__qualname__ = get_unqualified_name(name)
    call.__doc__ = _format_docstring(name, overloads)
    return call


def asc_vf_call(function: Callable[..., object], *arguments: Any) -> None:
    """Run a function as a VF of its own, with a fence before and after it."""
    __tracebackhide__ = True
    if (core := current_core.get()) is None:
        raise _make_no_core_error("asc_vf_call")
    call_site = get_call_site(sys._getframe(1))
    with core.vf_scope(call_site, in_vf=False), core.vf_scope(call_site, in_vf=True):
        function(*arguments)


def _make_no_core_error(name: str) -> RuntimeError:
    return RuntimeError(f"{name} requires a core: call it inside `with ascsim.Core():`, or after `Core().activate()`")


def _format_docstring(name: str, overloads: Sequence[Overload]) -> str:
    by_summary: dict[str, dict[str, None]] = {}
    for overload in overloads:
        by_summary.setdefault(inspect.cleandoc(overload.summary), {})[
            python_signatures.format_prototype(name, overload.signature)
        ] = None
    return "\n\n".join("\n".join([*calls, textwrap.indent(text, "    ")]) for text, calls in by_summary.items())

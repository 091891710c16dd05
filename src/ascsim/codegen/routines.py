"""Routines: the native code of specializations, generated on demand and cached."""

import functools
from collections.abc import Iterable
from pathlib import Path

from ascsim import ir
from ascsim.codegen import tsan_callbacks
from ascsim.codegen.routine_units import build_failing_unit, build_routine_unit
from ascsim.codegen.vf import dispatch
from ascsim.ir.jit import ObjectCache
from ascsim.ir.targets import Target
from ascsim.isa.spec import registry
from ascsim.isa.spec.mangling import TSAN_PREFIX, VF_ENTER_SYMBOL, VF_LEAVE_SYMBOL, RoutineGenerationError
from ascsim.isa.spec.overloads import InvalidSpecializationError
from ascsim.isa.spec.specializations import Specialization, enumerate_specializations
from ascsim.state.codegen_options import CodegenOptions
from ascsim.support import cache

_PREWARM_NAMES = (
    "op::begin_block",
    "op::end_block",
    "asc_copy_gm2ub",
    "asc_copy_ub2gm",
    "asc_loadalign",
    "asc_storealign",
)


def get_routine_store(options: CodegenOptions, target: Target | None = None) -> ObjectCache:
    return ObjectCache(cache.hash_package_sources(*cache.ROUTINE_PACKAGES), options, target)


def _build_unit(symbol: str) -> ir.CompilationUnit:
    if symbol in (VF_ENTER_SYMBOL, VF_LEAVE_SYMBOL):
        return dispatch.build_dispatch_unit(symbol)
    return (
        tsan_callbacks.build_callback_unit(symbol)
        if symbol.startswith(TSAN_PREFIX)
        else build_routine_unit(Specialization.from_symbol(symbol))
    )


def get_prewarm_symbols() -> list[str]:
    """Return the symbols of a few routines that together use most of the shared code."""
    overloads = (registry.get_overloads_by_name()[name][0] for name in _PREWARM_NAMES)
    return [
        f"{TSAN_PREFIX}read4",
        f"{TSAN_PREFIX}write4",
        VF_ENTER_SYMBOL,
        VF_LEAVE_SYMBOL,
        *(next(enumerate_specializations(overload)).symbol for overload in overloads),
    ]


def get_routine_objects(symbols: Iterable[str], options: CodegenOptions, target: Target | None = None) -> list[Path]:
    """Return the object files that define `symbols` and their dependencies."""
    units, paths = get_routine_store(options, target), []
    for symbol in symbols:
        try:
            paths += units.get_object_files(symbol, functools.partial(_build_unit, symbol))
        except InvalidSpecializationError as reason:
            signature = Specialization.get_overload(symbol).signature
            if not any(parameter.static for parameter in signature.parameters):
                raise RoutineGenerationError(symbol, f"{signature.name}: {reason}") from None
            # C++ references the routine of every value of a static parameter, so only calling this one is an error.
            specialization = Specialization.from_symbol(symbol)
            paths += units.get_object_files(symbol, functools.partial(build_failing_unit, specialization, str(reason)))
    return list(dict.fromkeys(paths))

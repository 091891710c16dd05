"""Run and check Ascend 950 vector kernels on an ordinary CPU."""

import importlib
from typing import Any

# The imports are lazy, so that the command line starts quickly.
lazy from ascsim.api.instructions.core import Core
lazy from ascsim.api.instructions.operands import Ref
lazy from ascsim.api.kernels.module import load
lazy from ascsim.api.kernels.unwritten_arrays import workspace
lazy from ascsim.api.operators.callable_operator import load_operator
lazy from ascsim.formats.element_types import ELEMENTS
lazy from ascsim.frontend.build_errors import BuildError
lazy from ascsim.operators.tiling.errors import TilingError
lazy from ascsim.report.errors import KernelError, KernelWarning
lazy from ascsim.report.trace.options import Trace

__all__ = [
    "BuildError",
    "Core",
    "KernelError",
    "KernelWarning",
    "Ref",
    "TilingError",
    "Trace",
    "load",
    "load_operator",
    "workspace",
]
_INSTRUCTION_MODULES = ("basic", "capi", "reg")


def __dir__() -> list[str]:
    return [*__all__, *_INSTRUCTION_MODULES]


def __getattr__(name: str) -> Any:
    if name in _INSTRUCTION_MODULES:
        return importlib.import_module(f"ascsim.{name}")
    # The test of the name avoids importing NumPy for other attributes.
    if (name in ("half", "float", "double", "complex32", "complex64") or name.endswith("_t")) and name in ELEMENTS:
        return ELEMENTS[name]
    raise AttributeError(f"ascsim has no {name}")

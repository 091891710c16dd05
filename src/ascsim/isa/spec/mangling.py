"""Itanium C++ ABI name mangling for routines: `ascsim::routine<overload id, keys...>(...)`."""

import re
from collections.abc import Iterable

_PREFIX = "_ZN6ascsim7routineIJ"
TSAN_PREFIX = "__tsan_"  # see codegen/tsan_callbacks.py
VF_ENTER_SYMBOL, VF_LEAVE_SYMBOL = "__ascsim_enter_vf", "__ascsim_leave_vf"  # see codegen/vf/dispatch.py


class RoutineGenerationError(Exception):
    """The program references the routine `symbol`, whose types or modes the manual does not allow."""

    def __init__(self, symbol: str, message: str) -> None:
        super().__init__(message)
        self.symbol, self.message = symbol, message


def is_routine(symbol: str) -> bool:
    return symbol.startswith((_PREFIX, TSAN_PREFIX, VF_ENTER_SYMBOL, VF_LEAVE_SYMBOL))


def is_instruction_routine(symbol: str) -> bool:
    return symbol.startswith(_PREFIX)


def get_vf_name(index: int) -> str:
    """Return the name of the VF number `index` in the IR that a program embeds."""
    return f"@ascsim.vf.{index}"


def mangle_keys(keys: Iterable[int]) -> str:
    return _PREFIX + "".join(f"Ll{key}E" for key in keys).replace("-", "n") + "EEEmz"


def demangle_keys(symbol: str) -> list[int]:
    return [int(key.replace("n", "-")) for key in re.findall(r"Ll(n?\d+)E", symbol)]

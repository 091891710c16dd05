"""The conversions of SIMT code."""

import enum
from collections.abc import Iterator

from ascsim import ir
from ascsim.formats import arithmetic, conversion
from ascsim.formats.element_types import ELEMENTS, Element
from ascsim.formats.rounding import Rounding
from ascsim.isa.common.cast_modes import ROUNDINGS, RoundMode
from ascsim.isa.simt.thread_context import SIMT
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction

# The element type of each word in a name such as `__half2uint_rn`.
_FLOATS = {"float": "float", "half": "half", "bfloat16": "bfloat16_t"}
_TYPES = {**_FLOATS, "int": "int32_t", "uint": "uint32_t", "ll": "int64_t", "ull": "uint64_t"}
_PAIRS = [(source, target) for source in _TYPES for target in _TYPES if source in _FLOATS or target in _FLOATS]
_EXACT_PAIRS = (("half", "float"), ("bfloat16", "float"))
_SATURATING_PAIRS = (("float", "half"), ("float", "bfloat16"), ("bfloat16", "half"), ("int", "half"), ("uint", "half"))
_ROUNDINGS = (Rounding.NEAREST_EVEN, Rounding.TOWARD_ZERO, Rounding.DOWN, Rounding.UP, Rounding.NEAREST_AWAY)


@enumeration(f"{SIMT}SatMode")
class SatMode(enum.IntEnum):
    NO_SAT, SAT = range(2)


def _make_overloads() -> Iterator[Overload]:
    for pair in _PAIRS:
        source, target = (ELEMENTS[_TYPES[name]] for name in pair)
        roundings = () if pair in _EXACT_PAIRS else (*_ROUNDINGS, *[Rounding.ODD] * (pair == ("float", "half")))
        modes = {
            f"_{rounding.value}{'_sat' * saturate}": (rounding, saturate)
            for rounding in roundings
            for saturate in (False, True)[: 1 + (pair in _SATURATING_PAIRS)]
        }
        if pair in _EXACT_PAIRS or pair[::-1] in _EXACT_PAIRS:
            modes[""] = (Rounding.NEAREST_EVEN, False)
        for suffix, (rounding, saturate) in modes.items():
            text = f"{target} __{'2'.join(pair)}{suffix}({source} x)"
            yield Overload(text, source=source, target=target, rounding=rounding, saturate=saturate)


@instruction(_make_overloads(), attributes=presets.SIMT_ARITHMETIC)
def convert_scalar(x: ir.Value, source: Element, target: Element, rounding: Rounding, saturate: bool) -> ir.Value:
    """Convert with the rounding of the suffix. An integer result always saturates, and a float with `_sat`.

    A conversion of a float to its own type rounds to an integral value.
    """
    if source is target:
        return arithmetic.to_integral(x.splat(2), source, rounding)[0]
    return conversion.convert(x.splat(2), source, target, rounding, saturate or target.kind != "float")[0]


@instruction(
    Overload(f"T {SIMT}Cast<T, U, RoundMode roundMode, {SIMT}SatMode satMode = NO_SAT>(U x)"),
    types=" ".join(f"{_TYPES[target]}/{_TYPES[source]}" for source, target in _PAIRS),
    attributes=presets.SIMT_ARITHMETIC,
)
def cast_scalar(x: ir.Value, roundMode: RoundMode, satMode: SatMode, T: Element, U: Element) -> ir.Value:
    """Convert `x` to T, as the conversion functions of the C spelling do."""
    rounding = ROUNDINGS.get(roundMode, Rounding.NEAREST_EVEN)
    if rounding not in _ROUNDINGS and (rounding, U.name, T.name) != (Rounding.ODD, "float", "half"):
        raise InvalidSpecializationError(f"{roundMode.name} is not allowed from {U} to {T}")
    return convert_scalar(x, U, T, rounding, satMode is SatMode.SAT)


_REINTERPRETED_TYPES = {**_TYPES, "ushort": "uint16_t"}


@instruction(
    (
        Overload(f"{_REINTERPRETED_TYPES[target]} __{source}_as_{target}({_REINTERPRETED_TYPES[source]} x)")
        for source, target in (
            *(("int", "float"), ("uint", "float"), ("float", "int"), ("float", "uint")),
            *(("ushort", "half"), ("ushort", "bfloat16")),
        )
    ),
    attributes=presets.SIMT_ARITHMETIC,
)
def reinterpret_scalar(x: ir.Value) -> ir.Value:
    """Return the value with the same bits."""
    return x

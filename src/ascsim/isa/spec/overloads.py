"""Instruction definitions: one Python function with one Overload per signature."""

import functools
import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from ascsim.formats.element_types import ELEMENTS, Element
from ascsim.isa.spec.attributes import Attributes, Scope
from ascsim.isa.spec.declarations import get_unqualified_name
from ascsim.isa.spec.signatures import Signature, get_signature_name, parse_signature


class InvalidSpecializationError(Exception):
    """The manual does not allow the selected types or modes. It is reported as a compile error."""


class Overload:
    """One signature of an instruction. Its parameters are passed to the definition by name.

    `types` lists the allowed values of the type variables: "half float", or for two variables "half/float float/half".
    `aliases` are other names for the signature. `fixed` supplies the arguments that the name implies.
    """

    body: Callable[..., Any]
    fidelity: str
    summary: str
    attributes: Attributes
    display_name: str
    order: int
    probe: Callable[[], None] | None

    def __init__(self, text: str, *, types: str | None = None, aliases: Sequence[str] = (), **fixed: Any) -> None:
        self.text, self.types, self.aliases, self.fixed = text, types, aliases, fixed
        self.id = zlib.crc32(text.encode())

    def __repr__(self) -> str:
        return self.text

    @functools.cached_property
    def signature(self) -> Signature:
        return parse_signature(self.text)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.signature.name, *self.aliases)

    @functools.cached_property
    def allowed_types(self) -> list[tuple[Element, ...]] | None:
        """The allowed combinations of element types, or None if there is no restriction."""
        variable_count = len(self.signature.type_variables)
        if self.types is None or not variable_count:
            return None
        combinations = [tuple(ELEMENTS[name] for name in combination.split("/")) for combination in self.types.split()]
        assert all(len(combination) == variable_count for combination in combinations), (
            f"{self} has {variable_count} type variables"
        )
        return combinations


OVERLOADS: dict[int, Overload] = {}


def instruction[Body: Callable[..., Any]](
    *overloads: Overload | Iterable[Overload],
    attributes: Attributes,
    scope: Scope | None = None,
    display_name: str = "",
    order: int = 0,
    probe: Callable[[], None] | None = None,
    types: str | None = None,
    fidelity: str = "",
    summary: str = "",
) -> Callable[[Body], Body]:
    """Define an instruction. The function's docstring, or `summary`, describes it in the reference.

    `attributes` is one of `presets`, and `scope` overrides its scope. `display_name` is the name in findings and
    traces, by default that of each overload. Python calls the first overload that matches: within a family, those with
    a lower `order` come first. `probe` is emitted after an internal instruction in traced code.
    `fidelity` documents ascsim's behavior where the manual is silent or inconsistent.
    """

    def define(body: Body) -> Body:
        for overload in itertools.chain.from_iterable(
            [group] if isinstance(group, Overload) else group for group in overloads
        ):
            assert overload.id not in OVERLOADS, f"{overload} is defined twice"
            overload.body, overload.fidelity, overload.summary = body, fidelity, summary or body.__doc__ or ""
            overload.attributes = replace(attributes, scope=scope) if scope else attributes
            overload.display_name = display_name or get_unqualified_name(get_signature_name(overload.text))
            overload.order, overload.probe = order, probe
            overload.types = overload.types or types
            OVERLOADS[overload.id] = overload
        return body

    return define

"""Looks up instruction definitions by the names that users type."""

import difflib
import functools
import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ascsim.api.instructions.python_signatures import get_python_name
from ascsim.isa.spec import registry
from ascsim.isa.spec.declarations import get_unqualified_name
from ascsim.isa.spec.overloads import Overload

# The namespace of each C++ or Python qualifier.
_QUALIFIERS = {"Reg": "Reg::", "MicroAPI": "Reg::", "reg": "Reg::", "basic": "AscendC::", "AscendC": "AscendC::"}
_QUALIFIERS["Simt"] = "AscendC::Simt::"
_MAX_SUGGESTIONS = 5


@dataclass(frozen=True)
class Definition:
    """An instruction's function and its overloads."""

    body: Callable[..., Any]
    overloads: tuple[Overload, ...]

    @property
    def names(self) -> list[str]:
        """The public names. Empty if only ascsim's own C++ classes call the instruction."""
        return list(
            dict.fromkeys(name for overload in self.overloads for name in overload.names if not name.startswith("op::"))
        )

    @property
    def paragraphs(self) -> list[str]:
        return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(self.overloads[0].summary).split("\n\n")]

    @property
    def fidelity(self) -> str:
        return " ".join(self.overloads[0].fidelity.split())

    def filter_by_names(self, names: Iterable[str]) -> Definition:
        """Return a copy with only the overloads that have one of `names`."""
        selected_names = set(names)
        return Definition(
            self.body, tuple(overload for overload in self.overloads if selected_names.intersection(overload.names))
        )


@functools.cache
def get_definitions() -> list[Definition]:
    groups: dict[tuple[Any, str], list[Overload]] = {}
    for overload in registry.get_overloads().values():
        groups.setdefault((overload.body, overload.summary), []).append(overload)
    return [Definition(body, tuple(overloads)) for (body, _), overloads in groups.items()]


@functools.cache
def get_public_names() -> list[str]:
    """Return all public names, those of register instructions first."""
    names = (name for name in registry.get_overloads_by_name() if not name.startswith("op::"))
    return sorted(names, key=lambda name: not name.startswith("Reg::"))


def split_name(spelling: str) -> list[str]:
    """Split a name such as `AscendC::Reg::Add<half>(...)` or `reg.Add` into its components."""
    return re.split(r"::|\.", re.split(r"[<(]", spelling)[0].strip())


def resolve_name(spelling: str) -> list[str]:
    """Return the registered names that match `spelling`.

    An unqualified name matches in every namespace. Case is ignored if there is no exact match.
    """
    *qualifiers, unqualified = split_name(spelling)
    namespace = _QUALIFIERS.get(qualifiers[-1], "") if qualifiers else ""

    def get_spellings(name: str) -> tuple[str, str]:
        return get_unqualified_name(name), get_python_name(name)

    matches = [name for name in get_public_names() if unqualified in get_spellings(name)]
    matches = matches or [
        name for name in get_public_names() if unqualified.lower() == get_unqualified_name(name).lower()
    ]
    in_namespace = [name for name in matches if name.startswith(namespace)]
    direct_members = [name for name in in_namespace if namespace and "::" not in name.removeprefix(namespace)]
    return direct_members or in_namespace or matches


def suggest_names(spelling: str, extra_names: Iterable[str] = ()) -> list[str]:
    """Return names similar to `spelling`, followed by those that contain it."""
    query = split_name(spelling)[-1].lower()
    known_names = {
        get_unqualified_name(name).lower(): get_unqualified_name(name) for name in (*extra_names, *get_public_names())
    }
    similar = difflib.get_close_matches(query, known_names, _MAX_SUGGESTIONS, cutoff=0.75)
    containing = sorted((name for name in known_names if query and query in name), key=len)
    return [known_names[name] for name in dict.fromkeys([*similar, *containing])][:_MAX_SUGGESTIONS]

"""The registry of all overloads. It imports every module below `ascsim.isa`, so a new module needs no entry."""

import functools
import importlib
import pkgutil

from ascsim.isa.spec.overloads import OVERLOADS, Overload


def get_resolution_rank(overload: Overload) -> tuple[int, int]:
    """Return the position in overload resolution. Overloads of equal rank are tried in source order."""
    return overload.attributes.family.value, overload.order


@functools.cache
def get_overloads() -> dict[int, Overload]:
    """Return all overloads by id, in resolution order."""
    package = importlib.import_module("ascsim.isa")
    for module in pkgutil.walk_packages(package.__path__, "ascsim.isa."):
        importlib.import_module(module.name)
    # The module only makes generated files independent of import order: a test ensures that it never decides between
    # overloads of one name.
    overloads = sorted(OVERLOADS.values(), key=lambda item: (get_resolution_rank(item), item.body.__module__))
    return {overload.id: overload for overload in overloads}


@functools.cache
def get_overloads_by_name() -> dict[str, list[Overload]]:
    """Return the overloads of each name or alias, in resolution order."""
    overloads_by_name: dict[str, list[Overload]] = {}
    for overload in get_overloads().values():
        for name in overload.names:
            overloads_by_name.setdefault(name, []).append(overload)
    return overloads_by_name

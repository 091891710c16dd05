"""Builds the sections that `ascsim explain` prints for a name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ascsim.explain import lane_dependencies, name_index, signature_format, specialization_filter
from ascsim.explain.examples import EXAMPLES
from ascsim.explain.lane_dependencies import Diagram
from ascsim.explain.name_index import Definition
from ascsim.explain.specialization_filter import ExplainOptions, NoMatchingSpecializationError, UnknownOptionError
from ascsim.isa.spec.declarations import get_unqualified_name
from ascsim.isa.spec.overloads import Overload
from ascsim.isa.spec.specializations import Specialization


@dataclass(frozen=True)
class Section:
    """The description of one definition."""

    definition: Definition  # only the overloads that match the name and the options
    names: list[str]
    other_names: list[str]
    specializations: list[Specialization]  # one per overload
    diagram: Diagram | None

    def list_modes(self) -> dict[str, str]:
        """Return the allowed values of each mode for the selected element types."""
        members_by_label: dict[str, dict[str, None]] = {}
        for specialization in self.specializations:
            types = "/".join(map(str, dict.fromkeys(specialization.types.values())))
            for axis in specialization_filter.list_axes(specialization.overload):
                allowed = dict.fromkeys(
                    signature_format.format_value(m, specialization.overload)
                    for m in specialization_filter.list_allowed_members(specialization, axis)
                )
                members_by_label.setdefault(str(axis) + f" (for {types})" * bool(types), {}).update(allowed)
        return {
            label: " ".join(name for name in members if name != "UNKNOWN")
            for label, members in members_by_label.items()
        }

    def list_checks(self) -> list[str]:
        messages = (
            message
            for specialization in self.specializations
            for message in specialization_filter.collect_checks(specialization)
        )
        return list(dict.fromkeys(messages))


def _match_overload(
    overload: Overload, name: str, options: ExplainOptions, *, needs_diagram: bool
) -> tuple[Specialization, Diagram | None]:
    example = EXAMPLES.get(overload.body)
    specialization = specialization_filter.select_specialization(
        overload, replace(options, values={**(example.defaults if example else {}), **options.values})
    )
    if options.values and not example:
        raise UnknownOptionError(f"{get_unqualified_name(name)} has no diagram, so there is nothing to set")
    return specialization, lane_dependencies.build_diagram(
        specialization, name, options.values
    ) if example and needs_diagram else None


def build_section(definition: Definition, names: list[str], options: ExplainOptions) -> Section:
    """Describe `definition`, with a diagram of the first overload that matches `options`."""
    overloads, specializations, diagram, errors = [], [], None, []
    for overload in definition.filter_by_names(names).overloads:
        name = next(name for name in overload.names if name in names)
        try:
            specialization, new_diagram = _match_overload(overload, name, options, needs_diagram=diagram is None)
        except NoMatchingSpecializationError as error:
            errors.append(error)
            overloads += [overload] * (
                options == ExplainOptions()
            )  # every overload is listed, even if its defaults cannot run
        else:
            overloads.append(overload)
            specializations.append(specialization)
            diagram = diagram or new_diagram
    if not overloads:
        raise _select_error(errors)
    other_names = [name for name in definition.names if name not in names]
    return Section(replace(definition, overloads=tuple(overloads)), names, other_names, specializations, diagram)


def _select_error(errors: list[NoMatchingSpecializationError]) -> NoMatchingSpecializationError:
    return min(errors, key=lambda error: isinstance(error, UnknownOptionError))


def _find_definitions(names: list[str]) -> Iterator[Definition]:
    """Yield the definitions of `names`: register instructions first, then in the order of EXAMPLES."""
    order = {body: n for n, body in enumerate(EXAMPLES)}
    matches = [definition for definition in name_index.get_definitions() if definition.filter_by_names(names).overloads]

    def get_sort_key(definition: Definition) -> tuple[int, int]:
        return min(names.index(name) for name in definition.names if name in names), order.get(definition.body, -1)

    yield from sorted(matches, key=get_sort_key)


def build_sections(names: list[str], options: ExplainOptions) -> list[Section]:
    """Return a section per definition of `names`. Raise NoMatchingSpecializationError if none matches `options`."""
    matches, errors = [], []
    for definition in _find_definitions(names):
        try:
            matches.append(build_section(definition, names, options))
        except NoMatchingSpecializationError as error:
            errors.append(error)
    if not matches:
        raise _select_error(errors)
    return matches

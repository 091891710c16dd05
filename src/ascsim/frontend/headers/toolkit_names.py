"""Declares the toolkit's rarer names for a source that the compiler rejects without them.

They are not in the prelude, so they cost other sources no time and cannot conflict with their names.
"""

import functools
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ascsim.frontend.headers import toolkit_adapters

_UNDECLARED_NAME = re.compile(
    r"error: (?:use of undeclared identifier|unknown type name|no (?:member|template|type) named"
    r"|call to function) '(\w+)'"
    # An intrinsic may have a modeled form and others.
    r"|error: no matching function for call to '(v[a-z0-9_]+)'"
)
_TEMPLATE_PARAMETERS = {"t": "class", "v": "auto", "r": "const auto&"}

# Each yields the names that one declaration introduces, and its text.
type _Formatter = Callable[[str, list[str]], Iterator[tuple[list[str], str]]]


def find_missing_names(log: str) -> frozenset[str]:
    """Return the toolkit's names that the errors in the compiler's `log` report as undeclared."""
    names = {first or second for first, second in _UNDECLARED_NAME.findall(log)}
    return frozenset(names & get_declarations().keys() if names else ())


def format_declarations(names: Iterable[str]) -> str:
    """Return the text of a header that declares `names` in each namespace in which the toolkit does."""
    declarations = dict.fromkeys(text for name in sorted(names) for text in get_declarations()[name])
    return "".join(f"{text}\n" for text in declarations)


@functools.cache
def get_declarations() -> dict[str, list[str]]:
    """Return the declarations by unqualified name. An enumerator or a namespace maps to what it requires."""
    declarations: defaultdict[str, list[str]] = defaultdict(list)

    def add_declaration(namespace: str, names: Iterable[str], text: str) -> None:
        for name in [*names, *{namespace.rpartition("::")[2]} & {"ConstantsInternal", "impl_mode"}]:
            declarations[name].append(f"namespace {namespace} {{ {text} }}" if namespace else text)

    for qualified_name, text in toolkit_adapters.iterate_definitions():
        namespace, _, name = qualified_name.rpartition("::")
        add_declaration(namespace, [name], text)
    # vlds and vsts have forms that are not modeled too.
    modeled_names = declarations.keys() - {"vlds", "vsts"}
    formatters: dict[str, _Formatter] = {
        "functions": _format_functions,
        "constants": _format_constants,
        "enums": _format_enum,
        "structs": _format_struct,
    }
    for kind, namespaces in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items():
        for namespace, table in namespaces.items():
            for key, words in table.items():
                for names, text in formatters[kind](key, words.split()):
                    add_declaration(namespace, set(names) - modeled_names, text)
    return dict(declarations)


def _format_template_head(kinds: str) -> str:
    return f"template <{', '.join(_TEMPLATE_PARAMETERS[kind] for kind in kinds)}> " if kinds else ""


def _format_functions(parameter_lists: str, names: list[str]) -> Iterator[tuple[list[str], str]]:
    """Declare one overload for each prefix of a template parameter list, since a call may give any prefix."""
    prefixes = sorted({"", *(kinds[: end + 1] for kinds in parameter_lists.split() for end in range(len(kinds)))})
    heads = [_format_template_head(prefix) for prefix in prefixes]
    for name in names:
        function = f'ASCSIM_UNSUPPORTED_FUNCTION({name}, "the toolkit function {name}")'
        yield [name], " ".join(head + function for head in heads)


def _format_constants(type_name: str, assignments: list[str]) -> Iterator[tuple[list[str], str]]:
    for name, _, value in (assignment.partition("=") for assignment in assignments):
        if type_name == "Reg::CastTrait":
            types = ("Reg::RegLayout", "Reg::SatMode", "Reg::MaskMergeMode", "RoundMode")
            value = f"{{{', '.join(map('{}({})'.format, types, value.split('/'), strict=True))}}}"
        yield [name], f"inline constexpr {type_name} {name} = {value};"


def _format_enum(head: str, enumerators: list[str]) -> Iterator[tuple[list[str], str]]:
    unscoped = [] if head.startswith("class ") else [enumerator.partition("=")[0] for enumerator in enumerators]
    yield [head.removeprefix("class "), *unscoped], f"enum {head} {{ {', '.join(enumerators)} }};"


def _format_struct(head: str, fields: list[str]) -> Iterator[tuple[list[str], str]]:
    name, _, kinds = head.removesuffix(">").partition("<")
    members = f"::ascsim::AnyValue {', '.join(fields)}; template <class... A> constexpr {name}(const A&...) {{}}"
    yield [name], f"{_format_template_head(kinds)}struct {name} {{ {members} }};"

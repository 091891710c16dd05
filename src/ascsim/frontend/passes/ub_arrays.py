"""Rewrites `__ubuf__ float a[N];` to a reference to an allocation in the UB of the running core."""

from collections.abc import Iterator
from dataclasses import dataclass

from ascsim.frontend.lexer.declaration_index import (
    ATTRIBUTE_KEYWORDS,
    Declaration,
    DeclarationIndex,
    find_statement_start,
)
from ascsim.frontend.lexer.token_buffer import TokenBuffer
from ascsim.frontend.passes.buffer_names import make_naming_call

_UNIQUE_ADDRESS = "[] { static char declaration; return &declaration; }()"


@dataclass(frozen=True)
class _Variable:
    name: int
    # The comma or semicolon after it, or the start of its initializer.
    end: int


def allocate_ub_arrays(tokens: TokenBuffer, declarations: DeclarationIndex, *, traced: bool = False) -> None:
    for marker in _find_qualified_types(tokens):
        declaration = declarations.find_enclosing(marker)
        if not declaration or tokens[tokens.enclosing_bracket[marker]] in ("(", "["):
            continue
        is_local = declarations.is_in_function_body(marker) or tokens.enclosing_bracket[marker] > declaration.start
        start = find_statement_start(tokens, marker) if is_local else declaration.start
        if (declaration.parameters and not is_local) or not _has_only_specifiers(tokens, start, marker):
            continue
        stop = tokens.find_next(marker, ";")
        variables = list(_parse_variables(tokens, marker, stop))
        head = tokens.texts[start : variables[0].name] if variables else []
        if not variables or "typedef" in head:
            continue
        if initialized := [variable for variable in variables if tokens[variable.end] not in ",;"]:
            if "const" in head or "constexpr" in head:
                if tokens[marker] == "__ubuf__":
                    tokens.replace(marker, "")  # a constant stays in host memory
                continue
            raise tokens.create_error(initialized[0].name, "a __ubuf__ variable cannot have an initializer")
        if declaration.in_class and not is_local:
            raise tokens.create_error(marker, "a __ubuf__ array cannot be a class member; declare it in the kernel")
        _bind_references(tokens, start, stop, variables, dynamic="extern" in head, traced=traced)
        if not is_local:
            _inject_array_accessors(tokens, declarations, declaration, variables)


def _find_qualified_types(tokens: TokenBuffer) -> list[int]:
    """Return the indices of `__ubuf__` and of aliases of UB object types, such as `using Tile = __ubuf__ int[8]`."""
    markers, aliases = tokens.find_all("__ubuf__"), set()
    for marker in markers:
        start = find_statement_start(tokens, marker)
        if tokens[start] == "using" and tokens[start + 2] == "=" and _has_only_specifiers(tokens, start + 3, marker):
            if not {"*", "&", "("} & {tokens[index] for index in range(marker, tokens.find_next(marker, "[", ";"))}:
                aliases.add(tokens[start + 1])
        elif tokens[start] == "typedef" and _has_only_specifiers(tokens, start, marker):
            aliases |= {
                tokens[variable.name] for variable in _parse_variables(tokens, marker, tokens.find_next(marker, ";"))
            }
    return sorted(markers + [index for index in tokens.find_all(*aliases) if tokens.is_name(index + 1)])


def _has_only_specifiers(tokens: TokenBuffer, start: int, marker: int) -> bool:
    """Test that only specifiers precede `marker`. This excludes casts, template arguments and aliases."""
    return tokens[start] not in ("using", "return") and all(
        tokens.is_name(index) or tokens[index] in ("::", "[") or tokens[index - 1] in ATTRIBUTE_KEYWORDS
        for index in tokens.iterate_top_level(start, marker)
    )


def _parse_variables(tokens: TokenBuffer, marker: int, stop: int) -> Iterator[_Variable]:
    """Yield the declarators that are not pointers, references or functions."""
    index, name = marker + 1, 0
    while index <= stop:
        token = tokens[index]
        if token in ATTRIBUTE_KEYWORDS:
            index += 1
        elif token == "<":
            index = tokens.find_matching_angle(index) or index
        elif tokens.is_name(index):
            name = index
        elif token in (",", ";", "=", "{"):
            if name:
                yield _Variable(name, index)
            index, name = tokens.find_next(index, ",", ";"), 0
        elif token not in ("::", "["):
            index, name = tokens.find_next(index, ",", ";"), 0
            # A pointer's initializer may have commas of its own, between template arguments.
            if tokens[index + 2] != "[":
                return
        index = tokens.skip_group(index)


def _bind_references(
    tokens: TokenBuffer, start: int, stop: int, variables: list[_Variable], dynamic: bool, traced: bool
) -> None:
    alignment = "32"
    for index in tokens.iterate_top_level(start, stop):
        if tokens[index] in ("static", "extern"):
            tokens.replace(index, "")
        elif tokens[index] in ("alignas", "__align__", "__attribute__"):
            end = tokens.skip_group(index + 1)
            alignment = (
                f"[] {{ struct {_format_alignment(tokens, index, end)} Aligned {{}}; return alignof(Aligned); }}()"
            )
            tokens.remove(index, end)
    for variable in variables:
        name = tokens[variable.name]
        tokens.replace(variable.name, f"(&{name})")
        source = f"ub_array<decltype({name})>({_UNIQUE_ADDRESS}, {alignment})"
        array = f"::ascsim::{f'ub_dynamic_array<decltype({name})>()' if dynamic else source}"
        tokens.prepend(variable.end, f" = ({make_naming_call(name)}, {array})" if traced else f" = {array}")


def _format_alignment(tokens: TokenBuffer, start: int, stop: int) -> str:
    return tokens.render_range(start, stop).replace("__align__", "alignas")


def _inject_array_accessors(
    tokens: TokenBuffer, declarations: DeclarationIndex, declaration: Declaration, variables: list[_Variable]
) -> None:
    """Bind file-scope arrays on entry to each function that uses them, since each core has its own copy."""
    bound_declaration = tokens.render_range(declaration.start, declaration.stop)
    getters = []
    for variable in variables:
        name = tokens[variable.name]
        getters.append(f"ASCSIM_INLINE auto& ascsim_ub_{name}() {{ {bound_declaration} return {name}; }}")
        uses = [
            index
            for index in tokens.find_all(name)
            if index >= declaration.stop and tokens[index - 1] not in (".", "->")
        ]
        first_uses = {declarations.find_enclosing(index): index for index in reversed(uses)}
        for function, first in first_uses.items():
            # A parameter of the same name shadows the array.
            if function and function.body and first > function.body:
                tokens.append(function.body, f" auto& {name} = ascsim_ub_{name}(); {{")
                tokens.prepend(function.stop - 1, "}")
    tokens.remove(declaration.start, declaration.stop, f"namespace {{ {' '.join(getters)} }}")

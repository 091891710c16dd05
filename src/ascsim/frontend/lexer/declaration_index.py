"""A partial C++ parser that finds the token ranges of functions and other declarations."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from ascsim.frontend.lexer.token_buffer import TokenBuffer
from ascsim.frontend.template_arguments import DECLARATION_MACRO, SELECTION_MACRO

# Keywords whose parentheses are not a parameter list.
ATTRIBUTE_KEYWORDS = frozenset(
    (
        "__attribute__",
        "alignas",
        "decltype",
        "noexcept",
        "static_assert",
        "__align__",
        "__mix__",
        "__schedmode__",
        "__launch_bounds__",
        "__maxnreg__",
    )
)
# Keywords that can precede an expression. Any other name precedes a declarator.
KEYWORDS_BEFORE_EXPRESSION = frozenset(("return", "else", "do", "case", "throw", "and", "or", "not"))


@dataclass(frozen=True)
class Declaration:
    """A declaration at namespace or class scope that is not itself a namespace or class. Fields are token indices."""

    start: int
    stop: int
    in_class: bool
    in_namespace: bool
    # The opening brackets of a function's parameters and body.
    parameters: int | None
    body: int | None


class DeclarationIndex(list[Declaration]):
    def find_enclosing(self, index: int) -> Declaration | None:
        position = bisect.bisect_right(self, index, key=lambda declaration: declaration.start) - 1
        return self[position] if position >= 0 and index < self[position].stop else None

    def find_qualified_functions(self, tokens: TokenBuffer, *qualifiers: str) -> list[Declaration]:
        """Return the functions that have one of `qualifiers`."""
        candidates = ((index, self.find_enclosing(index)) for index in tokens.find_all(*qualifiers))
        return list(
            dict.fromkeys(
                function
                for index, function in candidates
                if function and function.parameters and index < (function.body or function.stop)
            )
        )

    def is_in_function_body(self, index: int) -> bool:
        declaration = self.find_enclosing(index)
        return bool(declaration and declaration.body and declaration.body < index)


def index_declarations(tokens: TokenBuffer) -> DeclarationIndex:
    return DeclarationIndex(_parse_declarations(tokens, 0, len(tokens.texts) - 1, in_class=False, in_namespace=False))


def find_statement_start(tokens: TokenBuffer, index: int) -> int:
    """Return the first token of the simple statement or declaration that contains `index` at its top level."""
    while tokens[index - 1] not in ("", ";", "{", "}", "(", "[") and not _ends_label(tokens, index - 1):
        if tokens[index - 1] == ")" and tokens[tokens.matching_bracket[index - 1] - 1] in (
            "if",
            "constexpr",
            "for",
            "while",
        ):
            break
        if tokens[index - 1] in ("else", "do"):
            break
        index = min(index - 1, tokens.matching_bracket.get(index - 1, index))
    return index


def _ends_label(tokens: TokenBuffer, index: int) -> bool:
    if tokens[index] != ":":
        return False
    while tokens[index] not in ("", ";", "{", "}", "?", "(", "["):
        index = min(index, tokens.matching_bracket.get(index, index) if tokens[index] in ")]" else index) - 1
    return tokens[index] != "?"


def _parse_declarations(
    tokens: TokenBuffer, index: int, stop: int, in_class: bool, in_namespace: bool
) -> Iterator[Declaration]:
    while index < stop:
        if tokens[index] in ("public", "protected", "private"):
            index += 2
            continue
        if tokens[index] in (DECLARATION_MACRO, SELECTION_MACRO):  # they need no semicolon
            index = tokens.skip_group(index + 1)
            continue
        start = index
        index, parameters, kind = _parse_declaration_head(tokens, start, stop)
        if kind in ("namespace", "class"):
            is_named = tokens[index - 1] != "namespace" and tokens[start] != "extern"
            yield from _parse_declarations(
                tokens, index + 1, tokens.matching_bracket[index], kind == "class", in_namespace or is_named
            )
        else:
            body = index if kind == "function" else None
            yield Declaration(start, min(tokens.skip_group(index), stop), in_class, in_namespace, parameters, body)
        index = tokens.skip_group(index)


def _parse_declaration_head(tokens: TokenBuffer, index: int, stop: int) -> tuple[int, int | None, str]:
    """Return the end of a declaration's head, its parameter list, and the kind of its body (empty if none)."""
    kind, parameters = "", None
    has_assignment = in_initializer_list = False
    while index < stop and tokens[index] != ";":
        token, previous = tokens[index], tokens[index - 1]
        if token == "operator":
            index = tokens.find_next(index + 3 if tokens[index + 1] == "(" else index, "(") - 1
        elif token == "<" and not has_assignment:
            index = tokens.find_matching_angle(index) or index
        elif token == "namespace" or (token == "extern" and tokens[index + 2] == "{"):
            kind = "namespace"
        elif token in ("class", "struct", "union") and previous != "enum" and not kind:
            kind = "class"
        elif token == "=":
            has_assignment = True
        elif token == "(" and previous not in ATTRIBUTE_KEYWORDS and not has_assignment and kind != "function":
            kind, parameters = "function", index
        elif token == ":" and kind == "function":
            in_initializer_list = True
        elif (
            token == "{"
            and kind
            and not has_assignment
            and not (in_initializer_list and previous not in (")", "}", "..."))
        ):
            return index, parameters, kind
        index = tokens.skip_group(index)
    return index, parameters, ""

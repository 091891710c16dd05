"""Finds the statements and tiling key tests of device code in preprocessed text, whether or not they are compiled."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from ascsim.frontend.template_arguments import parse_constant
lazy from ascsim.frontend.lexer.declaration_index import index_declarations
lazy from ascsim.frontend.lexer.token_buffer import TokenBuffer
lazy from ascsim.frontend.passes.device_functions import find_device_functions

# A brace after one of these opens a compound statement, and not an initializer or a class.
_BEFORE_COMPOUND = frozenset((")", "else", "do", "const", ";", "{", "}", ":"))
# No code is generated for a statement that starts with one of these.
_WITHOUT_CODE = frozenset(
    ("{", "}", ";", "else", "case", "default", "using", "typedef", "constexpr", "static", "static_assert", "struct")
)


@dataclass(frozen=True)
class CompoundStatement:
    file: str
    statement_lines: tuple[int, ...]  # where its own statements start, in ascending order
    last_line: int  # of the last token before the closing brace


@dataclass(frozen=True)
class SourceOutline:
    compound_statements: frozenset[CompoundStatement]
    tested_keys: frozenset[int]  # the literal arguments of TILING_KEY_IS


def read_outline(text: bytes) -> SourceOutline:
    tokens = TokenBuffer(text)
    locations = tokens.locate_tokens()
    statements = set()
    for function in find_device_functions(tokens, index_declarations(tokens)):
        if not function.body or "constexpr" in tokens.texts[function.start : function.body]:
            continue
        for index in range(function.body, function.stop):
            if tokens[index] == "{" and (index == function.body or tokens[index - 1] in _BEFORE_COMPOUND):
                file, last_line = locations[tokens.matching_bracket[index] - 1]
                starts = (locations[start] for start in _iterate_statement_starts(tokens, index))
                if lines := sorted({line for start_file, line in starts if start_file == file}):
                    statements.add(CompoundStatement(os.path.realpath(file), tuple(lines), last_line))
    keys = (
        parse_constant("".join(tokens.texts[tokens.matching_bracket[marker - 2] : marker - 1]))
        for marker in tokens.find_all("ascsim_branch")
    )
    return SourceOutline(frozenset(statements), frozenset(key for key in keys if key is not None))


def _iterate_statement_starts(tokens: TokenBuffer, brace: int) -> Iterator[int]:
    for index in tokens.iterate_top_level(brace + 1, tokens.matching_bracket[brace]):
        if tokens[index - 1] in (";", "{", "}") and tokens[index] not in _WITHOUT_CODE:
            yield index

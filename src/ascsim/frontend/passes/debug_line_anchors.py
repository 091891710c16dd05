"""Gives each call statement a machine instruction, so that gdb can break on a line that only has inlined calls."""

from ascsim.frontend.lexer.declaration_index import DeclarationIndex, find_statement_start
from ascsim.frontend.lexer.token_buffer import TokenBuffer

_NON_CALL_KEYWORDS = frozenset(("return", "throw", "delete", "static_assert", "asm", "__asm__", "while", "for", "if"))


def insert_breakpoint_anchors(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    for end in tokens.find_all(";"):
        function = declarations.find_enclosing(end)
        if (
            tokens[end - 1] != ")"
            or tokens[tokens.enclosing_bracket[end]] != "{"
            or not function
            or not declarations.is_in_function_body(end)
        ):
            continue
        start = find_statement_start(tokens, tokens.matching_bracket[end - 1])
        if _is_call(tokens, start) and "constexpr" not in tokens.texts[function.start : function.parameters]:
            tokens.prepend(start, " ::ascsim::breakpoint_anchor(), ")


def _is_call(tokens: TokenBuffer, index: int) -> bool:
    """Test whether the statement at `index` has the form `a::b<T>.c(...);`, which excludes variable declarations."""
    while tokens.is_name(index) and tokens[index] not in _NON_CALL_KEYWORDS:
        index += 1
        if tokens[index] == "<":
            index = (tokens.find_matching_angle(index) or index) + 1
        if tokens[index] not in ("::", ".", "->"):
            return tokens[index] == "(" and tokens[tokens.skip_group(index)] == ";"
        index += 1
    return False

"""Passes the indices of the enclosing loops to the C API's address register functions, which depend on them."""

from collections.abc import Iterator

from ascsim.frontend.lexer.token_buffer import TokenBuffer

_FUNCTIONS = [f"{stem}_b{bits}" for stem in ("asc_update_addr_reg", "asc_create_iter_reg") for bits in (8, 16, 32)]
_MAX_LOOP_DEPTH = 4


def pass_loop_indices(tokens: TokenBuffer) -> None:
    for call in tokens.find_all(*_FUNCTIONS):
        if tokens[call + 1] == "(":
            indices = [_format_loop_index(tokens, loop) for loop in _find_enclosing_loops(tokens, call)][
                :_MAX_LOOP_DEPTH
            ]
            tokens.prepend(tokens.matching_bracket[call + 1], f", ::LoopIndices{{{', '.join(indices)}}}")


def _find_enclosing_loops(tokens: TokenBuffer, index: int) -> Iterator[int]:
    """Yield the opening parenthesis of each `for` whose body contains `index`, innermost first."""
    for loop in reversed(tokens.find_all("for")):
        if loop < index and tokens.skip_group(loop + 1) <= index < _find_statement_end(tokens, loop):
            yield loop + 1


def _find_statement_end(tokens: TokenBuffer, start: int) -> int:
    while tokens[start] in ("for", "while"):
        start = tokens.skip_group(start + 1)
    return tokens.skip_group(tokens.find_next(start, "{", ";"))


def _format_loop_index(tokens: TokenBuffer, header: int) -> str:
    """Return an expression for the variable that the loop's init statement sets, or -1 if it sets none."""
    initializer = tokens.find_next(header + 1, "=", "{", "(", ";")
    return (
        f"int32_t({tokens[initializer - 1]})"
        if tokens[initializer] in "={(" and tokens.is_name(initializer - 1)
        else "-1"
    )

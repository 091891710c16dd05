"""Rewrites `kernel<T><<<blocks, ub_bytes, stream>>>(arguments)` to a call of `ascsim::launch`."""

from ascsim.frontend.lexer.declaration_index import KEYWORDS_BEFORE_EXPRESSION
from ascsim.frontend.lexer.token_buffer import TokenBuffer


def rewrite_launches(tokens: TokenBuffer) -> None:
    for opening in tokens.find_all("<<<"):
        if tokens[opening - 1] == "operator":
            continue
        start, closing = _find_callee_start(tokens, opening), _find_closing_chevrons(tokens, opening)
        tokens.remove(start, opening + 1, f" ::ascsim::launch(ASCSIM_CALLEE({tokens.render_range(start, opening)}), ")
        tokens.remove(closing, closing + 3, ")")


def _find_callee_start(tokens: TokenBuffer, opening: int) -> int:
    """Return the first token of the `a::b<T>`, `table[i].entry` or `(*pointer)` before `opening`."""
    index = opening - 1
    while True:
        if tokens[index] == ">" and (angle := tokens.find_matching_angle(index)):
            index = angle - 1
        while tokens[index] == "]":
            index = tokens.matching_bracket[index] - 1
        if tokens[index] == ")":
            index = tokens.matching_bracket[index]
            index -= _is_identifier(tokens, index - 1)
        elif not _is_identifier(tokens, index):
            raise tokens.create_error(opening, "expected the name of a kernel before '<<<'")
        index -= tokens[index - 1] == "template"
        if tokens[index - 1] not in ("::", ".", "->"):
            return index
        if tokens[index - 1] == "::" and tokens[index - 2] != ">" and not _is_identifier(tokens, index - 2):
            return index - 1
        index -= 2


def _is_identifier(tokens: TokenBuffer, index: int) -> bool:
    return tokens.is_name(index) and tokens[index] not in KEYWORDS_BEFORE_EXPRESSION


def _find_closing_chevrons(tokens: TokenBuffer, opening: int) -> int:
    for index in tokens.iterate_top_level(opening + 1, tokens.find_next(opening, ";")):
        if tokens.texts[index : index + 4] == [">", ">", ">", "("] and index > opening + 1:
            return index
    raise tokens.create_error(opening, "a launch is written kernel<<<blocks, ub_bytes, stream>>>(arguments)")

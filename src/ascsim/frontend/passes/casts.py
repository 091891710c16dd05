"""Adds an intermediate conversion to the casts that need one."""

from collections.abc import Iterator

from ascsim.frontend.lexer.declaration_index import KEYWORDS_BEFORE_EXPRESSION
from ascsim.frontend.lexer.token_buffer import TokenBuffer

_NAMED_CASTS = ("static_cast", "reinterpret_cast")
_NOT_OPERANDS = ("const", "noexcept", "override", "nullptr", "__null", "__attribute__")


def map_ub_addresses(tokens: TokenBuffer) -> None:
    """Cast through a real UB pointer in each cast to `__ubuf__ T*`, for the dialect in which `__ubuf__` is empty."""
    for opening, close in _iterate_casts(tokens, "__ubuf__"):
        if tokens.texts[opening:close].count("*") == 1 and tokens[close - 1] == "*":
            _insert_conversion(tokens, opening, close, "ASCSIM_UBUF void*")


def widen_float16_operands(tokens: TokenBuffer) -> None:
    """Cast through double in each cast to a type name that may be `half` or `bfloat16_t`."""
    declared = (index + 1 for index in tokens.find_all("class", "typename", "using"))
    names = {tokens[index] for index in declared if tokens.is_name(index) and tokens[index + 1] in (",", ">", "=")}
    names |= {"half", "bfloat16_t", "float16_t"}
    for opening, close in _iterate_casts(tokens, *names):
        if close == opening + 2 and tokens[close + 1] not in ("&", "*"):
            _insert_conversion(tokens, opening, close, f"::ascsim::CastIntermediate<{tokens[opening + 1]}>")
    for index in tokens.find_all(*names):
        if (
            tokens[index - 1] in ("=", "return", "(", ",", ")", "?", ":", "+", "-", "*", "/")
            and tokens[index + 1] == "("
        ):
            close = tokens.matching_bracket[index + 1]
            if tokens[index + 2] not in (")", "*", "&") and tokens.find_next(index + 2, ",") == close:
                tokens.append(index + 1, f"(::ascsim::CastIntermediate<{tokens[index]}>)(")
                tokens.prepend(close, ")")


def convert_bit_cast_pointers(tokens: TokenBuffer) -> None:
    """Make `__builtin_bit_cast` of a UB pointer to another kind of type give the hardware's address."""
    for index in tokens.find_all("__builtin_bit_cast"):
        comma = index + 2
        while tokens[comma := tokens.find_next(comma, ",", "<")] == "<":
            comma = (tokens.find_matching_angle(comma) or comma) + 1
        if tokens[index + 1] == "(" and tokens[comma] == ",":
            tokens.append(comma, f" ::ascsim::get_bit_cast_source<{tokens.render_range(index + 2, comma)}>(")
            tokens.prepend(tokens.matching_bracket[index + 1], ")")


def _iterate_casts(tokens: TokenBuffer, *texts: str) -> Iterator[tuple[int, int]]:
    """Yield the brackets around the target type of each cast whose type has one of `texts` among its first tokens."""
    for index in tokens.find_all(*texts):
        opening = index - 1
        while tokens[opening] in ("const", "volatile"):
            opening -= 1
        previous = opening - 1
        follows_name = tokens.is_name(previous) and tokens[previous] not in KEYWORDS_BEFORE_EXPRESSION
        if tokens[opening] == "<" and tokens[previous] in _NAMED_CASTS:
            if (close := tokens.find_matching_angle(opening)) and tokens[close + 1] == "(":
                yield opening, close
        elif tokens[opening] == "(" and not follows_name:
            close = tokens.matching_bracket[opening]
            operand = tokens[close + 1]
            is_operand = tokens.is_name(close + 1) or operand[:1].isdigit() or operand in ("(", "::", "&", "*")
            if is_operand and operand not in _NOT_OPERANDS:
                yield opening, close


def _insert_conversion(tokens: TokenBuffer, opening: int, close: int, intermediate_type: str) -> None:
    if tokens[opening] == "(":
        tokens.append(close, f"({intermediate_type})")
    else:  # only a C-style cast changes the address space
        tokens.replace(opening - 1, "(")
        tokens.replace(opening, "(")
        tokens.replace(close, f")({intermediate_type})")
        tokens.append(tokens.matching_bracket[close + 1], ")")

"""Resolves the macros of include/ascsim/tiling.h whose expansion depends on other parts of the source."""

from collections.abc import Callable

from ascsim.frontend.lexer.token_buffer import TokenBuffer

_OPERATORS = frozenset(("(", ")", "||", "&&", "!"))
_NO_OP_TOKENS = frozenset(("{", "}", ";", "return"))
_UNREGISTERED_MESSAGE = (
    "GET_TILING_DATA finds no tiling struct: register one with REGISTER_TILING_DEFAULT, "
    "or with REGISTER_TILING_DATA_CLASS in the operator's op_host directory"
)


def select_registered_struct(tokens: TokenBuffer, find_selected_structs: Callable[[int], dict[str, str]]) -> None:
    """Give each GET_TILING_DATA the struct that is registered for the tiling key, anywhere in the source.

    `find_selected_structs(index)` maps conditions on the template arguments to the structs that they select.
    """
    registered = {}
    for marker in tokens.find_all("ascsim_register_tiling"):
        close = tokens.matching_bracket[marker + 1]
        registered[tokens[marker + 2][1:-1]] = tokens.render_range(marker + 4, close)
        tokens.remove(marker, close + 1)
    for marker in tokens.find_all("ascsim_registered_tiling"):
        if "" not in registered:
            raise tokens.create_error(marker, _UNREGISTERED_MESSAGE)
        close = tokens.matching_bracket[marker + 1]
        struct, key = registered[""], tokens.render_range(marker + 1, close + 1)
        keyed = {test.replace("TILING_KEY_VAR", key): candidate for test, candidate in registered.items() if test}
        for condition, candidate in (
            (keyed if _is_number(tokens, marker + 2) else {}) | find_selected_structs(marker)
        ).items():
            struct = f"::std::conditional_t<bool({condition}), {candidate}, {struct}>"
        tokens.remove(marker, close + 1, struct)


def resolve_branches(tokens: TokenBuffer) -> None:
    """Make each TILING_KEY_IS check that the key has a branch. A constant key instantiates only its own branch."""
    conditions: dict[int, list[int]] = {}
    for marker in tokens.find_all("ascsim_branch"):
        outermost = test = tokens.enclosing_bracket[marker]
        while tokens[tokens.enclosing_bracket[outermost]] == "(":
            outermost = tokens.enclosing_bracket[outermost]
        is_if = tokens[outermost - 1] in ("if", "constexpr")
        equals = tokens.matching_bracket[marker - 2] - 1
        has_default = str(is_if and _has_default(tokens, outermost)).lower()
        tested, key = tokens.render_range(equals + 1, marker - 1), tokens.render_range(test + 1, equals)
        tokens.remove(test + 1, marker + 1, f"::ascsim::is_branch<uint64_t{tested}, {has_default}>({key})")
        if is_if:
            conditions.setdefault(outermost, []).append(test)
    for opening, tests in conditions.items():
        close = tokens.matching_bracket[opening]
        remaining_tokens = {tokens[index] for index in range(opening, close) if not tokens.is_removed(index)}
        if tokens[opening - 1] == "if" and remaining_tokens <= _OPERATORS and _is_number(tokens, tests[0] + 1):
            tokens.append(opening - 1, " constexpr")
        elif tokens[opening - 1] == "if" or ";" in remaining_tokens:
            continue
        # The check requires a run-time evaluation of the condition.
        condition = tokens.render_range(opening, close + 1)
        tokens.prepend(opening, f"(void{condition}; ")
        tokens.append(close, ")")


def _is_number(tokens: TokenBuffer, index: int) -> bool:
    return tokens[index][:1].isdigit()


def _has_default(tokens: TokenBuffer, condition: int) -> bool:
    """Test whether the `else if` chain after `condition` ends in an `else` that has an effect."""
    while True:
        end = _skip_statement(tokens, tokens.skip_group(condition))
        if tokens[end] != "else":
            return False
        if tokens[end + 1] != "if":
            return not set(tokens.texts[end + 1 : _skip_statement(tokens, end + 1)]) <= _NO_OP_TOKENS
        condition = tokens.find_next(end, "(")


def _skip_statement(tokens: TokenBuffer, start: int) -> int:
    return tokens.skip_group(start if tokens[start] == "{" else tokens.find_next(start, ";"))

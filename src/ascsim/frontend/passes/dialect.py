"""Forms that the vendor's compiler accepts and the pinned clang does not."""

from ascsim.frontend.lexer.token_buffer import TokenBuffer


def cast_string_literals(tokens: TokenBuffer) -> None:
    """Cast the literal in `__ubuf__ const char* name = "text"`, which has no address space."""
    for qualifier in tokens.find_all("__ubuf__", "__gm__"):
        star = qualifier + 1
        while tokens[star] in ("const", "char"):
            star += 1
        if tokens[star] == "*" and tokens[star + 2] == "=" and tokens[star + 3].startswith('"'):
            tokens.prepend(star + 3, f"({tokens[qualifier]} const char*)")


def remove_unused_template_packs(tokens: TokenBuffer) -> None:
    """Remove the pack in `template <class U, template <class, int...> class T> struct X<T<U>>`.

    With it, clang cannot order this partial specialization against one for a named template. Without it, the
    specialization matches the same types, since T gets no argument for the pack.
    """
    for ellipsis in tokens.find_all("..."):
        closing = ellipsis + 1
        if tokens[closing] != ">" or tokens[ellipsis - 2] != "," or tokens[ellipsis - 1] in ("class", "typename"):
            continue
        opening = tokens.find_matching_angle(closing)
        if not opening or tokens[opening - 1] != "template" or tokens[closing + 1] not in ("class", "typename"):
            continue
        name, body = closing + 2, tokens.find_next(closing, "{", ";")
        specialized = tokens.find_matching_angle(body - 1) if tokens[body - 1] == ">" else None
        if not specialized or tokens[specialized - 2] not in ("struct", "class"):
            continue
        uses = [index for index in range(specialized, body) if tokens[index] == tokens[name]]
        fixed_count = _count_arguments(tokens, opening) - 1
        if uses and all(_count_arguments(tokens, use + 1) == fixed_count for use in uses):
            tokens.remove(ellipsis - 2, closing)


def _count_arguments(tokens: TokenBuffer, opening: int) -> int:
    """Return the length of the template argument list that starts at `opening`, or 0 if none does."""
    closing = tokens.find_matching_angle(opening) if tokens[opening] == "<" else None
    return 1 + sum(tokens[index] == "," for index in tokens.iterate_top_level(opening, closing)) if closing else 0

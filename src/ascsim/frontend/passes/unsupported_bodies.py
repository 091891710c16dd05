"""Cube code reports `unsupported` if it runs. include/ascsim/unsupported.h declares its interfaces."""

from ascsim.frontend.lexer.declaration_index import DeclarationIndex
from ascsim.frontend.lexer.token_buffer import TokenBuffer
from ascsim.frontend.passes.unsupported_names import CUBE, CUBE_NAMES


def replace_unsupported_code(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    _replace_cube_bodies(tokens, declarations)
    if tokens.find_all(*CUBE_NAMES):
        _mark_cube_branches(tokens, declarations)


def _replace_cube_bodies(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    for function in declarations.find_qualified_functions(tokens, "__cube__"):
        if function.body and "constexpr" not in tokens.texts[function.start : function.parameters]:
            tokens.remove(function.body, function.stop, f'{{ ::ascsim::report_unsupported("{CUBE} (__cube__)"); }}')


def _mark_cube_branches(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    """Insert `cube_branch()` before each `ASCEND_IS_AIC` or `ASCEND_IS_AIV` branch that gives the cube core work.

    Only vector cores are simulated, so they report `unsupported` there.
    """
    for index in tokens.find_all("ascsim_on_cube_core", "ascsim_on_vector_core"):
        body = index + 2
        if tokens[index] == "ascsim_on_cube_core":
            has_work = not _is_return_or_empty(tokens, body)
        else:
            end = tokens.skip_group(body) if tokens[body] == "{" else tokens.find_next(body, ";") + 1
            has_work = (
                not _is_return_or_empty(tokens, end + 1) if tokens[end] == "else" else _is_return_or_empty(tokens, body)
            )
        function = declarations.find_enclosing(index)
        if has_work and function and "constexpr" not in tokens.texts[function.start : function.parameters]:
            tokens.prepend(index, "::ascsim::op::cube_branch(); ")


def _is_return_or_empty(tokens: TokenBuffer, statement: int) -> bool:
    return tokens[statement + (tokens[statement] == "{")] in ("return", "}")

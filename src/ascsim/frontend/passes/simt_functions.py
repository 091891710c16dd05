"""Gives each function that starts a SIMT thread the check of its launch bound."""

from ascsim.frontend.lexer.declaration_index import Declaration, DeclarationIndex
from ascsim.frontend.lexer.token_buffer import TokenBuffer
from ascsim.target.dav3510 import DEFAULT_LAUNCH_BOUND, MAX_THREAD_COUNT

_REGISTER_COUNT = 32768  # of all threads of a block
_BOUND_FORMATS = {"__launch_bounds__": "{}", "__maxnreg__": f"{_REGISTER_COUNT} / ({{}})"}


def has_simt_code(text: bytes) -> bool:
    """Test whether the preprocessed `text` needs include/ascsim/simt.h. The stubs of `simt_api/` add the last word."""
    return any(word in text for word in (b"__simt_", b"Simt::", b"ascsim_simt_api"))


def insert_thread_entries(tokens: TokenBuffer, declarations: DeclarationIndex, *, in_kernels: bool) -> None:
    functions = declarations.find_qualified_functions(tokens, "__simt_vf__", *["__global__"] * in_kernels)
    declared_names = {_get_name(tokens, item) for item in functions if not item.body and _find_bound(tokens, item)}
    for function in functions:
        if function.body and not tokens.is_removed(function.body):
            # The bound of a separate declaration may use other template parameter names, so it is not checked.
            default = MAX_THREAD_COUNT if _get_name(tokens, function) in declared_names else DEFAULT_LAUNCH_BOUND
            tokens.append(function.body, f" ::ascsim_enter_thread({_find_bound(tokens, function) or default});")


def _get_name(tokens: TokenBuffer, function: Declaration) -> str:
    return tokens[(function.parameters or 0) - 1]


def _find_bound(tokens: TokenBuffer, function: Declaration) -> str:
    """Return the expression of the thread limit in the head of `function`, or an empty string."""
    for index in range(function.start, function.body or function.stop):
        if tokens[index] in _BOUND_FORMATS and tokens[index + 1] == "(":
            return _BOUND_FORMATS[tokens[index]].format(
                tokens.render_range(index + 2, tokens.matching_bracket[index + 1])
            )
    return ""

"""Separates device functions from host functions, which the vendor's compiler builds in two passes."""

from ascsim.frontend.annotations import DEVICE_FUNCTION, KERNEL, VECTOR_FUNCTION
from ascsim.frontend.lexer.declaration_index import Declaration, DeclarationIndex
from ascsim.frontend.lexer.token_buffer import TokenBuffer

# In order of precedence.
_ANNOTATIONS = {
    "__global__": KERNEL,
    "__simd_vf__": VECTOR_FUNCTION,
    **dict.fromkeys(("__aicore__", "__simd_callee__", "__simt_vf__", "__simt_callee__"), DEVICE_FUNCTION),
}


def find_device_functions(tokens: TokenBuffer, declarations: DeclarationIndex) -> list[Declaration]:
    return declarations.find_qualified_functions(tokens, *_ANNOTATIONS)


def annotate_definitions(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    """Record the qualifier of each device function for the IR passes, and enable warnings in it."""
    for function in find_device_functions(tokens, declarations):
        if function.body:
            head = tokens.texts[function.start : function.body]
            qualifier = next(filter(head.__contains__, _ANNOTATIONS))
            index = function.start + head.index(qualifier)
            if function.parameters and index < function.parameters and not {"extern", "template"} & {tokens[index + 1]}:
                tokens.replace(index, f'__attribute__((annotate("{_ANNOTATIONS[qualifier]}")))')
            tokens.prepend(function.start, " ASCSIM_BEGIN_DEVICE_CODE ")
            tokens.append(function.stop - 1, " ASCSIM_END_DEVICE_CODE ")


def unqualify_host_parameters(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    """Remove `__gm__` from each host function that has it in its signature, so that plain C++ can call and link it."""
    device_functions = set(find_device_functions(tokens, declarations))
    host_functions = set(declarations.find_qualified_functions(tokens, "__gm__")) - device_functions
    for index in tokens.find_all("__gm__") if host_functions else ():
        function = declarations.find_enclosing(index)
        if function in host_functions and function and tokens[function.start] not in ("using", "typedef"):
            tokens.replace(index, "")


def separate_overloads(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    """Make a device function distinct from a host function of the same name; see ir_passes/host_overloads.py."""
    device_functions = set(find_device_functions(tokens, declarations))
    definitions = [item for item in declarations if item.body and not item.in_class and not _is_constexpr(tokens, item)]
    device_names = {_get_name(tokens, item) for item in definitions if item in device_functions}
    names = device_names & {_get_name(tokens, item) for item in definitions if item not in device_functions}
    for function in declarations:
        if function.parameters and not function.in_class and _get_name(tokens, function) in names - {""}:
            if function in device_functions:
                tokens.prepend(function.body or function.stop - 1, ' __attribute__((enable_if(true, ""))) ')
            elif function.body and tokens[function.start] != "template":
                tokens.prepend(function.parameters - 1, " __attribute__((used)) ")


def _get_name(tokens: TokenBuffer, function: Declaration) -> str:
    """Return the name of `function`, or an empty string if it is qualified or an operator."""
    index = (function.parameters or 0) - 1
    return tokens[index] if tokens.is_name(index) and tokens[index - 1] not in ("::", "operator") else ""


def _is_constexpr(tokens: TokenBuffer, function: Declaration) -> bool:
    return "constexpr" in tokens.texts[function.start : function.parameters]

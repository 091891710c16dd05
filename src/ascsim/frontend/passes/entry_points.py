"""Rewrites kernels and vector functions: VF scopes, kernel types, linkage and registration for Python."""

from ascsim.frontend.lexer.declaration_index import Declaration, DeclarationIndex
from ascsim.frontend.lexer.token_buffer import TokenBuffer
from ascsim.frontend.libc_names import is_in_libc


def insert_vf_scopes(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    for marker in tokens.find_all("__simd_vf__"):
        declaration = declarations.find_enclosing(marker)
        # Inside a body it marks a lambda.
        body = declaration.body if declaration and not declarations.is_in_function_body(marker) else None
        body = body or tokens.find_next(marker, "{", ";")
        if tokens[body] == "{":
            tokens.append(body, " ::ascsim::VfScope ascsim_vf;")


def declare_kernel_types(tokens: TokenBuffer) -> None:
    """Replace `__mix__(cubes, vectors)` and `__schedmode__(mode)` by calls at the start of the kernel."""
    _replace_qualifier_by_call(tokens, "__mix__", "set_kernel_type")
    _replace_qualifier_by_call(tokens, "__schedmode__", "set_schedule_mode")


def _replace_qualifier_by_call(tokens: TokenBuffer, qualifier: str, function: str) -> None:
    for marker in tokens.find_all(qualifier):
        if tokens[marker + 1] != "(":
            continue  # the compiler reports the error
        close = tokens.matching_bracket[marker + 1]
        statement = f" ::ascsim::op::{function}{tokens.render_range(marker + 1, close + 1)};"
        body = tokens.find_next(close + 1, "{", ";")
        tokens.remove(marker, close + 1, "")
        if tokens[body] == "{":
            tokens.append(body, statement)


def remove_kernel_bodies(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    """Remove the body of each kernel, so that the templates that it uses are not instantiated."""
    for kernel in declarations.find_qualified_functions(tokens, "__global__"):
        if kernel.body:
            tokens.remove(kernel.body + 1, kernel.stop - 1)


def set_cxx_linkage_on_libc_names(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    """Give C++ linkage to a kernel with a libc name, such as `abs`, so that it overloads the libc function."""
    for kernel in declarations.find_qualified_functions(tokens, "__global__"):
        if is_in_libc(_get_function_name(tokens, kernel)):
            if tokens.texts[kernel.start : kernel.start + 2] == ["extern", '"C"']:
                tokens.replace(kernel.start + 1, '"C++"')
            elif tokens[kernel.start] not in ("template", "static", "extern") and not kernel.in_class:
                tokens.prepend(kernel.start, 'extern "C++" ')


def generate_entry_registrations(tokens: TokenBuffer, declarations: DeclarationIndex) -> str:
    lines: dict[str, str] = {}
    unaddressable_macros: dict[str, str] = {}
    for marker, macro in (("__global__", "ASCSIM_KERNEL_ENTRY"), ("__simd_vf__", "ASCSIM_VF_ENTRY")):
        for function in declarations.find_qualified_functions(tokens, marker):
            if _is_global_non_template(tokens, function):
                name = _get_function_name(tokens, function)
                cast = f"(void (*)({_format_parameter_list(tokens, function)}))" if is_in_libc(name) else ""
                lines[name] = f'{macro}("{name}", {cast}&::{name})'
            elif function.body and (name := _get_function_name(tokens, function)).isidentifier():
                unaddressable_macros[name] = macro if unaddressable_macros.get(name, macro) == macro else "ASCSIM_ENTRY"
    # Templates and members have no address; they are registered with their role only.
    lines = {name: f'{macro}("{name}", nullptr)' for name, macro in unaddressable_macros.items()} | lines
    # __COUNTER__ restarts here, so a namespace separates these variables from those of the appended source.
    return "\n".join(["", '# 1 "<entries>"', "namespace ascsim_registered {", *lines.values(), "}", ""])


def generate_launch_functions(tokens: TokenBuffer, declarations: DeclarationIndex) -> str:
    """Define the functions behind ACLRT_LAUNCH_KERNEL, if the source has include/ascsim/launch_functions.h."""
    if not tokens.find_all("ascsim_launch_functions"):
        return ""
    kernels = declarations.find_qualified_functions(tokens, "__global__")
    names = {_get_function_name(tokens, kernel) for kernel in kernels if _is_global_non_template(tokens, kernel)}
    return '\n# 1 "<entries>"\n' + "".join(
        f'extern "C" void ascsim_launch_{name}(uint32_t count, void* stream, const ::ascsim::LaunchArgument* arguments)'
        f"{{ ::ascsim::launch_with_arguments(::ascsim::only_kernel(&::{name}), count, stream, arguments); }}\n"
        for name in sorted(names)
    )


def _get_function_name(tokens: TokenBuffer, function: Declaration) -> str:
    return tokens[(function.parameters or 0) - 1]


def _is_global_non_template(tokens: TokenBuffer, function: Declaration) -> bool:
    """Test whether `function` is a non-template definition in the global namespace."""
    if not function.body or not function.parameters or function.in_class or function.in_namespace:
        return False
    head = tokens.texts[function.start : function.parameters]
    return "template" not in head and head[-2:-1] != ["::"] and tokens.is_name(function.parameters - 1)


def _format_parameter_list(tokens: TokenBuffer, function: Declaration) -> str:
    """Return the parameter list of `function` without default arguments."""
    texts, index = [], (function.parameters or 0) + 1
    while index < tokens.matching_bracket[function.parameters or 0]:
        if tokens[index] == "=":
            index = tokens.find_next(index, ",")
        else:
            texts.append(tokens[index])
            index += 1
    return " ".join(texts)

"""In a traced build, passes the names of kernel parameters and UB buffers to the runtime, for the trace page."""

from ascsim.frontend.lexer.declaration_index import DeclarationIndex
from ascsim.frontend.lexer.token_buffer import TokenBuffer

_POINTER_QUALIFIERS = ("const", "volatile", "__restrict", "__restrict__")
_PATH_OPERATORS = (".", "->", "::")


def pass_buffer_names(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    _name_kernel_parameters(tokens, declarations)
    for index in tokens.find_all("Alloc", "InitBuffer", "LocalTensor"):
        if not declarations.is_in_function_body(index):
            continue
        if tokens[index] == "LocalTensor":
            _name_constructed_tensors(tokens, index)
        elif tokens[index - 1 - (tokens[index - 1] == "template")] in (".", "->"):
            (_name_allocated_tensor if tokens[index] == "Alloc" else _name_queue)(tokens, index)


def make_naming_call(name: str) -> str:
    """Return an expression that names the next allocation in UB. In host code it has no effect."""
    return f'(ascsim_core ? ::ascsim::op::name_next_buffer("{name}") : void())'


def _name_kernel_parameters(tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
    for kernel in declarations.find_qualified_functions(tokens, "__global__"):
        if not (kernel.parameters and kernel.body) or tokens.is_removed(kernel.body):
            continue
        for index in tokens.iterate_top_level(kernel.parameters + 1, tokens.matching_bracket[kernel.parameters]):
            if tokens[index] == "=":  # a `*` in a default argument is no declarator
                break
            if tokens[index] != "*":
                continue
            name = index + 1
            while tokens[name] in _POINTER_QUALIFIERS:
                name += 1
            is_declarator = tokens.is_name(name) and tokens[name + 1] in (",", ")", "=")
            if is_declarator and not _is_template_argument(tokens, kernel.parameters, name):
                call = f'::ascsim::op::name_argument("{tokens[name]}", (void*){tokens[name]})'
                tokens.append(kernel.body, f" if (ascsim_core) {call};")


def _is_template_argument(tokens: TokenBuffer, opening: int, index: int) -> bool:
    texts = [tokens[position] for position in tokens.iterate_top_level(opening + 1, index)]
    return texts.count("<") > texts.count(">")


def _name_allocated_tensor(tokens: TokenBuffer, method: int) -> None:
    """Handle `name = allocator.Alloc<...>(...)`."""
    start, opening = _find_path_start(tokens, method - (tokens[method - 1] == "template")), method + 1
    if tokens[opening] == "<":
        opening = (tokens.find_matching_angle(opening) or opening) + 1
    if tokens[start - 1] == "=" and tokens.is_name(start - 2) and tokens[opening] == "(":
        _wrap_expression(tokens, start, tokens.skip_group(opening), tokens[start - 2])


def _name_queue(tokens: TokenBuffer, method: int) -> None:
    """Handle `pipe.InitBuffer(queue, ...)`."""
    if tokens[method + 1] == "(" and (stop := _find_argument_end(tokens, method + 2)):
        names = [tokens[index] for index in tokens.iterate_top_level(method + 2, stop) if tokens.is_name(index)]
        _wrap_expression(tokens, method + 2, stop, names[-1])


def _name_constructed_tensors(tokens: TokenBuffer, type_name: int) -> None:
    """Handle `LocalTensor<T> a(position, ...), b(position, ...)` and `a = LocalTensor<T>(position, ...)`."""
    closing = tokens.find_matching_angle(type_name + 1) if tokens[type_name + 1] == "<" else None
    if not closing:
        return
    start, index = _find_path_start(tokens, type_name), closing + 1
    if tokens[start - 1] == "=" and tokens.is_name(start - 2):
        _name_constructor_call(tokens, index, tokens[start - 2])
    while tokens.is_name(index) and tokens[index + 1] in ("(", "{"):
        _name_constructor_call(tokens, index + 1, tokens[index])
        index = tokens.skip_group(index + 1)
        if tokens[index] != ",":
            break
        index += 1


def _name_constructor_call(tokens: TokenBuffer, opening: int, name: str) -> None:
    if tokens[opening] in ("(", "{") and (stop := _find_argument_end(tokens, opening + 1)):
        _wrap_expression(tokens, opening + 1, stop, name)


def _find_path_start(tokens: TokenBuffer, index: int) -> int:
    """Return the first token of the `a.b->c` or `a::b` that ends at `index`."""
    while tokens[index - 1] in _PATH_OPERATORS and tokens.is_name(index - 2):
        index -= 2
    return index


def _find_argument_end(tokens: TokenBuffer, start: int) -> int | None:
    """Return the comma after an argument such as `a->b[i]`. A comma operator could change the meaning of others."""
    index = start
    while tokens.is_name(index) and tokens[index] != "__null":
        index += 1
        while tokens[index] == "[":
            index = tokens.skip_group(index)
        if tokens[index] not in _PATH_OPERATORS:
            return index if tokens[index] == "," else None
        index += 1
    return None


def _wrap_expression(tokens: TokenBuffer, start: int, stop: int, name: str) -> None:
    tokens.prepend(start, f"({make_naming_call(name)}, ")
    tokens.append(stop - 1, ")")

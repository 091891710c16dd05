"""Applies the kernel type and the tiling struct that each ASCENDC_TPL_ARGS_SEL specifies."""

from ascsim.frontend import template_arguments
from ascsim.frontend.headers.operator_macros import KERNEL_TYPES
from ascsim.frontend.lexer.declaration_index import Declaration, DeclarationIndex
from ascsim.frontend.lexer.token_buffer import TokenBuffer
from ascsim.frontend.template_arguments import Selection

_KERNEL_TYPES = {number: f"KERNEL_TYPE_{name}" for name, number in KERNEL_TYPES.items()}


class TemplateSelections:
    """The ASCENDC_TPL_* lists of a source. The constructor removes their tokens."""

    def __init__(self, tokens: TokenBuffer, declarations: DeclarationIndex) -> None:
        self._tokens, self._declarations = tokens, declarations
        texts = []
        for marker in tokens.find_all(template_arguments.DECLARATION_MACRO, template_arguments.SELECTION_MACRO):
            texts.append(tokens.render_range(marker, tokens.skip_group(marker + 1)))
            tokens.remove(marker, tokens.skip_group(marker + 1))
        self._templates = template_arguments.parse_template_lists(" ".join(texts)) or template_arguments.TemplateLists(
            [], []
        )

    def declare_kernel_types(self) -> None:
        for kernel in self._declarations.find_qualified_functions(self._tokens, "__global__"):
            if not kernel.body or not (names := self._get_parameter_names(kernel)):
                continue
            conditions: dict[int | None, list[str]] = {}
            for selection in self._templates.selections:
                conditions.setdefault(selection.kernel_type, []).append(self._format_condition(selection, names))
            for name, parameter in zip(names, self._templates.parameters, strict=True):
                if parameter.kind == "KERNEL_TYPE":
                    conditions |= {number: [f"{name} == {number}"] for number in _KERNEL_TYPES}
            for number, type in _KERNEL_TYPES.items():
                if number in conditions:
                    test = " || ".join(conditions[number])
                    self._tokens.append(kernel.body, f" if constexpr ({test}) KERNEL_TASK_TYPE_DEFAULT({type})")

    def find_tiling_structs(self, index: int) -> dict[str, str]:
        function = self._declarations.find_enclosing(index)
        names = self._get_parameter_names(function) if function else []
        return {
            self._format_condition(selection, names): selection.struct
            for selection in self._templates.selections
            if names and selection.struct
        }

    def _get_parameter_names(self, function: Declaration) -> list[str]:
        """Return the template parameter names of `function`; empty if their count differs from that of the list."""
        tokens, names = self._tokens, []
        if tokens[function.start] == "template" and (close := tokens.find_matching_angle(function.start + 1)):
            commas = [index for index in tokens.iterate_top_level(function.start + 2, close) if tokens[index] == ","]
            for start, stop in zip([function.start + 1, *commas], [*commas, close], strict=True):
                names.append(tokens[min(tokens.find_next(start, "=", ">"), stop) - 1])
        return names if len(names) == len(self._templates.parameters) else []

    def _format_condition(self, selection: Selection, names: list[str]) -> str:
        tests = ["true"]
        for name, parameter in zip(names, self._templates.parameters, strict=True):
            test = "::std::is_same_v<{}, {}>" if parameter.kind == "DATATYPE" else "uint64_t({}) == {}"
            if values := selection.values.get(parameter.name):
                tests.append(" || ".join(test.format(name, parameter.format_value(value)) for value in values))
        return " && ".join(f"({test})" for test in tests)

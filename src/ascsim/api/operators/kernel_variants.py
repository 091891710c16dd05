"""Builds an operator's kernel for one combination of dtypes and one tiling key."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ascsim.api.kernels.kernel_function import Function
from ascsim.api.kernels.module import Module
from ascsim.api.kernels.operator_arguments import get_instance_name
from ascsim.api.operators.coverage import CoverageRecorder
from ascsim.frontend import template_arguments
from ascsim.frontend.build_errors import BuildError
from ascsim.frontend.build_options import BuildOptions, parse_defines
from ascsim.operators import build_settings
from ascsim.operators.repository_layout import ARCHITECTURE, KERNEL_DIRECTORY, find_kernel_file
from ascsim.operators.tiling.definition import OperatorDefinition
from ascsim.runtime.settings import Settings
from ascsim.toolchain.compiler import find_compiler
from ascsim.toolchain.object_compiler import preprocess_source

_KERNEL_DECLARATION = re.compile(
    r"\b__global__\b[^;{}]*?(\w+)\s*\([^;{}()]*(?:\([^;{}()]*\)[^;{}()]*)*\)\s*(?:#.*\s*)*\{"
)


class KernelVariants:
    """Each variant is one build: a template kernel is compiled for the arguments of its key only."""

    def __init__(
        self, directory: Path, definition: OperatorDefinition, options: BuildOptions, settings: Settings
    ) -> None:
        self.source = _find_entry_file(directory, definition)
        self._interface_name = definition.config.get("opInterface.value", definition.type)
        declared_defines = parse_defines(build_settings.read_defines(self.source))
        self._options = replace(options, defines={**declared_defines, **options.defines})
        self._settings = replace(settings, auto_sync=build_settings.read_auto_sync(self.source))
        self._declarations: dict[object, tuple[str, template_arguments.TemplateLists | None]] = {}
        self._functions: dict[object, Function | BuildError] = {}
        self.coverage = CoverageRecorder() if options.records_lines else None

    def load_function(self, defines: Mapping[str, str], tiling_key: int, *, enable_simt: bool = False) -> Function:
        """Raises `BuildError`, and `KernelError` if `tiling_key` encodes no template arguments."""
        variant = (*defines.items(), tiling_key)
        if variant not in self._functions:
            try:
                self._functions[variant] = self._build_function(defines, tiling_key, enable_simt)
            except BuildError as error:
                self._functions[variant] = error
        if isinstance(function := self._functions[variant], BuildError):
            raise function.with_traceback(None)
        if self.coverage:
            self.coverage.select_function(function)
        return function

    def _build_function(self, defines: Mapping[str, str], tiling_key: int, enable_simt: bool) -> Function:
        macros = {**self._options.defines, **defines, "TILING_KEY_VAR": f"{tiling_key}UL"}
        options = replace(self._options, defines=macros, enable_simt=enable_simt)
        if (dtypes := tuple(defines.items())) not in self._declarations:
            self._declarations[dtypes] = self._read_declaration(options)
        name, templates = self._declarations[dtypes]
        if templates:
            name = get_instance_name(name, templates, tiling_key)
            source = f"static constexpr auto ascsim_instance = ::ascsim::only_kernel(&{name});"
            source += f' ASCSIM_KERNEL_ENTRY("{name}", ascsim_instance)'
            options = replace(
                options,
                appended_source=source,
                registers_entry_points=False,
            )
        function = Module(self.source, options, self._settings, None).instantiate(name)
        # Arguments follow the OpDef by position, whatever names the kernel gives its parameters.
        parameters = tuple(replace(parameter, dtype_macro=None) for parameter in function.signature.parameters or ())
        function.signature = replace(function.signature, parameters=parameters)
        return function

    def _read_declaration(self, options: BuildOptions) -> tuple[str, template_arguments.TemplateLists | None]:
        """Return the name of the kernel, and its lists of arguments if it is a template."""
        text = preprocess_source(find_compiler(), self.source, options).text.decode("latin-1")
        kernels = {match[1]: match.start() for match in _KERNEL_DECLARATION.finditer(text)}
        expected = self._interface_name.replace("_", "").lower()
        names = [name for name in kernels if name.replace("_", "").lower() == expected] or list(kernels)
        if len(names) != 1:
            defined = ", ".join(kernels) or "none"
            raise BuildError(f"{self.source}: no kernel is named after {self._interface_name}; it defines: {defined}")
        head = text[max(text.rfind(end, 0, kernels[names[0]]) for end in ";}") + 1 : kernels[names[0]]]
        templates = template_arguments.parse_template_lists(text) if re.search(r"\btemplate\s*<", head) else None
        if self.coverage:
            self.coverage.add_source(text.encode("latin-1"), templates)
        return names[0], templates


def _find_entry_file(directory: Path, definition: OperatorDefinition) -> Path:
    names = build_settings.read_cmake_values(directory, "KERNEL_SRC")
    if name := definition.config.get("opFile.value"):
        names += [f"{name}.cpp", f"{ARCHITECTURE}/{name}.cpp"]
    files = (directory / KERNEL_DIRECTORY / name for name in names)
    return next(filter(Path.is_file, files), None) or find_kernel_file(directory)

"""`ascsim.load`: Ascend C source as a Python object."""

import contextlib
import difflib
import functools
import operator
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ascsim.api.kernels import entry_table, structs
from ascsim.api.kernels.dtype_macros import add_dtype_macros
from ascsim.api.kernels.kernel_function import Function
from ascsim.api.kernels.operator_arguments import convert_macro_value, get_instance_name, warn_unless_selected
from ascsim.api.kernels.simt_function import SimtFunction
from ascsim.api.kernels.source_version import SourceVersion, read_source_version, require_unchanged
from ascsim.api.trace_options import TraceArgument, create_trace_session
from ascsim.frontend import template_arguments
from ascsim.operators.build_settings import read_auto_sync
from ascsim.operators.repository_layout import find_kernel_file
from ascsim.report.suppressions import load_shared_suppressions
from ascsim.runtime.settings import Settings
from ascsim.toolchain.build import BuildOptions, build_library
from ascsim.toolchain.dwarf_layout import Layout, read_type_layout

_INSTANCE = "ascsim instance"


class Module:
    """Its attributes are the file's kernels and VFs. Templates and those in a namespace need `instantiate`."""

    # The modules of this process, by identity, for unpickling.
    _live_modules: ClassVar[weakref.WeakValueDictionary[bytes, Module]] = weakref.WeakValueDictionary()
    _restored_modules: ClassVar[list[Module]] = []  # retained, so that a worker process loads each module once

    def __init__(self, source: Path, options: BuildOptions, settings: Settings, tiling_key: int | None) -> None:
        self._source, self._options, self._settings, self._tiling_key = source, options, settings, tiling_key
        build_result = build_library([source], options)
        self._text = build_result.preprocessed_text.decode("latin-1")
        self._version = read_source_version(source, self._text)
        self._templates = template_arguments.parse_template_lists(self._text)
        signatures = entry_table.load_entry_table(build_result.library)
        self._function_factory = functools.partial(
            SimtFunction if options.enable_simt else Function,
            settings=settings,
            module=self,
            reads_parameter_block="get_para_base" in self._text,
            reads_tensor_lists="ListTensorDesc" in self._text,
        )
        self._functions = {name: self._make_function(signature) for name, signature in signatures.items()}
        self._identity = os.urandom(16)
        self._live_modules[self._identity] = self
        self._instances: dict[str, Function] = {}
        self._layouts: dict[str, Layout] = {}
        if settings.trace_session:
            self.profile = settings.trace_session.profile

    def _make_function(self, signature: entry_table.EntrySignature) -> Function:
        if signature.is_kernel is not False:
            signature = add_dtype_macros(signature, self._text, self._options.defines)
        return self._function_factory(signature)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._settings.trace_session:
            raise TypeError("cannot pickle a module that was loaded with trace or profile; call load in each process")
        arguments = self._source, self._options, self._settings, self._tiling_key
        return _restore_module, (self._identity, self._version, arguments)

    def __repr__(self) -> str:
        return f"<ascsim module {self._source.name}: {', '.join(sorted(self._functions))}>"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._functions]

    def __getattr__(self, name: str) -> Function:
        functions: dict[str, Function] = vars(self).get("_functions", {})
        if name in functions:
            signature = functions[name].signature
            if self._templates and self._tiling_key is not None and signature.is_kernel and not signature.code.body:
                return self.instantiate(get_instance_name(name, self._templates, self._tiling_key))
            return functions[name]
        candidates = ", ".join(difflib.get_close_matches(name, functions) or sorted(functions)) or "none"
        raise AttributeError(f"no kernel or VF is named {name} (candidates: {candidates})")

    def instantiate(self, name: str) -> Function:
        """Return a template instance or a function in a namespace, named as in C++. Raises `BuildError`."""
        if name in self._functions and self._functions[name].signature.code.body:
            return self._functions[name]
        if name not in self._instances:
            # An entry with known parameters is an unrelated function of the same name in the global namespace.
            declared = self._functions.get(name.partition("<")[0].rpartition("::")[2].strip())
            is_kernel = declared.signature.is_kernel if declared and declared.signature.parameters is None else None
            address = f"::ascsim::only_kernel(&{name})" if is_kernel else f"&{name}"
            # Taking the address outside the entry makes a wrong name or argument an ordinary compile error.
            extra = f'static constexpr auto ascsim_instance = {address}; ASCSIM_ENTRY("{_INSTANCE}", ascsim_instance)'
            options = replace(
                self._options,
                appended_source=f"{self._options.appended_source}\n{extra}\n",
                registers_entry_points=False,
            )
            with self._require_same_source():
                library = build_library([self._source], options).library
            signature = entry_table.load_entry_table(library)[_INSTANCE]
            if is_kernel and self._templates:
                warn_unless_selected(name, self._templates)
            self._instances[name] = self._make_function(replace(signature, name=name, is_kernel=is_kernel))
        return self._instances[name]

    def struct(self, name: str, /, **fields: Any) -> structs.Struct:
        """Create the struct `name` (as in C++) with `fields` set and all others zero. Raises `BuildError`."""
        if name not in self._layouts:
            with self._require_same_source():
                layout = read_type_layout(name, self._source, self._options)
            self._layouts[name] = layout
        return structs.create_struct(name, self._layouts[name], fields)

    @contextlib.contextmanager
    def _require_same_source(self) -> Iterator[None]:
        """Raise `BuildError` after a further build if the source has changed, even if that build failed."""
        try:
            yield
        finally:
            require_unchanged(self._version)


def _restore_module(identity: bytes, version: SourceVersion, arguments: tuple[Any, ...]) -> Module:
    """Return the original module in its own process or a fork of it; elsewhere, load the same source again."""
    if (module := Module._live_modules.get(identity)) is None:
        require_unchanged(version)
        module = Module._live_modules[identity] = Module(*arguments)
        Module._restored_modules.append(module)
    return module


def load(
    source: str | os.PathLike[str],
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    check: bool = True,
    auto_sync: bool | None = None,
    threads: int | None = None,
    *,
    saturate: bool = False,
    tiling_key: int | None = None,
    trace: TraceArgument = None,
    profile: bool = False,
    enable_simt: bool = False,
    suppressions: str | os.PathLike[str] | None = None,
) -> Module:
    """Build a source file or an operator's directory, or load it from the cache. Raises `BuildError`.

    `check=False` skips the checks that need shadow state. `threads` is the number of host threads; all by default.
    `auto_sync` defaults to what an operator's repository declares, and otherwise to True.
    With `saturate`, kernels start with CTRL[48] clear, so that results saturate instead of becoming infinite.
    `tiling_key` selects the branch of TILING_KEY_IS, or the template arguments that ASCENDC_TPL_ARGS_DECL encodes.
    With `enable_simt`, each kernel is the function of one thread, and is launched as `kernel[grid, block]`.
    `trace` is a page that each call overwrites. With `profile`, `module.profile` accumulates the counts of all calls.
    `suppressions` is a file of findings to ignore.
    """
    trace_session = create_trace_session(trace, profile)
    if isinstance(include_dirs, str | os.PathLike):
        raise TypeError(f"include_dirs must be a list of directories, got {include_dirs!r}")
    directories = [Path(directory).absolute() for directory in include_dirs]
    macros = {name: convert_macro_value(value) for name, value in (defines or {}).items()}
    if tiling_key is not None:
        if not 0 <= operator.index(tiling_key) < 1 << 64:
            raise ValueError(f"tiling_key must fit in uint64_t, got {tiling_key}")
        macros["TILING_KEY_VAR"] = f"{operator.index(tiling_key)}UL"
    path = Path(source).absolute()
    path = find_kernel_file(path) if path.is_dir() else path
    auto_sync = read_auto_sync(path) if auto_sync is None else auto_sync
    settings = Settings(
        check=check,
        auto_sync=auto_sync,
        threads=threads,
        saturate=saturate,
        trace_session=trace_session,
        suppressions=load_shared_suppressions(suppressions),
    )
    options = BuildOptions(
        defines=macros, include_dirs=directories, checked=check, traced=bool(trace_session), enable_simt=enable_simt
    )
    return Module(path, options, settings, tiling_key)

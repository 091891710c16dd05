"""Compiles and links an operator's host code."""

import functools
import json
import os
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ascsim.frontend.build_errors import BuildError, create_link_error
from ascsim.operators.repository_layout import HOST_DIRECTORY
from ascsim.operators.tiling import sources as host_sources
from ascsim.operators.tiling.host_operator import DEFAULT_TIMEOUT_SECONDS, HostOperator
from ascsim.operators.tiling.platform import Platform
from ascsim.operators.tiling.sources import GRAPH_DIRECTORY, HostSources, find_host_sources
from ascsim.toolchain.compiler import find_compiler, run_tool
from ascsim.toolchain.host_compiler import (
    INPUTS_FILE,
    MAX_CACHED_OBJECTS,
    TILING_PACKAGE,
    build_cached,
    get_include_flags,
    read_dependencies,
    run_host_clang,
)
from ascsim.toolchain.host_patches import HeaderPatcher

_MAX_CACHED_EXECUTABLES = 512
_STANDARD_SYMBOL = re.compile(r"(.* for |.* to |\S+ )?(std::|__|_Unwind|operator (new|delete))")


def load_host_operator(
    operator_directory: Path,
    include_directories: Sequence[Path] = (),
    support_directories: Sequence[Path] = (),
    platform: Platform | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
) -> HostOperator:
    """Build the operator's host code, unless it is cached, and start it. Raises `BuildError`."""
    sources = find_host_sources(operator_directory, include_directories, support_directories)
    if not sources.required:
        raise BuildError(f"{operator_directory} has no host code: there is no op_host/*.cpp in it")
    operator = HostOperator(build_host_executable(sources), operator_directory.resolve().name, platform, timeout)
    type = operator.definition.type
    if operator.has_tiling_function or not (registrar := host_sources.find_tiling_registrar(operator_directory, type)):
        return operator
    operator.close()
    sources = replace(sources, required=(registrar, *sources.required))
    return HostOperator(build_host_executable(sources), type, platform, timeout)


def build_host_executable(sources: HostSources) -> Path:
    def link(entry: Path) -> Iterable[Path]:
        return _Linker(sources).link(entry / "host")

    return build_cached("host-executables", (sources,), link, _MAX_CACHED_EXECUTABLES) / "host"


# Objects


@dataclass(frozen=True)
class _Object:
    path: Path
    inputs: tuple[Path, ...]
    defined_symbols: frozenset[str]
    undefined_symbols: frozenset[str]


class _Compiler:
    def __init__(self, sources: HostSources) -> None:
        self._sources = sources
        self._base_flags = get_include_flags(())
        self._patcher = HeaderPatcher()

    def compile(self, source: Path) -> _Object:
        directories = () if source.is_relative_to(TILING_PACKAGE) else self._sources.get_search_path(source)
        build = functools.partial(self._compile_uncached, source, directories)
        entry = build_cached("host-objects", (source, directories), build, MAX_CACHED_OBJECTS)
        symbols = re.findall(r"^[\da-f ]{16} (\w) (.*)", (entry / "symbols").read_text("latin-1"), re.MULTILINE)
        return _Object(
            entry / "object.o",
            tuple(map(Path, json.loads((entry / INPUTS_FILE).read_bytes()))),
            frozenset(name for kind, name in symbols if kind != "U"),
            frozenset(name for kind, name in symbols if kind == "U"),
        )

    def _compile_uncached(self, source: Path, directories: Sequence[Path], entry: Path) -> Iterable[Path]:
        flags = [*self._base_flags, *(f"-I{each}" for each in directories), "-MMD", "-MF", str(entry / "dependencies")]
        flags += self._patcher.get_flags(source, directories, entry)
        run_host_clang(*flags, "-c", source, "-o", entry / "object.o")
        (entry / "symbols").write_bytes(run_tool(["nm", "-gC", "--plugin=", entry / "object.o"]))
        return [source, *read_dependencies(entry / "dependencies")]


# Linking


class _Linker:
    """Links an operator's objects with the support sources that define the symbols that they need."""

    def __init__(self, sources: HostSources) -> None:
        self._sources = sources
        self._compiler = _Compiler(sources)
        self._objects: dict[Path, _Object] = {}
        self._errors: dict[Path, BuildError] = {}
        self._linked: list[Path] = []

    def link(self, output: Path) -> Iterable[Path]:
        """Write the executable, and return the files that it depends on."""
        required = [TILING_PACKAGE / "runtime.cpp", *self._sources.required]
        self._compile([*required, *self._sources.optional])
        if errors := [self._errors[source] for source in required if source in self._errors]:
            raise errors[0]
        self._linked = [source for source in (*self._sources.optional, *required) if source in self._objects]
        self._add_support(is_exhaustive=False)
        try:
            self._run_linker(output)
        except BuildError:
            self._add_support(is_exhaustive=True)
            self._run_linker(output)
        return {*self._errors, *(file for source in self._linked for file in self._objects[source].inputs)}

    def _compile(self, sources: Iterable[Path]) -> None:
        def compile_source(source: Path) -> None:
            try:
                self._objects[source] = self._compiler.compile(source)
            except BuildError as error:
                self._errors[source] = error

        pending = [source for source in sources if source not in self._objects and source not in self._errors]
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            list(pool.map(compile_source, pending))

    def _add_support(self, is_exhaustive: bool) -> None:
        """Add objects while they define an undefined symbol.

        Unless `is_exhaustive`, compile only the sources whose text suggests that they do.
        """
        while True:
            linked = [self._objects[source] for source in self._linked]
            undefined = set().union(*(each.undefined_symbols for each in linked))
            undefined.difference_update(*(each.defined_symbols for each in linked))
            undefined = {symbol for symbol in undefined if not _STANDARD_SYMBOL.match(symbol)}
            candidates = [source for source in self._list_candidates(linked) if source not in self._linked]
            if not is_exhaustive:
                candidates = [source for source in candidates if _may_define(source, undefined)]
            self._compile(candidates)
            linked_count = len(self._linked)
            for source in candidates:
                if source in self._objects and undefined & self._objects[source].defined_symbols:
                    undefined -= self._objects[source].defined_symbols
                    self._linked.insert(0, source)
            if len(self._linked) == linked_count:
                return

    def _list_candidates(self, linked: Sequence[_Object]) -> Iterable[Path]:
        """Return the support sources, and the sources of each operator whose host or graph headers are included."""
        parents = {Path(os.path.normpath(file.parent)) for each in linked for file in each.inputs}
        hosts = {
            each
            for parent in parents
            for each in (parent, parent.parent)
            if each.name in (HOST_DIRECTORY, GRAPH_DIRECTORY)
        }
        others = (file for host in sorted(hosts) for file in host_sources.list_implementation_sources(host))
        return dict.fromkeys([*self._sources.support, *others])

    def _run_linker(self, output: Path) -> None:
        objects = [self._objects[source].path for source in self._linked]
        flags = ("-no-pie", "-pthread", "-Wl,--gc-sections")
        find_compiler().run(*flags, *objects, "-ldl", "-o", output, error=self._create_link_error)

    def _create_link_error(self, log: str) -> BuildError:
        lines = [str(create_link_error(log))]
        if "undefined reference" in log:
            lines += (f"note: {source} does not compile:\n{error}" for source, error in list(self._errors.items())[:2])
            lines.append("help: name the directories of supporting C++ sources in host_sources, or with --host-sources")
        return BuildError("\n".join(lines), log)


def _may_define(source: Path, symbols: Iterable[str]) -> bool:
    """Return whether the text of `source` has what looks like a definition of one of the demangled `symbols`."""
    text = source.read_text("latin-1")
    for symbol in symbols:
        *scopes, name = re.sub(r"\[abi:\w+\]|[(<].*", "", symbol).rpartition(" ")[2].split("::")
        if name in text and all(scope in text for scope in scopes):
            definition = rf"^(?:\w[^\n;=(]*\W)?{re.escape(name)}\s*(?:\([^;{{]*\{{|=|::)"
            if re.search(definition, text, re.MULTILINE):
                return True
    return False

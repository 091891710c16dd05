"""Cached compilation of units to object files, and linking of object files into this process."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from ascsim.ir.compilation_units import CompilationUnit
from ascsim.ir.targets import Target, get_host_target
from ascsim.support import cache

llvm_lock = threading.RLock()


def _create_target_machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    features = ",".join(target.features)
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=features, opt=2, reloc="pic", codemodel="small"
    )


get_target_machine = functools.cache(_create_target_machine)


def parse_module(text: str, target: Target) -> Any:
    """Return the verified module of `text`. The caller holds `llvm_lock` while it uses the result."""
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = target.triple, str(get_target_machine(target).target_data)
    module.verify()
    return module


def run_passes(module: Any, target: Target, pass_names: Iterable[str]) -> None:
    """Run the passes that llvmlite adds with `add_<name>_pass`."""
    passes = llvm.create_new_module_pass_manager()
    for name in pass_names:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, llvm.create_pass_builder(get_target_machine(target), llvm.create_pipeline_tuning_options()))


def _parse_and_optimize(text: str, target: Target) -> Any:
    module = parse_module(text, target)
    # The IR is already vectorized, so the full pipeline would only add compile time.
    run_passes(module, target, ("sroa", "instruction_combine", "simplify_cfg", "aggressive_dce", "sinking"))
    return module


def compile_to_object(text: str, target: Target) -> bytes:
    with llvm_lock:
        return bytes(get_target_machine(target).emit_object(_parse_and_optimize(text, target)))


class ObjectCache:
    """The cached object files for one target and one set of options."""

    def __init__(self, source_hash: str, options: Hashable, target: Target | None = None) -> None:
        """Open the cache. `source_hash` must change whenever the definition of any unit may have changed."""
        self._options, self._target = options, target or get_host_target()
        key = cache.compute_digest(source_hash, options, self._target, llvm.llvm_version_info)
        self._directory = cache.get_or_create_entry("routines", key, lambda _: None, keep=32)
        self._valid_stems: set[str] = set()

    def get_object_files(self, name: str, define: Callable[[], CompilationUnit]) -> list[Path]:
        """Return the object file that defines `name`, followed by those of its transitive dependencies."""
        stem = cache.compute_digest(name)
        if not (self._is_valid(stem) and all(map(self._is_valid, self._read_stems(stem)))):
            text, callees = define().emit_module(self._target, self._options)
            stems = [stem]
            for callee in (callee for callee in callees if callee.name != name):
                stems += [
                    path.stem for path in self.get_object_files(callee.name, functools.partial(_identity, callee))
                ]

            def write_entry(entry: Path) -> None:
                (entry / f"{stem}.o").write_bytes(compile_to_object(text, self._target))
                (entry / "needs").write_text(" ".join(dict.fromkeys(stems)))

            cache.fill_entry(self._directory / stem, write_entry)
        return [self._directory / dependency / f"{dependency}.o" for dependency in self._read_stems(stem)]

    def _read_stems(self, stem: str) -> list[str]:
        return (self._directory / stem / "needs").read_text().split()

    def _is_valid(self, stem: str) -> bool:
        if stem not in self._valid_stems and cache.is_valid_entry(self._directory / stem):
            self._valid_stems.add(stem)
        return stem in self._valid_stems


def _identity(unit: CompilationUnit) -> CompilationUnit:
    return unit


class JitLinker:
    """Links object files into this process, with no system linker."""

    def __init__(self) -> None:
        # Unlike LLVM's older linker, JITLink reaches code that a large array has pushed more than 2 GiB away.
        with llvm_lock:
            self._jit = llvm.create_lljit_compiler(_create_target_machine(get_host_target()), use_jit_link=True)
        self._library_by_object: dict[Path, str] = {}  # the name of the JIT library that contains each object
        self._libraries: dict[str, Any] = {}  # by exported symbol

    def link_symbol(self, name: str, objects: Iterable[Path]) -> int:
        with llvm_lock:
            if name not in self._libraries:
                builder, paths = llvm.JITLibraryBuilder().add_current_process().export_symbol(name), set(objects)
                for library in {self._library_by_object[path] for path in paths if path in self._library_by_object}:
                    builder.add_jit_library(library)
                new_paths = [path for path in paths if path not in self._library_by_object]
                for path in new_paths:
                    builder.add_object_img(path.read_bytes())
                self._libraries[name] = builder.link(self._jit, name)
                self._library_by_object |= dict.fromkeys(new_paths, name)
            return int(self._libraries[name][name])

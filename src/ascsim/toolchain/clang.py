"""The clang of the `ziglang` package, and the flags that make it compile kernels faithfully."""

import functools
import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

from ascsim.frontend.build_errors import BuildError, create_compile_error
from ascsim.support.cache import PACKAGE_DIRECTORY, compute_digest, get_or_create_entry
from ascsim.toolchain.compiler import Compiler, run_process

_FRONT_END_FLAGS = (
    *("-std=c++17", "-pthread", "-fno-semantic-interposition", "-fno-caret-diagnostics"),
    # Also the warnings that are errors by default. resolved_markers.h enables some for device code.
    "-Wno-everything",
    # Without these, kernel bodies vanish behind their #if.
    *("-D__CCE_AICORE__=310", "-D__NPU_ARCH__=3510"),
    # The same bits on every host and at every optimization level, also from code with undefined behavior.
    *("-fno-strict-aliasing", "-fwrapv", "-fwrapv-pointer", "-fsigned-char", "-fexcess-precision=16"),
    *("-fno-strict-return", "-fno-strict-float-cast-overflow"),
    # Permits `(uint32_t)pointer`.
    "-fms-extensions",
    # Gives `opencl_generic` an address space of its own; see address_spaces.py.
    *("-Xclang", "-ffake-address-space-map"),
    # A large frame must not step over the guard page of a core's stack.
    "-fstack-clash-protection",
    # Atomic operations on 16 bytes would otherwise need libatomic.
    *(["-mcx16"] if os.uname().machine == "x86_64" else []),
)
_COMMON_FLAGS = (
    *("-fPIC", "-ffp-contract=off", "-Qunused-arguments"),
    # A return address must name the line that made the call.
    "-fno-optimize-sibling-calls",
    # addr2line 2.40 names the wrong file for some lines of DWARF 5.
    "-gdwarf-4",
)
# Not for ThreadSanitizer: codegen/tsan_callbacks.py defines the functions that this calls.
_SANITIZER_FLAG = "-fsanitize=thread"
_SANITIZER_OPTIONS = (
    *("-mllvm", "-tsan-instrument-func-entry-exit=0", "-mllvm", "-tsan-distinguish-volatile=1"),
    *("-mllvm", "-tsan-instrument-atomics=0", "-mllvm", "-tsan-instrument-read-before-write=1"),
)


@dataclass(frozen=True)
class ClangOutput:
    data: bytes
    diagnostics: str


def get_front_end_flags(compiler: Compiler, debug: bool) -> list[str]:
    """Return the flags for C++ source, which reads the standard library of the system's `compiler`."""
    # With -g1 alone, inlined functions have no linkage name, and addr2line misnames the innermost frame.
    level = ("-O0", "-g2") if debug else ("-O1", "-g1", "-fdebug-info-for-profiling")
    sanitizer = (_SANITIZER_FLAG, "-U__SANITIZE_THREAD__")
    return [*_FRONT_END_FLAGS, *_COMMON_FLAGS, *sanitizer, *level, *get_search_flags(compiler)]


def get_search_flags(compiler: Compiler) -> list[str]:
    """Return the system include directories and the preprocessor options of `compiler`."""
    library, system = compiler.library_include_directories, compiler.system_include_directories
    directories = [*library, _find_package() / "lib" / "include", *system]
    search = ["-nostdinc", *(f"-isystem{directory}" for directory in directories)]
    return [*search, *compiler.preprocessor_flags]


@functools.cache
def get_identity() -> str:
    executable = _find_package() / "zig"
    return compute_digest(executable, executable.stat().st_size)


def run_clang(*arguments: str | Path, stdin: bytes = b"", check: bool = True) -> ClangOutput:
    """Run clang with `arguments`. With `check`, raise `BuildError` if it fails."""
    package = _find_package()
    # `zig c++` would first build its own C++ library.
    driver = (
        "clang",
        "--driver-mode=g++",
        f"--target={os.uname().machine}-linux-gnu",
        "-resource-dir",
        package / "lib",
    )
    process = run_process([package / "zig", *driver, *arguments], stdin, create_compile_error, check)
    return ClangOutput(process.stdout, process.stderr.decode(errors="surrogateescape"))


def emit_ir(source: bytes, *flags: str | Path) -> ClangOutput:
    """Compile `source` to IR text, and run no LLVM pass."""
    return run_clang(*flags, "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-xc++", "-", "-o-", stdin=source)


def compile_ir(ir_text: bytes, output: Path, debug: bool) -> None:
    """Optimize `ir_text` and write it as the object file `output`."""
    flags = (*_COMMON_FLAGS, _SANITIZER_FLAG, *_SANITIZER_OPTIONS, "-O0" if debug else "-O1")
    run_clang(*flags, "-c", "-xir", "-", "-o", output, stdin=ir_text)


def build_support_object() -> Path:
    """Return the object with the library functions that clang's code calls and that libgcc may lack."""
    source, header = (
        PACKAGE_DIRECTORY / "toolchain/support/float_conversions.cpp",
        PACKAGE_DIRECTORY / "frontend/include/ascsim/float_formats.h",
    )

    def compile_support(directory: Path) -> None:
        flags = ("-std=c++17", "-O2", "-fPIC", "-ffreestanding", "-fvisibility=hidden", "-w")
        run_clang(*flags, "-c", source, "-o", directory / "support.o")

    return (
        get_or_create_entry(
            "support", compute_digest(get_identity(), source.read_bytes(), header.read_bytes()), compile_support, keep=4
        )
        / "support.o"
    )


@functools.cache
def _find_package() -> Path:
    specification = importlib.util.find_spec("ziglang")
    if not specification or not specification.origin:
        raise BuildError("the Python package ziglang, which provides clang, is missing; install ascsim again with pip")
    return Path(specification.origin).parent

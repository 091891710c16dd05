"""`ascsim cc`: a compiler driver that accepts the command line of the vendor's compiler."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ascsim.frontend.build_errors import BuildError
from ascsim.frontend.build_options import SOURCE_SUFFIXES, BuildOptions, has_source_suffix, parse_defines
from ascsim.frontend.lexer.line_markers import iterate_files
from ascsim.support.cache import get_abi_fingerprint
from ascsim.support.files import check_outputs_distinct, replace_atomically, write_atomically
from ascsim.toolchain import launcher_script
from ascsim.toolchain.compiler import Compiler, find_compiler, require_architecture
from ascsim.toolchain.linker import link_library, list_symbols
from ascsim.toolchain.object_compiler import compile_object, preprocess_source

# The runtime library replaces all of these.
VENDOR_LIBRARIES = (
    *("acl_rt", "ascend_dump", "ascendalog", "ascendc_runtime", "ascendcl", "c_sec", "error_manager", "graph_base"),
    *("mmpa", "platform", "profapi", "register", "runtime", "tiling_api", "torch_npu", "unified_dlog"),
)

_OPTIONS_WITH_VALUE = ("-o", "-D", "-U", "-I", "-L", "-l", "-x", "-isystem", "-iquote", "-MF", "-MT")
_OPTIONS_WITH_SEPARATE_VALUE = ("-include", "-mllvm", "-Xlinker", "--npu-arch", "--npu-soc", "--gcc-toolchain")
# Tuning and warning options of the vendor's compiler, and options that ascsim sets itself.
_IGNORED_PREFIXES = (
    "-O",
    "-W",
    "-w",
    "-f",
    "-m",
    "-x",
    "-g",
    "-X",
    "-dc",
    "-pthread",
    "--cce-",
    "--asc-",
    "--run-mode",
    "--gcc-toolchain",
)
_IGNORED_OPTIONS = (
    "--sanitizer",
    "-pipe",
    "-std=c++11",
    "-std=c++14",
    "-std=c++17",
    "-std=gnu++11",
    "-std=gnu++14",
    "-std=gnu++17",
    "-rdynamic",
    "-s",
)
# The KiB of reserved UB that each option makes available to the kernel.
_EXTRA_UB_KIB = {"--cce-disable-vf-stack-reserved-ubuf": 6, "--cce-disable-asc-reserved-ubuf": 2}
_ASCSIM_OPTIONS = {"--no-check", "--traceable"}  # they select the routines, and are passed to the program at start-up
_SYNC_ON, _SYNC_OFF = "--cce-auto-sync=on", "--cce-auto-sync=off"


@dataclass
class _CommandLine:
    output: Path | None = None
    dependency_file: Path | None = None
    inputs: list[str] = field(default_factory=list)
    defines: dict[str, object] = field(default_factory=dict)
    include_dirs: list[str] = field(default_factory=list)
    forced_includes: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    preprocessor_flags: list[str] = field(default_factory=list)
    switches: set[str] = field(default_factory=set)
    auto_sync: bool = True

    @property
    def options(self) -> BuildOptions:
        run_time_options = [_SYNC_ON if self.auto_sync else _SYNC_OFF, *sorted(self.switches & _EXTRA_UB_KIB.keys())]
        return BuildOptions(
            self.defines,
            self.include_dirs,
            checked="--no-check" not in self.switches,
            traced="--traceable" in self.switches,
            debug="-g" in self.switches and "optimize" not in self.switches,
            forced_includes=self.forced_includes,
            appended_source="".join(
                f"__attribute__((weak)) char {_get_option_symbol(option)};" for option in run_time_options
            ),
            registers_entry_points=False,
            flags=self.flags,
            enable_simt="--enable-simt" in self.switches,
        )


def run_compiler_driver(arguments: Sequence[str]) -> None:
    """Compile, link or both. Raises `BuildError` or `OverwriteError`."""
    command, compiler = _parse_command_line(arguments), find_compiler()
    if not any(not item.startswith("-") for item in command.inputs):
        raise BuildError("no input files")
    if "-c" in command.switches:
        for source in (item for item in command.inputs if not item.startswith("-")):
            output = command.output or Path(f"{Path(source).stem}.o")
            check_outputs_distinct([output, command.dependency_file], command.inputs)
            write_atomically(output, _compile_source(compiler, source, command, output).read_bytes())
        return
    output = command.output or Path("a.out")
    check_outputs_distinct([output, command.dependency_file], command.inputs)
    inputs = [
        _compile_source(compiler, item, command, output) if item.endswith(SOURCE_SUFFIXES) else item
        for item in command.inputs
    ]
    if command.switches & {"-shared", "--shared"}:
        with replace_atomically(output) as temporary:
            link_library(compiler, [*inputs, f"-Wl,--defsym={get_abi_symbol()}=1"], temporary, command.options)
        return
    with tempfile.TemporaryDirectory() as directory:
        library = Path(directory, "program.so")
        # main may lie in an archive, such as gtest's.
        link_library(compiler, [*inputs, "-Wl,-z,defs,-u,main"], library, command.options)
        launcher_script.write_program(output, library, list(_derive_run_options(command, inputs)))


def get_abi_symbol() -> str:
    """Return the symbol that a shared library defines to record which installation built it."""
    return f"ascsim_abi_{get_abi_fingerprint()}"


def read_recorded_options(is_symbol_defined: Callable[[str], bool]) -> tuple[bool, int]:
    """Return whether the compiled code has auto sync, and the KiB of reserved UB that it may use."""
    options = {each for each in (_SYNC_ON, _SYNC_OFF, *_EXTRA_UB_KIB) if is_symbol_defined(_get_option_symbol(each))}
    return _SYNC_ON in options or _SYNC_OFF not in options, sum(_EXTRA_UB_KIB.get(option, 0) for option in options)


def _compile_source(compiler: Compiler, source: str, command: _CommandLine, output: Path) -> Path:
    options, flags = command.options, command.preprocessor_flags
    dependency_file = (command.dependency_file or output.with_suffix(".d")) if {"-MD", "-MMD"} & {*flags} else None
    # The dependency file is written only when it is known not to be one of the files that it lists.
    with tempfile.NamedTemporaryFile() as dependencies:
        if dependency_file:
            flags = [*flags, "-MF", dependencies.name, *(() if "-MT" in flags else ("-MQ", str(output)))]
        unit = preprocess_source(compiler, Path(source), options, *flags)
        check_outputs_distinct([output, dependency_file], iterate_files(unit.text))
        if dependency_file:
            write_atomically(dependency_file, Path(dependencies.name).read_bytes())
    return compile_object(unit, options)


def _get_option_symbol(option: str) -> str:
    """Return the symbol that an object defines to record `option` for run time."""
    return re.sub(r"\W+", "_", f"ascsim{option}")


def _derive_run_options(command: _CommandLine, inputs: Sequence[str | Path]) -> Iterator[str]:
    defined = list_symbols(inputs, "--defined-only", (".o", ".a", ".so"))
    auto_sync, extra_ub_kib = read_recorded_options(defined.__contains__)
    if not auto_sync:
        yield "--no-auto-sync"
    if extra_ub_kib:
        yield f"--extra-ub={extra_ub_kib}"
    yield from sorted(command.switches & _ASCSIM_OPTIONS)


def _parse_command_line(arguments: Sequence[str]) -> _CommandLine:
    command = _CommandLine()
    for name, value in _split_options(iter(arguments)):
        if name == "-o":
            command.output = Path(value)
            if has_source_suffix(command.output):
                raise BuildError(f"-o {value} would overwrite a source file")
        elif name == "-D":
            command.defines |= parse_defines([value])
        elif name == "-U":
            command.defines.pop(value, None)
        elif name in ("-I", "-isystem", "-iquote"):
            command.include_dirs.append(value)
        elif name == "-include":
            command.forced_includes.append(str(Path(value).absolute()) if Path(value).exists() else value)
        elif name == "-MF":
            command.dependency_file = Path(value)
        elif name in ("-MD", "-MMD", "-MP", "-MT"):
            command.preprocessor_flags += [name, value] if value else [name]
        elif name == "--npu-arch":
            require_architecture(value)
        elif name == "--npu-soc":
            if not value.lower().startswith("ascend950"):
                raise BuildError(f"--npu-soc={value} is not supported: ascsim models only the Ascend 950")
        elif name == "--cce-auto-sync":
            command.auto_sync = value not in ("off", "false")
        elif name in ("-c", "-g", "-shared", "--shared", "--enable-simt", *_ASCSIM_OPTIONS, *_EXTRA_UB_KIB):
            command.switches.add(name)
        elif name in ("-O1", "-O2", "-O3", "-Os"):
            command.switches.add("optimize")
        elif name in ("-l", "-L"):
            command.inputs += [] if name == "-l" and value in VENDOR_LIBRARIES else [name + value]
        elif Path(name).name in (f"lib{library}.so" for library in VENDOR_LIBRARIES):
            continue
        elif name == "-Xlinker":
            command.inputs.append(f"-Wl,{value}")
        elif name.startswith("-Wl,") or not name.startswith("-"):
            command.inputs.append(name)
        elif name.startswith("-std=") and name not in _IGNORED_OPTIONS:
            command.flags.append(name)
        elif not name.startswith(_IGNORED_PREFIXES) and name not in _IGNORED_OPTIONS:
            raise BuildError(f"unknown compiler option {name}")
    library_directories = [Path(item[2:]) for item in command.inputs if item.startswith("-L")]
    command.inputs = [
        _resolve_static_library(item, library_directories) if item.startswith("-l") else item for item in command.inputs
    ]
    return command


def _resolve_static_library(option: str, library_directories: Sequence[Path]) -> str:
    """Return the path of the static library that `option` (-l) names, whose kernels need routines, or `option`."""
    candidates = (
        directory / f"lib{option[2:]}{suffix}" for directory in library_directories for suffix in (".so", ".a")
    )
    library = next(filter(Path.is_file, candidates), None)
    return str(library) if library and library.suffix == ".a" else option


def _split_options(arguments: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Yield each option with its value, which is joined to it or is the next argument."""
    for argument in arguments:
        if argument in _OPTIONS_WITH_VALUE or argument in _OPTIONS_WITH_SEPARATE_VALUE:
            if (value := next(arguments, None)) is None:
                raise BuildError(f"{argument} needs a value")
            yield argument, value
        elif argument.startswith("--"):
            name, _, value = argument.partition("=")
            yield name, value
        elif name := next(filter(argument.startswith, _OPTIONS_WITH_VALUE), ""):
            yield name, argument.removeprefix(name)
        else:
            yield argument, ""

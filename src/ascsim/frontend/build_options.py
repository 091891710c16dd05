"""The options of a build."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx", ".cce")


@dataclass(frozen=True)
class BuildOptions:
    # As `-D NAME=VALUE`; a value of None is `-D NAME`.
    defines: Mapping[str, object] = field(default_factory=dict)
    include_dirs: Sequence[str | Path] = ()
    checked: bool = True
    traced: bool = False
    _: KW_ONLY
    # Set a flag for each executed source line. The build must have one source file.
    records_lines: bool = False
    # No optimization and full debug information, for gdb.
    debug: bool = False
    # As `-include FILE`.
    forced_includes: Sequence[str] = ()
    # Source text appended to the first file, in the scope of its declarations and macros.
    appended_source: str = ""
    # Register each non-template kernel and VF of the global namespace, so that Python can call it.
    registers_entry_points: bool = True
    # Omit the kernel bodies, and describe the types in the debug information.
    types_only: bool = False
    # Passed to the compiler unchanged.
    flags: Sequence[str] = ()
    # As `--enable-simt`: each kernel is the function of one thread.
    enable_simt: bool = False


def parse_defines(arguments: Sequence[str]) -> dict[str, object]:
    """Parse the `NAME[=VALUE]` arguments of `-D` options."""
    return {
        name: value if equals else None for name, equals, value in (argument.partition("=") for argument in arguments)
    }


def has_source_suffix(output: Path) -> bool:
    """Test whether `output` has a source suffix, as when `-o` lacks its value and consumes an input file."""
    return output.resolve().suffix in (*SOURCE_SUFFIXES, ".c", ".h", ".hpp", ".py")

"""Finds the host sources of an operator and the include directories that they need."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascsim.operators.repository_layout import (
    ARCHITECTURE,
    HOST_DIRECTORY,
    KERNEL_DIRECTORY,
    expand_opbase_directories,
    iterate_parent_directories,
)

GRAPH_DIRECTORY = "op_graph"
SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx")
HEADER_SUFFIXES = (".h", ".hpp")
# The aclnn layer, the framework plugins, tests, build output and the code for other chips.
_EXCLUDED_DIRECTORY = re.compile(rf"op_api|framework|tests?|build(_out)?|\..*|(?!{ARCHITECTURE}$)arch\d+")
_DEPENDENCIES = re.compile(r"\bDEPENDENCIES((?:\s+\"?[a-z][\w/;]*\"?)+)")


@dataclass(frozen=True)
class HostSources:
    # Always linked, because nothing refers to their static registrations. A later registration overrides.
    required: tuple[Path, ...]
    # Graph inference, which is linked first if it compiles: it may need headers of the graph compiler.
    optional: tuple[Path, ...]
    # Compiled only if the link needs one of their symbols.
    support: tuple[Path, ...]
    # The operator's own include directories, and those that do not depend on the operator.
    operator_includes: tuple[Path, ...]
    shared_includes: tuple[Path, ...]

    @property
    def include_directories(self) -> tuple[Path, ...]:
        return (*self.operator_includes, *self.shared_includes)

    def get_search_path(self, source: Path) -> tuple[Path, ...]:
        """Return the include directories for `source`. All operators share the object of a support source."""
        return self.shared_includes if source in self.support else self.include_directories


def find_host_sources(
    operator_directory: Path, include_directories: Sequence[Path] = (), support_directories: Sequence[Path] = ()
) -> HostSources:
    """`support_directories` are searched recursively, and may also name single files."""
    operator = operator_directory.resolve()
    for path in support_directories:
        if not path.exists():
            raise FileNotFoundError(f"the host source directory {path} does not exist")
    roots = list(iterate_parent_directories(operator))
    dependencies = find_dependencies(operator)
    required = [
        file for dependency in dependencies for file in list_implementation_sources(dependency / HOST_DIRECTORY)
    ]
    required += list_files(operator / HOST_DIRECTORY, SOURCE_SUFFIXES)
    support = [*(path.resolve() for path in support_directories), *(root / "common/src" for root in roots)]
    shared = expand_opbase_directories([directory.resolve() for directory in include_directories])
    shared += (root / name for root in roots[1:] or roots for name in ("", "common/inc", "common/include"))
    own = [
        each / name
        for each in (operator, *dependencies)
        for name in (HOST_DIRECTORY, f"{HOST_DIRECTORY}/{ARCHITECTURE}", "")
    ]
    own += [operator.parent, operator.parent / "common/inc", operator / KERNEL_DIRECTORY]
    return HostSources(
        tuple(required),
        tuple(sorted((operator / GRAPH_DIRECTORY).glob("*infer*.cpp"))),
        tuple(file for path in support for file in list_files(path, SOURCE_SUFFIXES)),
        tuple(filter(Path.is_dir, own)),
        tuple(
            filter(Path.is_dir, (directory / name for name in ("", HOST_DIRECTORY, "op_api") for directory in shared))
        ),
    )


def list_files(directory: Path, suffixes: Iterable[str]) -> list[Path]:
    """Return the files for the 950 below `directory`, with those in its architecture's directory last."""
    if directory.is_file():
        return [directory]
    files = []
    for parent, directories, names in directory.walk():
        directories[:] = [name for name in directories if not _EXCLUDED_DIRECTORY.fullmatch(name)]
        files += [parent / name for name in names if name.endswith(tuple(suffixes)) and not name.startswith(".")]
    return sorted(
        filter(Path.is_file, files), key=lambda file: (ARCHITECTURE in str(file.relative_to(directory)), file)
    )


def list_implementation_sources(host_directory: Path) -> list[Path]:
    """Return the sources of another operator, without the file that the vendor's build takes for its OpDef."""
    return [file for file in list_files(host_directory, SOURCE_SUFFIXES) if not file.stem.endswith("_def")]


def find_tiling_registrar(operator_directory: Path, operator_type: str) -> Path | None:
    """Return a source of another operator in the repository that registers the tiling of `operator_type`."""
    registration = re.compile(rb"^\s*IMPL_OP_OPTILING\(\s*%b\s*\)" % re.escape(operator_type.encode()), re.MULTILINE)
    for root in iterate_parent_directories(operator_directory.resolve()):
        for host in sorted((*root.glob(f"*/{HOST_DIRECTORY}"), *root.glob(f"*/*/{HOST_DIRECTORY}"))):
            for file in reversed(list_implementation_sources(host)):
                if registration.search(file.read_bytes()):
                    return file
    return None


def find_dependencies(operator: Path) -> list[Path]:
    """Return the directories of the operators that the CMake files list as DEPENDENCIES, transitively."""
    operators = [operator]
    for current in operators:  # grows during iteration
        files = filter(Path.is_file, (current / "CMakeLists.txt", current / HOST_DIRECTORY / "CMakeLists.txt"))
        text = re.sub(r"#.*", "", "\n".join(file.read_text("latin-1") for file in files))
        for name in re.findall(r"[\w/]+", " ".join(_DEPENDENCIES.findall(text))):
            patterns = (f"{name}/{HOST_DIRECTORY}", f"*/{name}/{HOST_DIRECTORY}")
            found = next(
                (host for root in iterate_parent_directories(current) for each in patterns for host in root.glob(each)),
                None,
            )
            if found and found.parent not in operators:
                operators.append(found.parent)
    return operators[1:]

"""A module of LLVM IR text. A function is parsed into blocks only if a pass reads them."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ascsim.support.llvm.instructions import GLOBAL_NAME, Instruction, get_scalar_type, split_top_level

# The further lines of a switch, invoke or landingpad.
_CONTINUATION = re.compile(r"\n(?=    +[^# ]|  \])")
_ANNOTATION = re.compile(rf"\{{ ptr ({GLOBAL_NAME.pattern}), ptr ({GLOBAL_NAME.pattern}),")
_METADATA_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
_ATTACHMENT = re.compile(r",? ![\w.]+ !\d+| #\d+|,? comdat(?:\(\$[^)]*\))?(?=[ ,]|$)", re.MULTILINE)
_TYPE_NAME = re.compile(r'%(?:"[^"]*"|[A-Za-z_][\w.]*)')
_LABEL = re.compile(r"label (%[\w.]+)")


@dataclass(eq=False)
class Block:
    label: str  # with its `%`; empty for the entry block
    instructions: list[Instruction]

    @property
    def successors(self) -> list[str]:
        return _LABEL.findall(self.instructions[-1].arguments)


class Function:
    """A function definition. `header` is its `define` line."""

    def __init__(self, header: str, body: str) -> None:
        self.header = header
        # As clang wrote it. Passes search it to skip functions without parsing them.
        self.original_body = body
        self.name: str = GLOBAL_NAME.findall(header)[0]
        self._name_counter = itertools.count()

    @cached_property
    def blocks(self) -> list[Block]:
        blocks = [Block("", [])]
        for line in _CONTINUATION.sub(" ", self.original_body).split("\n"):
            if line.startswith(" "):
                blocks[-1].instructions.append(Instruction.parse(line))
            elif line:
                blocks.append(Block(f"%{line.partition(':')[0]}", []))
        return blocks if blocks[0].instructions else blocks[1:]

    @property
    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks for instruction in block.instructions)

    @property
    def parameter_types(self) -> dict[str, str]:
        """The scalar type of each parameter, by name."""
        parameters = split_top_level(self.header.partition(f"{self.name}(")[2])
        return {parameter.rpartition(" ")[2]: get_scalar_type(parameter) for parameter in parameters}

    def split_block(self, block: Block, index: int) -> None:
        """Move the instructions of `block` from `index` on to a new block that follows it."""
        second = Block(self.create_name(), block.instructions[index:])
        block.instructions[index:] = [Instruction("", "br", f"label {second.label}")]
        self.blocks.insert(self.blocks.index(block) + 1, second)
        # The entry block has the number after those of the parameters.
        old_label = block.label or f"%{sum(name[1:].isdigit() for name in self.parameter_types)}"
        for successor in (other for other in self.blocks if other.label in second.successors):
            for phi in (item for item in successor.instructions if item.opcode == "phi"):
                phi.arguments = phi.arguments.replace(f" {old_label} ]", f" {second.label} ]")

    def create_name(self) -> str:
        """Return an unused name for a value."""
        return f"%ascsim.{next(self._name_counter)}"

    def rewrite(self, replace: Callable[[Instruction], list[Instruction] | None]) -> None:
        """Substitute `replace(instruction)` for each instruction, unless it returns None."""
        for block in self.blocks:
            block.instructions = [new for old in block.instructions for new in replace(old) or (old,)]

    def emit(self) -> str:
        if "blocks" not in vars(self):
            return f"{self.header}\n{self.original_body}\n}}\n"
        lines = [self.header]
        for block in self.blocks:
            lines += [f"{block.label[1:]}:"] if block.label else []
            lines += map(str, block.instructions)
        return "\n".join([*lines, "}\n"])


class Module:
    """Functions, global variables and metadata by name, with their `@` or `!`."""

    def __init__(self, text: str) -> None:
        self.functions: dict[str, Function] = {}
        self.globals: dict[str, str] = {}  # variables and aliases: the text after `=`
        self._declarations: dict[str, str] = {}
        self._other_lines: list[str] = []  # target, types, comdats and attribute groups
        code, separator, metadata = text.partition("\n!")
        self._metadata_text = separator + metadata
        preamble, *definitions = code.split("\ndefine ")
        self._parse_top_level(preamble)
        for definition in definitions:
            function_text, _, rest = definition.partition("\n}\n")
            header, _, body = function_text.partition("\n")
            function = Function(f"define {header}", body)
            self.functions[function.name] = function
            self._parse_top_level(rest)
        self.annotations = self._extract_annotations()

    def emit(self) -> str:
        variables = (f"{name} = {definition}" for name, definition in self.globals.items())
        functions = (function.emit() for function in self.functions.values())
        return "\n".join(
            [*self._other_lines, *variables, *self._declarations.values(), *functions, self._metadata_text]
        )

    def extract_dependencies(self, code: str) -> str:
        """Return a module of the definitions `code` and all that they refer to, without metadata or attributes."""
        texts = {"": code}

        def add_text(name: str) -> list[str]:
            if name in self.functions:
                texts[name] = self.functions[name].emit()
            elif name in self.globals:
                texts[name] = f"{name} = {self.globals[name]}"
            elif name in self._declarations:
                texts[name] = f"{self._declarations[name]} nounwind"
            if name in texts:
                texts[name] = _ATTACHMENT.sub("", texts[name])
            return GLOBAL_NAME.findall(texts.get(name, ""))

        find_closure([""], add_text)
        types = {line.partition(" = type ")[0]: line for line in self._other_lines if line.startswith("%")}
        text = "\n".join(texts[name] for name in sorted(texts))
        used_types = find_closure(_TYPE_NAME.findall(text), lambda name: _TYPE_NAME.findall(types.get(name, "")))
        layout = [line for line in self._other_lines if line.startswith("target ")]
        return "\n".join([*layout, *(types[name] for name in sorted(used_types & types.keys())), text, ""])

    def declare(self, name: str, return_type: str, parameters: str) -> None:
        if name not in self.functions:
            self._declarations.setdefault(name, f"declare {return_type} {name}({parameters})")

    @cached_property
    def references(self) -> dict[str, set[str]]:
        """For each function and global variable, the global names in the definition that clang wrote."""
        texts = self.globals | {name: function.original_body for name, function in self.functions.items()}
        return {name: set(GLOBAL_NAME.findall(text)) for name, text in texts.items()}

    def find_reachable(self, roots: Iterable[str]) -> set[str]:
        """Return `roots` and the names that they refer to, transitively."""
        return find_closure(roots, lambda name: self.references.get(name, ()))

    def find_referrers(self, targets: Iterable[str]) -> set[str]:
        """Return `targets` and the names that refer to them, transitively."""
        return find_closure(targets, lambda name: self._referrers.get(name, ()))

    def get_metadata(self, name: str) -> dict[str, str]:
        """Return the fields of a specialized node, such as a DILocation."""
        return dict(_METADATA_FIELD.findall(self._metadata.get(name, "")))

    def get_location(self, item: Function | Instruction) -> tuple[str, int]:
        """Return the source file and line of `item`, or ("", 0) if it has no debug information."""
        match = re.search(r"!dbg (!\d+)", item.header if isinstance(item, Function) else item.metadata)
        node = self.get_metadata(match[1] if match else "")
        scope = node if "file" in node else self.get_metadata(node.get("scope", ""))
        file = self.get_metadata(scope.get("file", ""))
        parts = (_decode_string(file.get(key, "")) for key in ("directory", "filename"))
        return os.path.join(*parts), int(node.get("line", 0))  # noqa: PTH118 (a Path takes ten times as long)

    @cached_property
    def _metadata(self) -> dict[str, str]:
        return {line.partition(" ")[0]: line for line in self._metadata_text.split("\n")}

    @cached_property
    def _referrers(self) -> dict[str, list[str]]:
        referrers = defaultdict(list)
        for name, targets in self.references.items():
            for target in targets:
                referrers[target].append(name)
        return referrers

    def _parse_top_level(self, text: str) -> None:
        for line in text.split("\n"):
            if match := GLOBAL_NAME.match(line):
                self.globals[match[0]] = line[match.end() + len(" = ") :]
            elif line.startswith("declare "):
                self._declarations[GLOBAL_NAME.findall(line)[0]] = line
            elif line and not line.startswith(";"):
                self._other_lines.append(line)

    def _extract_annotations(self) -> defaultdict[str, set[str]]:
        """Map the text of each `annotate` attribute to its functions. Their table would keep unused functions alive."""
        annotations = defaultdict(set)
        for name, string in _ANNOTATION.findall(self.globals.pop("@llvm.global.annotations", "")):
            annotations[self.globals[string].split('"')[1].removesuffix("\\00")].add(name)
        return annotations


def find_closure[Node](roots: Iterable[Node], get_neighbors: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """Return the nodes that are reachable from `roots`, which are included."""
    visited = set(roots)
    pending = list(visited)
    while pending:
        for neighbor in get_neighbors(pending.pop()):
            if neighbor not in visited:
                visited.add(neighbor)
                pending.append(neighbor)
    return visited


def _decode_string(literal: str) -> str:
    """Decode a quoted string of the IR, in which a byte is escaped as a backslash and two hexadecimal digits."""
    text = re.sub(r"\\(\\|\w\w)", lambda match: "\\" if match[1] == "\\" else chr(int(match[1], 16)), literal[1:-1])
    return os.fsdecode(text.encode("latin-1"))

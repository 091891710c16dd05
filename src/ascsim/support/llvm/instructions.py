"""One instruction of LLVM IR text. Operands stay text until a pass splits them."""

import re
from dataclasses import dataclass
from typing import Self

_INSTRUCTION = re.compile(r"\s*(?:(%\S+) = )?(?:tail )?(#?\w+) ?(.*)")
_DELIMITER = re.compile(r'"[^"]*"|[][(){}<>,]')
_LOCAL_NAME = re.compile(r"%[\w.]+")
_POINTER = re.compile(r"ptr(?: addrspace\((\d+)\))? (.*)")
_DEBUG_LOCATION = re.compile(r", !dbg !\d+")
GLOBAL_NAME = re.compile(r'@(?:"[^"]*"|[-\w.$]+)')
SCALAR_TYPE = re.compile(r"ptr addrspace\(\d+\)|(?:i1|i8|i16|i32|i64|half|bfloat|float|double|ptr)\b")
_CASTS = ("trunc", "zext", "sext", "fptrunc", "fpext", "sitofp", "uitofp", "bitcast", "addrspacecast", "inttoptr")
_CALLEE = re.compile(rf"({GLOBAL_NAME.pattern}|%[\w.]+)\(")


@dataclass(frozen=True, slots=True)
class Pointer:
    """A pointer operand. `value` is a name or a constant expression."""

    address_space: int
    value: str

    @property
    def type(self) -> str:
        return f"ptr addrspace({self.address_space})" if self.address_space else "ptr"

    def __str__(self) -> str:
        return f"{self.type} {self.value}"


@dataclass(eq=False, slots=True)
class Instruction:
    """`result = opcode arguments metadata`. `result` is empty for an instruction without a value."""

    result: str
    opcode: str
    arguments: str
    metadata: str = ""

    @classmethod
    def parse(cls, line: str) -> Self:
        match = _INSTRUCTION.match(line)
        assert match, f"not an instruction: {line}"
        arguments, separator, metadata = match[3].partition(", !")
        return cls(match[1] or "", match[2], arguments, separator + metadata)

    def __str__(self) -> str:
        return f"  {self.result}{' = ' if self.result else ''}{self.opcode} {self.arguments}{self.metadata}"

    @property
    def debug_location(self) -> str:
        """The `, !dbg !N` attachment, or an empty string."""
        match = _DEBUG_LOCATION.search(self.metadata)
        return match[0] if match else ""

    @property
    def callee(self) -> str:
        """The name that a call or invoke calls; empty for other instructions."""
        match = _CALLEE.search(self.arguments) if self.opcode in ("call", "invoke") else None
        return match[1] if match else ""

    @property
    def local_names(self) -> list[str]:
        """Every `%name` among the arguments: values, labels and named types."""
        return _LOCAL_NAME.findall(self.arguments)

    @property
    def result_type(self) -> str:
        """The type of the result of a load, cast, `getelementptr` or call of a scalar function; otherwise empty."""
        if self.opcode == "load":
            return self.split_operands()[0]
        if self.opcode in ("getelementptr", "call", "invoke"):
            text = self.split_operands()[1] if self.opcode == "getelementptr" else self.arguments.partition("@")[0]
            return get_scalar_type(text)
        return self.arguments.rpartition(" to ")[2] if self.opcode in _CASTS else ""

    @property
    def address(self) -> Pointer:
        """The pointer operand of a load or store."""
        pointer = parse_pointer(self.split_operands()[1])
        assert pointer, f"not a load or store: {self}"
        return pointer

    def split_operands(self) -> list[str]:
        return split_top_level(self.arguments)

    def split_call_arguments(self) -> list[str]:
        return split_top_level(self.arguments.partition(f"{self.callee}(")[2])

    def derive(self, *lines: str) -> list[Self]:
        """Parse `lines` as new instructions with the debug location of this one."""
        return [self.parse(line + self.debug_location) for line in lines]


def split_top_level(text: str) -> list[str]:
    """Split `text` at the commas outside brackets, up to its end or its first unmatched closing bracket."""
    parts, start, stop, depth = [], 0, len(text), 0
    for match in _DELIMITER.finditer(text):
        if match[0] == "," and not depth:
            parts.append(text[start : match.start()].strip())
            start = match.end()
        elif match[0] in "([{<":
            depth += 1
        elif match[0] in ")]}>" and (depth := depth - 1) < 0:
            stop = match.start()
            break
    return [*parts, text[start:stop].strip()]


def get_scalar_type(operand: str) -> str:
    """Return the type of a parameter or typed operand, or an empty string if it is not a scalar type."""
    match = SCALAR_TYPE.match(re.sub(r"^((noundef|nonnull|signext|zeroext) )+", "", operand))
    return match[0] if match else ""


def parse_pointer(operand: str) -> Pointer | None:
    """Parse `ptr addrspace(N) value`, without parameter attributes. Return None for an operand of another type."""
    match = _POINTER.fullmatch(operand)
    return Pointer(int(match[1] or 0), match[2]) if match else None

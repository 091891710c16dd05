"""`BuildError`, and the conversion of compiler and linker output to errors at the user's source lines."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ascsim.frontend.address_spaces import QUALIFIERS
from ascsim.support.symbolizer import SourceLocation, read_source_line

MAX_ERROR_COUNT = 5
MAX_NOTE_COUNT = 4
MAX_LINE_LENGTH = 400

UNUSED_TEMPLATE_SUFFIX = " (in a template that is not instantiated)"
EXCLUDED_KERNEL_MESSAGE = (
    "this architecture test excludes the kernel's code, so the kernel has no effect and nothing is checked; "
    "for the Ascend 950, __CCE_AICORE__ is 310 and __NPU_ARCH__ is 3510"
)

_LOCATED_LINE = re.compile(r"(?:In file included from )?(.+?):(\d+)(?::\d+)?:\s*(.*)")
_SEVERITY = re.compile(r"(?:fatal )?(error|warning): (.*)")
_SHOWN_WARNING = re.compile(
    r"multi-line // comment|\[-W(return-type|(sometimes-)?uninitialized)\]"
    f"|{re.escape(UNUSED_TEMPLATE_SUFFIX)}|{re.escape(EXCLUDED_KERNEL_MESSAGE)}"
)
# The notes in ascsim's headers that say why an overload with the right number of parameters was rejected.
_OVERLOAD_NOTE = re.compile(r"candidate .*(?:no known conversion|deduced conflicting types)")
# The internal spellings of the vendor's types and functions, in order of replacement.
_INTERNAL_SPELLINGS = (
    (r"\b_Float16\b", "half"),
    (r"\b__bf16\b", "bfloat16_t"),
    *(
        (rf"(?:ascsim::)?Float<(?:ascsim::)?{encoding}>", name)
        for encoding, name in (
            *(("E5m2", "fp8_e5m2_t"), ("E4m3", "fp8_e4m3fn_t"), ("E8m0", "fp8_e8m0_t")),
            *(("Hifloat8", "hifloat8_t"), ("E2m1", "fp4x2_e2m1_t"), ("E1m2", "fp4x2_e1m2_t")),
        )
    ),
    (r"(?:ascsim::)?\b(Local|Global)Span\b", r"\1Tensor"),
    (r"(?:ascsim::)?\bRegisters<([^,<>]*)(?:, \w+)?>", r"RegTensor<\1>"),
    (
        r"(?:typename )?(?:ascsim::)?Identity<(?:ascsim::)?Scalar<([^<>]*)>>::type|(?:ascsim::)?\bScalar<([^<>]*)>",
        r"\1\2",
    ),
    (r"(?:const volatile )?(?:__generic|ASCSIM_ANY) ", ""),
    (r"no matching function for call to object of type '(?:ascsim::)?Launcher<.*", "no kernel matches this launch"),
    (r"static assertion failed due to requirement 'code >= 0': ", ""),
    (r"\bAscendC::(?=(?:Local|Global)Tensor<)", ""),
    (r"\bascsim_printf\b", "printf"),
    (r" \(aka '[^']*ascsim[^']*'\)", ""),
    (r"('[^']*') \(aka \1\)", r"\1"),
)
_MESSAGE_REPLACEMENTS = {
    **{f"__attribute__((address_space({space.value})))": qualifier for space, qualifier in QUALIFIERS.items()},
    **{f"address space '{space.value}'": f"address space {qualifier}" for space, qualifier in QUALIFIERS.items()},
    "ASCSIM_GM": "__gm__",
    "ASCSIM_UBUF": "__ubuf__",
    "multi-line // comment": "this // comment ends with the byte 0x5C (a backslash), so the next line is part of it",
}
_HELP_BY_PATTERN = (
    (
        r"note: .*'(::)?g_tilingKey' is not allowed in a constant",
        "this source needs its tiling key when it is built: give tiling_key= to ascsim.load, or -DTILING_KEY_VAR=",
    ),
    (
        r"error: (?=.*'_Float16')(?=.*'__bf16')(?:cannot initialize|assigning)",
        "half and bfloat16_t convert to each other only with a cast",
    ),
    (
        r"error: UTF-16 .* byte order mark detected in '(.*)'",
        r"\1 is UTF-16; save it as UTF-8",
    ),
    (
        r"error: '?(atvoss/\S*|op_kernel/\w+\.h|op_common/\S*)' file not found",
        r"\1 is part of the vendor's opbase, which ascsim does not ship: "
        "give the root of an opbase checkout in include_dirs, or with -I",
    ),
    (
        r"error: [^'\n]*'(?:ORIG_)?(DTYPE_\w+)'",
        r'an operator is built with \1 set to the type of that tensor, as by defines={"\1": "half"} or -D\1=half',
    ),
)


class BuildError(Exception):
    """A compile or link failure. `log` is the complete output of the tool."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


def format_diagnostic(location: SourceLocation, message: str, severity: str = "error") -> str:
    """Return `file:line: severity: message`, followed by the source line if it is readable."""
    lines = [f"{location}: {severity}: {_sanitize_text(message)}"]
    if source_line := read_source_line(location.file, location.line):
        lines.append(f"{location.line:6} | {_make_printable(source_line)}")
    return "\n".join(lines)


@dataclass
class _Diagnostic:
    severity: str
    location: SourceLocation
    message: str
    # The template instantiations and inlined calls that led to it, innermost first.
    callers: list[SourceLocation]
    notes: list[tuple[SourceLocation, str]]

    def __str__(self) -> str:
        chain = list(dict.fromkeys(location for location in [self.location, *self.callers] if location.is_user_code))
        lines = [format_diagnostic(chain[0] if chain else self.location, self.message, self.severity)]
        lines += [f"{location}: note: used from here" for location in chain[1:][-MAX_NOTE_COUNT:]]
        notes = [f"{location}: note: {_sanitize_text(text)}" for location, text in self.notes if location.is_user_code]
        reasons = [text for location, text in self.notes if not location.is_user_code and _OVERLOAD_NOTE.match(text)]
        notes += dict.fromkeys(f"note: {_sanitize_text(text)}" for text in reasons)
        return "\n".join(lines + notes[:MAX_NOTE_COUNT])


def create_compile_error(log: str) -> BuildError:
    """Return the first `MAX_ERROR_COUNT` errors of the compiler's `log`, each at the user's line that caused it."""
    error_texts = (str(item) for item in _parse_diagnostics(log) if item.severity == "error")
    errors = list(dict.fromkeys(error_texts)) or [log.strip()]
    if len(errors) > MAX_ERROR_COUNT:
        errors[MAX_ERROR_COUNT:] = [f"... and {len(errors) - MAX_ERROR_COUNT} more errors"]
    helps = (
        f"help: {match.expand(help_template)}"
        for pattern, help_template in _HELP_BY_PATTERN
        if (match := re.search(pattern, log))
    )
    return BuildError("\n".join([*errors, *helps]), log)


def format_warnings(log: str) -> str:
    """Return the warnings in `log` about uninitialized values, missing returns and continued comments."""
    warnings = (
        item for item in _parse_diagnostics(log) if item.location.is_user_code and _SHOWN_WARNING.search(item.message)
    )
    unique = {(item.location, item.message): item for item in warnings}  # a template warns in each instantiation
    return "".join(f"{warning}\n" for warning in unique.values())


def create_link_error(log: str) -> BuildError:
    """Return the errors of the linker's `log`, without the names of temporary files."""
    messages = re.findall(r"(?:undefined reference to|multiple definition of|cannot find) [^;\n]*", log)
    lines = [f"error: {_sanitize_text(text)}" for text in itertools.islice(dict.fromkeys(messages), MAX_ERROR_COUNT)]
    return BuildError("\n".join(lines) or log.strip(), log)


def _parse_diagnostics(log: str) -> Iterator[_Diagnostic]:
    """Parse clang's output, in which notes after a diagnostic name the instantiations that led to it."""
    current: _Diagnostic | None = None
    for line in log.splitlines():
        if not (match := _LOCATED_LINE.fullmatch(line)):
            continue
        location, text = SourceLocation(match[1], int(match[2])), match[3]
        if diagnostic := _SEVERITY.match(text):
            if current:
                yield current
            current = _Diagnostic(diagnostic[1], location, diagnostic[2], [], [])
        elif current and text.startswith("note: in "):
            current.callers.append(location)
        elif current and text.startswith("note: "):
            current.notes.append((location, text.removeprefix("note: ").strip()))
    if current:
        yield current


def _sanitize_text(text: str) -> str:
    for spelling, replacement in _MESSAGE_REPLACEMENTS.items():
        text = text.replace(spelling, replacement)
    for pattern, replacement in _INTERNAL_SPELLINGS:
        text = re.sub(pattern, replacement, text)
    return _make_printable(text)


def _make_printable(text: str) -> str:
    printable = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "?", text)
    return printable if len(printable) <= MAX_LINE_LENGTH else f"{printable[:MAX_LINE_LENGTH]}..."

"""Preprocessed text as tokens that can be edited in place."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ascsim.frontend.build_errors import BuildError, format_diagnostic
from ascsim.frontend.lexer import line_markers
from ascsim.support.symbolizer import SourceLocation

_LINE_MARKER = re.compile(rf"^# (\d+) {line_markers.FILE_NAME_PATTERN}([ \d]*)$", re.MULTILINE)
# Unroll pragmas change no result, and clang rejects one whose loop has been removed.
_UNROLL = re.compile(r"^#pragma (no)?unroll\b.*", re.MULTILINE)
# `>` is always a separate token, since it may close a template argument list.
_TOKEN = re.compile(
    r"""((?:[ \t\r\n\f\v]++|(?<![^\n])\#[^\n]*+)*+)(
        (?:u8|[uUL])?(?: R"(?P<fence>[^(\s]{0,16})\((?s:.*?)\)(?P=fence)"
                       | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+' )
      | [A-Za-z_$\x80-\xff][\w$\x80-\xff]*+
      | \.?\d(?:[eEpP][-+]|'\w|[\w.])*+
      | <<[ \t]*< | <<=? | ->\*? | \.\.\. | :: | && | \|\| | \+\+ | -- | [-+*/%&|^<>=!]= | . | \Z
    )""",
    re.VERBOSE | re.ASCII,
)
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_NOT_IN_TEMPLATE_ARGUMENTS = frozenset(("", ";", "<<<", *"()[]{}"))


class TokenBuffer:
    """Tokens with pending edits. `texts` is immutable, so each pass reads the original; its last item is empty."""

    def __init__(self, text: bytes) -> None:
        self.texts: list[str] = []
        # The text before each token: white space, directives and whole system headers.
        self.leading_trivia: list[str] = []
        pending: list[str] = []
        # Latin-1 maps bytes to characters one to one, whatever the encoding was.
        for is_system, region in _split_system_regions(text.decode("latin-1")):
            for trivia, token, _ in [(region, "", "")] if is_system else _TOKEN.findall(region):
                pending.append(_UNROLL.sub("", trivia) if "unroll" in trivia else trivia)
                if token:
                    self.leading_trivia.append("".join(pending))
                    self.texts.append("<<<" if token.startswith(("<< ", "<<\t")) else token)
                    pending.clear()
        self.leading_trivia.append("".join(pending))
        self.texts.append("")

        self._edited = list(self.texts)
        self._prefixes: defaultdict[int, str] = defaultdict(str)
        self._suffixes: defaultdict[int, str] = defaultdict(str)
        self._removed: set[int] = set()
        self._indices_by_text: defaultdict[str, list[int]] = defaultdict(list)
        # The other bracket of each pair, and the innermost open bracket around each token (-1 for none).
        self.matching_bracket: dict[int, int] = {}
        self.enclosing_bracket: list[int] = []
        self._build_index()

    def __getitem__(self, index: int) -> str:
        return self.texts[index] if index < len(self.texts) else ""

    def find_all(self, *texts: str) -> list[int]:
        """Return the sorted indices of the tokens that equal one of `texts`, except removed tokens."""
        return sorted(
            index for token in texts for index in self._indices_by_text.get(token, ()) if index not in self._removed
        )

    def is_removed(self, index: int) -> bool:
        return index in self._removed

    def is_name(self, index: int) -> bool:
        """Test whether the token is an identifier or a keyword."""
        token = self[index]
        return token.isidentifier() or (token[:1] >= "\x80" and token[-1] not in "\"'")

    def skip_group(self, index: int) -> int:
        """Return the index after the token, or after the bracketed group that it opens."""
        return max(index, self.matching_bracket.get(index, index)) + 1

    def iterate_top_level(self, start: int, stop: int) -> Iterator[int]:
        """Yield the indices in [`start`, `stop`) that are outside nested brackets."""
        while start < stop:
            yield start
            start = self.skip_group(start)

    def find_next(self, start: int, *texts: str) -> int:
        """Return the first of `texts` at the nesting level of `start`, or else the end of the enclosing group."""
        while self[start] not in texts and self[start] not in ("", ")", "]", "}"):
            start = self.skip_group(start)
        return start

    def find_matching_angle(self, index: int) -> int | None:
        """Return the other end of the template argument list that starts or ends at `index`, or None."""
        step, depth = (1 if self[index] == "<" else -1), 0
        while True:
            if self[index] in ("<", ">"):
                depth += step if self[index] == "<" else -step
                if not depth:
                    return index
            elif (self.matching_bracket.get(index, index) - index) * step > 0:
                index = self.matching_bracket[index]
            elif self[index] in _NOT_IN_TEMPLATE_ARGUMENTS:
                return None
            index += step

    def render_range(self, start: int, stop: int) -> str:
        """Return the tokens in [`start`, `stop`) with their edits, on one line."""
        return "".join(
            (" " if self.leading_trivia[index] else "") + self._render_token(index) for index in range(start, stop)
        ).strip()

    def replace(self, index: int, text: str) -> None:
        self._edited[index] = text

    def prepend(self, index: int, text: str) -> None:
        self._prefixes[index] = text + self._prefixes[index]

    def append(self, index: int, text: str) -> None:
        self._suffixes[index] += text

    def remove(self, start: int, stop: int, replacement: str = "") -> None:
        """Replace the tokens in [`start`, `stop`) and their edits by `replacement`. `find_all` then skips them."""
        self._removed.update(range(start, stop))
        for index in range(start, stop):
            self._edited[index] = "\n" * self.texts[index].count("\n")
            self._prefixes.pop(index, None)
            self._suffixes.pop(index, None)
        self._edited[start] = replacement + self._edited[start]

    def render(self, tail: str) -> bytes:
        rendered = list(self._edited)
        for index in self._prefixes.keys() | self._suffixes.keys():
            rendered[index] = self._render_token(index)
        return (
            "".join(trivia + token for trivia, token in zip(self.leading_trivia, rendered, strict=True)) + tail
        ).encode("latin-1")

    def locate_tokens(self) -> list[tuple[str, int]]:
        """Return the source file and line of each token."""
        locations, file, line = [], "", 1
        for trivia, token in zip(self.leading_trivia, self.texts, strict=True):
            if "#" in trivia and (markers := list(_LINE_MARKER.finditer(trivia))):
                file = line_markers.decode_file_name(markers[-1][2])
                line = int(markers[-1][1]) + trivia.count("\n", markers[-1].end() + 1)
            else:
                line += trivia.count("\n")
            locations.append((file, line))
            line += token.count("\n")
        return locations

    def create_error(self, index: int, message: str) -> BuildError:
        return BuildError(format_diagnostic(SourceLocation(*self.locate_tokens()[index]), message))

    def _render_token(self, index: int) -> str:
        return self._prefixes.get(index, "") + self._edited[index] + self._suffixes.get(index, "")

    def _build_index(self) -> None:
        open_brackets = [-1]
        for index, token in enumerate(self.texts):
            self._indices_by_text[token].append(index)
            if token in (")", "]", "}"):
                start = open_brackets.pop()
                if _CLOSING_BRACKETS.get(self.texts[start]) != token:
                    raise self._create_bracket_error(start if self.texts[start] in ("(", "[") else index)
                self.matching_bracket[start], self.matching_bracket[index] = index, start
            self.enclosing_bracket.append(open_brackets[-1])
            if token in _CLOSING_BRACKETS:
                open_brackets.append(index)
        if open_brackets[-1] >= 0:
            raise self._create_bracket_error(open_brackets[-1])

    def _create_bracket_error(self, index: int) -> BuildError:
        return self.create_error(index, f"this '{self[index]}' has no matching bracket")


def _split_system_regions(text: str) -> Iterator[tuple[bool, str]]:
    """Yield (is_system, region) for `text`. Line markers lose their nesting flags, since the prelude was removed."""
    system_files: set[str] = set()
    is_system, start = False, 0
    for marker in _LINE_MARKER.finditer(text):
        yield is_system, text[start : marker.start()]
        line, name, flags = marker[1], marker[2], marker[3].split()
        if "1" in flags and "3" in flags:
            system_files.add(name)
        is_system, start = name in system_files, marker.end()
        yield True, f'# {line} "{name}"{" 3" if is_system else ""}'
    yield is_system, text[start:]

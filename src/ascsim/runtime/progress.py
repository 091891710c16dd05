"""The progress line of a long launch, shown if standard error is a terminal."""

import sys
import time

INITIAL_DELAY_SECONDS = 3.0
_ERASE_LINE = "\r\x1b[K"


class ProgressLine:
    _is_enabled = True

    def __init__(self) -> None:
        self._start_time = time.monotonic()
        self._next_update_time = self._start_time + INITIAL_DELAY_SECONDS
        self._is_visible = False

    def update(self, started_count: int, block_count: int) -> None:
        now = time.monotonic()
        if now >= self._next_update_time and self._is_enabled and sys.stderr.isatty():
            self._next_update_time, self._is_visible = now + 0.25, True
            self._write_line(
                f"ascsim: {started_count:,} of {block_count:,} blocks started, {now - self._start_time:.0f} s"
            )

    def clear(self) -> None:
        if self._is_visible:
            self._write_line("")

    @classmethod
    def disable(cls) -> None:
        """Erase the line and disable updates, so that a launch that outlives Ctrl-C cannot overwrite the report."""
        cls._is_enabled = False
        if sys.stderr.isatty():
            cls._write_line("")

    @staticmethod
    def _write_line(text: str) -> None:
        print(_ERASE_LINE + text, end="", file=sys.stderr, flush=True)

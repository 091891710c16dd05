"""The codes of findings."""

import enum


class FindingCode(enum.StrEnum):
    """The kind of a finding. Each value has a page, `report/pages/<value>.md`, whose example the tests run."""

    BAD_ARGUMENT = "bad-argument"
    BUFFER_OVERRUN = "buffer-overrun"
    CORE_RACE = "core-race"
    CRASH = "crash"
    DEADLOCK = "deadlock"
    DIVERGENT_BARRIER = "divergent-barrier"
    FLAG_MISUSE = "flag-misuse"
    GM_BOUNDS = "gm-bounds"
    LEAKED_STATE = "leaked-state"
    MISALIGNED = "misaligned"
    MISSING_BARRIER = "missing-barrier"
    PIPE_RACE = "pipe-race"
    QUEUE_MISUSE = "queue-misuse"
    STALE_CACHE = "stale-cache"
    STREAM_RACE = "stream-race"
    THREAD_RACE = "thread-race"
    UB_BOUNDS = "ub-bounds"
    UB_EXHAUSTED = "ub-exhausted"
    UNALIGNED_STATE = "unaligned-state"
    UNDEFINED_DATA = "undefined-data"
    UNSUPPORTED = "unsupported"

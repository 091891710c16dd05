"""The pipes of a core, which execute asynchronously, and the flags and mutexes that synchronize them."""

import enum

EVENT_ID_COUNT = 8  # flags per ordered pair of pipes
MUTEX_COUNT = 32


class Pipe(enum.IntEnum):
    """Numbered as the vendor's pipe_t."""

    S = 0
    V = 1
    M = 2
    MTE1 = 3
    MTE2 = 4
    MTE3 = 5
    ALL = 6
    FIX = 10


# Pipe numbers have gaps, so per-pipe arrays are indexed by the position in this tuple.
PIPES = tuple(Pipe)

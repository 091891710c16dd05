"""Serializes the cores' trace logs as the numeric tables that recording.js reads."""

import base64
import ctypes
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ascsim.state.allocation_table import Allocation
from ascsim.state.layout.global_memory import ROW_HASH_MULTIPLIER
from ascsim.state.layout.probes import BUFFER_CELLS, LogEntry, TraceEvent
from ascsim.state.layout.unified_buffer import TAG_COUNT


class BufferNames(NamedTuple):
    """The names of a launch's buffers, from the runtime."""

    by_tag: dict[int, str]  # buffers that Python allocated in UB
    by_allocation: dict[tuple[int, int], str]  # buffers that the kernel allocated, by site and UB address
    by_argument: dict[int, str]  # the kernel's pointer parameters, by their value


@dataclass(frozen=True)
class Track:
    """The recording of one block of one launch."""

    launch: int
    core: int
    log: np.ndarray
    allocations: Sequence[Allocation]
    names: BufferNames
    peak: int
    is_truncated: bool  # its last step did not end


def split_by_block(log: np.ndarray) -> dict[int, np.ndarray]:
    """Split the `log` of a core instance, which runs blocks sequentially, by block index."""
    steps = np.flatnonzero(log["event"] == TraceEvent.STEP)
    starts = steps[np.diff(log["extra"][steps].astype(np.int64), prepend=-1) != 0]
    return dict(zip(log["extra"][starts].tolist(), np.split(log, starts)[1:], strict=True))


class Tables:
    def __init__(self, tracks: Sequence[Track]) -> None:
        log = np.concatenate([track.log for track in tracks]) if tracks else np.zeros(0, LogEntry)
        is_step, is_cell = log["event"] == TraceEvent.STEP, log["event"] == TraceEvent.CELL
        is_event, step_indices = ~(is_step | is_cell), np.cumsum(is_step) - 1
        self.steps, events = log[is_step], log[is_event]
        self.track_starts = np.cumsum(
            [0, *(np.count_nonzero(track.log["event"] == TraceEvent.STEP) for track in tracks)]
        )

        calls, self.call_indices = _intern_rows(
            np.column_stack([self.steps["address"], self.steps["stride"].view(np.uint64)])
        )
        self.calls = [(site, _read_c_string(name)) for site, name in calls.tolist()]
        layouts = np.unique(events["address"][events["event"] == TraceEvent.LAYOUT]).tolist()
        self.layouts = {address: list(map(int, _read_c_string(address).split())) for address in layouts}

        keys, times = log["address"][is_cell], 2 * step_indices[is_cell] + log["detail"][is_cell]
        buffers = log["data"][is_cell & (log["address"] - BUFFER_CELLS < TAG_COUNT)]
        self.buffer_sites: list[int] = np.unique(buffers.view(np.uint64)[:, -1]).tolist()

        # Loads, stores and copies repeat their data, so each distinct 32-byte block is stored once.
        has_data = is_cell | (is_event & log["data"].view(np.uint64).any(axis=1))
        pool_columns = [log["data"][has_data].view(np.uint32), log["extra"][has_data]]
        self._pool, pool_indices = _intern_rows(np.column_stack(pool_columns))
        pooled = np.full(len(log), -1)
        pooled[has_data] = pool_indices

        order = np.argsort(keys, kind="stable")
        self._columns = {
            "steps": {
                "call": self.call_indices,
                "number": self.steps["count"],
                "vf": self.steps["size"],
                "events": np.cumsum(is_event)[is_step],
            },
            "events": {
                **{name: events[name] for name in ("event", "detail", "extra", "size", "count", "stride")},
                "low": events["address"],
                "high": events["address"] >> 32,
                "pooled": pooled[is_event],
            },
            "cells": {"key": keys[order], "time": times[order], "pooled": pooled[is_cell][order]},
        }

    @property
    def shape(self) -> list[tuple[str, str, int]]:
        """The table, name and length of each column."""
        return [
            (table, name, len(column)) for table, columns in self._columns.items() for name, column in columns.items()
        ]

    def pack_columns(self) -> str:
        """Encode the columns as compressed 32-bit deltas in Base64."""
        columns = (column.astype(np.uint32) for table in self._columns.values() for column in table.values())
        differences = b"".join(np.diff(column, prepend=np.uint32(0)).tobytes() for column in columns)
        return base64.b64encode(zlib.compress(differences, 1)).decode()

    def pack_pool(self) -> str:
        """Encode the data pool in Base64. It is not compressed, so that the page can decode single entries."""
        return base64.b64encode(self._pool.tobytes()).decode()


def _read_c_string(address: int) -> str:
    return ctypes.string_at(address).decode()


def _intern_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct `rows`, and each row's index among them. Sorting hashes is faster than sorting rows."""
    hashes, row_indices = np.zeros(len(rows), np.uint64), np.arange(len(rows))
    for column in rows.T:
        hashes = (hashes ^ (hashes >> 29) ^ column) * ROW_HASH_MULTIPLIER
    _, first_indices, groups = np.unique(hashes, return_index=True, return_inverse=True)
    representatives = np.where((rows[first_indices[groups]] == rows).all(axis=1), first_indices[groups], row_indices)
    return rows[representatives == row_indices], (np.cumsum(representatives == row_indices) - 1)[representatives]

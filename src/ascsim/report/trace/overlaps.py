"""Finds the log entries that access a byte range."""

import numpy as np

from ascsim.state.faults import ByteRange
from ascsim.state.layout.probes import TraceEvent
from ascsim.state.layout.registers import BLOCK, VL


def find_overlapping(log: np.ndarray, indices: np.ndarray, accessed: ByteRange) -> np.ndarray:
    """Return those `indices` into `log` whose entries read, write or reset a byte of `accessed`."""
    events = log["event"][indices]
    if accessed.memory == "gm":
        rows = indices[events == TraceEvent.GM_ROWS]
        return np.asarray(rows[_do_rows_overlap(log[rows], log["address"][rows].astype(np.int64), accessed)])
    rows, blocks = (
        indices[np.isin(events, (TraceEvent.UB_ROWS, TraceEvent.RESET))],
        indices[events == TraceEvent.BLOCKS],
    )
    is_overlapping_row = _do_rows_overlap(log[rows], _get_ub_addresses(log[rows]), accessed)
    overlapping = (
        rows[is_overlapping_row],
        blocks[_do_blocks_overlap(log[blocks], accessed)],
        np.array(
            [index for index in indices[events == TraceEvent.PIECES] if _do_pieces_overlap(log, index, accessed)], int
        ),
    )
    return np.concatenate(overlapping)


def _get_ub_addresses(entries: np.ndarray) -> np.ndarray:
    """Return the addresses without the pointers' tags."""
    return entries["address"].astype(np.int32).astype(np.int64)


def _do_rows_overlap(entries: np.ndarray, addresses: np.ndarray, accessed: ByteRange) -> np.ndarray:
    strides, counts = entries["stride"], entries["count"]
    strides, last_rows = np.maximum(strides, 1), np.maximum(counts, 1) - 1
    # Of the rows that begin before the end of the range, the last reaches furthest.
    begins = addresses + np.clip((accessed.end - 1 - addresses) // strides, 0, last_rows) * strides
    return np.asarray((begins < accessed.end) & (begins + entries["size"] > accessed.begin))


def _do_blocks_overlap(entries: np.ndarray, accessed: ByteRange) -> np.ndarray:
    begins = _get_ub_addresses(entries)[:, None] + entries["stride"][:, None] * np.arange(VL // BLOCK)
    low, high = (np.clip(address - begins, 0, BLOCK) for address in (accessed.begin, accessed.end))
    return np.asarray((entries["data"].view(np.uint32) & ((1 << high) - (1 << low))).any(axis=1))


def _do_pieces_overlap(log: np.ndarray, index: int, accessed: ByteRange) -> bool:
    size, count = int(log["size"][index]), int(log["count"][index])
    offsets = log["data"][index + 1 : index + 1 + VL * 4 // BLOCK].view(np.int32).ravel()[:count]
    is_active = np.unpackbits(log["data"][index], bitorder="little")[::size][:count] != 0
    begins = _get_ub_addresses(log[index : index + 1]) + offsets
    return bool((is_active & (begins < accessed.end) & (begins + size > accessed.begin)).any())

"""Log entries are matched to a byte range as their sets of bytes would be."""

import numpy as np

from ascsim.report.trace.overlaps import find_overlapping
from ascsim.state.faults import ByteRange
from ascsim.state.layout.probes import LogEntry, TraceEvent

POINTER_TAG = 5 << 40


def make_access(random):
    """Return the log entries of a random access to UB, and the set of its addresses."""
    event = random.choice([TraceEvent.UB_ROWS, TraceEvent.BLOCKS, TraceEvent.PIECES])
    entries, address = np.zeros(9 if event == TraceEvent.PIECES else 1, LogEntry), int(random.integers(2048))
    entries["event"], entry = TraceEvent.OFFSETS, entries[0]
    entry["event"], entry["address"] = event, POINTER_TAG | address
    if event == TraceEvent.UB_ROWS:
        size, count, stride = entry["size"], entry["count"], entry["stride"] = random.integers(1, [40, 6, 200])
        return entries, {address + row * stride + byte for row in range(count) for byte in range(size)}
    if event == TraceEvent.BLOCKS:
        entry["stride"] = stride = 32 * random.integers(4)
        is_active, offsets = random.random(256) < 0.1, np.arange(256) // 32 * stride + np.arange(256) % 32
    else:
        entry["size"], entry["count"], lane_offsets = 4, 64, random.integers(1024, size=64, dtype=np.int32)
        entries["data"][1:] = lane_offsets.view(np.uint8).reshape(8, 32)
        is_active, offsets = np.repeat(random.random(64) < 0.3, 4), np.repeat(lane_offsets, 4) + np.arange(256) % 4
    entry["data"] = np.packbits(is_active, bitorder="little")
    return entries, set(address + offsets[is_active])


def test_random_accesses_agree_with_their_byte_sets():
    random = np.random.default_rng(0)
    parts, address_sets = zip(*(make_access(random) for _ in range(60)), strict=True)
    log, starts = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
    for begin, size in random.integers(1, [3000, 50], (100, 2)).tolist():
        addresses = range(begin, begin + size)
        expected = [
            start
            for start, address_set in zip(starts, address_sets, strict=False)
            if address_set.intersection(addresses)
        ]
        assert sorted(find_overlapping(log, np.arange(len(log)), ByteRange("ub", begin, begin + size))) == expected

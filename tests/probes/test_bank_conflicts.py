"""Bank conflict counts against a direct Python implementation of the rules."""

from collections import Counter

import numpy as np
import pytest

from ascsim import Core, reg

BY_BLOCK = reg.DataCopyMode.DATA_BLOCK_COPY


def count_conflicts(run_accesses):
    """Profile `run_accesses` and return the read/read, write/write, read/write and subbank conflict counts."""
    with Core(profile=True) as core:
        core.ub.write(0, np.zeros(1 << 14, np.float32))
        run_accesses(lambda address, dtype=np.float32: core.ub.pointer(address, dtype), core)
    lines = core.profile.lines
    return np.sum([(line.read_read, line.write_write, line.read_write, line.subbank) for line in lines], 0).tolist()


@pytest.mark.parametrize(
    ("loads", "stores", "expected"),
    [
        ([0x200], [0x8200], [0, 0, 1, 0]),  # one bank
        ([0x200], [0x8300], [0, 0, 0, 0]),  # the other bank of the group
        ([0x200], [0x8320], [0, 0, 1, 0]),  # the last block wraps around to the first bank
        ([0x200, 0x600], [], [1, 0, 0, 0]),
        ([0x200, 0x700], [], [0, 0, 0, 0]),
        ([0x200, 0x600], [0x8300], [1, 0, 1, 0]),  # two reads leave no port for a write
        ([0x200, 0x200], [0x8300], [0, 0, 0, 0]),  # equal addresses are merged into one read
        ([0x200, 0x700, 0x1200, 0x1700], [0x8000, 0x9000, 0xA000], [0, 0, 2, 0]),
    ],
)
def test_consecutive_accesses(loads, stores, expected):
    def run_accesses(pointer, _):
        value, mask = reg.RegTensor(np.float32), reg.CreateMask(np.float32)
        for address in loads:
            reg.LoadAlign(value, pointer(address))
        for address in stores:
            reg.StoreAlign(pointer(address), value, mask)

    assert count_conflicts(run_accesses) == expected


def test_strided_accesses():
    cases = [(stride, blocks) for stride in range(34) for blocks in (3, 8)]

    def run_accesses(pointer, core):
        value = reg.RegTensor(np.float32)
        for stride, blocks in cases:
            mask = reg.UpdateMask(np.float32, 8 * blocks)
            reg.LoadAlign(value, pointer(96), stride, mask, data_mode=BY_BLOCK)
            core.end_vf()
            if stride:
                reg.StoreAlign(pointer(96), value, stride, mask, data_mode=BY_BLOCK)
            core.end_vf()

    def count_extra_cycles(bank_count):
        accessed = ({3 + stride * n for n in range(blocks)} for stride, blocks in cases)
        return sum(max(Counter(block % bank_count for block in block_set).values()) - 1 for block_set in accessed)

    assert count_conflicts(run_accesses) == [count_extra_cycles(16), count_extra_cycles(8), 0, 0]


@pytest.mark.parametrize("seed", range(8))
def test_gathers(seed):
    random = np.random.default_rng(seed)
    indices = random.integers(0, 1 << seed + 3, 64, np.uint32) if seed else np.arange(64, dtype=np.uint32)
    active = int(random.integers(1, 65))

    def run_accesses(pointer, core):
        core.ub.write(0x8000, indices)
        value, index = reg.RegTensor(np.float32), reg.RegTensor(np.uint32)
        reg.LoadAlign(index, pointer(0x8000, np.uint32))
        reg.Gather(value, pointer(0), index, reg.UpdateMask(np.float32, active))

    words = {4 * int(index) // 8 for index in indices[:active]}
    assert count_conflicts(run_accesses) == [0, 0, 0, max(Counter(word % 32 for word in words).values()) - 1]

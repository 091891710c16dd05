"""The memory spaces of the chip, with their sizes and alignments."""

import enum
from typing import NamedTuple

BLOCK_BYTES = 32  # the vendor's DataBlock: the unit of addresses and copies in UB and L1
VECTOR_BYTES = 256  # the length of a vector register (VL)


class MemorySpace(enum.IntEnum):
    """Numbered as the vendor's AscendC::Hardware."""

    GM = 0
    UB = 1
    L1 = 2
    L0A = 3
    L0B = 4
    L0C = 5
    BIAS = 6
    FIXBUF = 7  # the parameters of Fixpipe


class LocalMemory(NamedTuple):
    """A memory space that exists once per core. All fields are in bytes."""

    size: int
    alignment: int  # the least that any instruction requires
    reserved_size: int = 0  # at the top; not available to a kernel's allocations

    @property
    def usable_size(self) -> int:
        return self.size - self.reserved_size


_KIB = 1024

LOCAL_MEMORIES = {
    MemorySpace.UB: LocalMemory(256 * _KIB, BLOCK_BYTES, reserved_size=8 * _KIB),
    MemorySpace.L1: LocalMemory(512 * _KIB, BLOCK_BYTES),
    MemorySpace.L0A: LocalMemory(64 * _KIB, 512),
    MemorySpace.L0B: LocalMemory(64 * _KIB, 512),
    MemorySpace.L0C: LocalMemory(256 * _KIB, 64),  # Mmad requires 1024
    MemorySpace.BIAS: LocalMemory(4 * _KIB, 64),
    MemorySpace.FIXBUF: LocalMemory(4 * _KIB, 128),
}

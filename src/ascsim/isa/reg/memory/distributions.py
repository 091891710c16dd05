"""Distribution modes: the lane permutations between UB and a register, for the C++ API and the C API."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import numpy.typing as npt

from ascsim import ir, probes
from ascsim.isa.spec.declarations import enumeration
from ascsim.sanitizer.definedness.propagation import ShadowedValue, permute_with_shadow
from ascsim.state.layout.registers import BLOCK, VL

Indices = npt.NDArray[Any]
ZERO = -1


@enumeration("Reg::LoadDist")
class LoadDist(IntEnum):
    DIST_NORM = 0
    DIST_BRC_B8 = 1
    DIST_BRC_B16 = 2
    DIST_BRC_B32 = 3
    DIST_US_B8 = 6
    DIST_US_B16 = 7
    DIST_DS_B8 = 8
    DIST_DS_B16 = 9
    DIST_BDINTLV = 10
    DIST_DINTLV_B8 = 11
    DIST_DINTLV_B16 = 12
    DIST_UNPACK_B8 = 13
    DIST_UNPACK_B16 = 14
    DIST_BLK = 15
    DIST_E2B_B16 = 16
    DIST_E2B_B32 = 17
    DIST_UNPACK_B32 = 18
    DIST_DINTLV_B32 = 19
    DIST_UNPACK4_B8 = 20
    DIST_SPLT4CHN_B8 = 21
    DIST_SPLT2CHN_B8 = 22
    DIST_SPLT2CHN_B16 = 23


@enumeration("Reg::StoreDist")
class StoreDist(IntEnum):
    DIST_NORM_B8 = 0
    DIST_NORM_B16 = 1
    DIST_NORM_B32 = 2
    DIST_FIRST_ELEMENT_B8 = 3
    DIST_FIRST_ELEMENT_B16 = 4
    DIST_FIRST_ELEMENT_B32 = 5
    DIST_PACK_B16 = 6
    DIST_PACK_B32 = 7
    DIST_INTLV_B8 = 8
    DIST_INTLV_B16 = 9
    DIST_PACK_B64 = 10
    DIST_INTLV_B32 = 11
    DIST_PACK4_B32 = 12
    DIST_MRG4CHN_B8 = 13
    DIST_MRG2CHN_B8 = 14
    DIST_MRG2CHN_B16 = 15
    DIST_NORM = 16


@dataclass(frozen=True)
class Layout:
    """A permutation of one or two registers: lane n of the result is lane `indices[n]` of the source."""

    width: int  # of a lane, in bytes
    indices: Indices

    def apply(self, *sources: ShadowedValue) -> ShadowedValue:
        """Permute `sources`. A result shorter than a register is padded with zeros."""
        indices = np.pad(self.indices, (0, VL // self.width - self.indices.size), constant_values=ZERO)
        probes.record_lane_layout(self.width, indices)
        lane = ir.unsigned(8 * self.width)
        return permute_with_shadow(
            lambda *parts: ir.concat(*parts)[indices], *(source.bitcast(lane) for source in sources)
        )

    @property
    def result_size(self) -> int:
        return self.indices.size * self.width


def _get_lane_indices(width: int) -> Indices:
    return np.arange(VL // width)


def _make_repeat_layout(width: int, repeat_count: int) -> Layout:
    return Layout(width, _get_lane_indices(width) // repeat_count)


def make_unpack_layout(width: int, factor: int) -> Layout:
    return Layout(width, np.where(_get_lane_indices(width) % factor, ZERO, _get_lane_indices(width) // factor))


def make_pack_layout(width: int, factor: int) -> Layout:
    """Return the layout that keeps the lowest 1 / `factor` of each element of `width` bytes."""
    return Layout(width // factor, _get_lane_indices(width) * factor)


def make_deinterleave_layouts(width: int) -> tuple[Layout, Layout]:
    return Layout(width, 2 * _get_lane_indices(width)), Layout(width, 2 * _get_lane_indices(width) + 1)


def make_interleave_layouts(width: int) -> tuple[Layout, Layout]:
    low, high = np.arange(2 * VL // width).reshape(2, -1).T.reshape(2, -1)
    return Layout(width, low), Layout(width, high)


# The bytes read and the layout of each mode. The alignment is the smaller of that size and a block.
LOADS: dict[LoadDist, tuple[int, Layout]] = {
    LoadDist.DIST_BLK: (BLOCK, Layout(4, _get_lane_indices(4) % (BLOCK // 4))),
    LoadDist.DIST_UNPACK4_B8: (VL // 4, make_unpack_layout(1, 4)),
    **{LoadDist[f"DIST_BRC_B{8 * n}"]: (n, _make_repeat_layout(n, VL)) for n in (1, 2, 4)},
    **{LoadDist[f"DIST_US_B{8 * n}"]: (VL // 2, _make_repeat_layout(n, 2)) for n in (1, 2)},
    **{LoadDist[f"DIST_DS_B{8 * n}"]: (2 * VL, make_deinterleave_layouts(n)[0]) for n in (1, 2)},
    **{LoadDist[f"DIST_UNPACK_B{8 * n}"]: (VL // 2, make_unpack_layout(n, 2)) for n in (1, 2, 4)},
    **{LoadDist[f"DIST_E2B_B{8 * n}"]: (n * VL // BLOCK, _make_repeat_layout(n, BLOCK // n)) for n in (2, 4)},
}
PACKING_STORES: dict[StoreDist, Layout] = {
    StoreDist.DIST_PACK4_B32: make_pack_layout(4, 4),
    **{StoreDist[f"DIST_PACK_B{8 * n}"]: make_pack_layout(n, 2) for n in (2, 4, 8)},
}


def get_element_size(dist: LoadDist | StoreDist) -> int:
    """Return the element size in bytes of `dist`, from its suffix `_B<bits>`."""
    return int(dist.name.rpartition("_B")[2]) // 8

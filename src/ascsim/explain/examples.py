"""Example arguments for the diagrams of the instructions that move lanes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ascsim.api.instructions.dispatch import get_instruction_function
from ascsim.isa.advanced import broadcasting
from ascsim.isa.dma import c_api_row_copies, row_copies
from ascsim.isa.reg import arithmetic, casts, comparison, fill, masks, permutations, reductions, squeeze
from ascsim.isa.reg.memory import gather_scatter, loads, stores, strided, unaligned_loads, unaligned_stores
from ascsim.isa.reg.memory import masks as mask_memory
from ascsim.isa.tensor import fill as tensor_fill
from ascsim.isa.tensor import gather_mask, interleave, transposes
from ascsim.isa.tensor import gather_scatter as tensor_gather_scatter
from ascsim.isa.tensor import reductions as tensor_reductions
from ascsim.state.layout.registers import BLOCK

Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class Example:
    values: str = ""  # space-separated, in the syntax of `--set`
    start: int = 0  # offset of the pointers from a block boundary, in elements
    index_unit: int | None = 1  # multiplier of the default indices; None means the element size
    # Calls that must precede and follow the instruction.
    before: Callable[[Arguments], object] | None = None
    after: Callable[[Arguments], object] | None = None
    # One entry per diagram of the reference: `type/type` and modes, separated by spaces.
    gallery: tuple[str, ...] = ("",)

    @property
    def defaults(self) -> dict[str, str]:
        return dict(assignment.split("=") for assignment in self.values.split())


def _prepare_unaligned_load(arguments: Arguments) -> None:
    get_instruction_function("Reg::LoadUnAlignPre")(arguments["ureg"], arguments["src"])


def _flush_unaligned_store(arguments: Arguments) -> None:
    get_instruction_function("Reg::StoreUnAlignPost")(arguments["dst"], arguments["ureg"])


_SPARSE_MASK = "mask=0,3,4,7"
_HALVES = ("LOWEST", "HIGHEST")
_REPEATS = "mask=64 repeat_time=2 dst_stride=1 block_stride=1 repeat_stride=8"
_PADDED = "blockCount=3 blockLen=20 srcStride=12 srcGap=12"

EXAMPLES: dict[Callable[..., Any], Example] = {
    loads.load_aligned: Example(
        gallery=("", "BRC_B32", "BLK", "E2B_B32", "US_B16", "DS_B16", "UNPACK_B16", "UNPACK4_B8")
    ),
    loads.load_deinterleaved: Example(),
    strided.load_blocks: Example("block_stride=2"),
    mask_memory.load_mask: Example(gallery=("", "US", "DS")),
    stores.store_aligned: Example(gallery=("", "FIRST_ELEMENT_B32", "PACK_B32", "PACK4_B32")),
    stores.store_interleaved: Example(),
    strided.store_blocks: Example("block_stride=2"),
    mask_memory.store_mask: Example(gallery=("", "PACK")),
    unaligned_loads.load_unaligned: Example("stride=64", start=3, before=_prepare_unaligned_load),
    unaligned_loads.load_element_aligned: Example(start=3),
    unaligned_stores.store_unaligned: Example("count=20", start=3, after=_flush_unaligned_store),
    unaligned_stores.store_element_aligned: Example("count=20", start=3),
    gather_scatter.gather: Example(),
    gather_scatter.gather_blocks: Example(index_unit=BLOCK),
    gather_scatter.scatter: Example(),
    permutations.interleave: Example(),
    permutations.deinterleave: Example(),
    permutations.pack: Example(gallery=_HALVES),
    permutations.unpack: Example(gallery=_HALVES),
    permutations.gather: Example(),
    squeeze.squeeze: Example(_SPARSE_MASK),
    squeeze.unsqueeze: Example(_SPARSE_MASK),
    comparison.select: Example(_SPARSE_MASK),
    fill.duplicate_first: Example(),
    fill.move: Example(_SPARSE_MASK),
    reductions.reduce: Example(gallery=("SUM", "MAX")),
    reductions.reduce_blocks: Example(),
    reductions.reduce_pairs: Example(),
    casts.cast: Example(
        gallery=("float/half ZERO", "float/half ONE", "half/float ZERO", "half/float ONE", "fp8_e5m2_t/float TWO")
    ),
    arithmetic.exp_sub: Example(gallery=()),
    masks.create_mask: Example(gallery=("M3", "VL8")),
    masks.interleave_masks: Example(),
    masks.deinterleave_masks: Example(),
    masks.pack_mask: Example(),
    masks.unpack_mask: Example(),
    masks.extract_mask_from_register: Example("offset=1"),
    tensor_fill.copy_repeats: Example("mask=64 repeat_time=1 dstStride=1 srcStride=2"),
    tensor_fill.broadcast_to_blocks: Example("repeat_time=1"),
    tensor_gather_scatter.gather: Example("count=16 mask=16 repeat_time=1", index_unit=None),
    tensor_gather_scatter.scatter: Example("count=16 mask=16 repeat_time=1", index_unit=None),
    tensor_gather_scatter.gather_blocks: Example("repeat_time=1", index_unit=BLOCK),
    gather_mask.gather_by_pattern: Example(f"{_SPARSE_MASK} pattern=1 repeatTimes=1"),
    interleave.interleave: Example("count=8"),
    interleave.deinterleave: Example("count=8"),
    transposes.transpose: Example(),
    tensor_reductions.reduce_groups: Example(_REPEATS),
    tensor_reductions.reduce_repeats: Example(_REPEATS),
    broadcasting.broadcast: Example("dim=2 dst_shape=3,8 src_shape=3,1"),
    row_copies.copy_strided: Example("blockCount=3 blockLen=2 srcGap=1"),
    row_copies.copy_padded_in: Example(f"{_PADDED} isPad=true leftPadding=1 rightPadding=2"),
    row_copies.copy_padded_out: Example("blockCount=3 blockLen=20 dstStride=8 dstGap=8"),
    c_api_row_copies.copy_rows_in: Example("n_burst=3 len_burst=64 src_stride=96 dst_stride=64"),
    c_api_row_copies.copy_rows_out: Example("n_burst=3 len_burst=64 src_stride=64 dst_stride=96"),
    c_api_row_copies.copy_rows_within: Example("n_burst=3 len_burst=2 src_gap=1", gallery=()),
}

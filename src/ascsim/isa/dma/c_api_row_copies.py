"""Row copies of the C API. Its strides are the distance between the starts of consecutive rows."""

from enum import IntEnum

from ascsim.formats.element_types import Element, uint8_t
from ascsim.ir import Value
from ascsim.isa.dma import row_copies
from ascsim.isa.dma.checked_copy import check_block_multiple, check_range
from ascsim.isa.dma.loop_nest import Loop, to_u64
from ascsim.isa.dma.row_copies import MAX_ROW_BYTES, MAX_ROWS, ONE_ROW, Copy, Padding
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.registers import BLOCK
from ascsim.target.pipes import Pipe

TYPES = "int8_t uint8_t hifloat8_t fp8_e5m2_t fp8_e4m3fn_t int16_t uint16_t half bfloat16_t int32_t uint32_t float"


@enumeration("asc_load_l2_cache_mode", underlying="uint8_t")
class LoadCacheMode(IntEnum):
    NORMAL_FIRST_VICTIM, NORMAL_LAST_VICTIM, NORMAL_PERSISTENT = range(3)
    NOTALLOC_KEEP, NOTALLOC_CLEAN, NOTALLOC_DROP = range(4, 7)


@enumeration("asc_store_l2_cache_mode", underlying="uint8_t")
class StoreCacheMode(IntEnum):
    NORMAL_FIRST_VICTIM, NORMAL_LAST_VICTIM, NORMAL_PERSISTENT = range(3)
    NOTALLOC_CLEAN = 4


_BURSTS = "uint16_t n_burst, uint16_t len_burst"
# The signature, the copy, and the bits of `size` that the 950 uses.
_CONTIGUOUS_COPIES = (
    ("asc_copy_gm2ub{}(ub<void> dst, gm<void> src, uint32_t size)", row_copies.copy_rows_to_ub, 0xFFFF),
    ("asc_copy_gm2ub_align{}(ub<T> dst, gm<T> src, uint32_t size)", row_copies.copy_rows_to_ub, 0xFFFFFFFF),
    ("asc_copy_ub2gm{}(gm<void> dst, ub<void> src, uint32_t size)", row_copies.copy_rows_to_gm, 0xFFFF),
    ("asc_copy_ub2gm_align{}(gm<T> dst, ub<T> src, uint32_t size)", row_copies.copy_rows_to_gm, 0xFFFFFFFF),
    ("asc_copy_ub2ub{}(ub<void> dst, ub<void> src, uint32_t size)", row_copies.copy_rows_within_ub, 0xFFFF * BLOCK),
)


@instruction(
    (
        Overload(signature.format(suffix), copy=copy, size_mask=size_mask, sync=bool(suffix))
        for signature, copy, size_mask in _CONTIGUOUS_COPIES
        for suffix in ("", "_sync")
    ),
    types=TYPES,
    attributes=presets.COPY,
)
def copy_bytes(
    dst: Pointer, src: Pointer, size: Value, copy: Copy, size_mask: int, sync: bool, T: Element = uint8_t
) -> None:
    """Copy `size` bytes. The `_sync` forms then wait for all pipes.

    A size that is not a whole number of blocks gets a warning: a copy into UB fills its last block with the first
    element, and a copy inside UB rounds down. asc_copy_gm2ub and asc_copy_ub2gm use only the low 16 bits of `size`.
    """
    copied_size = to_u64(size) & size_mask
    message = f"size is {{}}, but must be a multiple of {BLOCK} and at most {size_mask & -BLOCK}; {{}} bytes are copied"
    check_or_warn((size % BLOCK == 0) & (copied_size == to_u64(size)), message, size, copied_size)
    if copy is row_copies.copy_rows_to_ub:
        row_copies.copy_rows_to_ub(dst.address, src.address, copied_size, ONE_ROW, Padding(T.size))
    else:
        copy(dst.address, src.address, copied_size, ONE_ROW)
    if sync:
        vector_clocks.add_pipe_barrier(Pipe.ALL)


@instruction(
    Overload(f"asc_copy_ub2ub(ub<void> dst, ub<void> src, {_BURSTS}, uint16_t src_gap, uint16_t dst_gap)"),
    attributes=presets.COPY_WITHIN_UB,
)
def copy_rows_within(
    dst: Pointer, src: Pointer, n_burst: Value, len_burst: Value, src_gap: Value, dst_gap: Value
) -> None:
    """Copy rows inside UB. Their length and gaps are in blocks."""
    row_copies.copy_blocks(dst, src, n_burst, len_burst, src_gap, dst_gap, row_copies.copy_rows_within_ub)


def _is_compact(n_burst: Value, len_burst: Value, ub_stride: Value) -> Value:
    """Check the arguments, and return whether the rows are contiguous in UB. Such rows need no block alignment."""
    check_range("n_burst", to_u64(n_burst), 0, MAX_ROWS)
    check_range("len_burst", to_u64(len_burst), 0, MAX_ROW_BYTES)
    compact = (to_u64(ub_stride) == to_u64(len_burst)) | (n_burst <= 1)
    check_block_multiple("the stride in UB", to_u64(ub_stride), unless=compact)
    return compact


_EMPTY_COPY_NOTE = "The manual's ranges start at 1; a count or length of 0 copies nothing, as it does for DataCopyPad."


@instruction(
    Overload(
        f"asc_copy_gm2ub(ub<void> dst, gm<void> src, {_BURSTS}, uint16_t src_stride, uint16_t dst_stride)",
        T=uint8_t,
    ),
    (
        Overload(
            "asc_copy_gm2ub_align(ub<T> dst, gm<T> src, uint16_t n_burst, uint32_t len_burst, "
            "uint8_t left_padding_num, uint8_t right_padding_num, bool enable_constant_pad, "
            f"{mode} _l2_cache_mode, uint64_t src_stride, uint32_t dst_stride)"
        )
        for mode in ("asc_load_l2_cache_mode", "uint8_t")
    ),
    types=TYPES,
    fidelity=f"{_EMPTY_COPY_NOTE} Rows whose UB stride equals their length are padded once, as a whole. "
    "Rows that overlap in UB leave it undefined.",
    attributes=presets.COPY_IN,
)
def copy_rows_in(
    dst: Pointer,
    src: Pointer,
    n_burst: Value,
    len_burst: Value,
    src_stride: Value,
    dst_stride: Value,
    T: Element,
    left_padding_num: Value | int = 0,
    right_padding_num: Value | int = 0,
    enable_constant_pad: Value | None = None,
) -> None:
    """Copy rows of any length into UB, and pad them to whole blocks. asc_copy_gm2ub pads with the first byte."""
    compact, size = _is_compact(n_burst, len_burst, dst_stride), to_u64(len_burst)
    padding = Padding(T.size)
    if enable_constant_pad is not None:
        side_sizes = row_copies.get_side_padding(to_u64(left_padding_num), to_u64(right_padding_num), T)
        padding = Padding(T.size, *side_sizes, emit_context.get_core_state().dma.pad, enable_constant_pad)
    row_copies.copy_rows_to_ub(
        dst.address, src.address, size, Loop(n_burst, dst_stride, src_stride), padding, compact, may_overlap=True
    )


@instruction(
    Overload(f"asc_copy_ub2gm(gm<void> dst, ub<void> src, {_BURSTS}, uint16_t dst_stride, uint16_t src_stride)"),
    (
        Overload(
            "asc_copy_ub2gm_align(gm<T> dst, ub<T> src, uint16_t n_burst, uint32_t len_burst, "
            f"{mode} _l2_cache_mode, uint64_t dst_stride, uint32_t src_stride)"
        )
        for mode in ("asc_store_l2_cache_mode", "uint8_t")
    ),
    types=TYPES,
    fidelity=_EMPTY_COPY_NOTE,
    attributes=presets.COPY_OUT,
)
def copy_rows_out(
    dst: Pointer, src: Pointer, n_burst: Value, len_burst: Value, dst_stride: Value, src_stride: Value
) -> None:
    """Copy rows of any length out of UB."""
    _is_compact(n_burst, len_burst, src_stride)
    row_copies.copy_rows_to_gm(dst.address, src.address, to_u64(len_burst), Loop(n_burst, dst_stride, src_stride))

"""Gathers and scatters: an index register supplies the address of each element or block."""

from dataclasses import replace

from ascsim import ir
from ascsim.isa.reg.memory import mask_definedness
from ascsim.isa.reg.memory.distributions import make_pack_layout, make_unpack_layout
from ascsim.isa.reg.memory.element_widths import ANY_WIDTH, list_c_type_pairs, list_types, reject_register_pairs
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Mask, Pointer, Register
from ascsim.state import byte_mask
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unified_buffer import UB_BYTES

_B16, _B32, _B64 = "int16_t uint16_t half bfloat16_t", "int32_t uint32_t float", "int64_t uint64_t"
_FLOATS_8 = "hifloat8_t fp8_e8m0_t fp8_e5m2_t fp8_e4m3fn_t"


def _format_types(types: str, pattern: str) -> str:
    return "".join(f" {pattern.format(name)}" for name in types.split())


def _format_indexed_types(pattern: str, *, wide: bool) -> str:
    """Format `pattern` with each type of 16 bits or more and its index types; `wide` adds the 64-bit types."""
    narrow = _format_types(_B16, f"{pattern}/uint16_t") + _format_types(_B32, f"{pattern}/uint32_t")
    return narrow + wide * (_format_types(_B64, f"{pattern}/uint32_t") + _format_types(_B64, f"{pattern}/uint64_t"))


def _compute_byte_offsets(
    index: Register, mask: Mask | None, lanes: int, unit: int, *, mask_lanes: int = 0
) -> ir.Value:
    """Return the first `lanes` indices times `unit`. Active indices must be defined; large ones saturate beyond UB."""
    value, used = index.read(), byte_mask.make_prefix_mask(lanes * VL // index.lanes)
    if mask:
        active = mask.get_active_bytes(mask_lanes or lanes)
        used &= active if (mask_lanes or lanes) == index.lanes else byte_mask.downsample_bits(active)
    ub_access.check_defined_lanes(value, "an address", used)
    indices = value.data[:lanes]
    return (ir.minimum(indices, 2 * UB_BYTES) if indices.type.bits > 16 else indices).cast(ir.i32) * unit


def _get_lane_count(data: Register, index: Register) -> int:
    if data.element.size == 8 and index.lanes < data.lanes:
        raise InvalidSpecializationError(f"a register with RegTraitNumTwo needs 64 indices, got {index.lanes}")
    return min(data.lanes, index.lanes)


@instruction(
    Overload(
        "Reg::Gather<T, S, I>(reg<T>& dst, ub<S> src, reg<I> index, mask mask)",
        aliases=["Reg::DataCopyGather"],
        types="int16_t/int8_t/uint16_t"
        + _format_types(list_types(8), "uint16_t/{}/uint16_t")
        + _format_indexed_types("{0}/{0}", wide=True),
    ),
    Overload(
        "asc_gather(reg<T>& dst, ub<S> src, reg<I> index, mask mask)",
        types="int16_t/int8_t/uint16_t uint16_t/uint8_t/uint16_t"
        + _format_types(_FLOATS_8, "{0}/{0}/uint16_t")
        + _format_indexed_types("{0}/{0}", wide=False)
        + _format_types(_B16, "{0}/{0}/uint32_t"),
    ),
    fidelity="An element that is narrower than its index is zero-extended to the index's width. "
    "The manual says so only of 8-bit integers.",
    attributes=presets.REG_GATHER_SCATTER,
)
def gather(dst: Register, src: Pointer, index: Register, mask: Mask) -> None:
    """dst[i] = src[index[i]]. An inactive lane is zero, and its index may point anywhere.

    src needs element alignment.
    """
    lanes, part_size = _get_lane_count(dst, index), src.element.size // dst.count
    offsets, active = _compute_byte_offsets(index, mask, lanes, src.element.size), mask.get_active_lanes(lanes)
    for n in range(dst.count):
        value = ub_access.gather(src.address + n * part_size, offsets, part_size, active, dst.address)
        value = make_unpack_layout(part_size, 2).apply(value) if lanes * part_size < VL else value
        dst.get_part(n).write(
            mask_definedness.propagate_mask(replace(value, loads=value.loads | index.read().loads), mask, lanes)
        )


@instruction(
    Overload(
        "Reg::GatherB<T>(reg<T>& dst, ub<T> src, reg<uint32_t> index, mask mask)",
        aliases=["Reg::DataCopyGatherB"],
        types=ANY_WIDTH,
    ),
    Overload("asc_gather_datablock(reg<T>& dst, ub<P> src, reg<uint32_t> index, mask mask)"),
    Overload("asc_gather_datablock(reg<T>& dst, ub<P> src, reg<uint32_t> index)"),
    types=list_c_type_pairs(8, 16, 32, 64),
    fidelity="In both APIs the first eight 32-bit lanes of the mask select the blocks, and the others are zero.",
    attributes=presets.REG_GATHER_SCATTER,
)
def gather_blocks(dst: Register, src: Pointer, index: Register, mask: Mask | None = None) -> None:
    """Load block k of dst from index[k] bytes after src."""
    reject_register_pairs("a gather of blocks", dst)
    blocks = VL // BLOCK
    ub_access.check_alignment(src.address)
    offsets = _compute_byte_offsets(index, mask, blocks, 1, mask_lanes=index.lanes)
    value = ub_access.gather(
        src.address, offsets, BLOCK, mask.get_active_lanes(index.lanes)[:blocks] if mask else None, dst.address
    )
    dst.write(replace(value, loads=value.loads | index.read().loads))


_C_SCATTER_TYPES = "int8_t/uint16_t uint8_t/uint16_t" + _format_indexed_types("{0}", wide=False)


@instruction(
    Overload(
        "Reg::Scatter<T, I>(ub<T> dst, reg<T> src, reg<I> index, mask mask)",
        aliases=["Reg::DataCopyScatter"],
        types=_format_types(list_types(8), "{}/uint16_t") + _format_indexed_types("{0}", wide=True),
    ),
    Overload("asc_scatter(ub<T> dst, reg<T> src, reg<I> index, mask mask)", types=_C_SCATTER_TYPES),
    Overload("asc_scatter(reg<T> src, ub<T> dst, reg<I> index, mask mask)", types=_C_SCATTER_TYPES),
    attributes=presets.REG_GATHER_SCATTER,
)
def scatter(dst: Pointer, src: Register, index: Register, mask: Mask) -> None:
    """dst[index[i]] = src[i] for the active lanes, whose indices must differ.

    For 8-bit elements, the even lanes are stored. dst needs element alignment.
    """
    lanes, part_size = _get_lane_count(src, index), src.element.size // src.count
    offsets, active = _compute_byte_offsets(index, mask, lanes, src.element.size), mask.get_active_lanes(lanes)
    for n in range(src.count):
        value = mask_definedness.propagate_mask(src.get_part(n).read(), mask, lanes)
        value = make_pack_layout(2 * part_size, 2).apply(value) if lanes * part_size < VL else value
        value = replace(value, loads=value.loads | index.read().loads)
        ub_access.scatter(dst.address + n * part_size, offsets, part_size, value, active, src.address)

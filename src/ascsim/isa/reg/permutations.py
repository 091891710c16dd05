"""Instructions that permute lanes within registers, in a fixed order or by index."""

import numpy as np

from ascsim import ir
from ascsim.formats.element_types import ELEMENTS, Element
from ascsim.isa.common.mode_enums import HighLowPart
from ascsim.isa.reg.masks import write_destinations
from ascsim.isa.reg.memory.element_widths import reject_register_pairs
from ascsim.isa.reg.overload_builders import ALL_TYPES, B8, B16, B32, filter_native_types, make_overloads
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.registers import Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue, apply_with_shadow_function, permute_with_shadow
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.registers import VL

_INTERLEAVE_OPERANDS = "reg<T>& dst0, reg<T>& dst1, reg<T> src0, reg<T> src1"
_RESIZING = "(reg<T>& dst, reg<U> src)"
_PACKED = " ".join(f"uint{bits // 2}_t/{sign}int{bits}_t" for bits in (16, 32, 64) for sign in ("", "u"))
_UNPACKED = " ".join(f"{sign}int{bits}_t/{sign}int{bits // 2}_t" for bits in (16, 32, 64) for sign in ("", "u"))
_INDEXED = " ".join(f"{name}/uint{ELEMENTS[name].bits}_t" for name in f"{B8} {B16} {B32}".split())


def _shuffle_registers(src0: Register, src1: Register, order: np.ndarray) -> list[ShadowedValue]:
    """Return one result per row of `order`, whose indices refer to the concatenation of src0 and src1."""
    if src0.element.size == 8 and src0.count == 1:
        raise InvalidSpecializationError(f"{src0.element} needs RegTraitNumTwo here, got RegTraitNumOne")
    a, b = src0.read(), src1.read()

    def shuffle_row(row: np.ndarray) -> ShadowedValue:
        return permute_with_shadow(lambda first, second: ir.shuffle(first, second, row), a, b)

    return [shuffle_row(row) for row in order]


@instruction(
    make_overloads("Interleave asc_intlv vintlv", _INTERLEAVE_OPERANDS, ALL_TYPES, template="T"),
    attributes=presets.REG_PERMUTATION,
    order=1,
)
def interleave(dst0: Register, dst1: Register, src0: Register, src1: Register) -> None:
    """Write src0[0], src1[0], src0[1], src1[1], ... to dst0 and then dst1."""
    write_destinations(
        dst0, dst1, *_shuffle_registers(src0, src1, np.arange(2 * src0.lanes).reshape(2, -1).T.reshape(2, -1))
    )


@instruction(
    make_overloads("DeInterleave asc_deintlv vdintlv", _INTERLEAVE_OPERANDS, ALL_TYPES, template="T"),
    attributes=presets.REG_PERMUTATION,
    order=1,
)
def deinterleave(dst0: Register, dst1: Register, src0: Register, src1: Register) -> None:
    """Split the concatenation of src0 and src1: even lanes to dst0 and odd lanes to dst1."""
    write_destinations(dst0, dst1, *_shuffle_registers(src0, src1, np.arange(2 * src0.lanes).reshape(-1, 2).T))


def _get_first_narrow_lane(narrow: Register, wide: Register, part: HighLowPart) -> int:
    """Return the index of the first narrow lane that corresponds to a wide lane."""
    if part is HighLowPart.HIGHEST and wide.count == 2:
        check_or_warn(ir.const(ir.boolean, 0), "part must be LOWEST with RegTraitNumTwo; HIGHEST is ignored")
        return 0
    return part * narrow.lanes // 2


@instruction(
    Overload(f"Reg::Pack<T, U, HighLowPart part = LOWEST>{_RESIZING}", types=_PACKED),
    Overload(f"asc_pack_to_low{_RESIZING}", aliases=["asc_pack"], part=HighLowPart.LOWEST),
    Overload(f"asc_pack_to_high{_RESIZING}", aliases=["asc_pack_v2"], part=HighLowPart.HIGHEST),
    types=filter_native_types(_PACKED),
    attributes=presets.REG_PERMUTATION,
    order=1,
)
def pack(T: Element, dst: Register, src: Register, part: HighLowPart) -> None:
    """Pack the low half of each element into one half of dst. The other half becomes zero."""
    positions = np.arange(dst.lanes) - _get_first_narrow_lane(dst, src, part)
    dst.write(
        permute_with_shadow(lambda data: data.cast(T.lane)[np.where(positions < src.lanes, positions, -1)], src.read())
    )


@instruction(
    Overload(f"Reg::UnPack<T, U, HighLowPart part = LOWEST>{_RESIZING}", types=_UNPACKED),
    Overload(f"asc_unpack_lower{_RESIZING}", part=HighLowPart.LOWEST),
    Overload(f"asc_unpack_upper{_RESIZING}", part=HighLowPart.HIGHEST),
    types=filter_native_types(_UNPACKED),
    attributes=presets.REG_PERMUTATION,
    order=1,
)
def unpack(T: Element, dst: Register, src: Register, part: HighLowPart) -> None:
    """Sign-extend or zero-extend the elements of one half of src."""
    start = _get_first_narrow_lane(src, dst, part)
    dst.write(permute_with_shadow(lambda data: data[start : start + dst.lanes].cast(T.lane), src.read()))


def _look_up_lanes(table: ir.Value, indices: ir.Value) -> ir.Value:
    lane, unroll_factor = table.type[0], 8
    entries, positions, results = (ir.allocate_stack_bytes(VL) for _ in range(3))
    ir.store(entries, table)
    ir.store(positions, indices & table.type.lanes - 1)
    for start in ir.for_range(VL, step=unroll_factor * lane.size):
        for offset in (start + n * lane.size for n in range(unroll_factor)):
            position = ir.load(indices.type[0], positions + offset).cast(ir.u64)
            ir.store(results + offset, ir.load(lane, entries + position * lane.size))
    return ir.load(table.type, results)


@instruction(
    make_overloads("Gather asc_gather vselr", "reg<T>& dst, reg<T> src, reg<U> index", _INDEXED, template="T, U"),
    attributes=presets.REG_PERMUTATION,
)
def gather(dst: Register, src: Register, index: Register) -> None:
    """dst[n] = src[index[n]], with the index taken modulo the number of lanes."""
    reject_register_pairs("this overload", src)
    indices = index.read()

    def propagate_shadow(table_shadow: ir.Value, index_shadow: ir.Value) -> ir.Value:
        return ir.select(index_shadow != 0, -1, _look_up_lanes(table_shadow, indices.data))

    dst.write(apply_with_shadow_function(_look_up_lanes, propagate_shadow, src.read(), indices))

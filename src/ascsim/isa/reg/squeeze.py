"""Compaction of active lanes, and the prefix sums that give their compacted indices."""

from enum import IntEnum

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.common import reduction_trees
from ascsim.isa.common.byte_compaction import compress_bytes
from ascsim.isa.reg import ar_register
from ascsim.isa.reg.overload_builders import B8, B16, B32, INTEGERS, UNARY, filter_native_types, make_overloads
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Mask, Register
from ascsim.sanitizer.definedness.propagation import propagate_shadow
from ascsim.state import byte_mask
from ascsim.state.layout.registers import VL


@enumeration("Reg::GatherMaskMode")
class GatherMaskMode(IntEnum):
    NO_STORE_REG = 0
    STORE_REG = 1


def _count_set_bits(flags: ir.Value) -> ir.Value:
    return ir.reduce("add", ir.intrinsic("ctpop", flags))


def _mask_below_first_bit(flags: ir.Value) -> ir.Value:
    """Return the byte mask of the bits below the lowest set bit of `flags`."""
    number = flags.bitcast(ir.unsigned(VL))
    return ((number - 1) & ~number).bitcast(ir.u64)


@instruction(
    Overload(f"Reg::Squeeze<T, GatherMaskMode store = NO_STORE_REG>({UNARY})", aliases=["Reg::GatherMask"]),
    Overload(f"asc_squeeze({UNARY})", store=GatherMaskMode.NO_STORE_REG),
    Overload(f"asc_squeeze_with_status({UNARY})", aliases=["asc_squeeze_v2"], store=GatherMaskMode.STORE_REG),
    types=filter_native_types(f"{B8} {B16} {B32}"),
    fidelity="With STORE_REG the bytes are added to AR, which the manual's loops need, rather than replacing it.",
    attributes=presets.REG_PERMUTATION,
)
def squeeze(T: Element, dst: Register, src: Register, mask: Mask, store: GatherMaskMode) -> None:
    """Compact the active lanes in order, followed by zeros. With STORE_REG, add their byte count to AR."""
    value, flags = src.read().bitcast(ir.unsigned(T.bits)), mask.read()
    active = byte_mask.broadcast_lane_lsb(flags.data, src.lanes)

    def compute_shadow() -> ir.Value:
        compacted_shadow = byte_mask.from_bytes(compress_bytes(byte_mask.to_bytes(value.undefined), active))
        undefined_flags = flags.undefined & byte_mask.make_lane_lsb_mask(src.lanes)
        return ir.select(
            undefined_flags.any(),
            compacted_shadow
            | ~byte_mask.make_prefix_mask(_count_set_bits(active & _mask_below_first_bit(undefined_flags))),
            compacted_shadow,
        )

    dst.write(propagate_shadow(compress_bytes(value.data, active), [value, flags], compute_shadow))
    if store is GatherMaskMode.STORE_REG:
        ar_register.record_squeeze(_count_set_bits(active), flags, src.lanes)


@instruction(
    make_overloads(
        "Unsqueeze asc_unsqueeze vusqz",
        "reg<T>& dst, mask mask",
        filter_native_types(INTEGERS),
        template="T",
        legacy_names=["PrefixSum"],
    ),
    attributes=presets.REG_PERMUTATION,
)
def unsqueeze(T: Element, dst: Register, mask: Mask) -> None:
    """dst[n] is the number of active lanes before lane n."""
    flags, ones = mask.read(), mask.get_active_lanes(dst.lanes).cast(T.lane)

    def compute_shadow() -> ir.Value:
        return ~byte_mask.make_prefix_mask(
            _count_set_bits(_mask_below_first_bit(flags.undefined & byte_mask.make_lane_lsb_mask(dst.lanes))) + T.size
        )

    dst.write(propagate_shadow(reduction_trees.compute_prefix_sums(ones) - ones, [flags], compute_shadow))

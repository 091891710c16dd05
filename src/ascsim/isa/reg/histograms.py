"""Histograms of byte values."""

from enum import IntEnum

from ascsim import ir
from ascsim.isa.common import reduction_trees
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Mask, Register, blend_by_mask
from ascsim.sanitizer.definedness.propagation import propagate_shadow
from ascsim.state import byte_mask
from ascsim.state.layout.registers import VL


@enumeration("Reg::HistogramsBinType")
class HistogramsBinType(IntEnum):
    BIN0 = 0
    BIN1 = 1


@enumeration("Reg::HistogramsType")
class HistogramsType(IntEnum):
    FREQUENCY = 0
    ACCUMULATE = 1


_OPERANDS = "(reg<U>& dst, reg<T> src, mask mask)"


def _count_byte_values(values: ir.Value) -> ir.Value:
    """Return the occurrence count of each of the 256 byte values."""
    # Eight tables shorten the dependency chain of equal values, and keep each count within a byte.
    source, tables = ir.allocate_stack_bytes(VL), [ir.allocate_stack_bytes(256) for _ in range(8)]
    ir.store(source, values)
    for table in tables:
        ir.store(table, ir.const(ir.u8[256], 0))
    for start in ir.for_range(VL, step=len(tables)):
        for n, table in enumerate(tables):
            counter = table + ir.load(ir.u8, source + start + n).cast(ir.u64)
            ir.store(counter, ir.load(ir.u8, counter) + 1)
    first, second, *rest = (ir.load(ir.u8[256], table) for table in tables)
    return first.cast(ir.u16) + sum(rest, second).cast(ir.u16)


@instruction(
    Overload(
        f"Reg::Histograms<T, U, HistogramsBinType mode, HistogramsType type>{_OPERANDS}", types="uint8_t/uint16_t"
    ),
    (
        Overload(
            f"asc_{kind_name}_histogram_{mode.name.lower()}{_OPERANDS}", types="uint16_t/uint8_t", mode=mode, type=type
        )
        for kind_name, type in (("frequency", HistogramsType.FREQUENCY), ("cumulative", HistogramsType.ACCUMULATE))
        for mode in HistogramsBinType
    ),
    types="uint16_t/uint8_t",
    fidelity="The cumulative counts of BIN1 include the values below 128. Counts wrap in both overflow modes.",
    attributes=presets.REG_REDUCTION,
)
def histogram(dst: Register, src: Register, mask: Mask, mode: HistogramsBinType, type: HistogramsType) -> None:
    """Add to dst[n] the number of active bytes equal to n (BIN1: 128 + n), or not above it if cumulative."""
    active, values, previous = mask.read(), blend_by_mask(mask.read(), VL, src.read()), dst.read()
    inactive = ir.reduce("add", ir.intrinsic("ctpop", ~active.data)).cast(ir.u16)  # they were counted as zeros
    counts = _count_byte_values(values.data)
    counts = counts.with_lane(0, counts[0] - inactive)
    increments = counts[mode * dst.lanes : (mode + 1) * dst.lanes]
    if type is HistogramsType.ACCUMULATE:
        increments = reduction_trees.compute_prefix_sums(increments) + (
            ir.reduce("add", counts[: dst.lanes]) if mode else 0
        )

    def compute_shadow() -> ir.Value:
        return ir.select(
            values.undefined.any(), byte_mask.make_full_mask(), byte_mask.expand_to_lanes(previous.undefined, dst.lanes)
        )

    dst.write(propagate_shadow(previous.data + increments, [values, previous], compute_shadow))

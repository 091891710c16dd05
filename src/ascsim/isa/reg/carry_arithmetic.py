"""The 32-bit carry instructions from which wider integer arithmetic is composed. They never saturate."""

from dataclasses import replace

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.reg.comparison import convert_to_mask
from ascsim.isa.reg.overload_builders import INTEGERS_32, make_overloads
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Mask, Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue, make_defined_value, map_lanes
from ascsim.state import byte_mask

_CARRY_OUT = "mask& carry, reg<T>& dst, reg<T> src0, reg<T> src1, mask mask"
_CARRY_IN_AND_OUT = _CARRY_OUT.replace("mask mask", "mask carry_in, mask mask")


def _make_carry_overloads(name: str) -> list[Overload]:
    lowercase_name = name.lower()
    return [
        *make_overloads(
            f"{name} asc_{lowercase_name} v{lowercase_name}c",
            _CARRY_OUT,
            INTEGERS_32,
            template="T",
            legacy_names=[f"{name}CarryOut"],
        ),
        *make_overloads(
            f"{name}C asc_{lowercase_name}c v{lowercase_name}cs",
            _CARRY_IN_AND_OUT,
            INTEGERS_32,
            template="T",
            legacy_names=[f"{name}CarryOuts"],
        ),
    ]


def _add_lanes(
    carry: Mask, dst: Register, a: ShadowedValue, b: ShadowedValue, carry_in: Mask | bool, mask: Mask
) -> None:
    if isinstance(carry_in, Mask):
        flags = carry_in.read()
        incoming = replace(
            flags,
            data=byte_mask.to_lanes(flags.data, dst.lanes),
            undefined=byte_mask.broadcast_lane_lsb(flags.undefined, dst.lanes),
        )
    else:
        incoming = make_defined_value(ir.const(ir.boolean[dst.lanes], carry_in))
    total = map_lanes(lambda x, y, c: x + y + c.cast(ir.u32), a.bitcast(ir.u32), b.bitcast(ir.u32), incoming)
    x, y = a.data.as_unsigned(), b.data.as_unsigned()
    # Computed before any write, because `carry` may alias `mask`.
    outgoing = convert_to_mask(replace(total, data=((x & y) | ((x | y) & ~total.data)).bitcast(ir.i32) < 0), mask)
    dst.write(total, mask)
    carry.write(outgoing)


@instruction(_make_carry_overloads("Add"), attributes=presets.REG_ARITHMETIC, order=1)
def add_with_carry(
    carry: Mask, dst: Register, src0: Register, src1: Register, mask: Mask, carry_in: Mask | bool = False
) -> None:
    """dst = src0 + src1 + carry_in. `carry` receives the carry out of the most significant bit."""
    _add_lanes(carry, dst, src0.read(), src1.read(), carry_in, mask)


@instruction(_make_carry_overloads("Sub"), attributes=presets.REG_ARITHMETIC, order=1)
def subtract_with_carry(
    carry: Mask, dst: Register, src0: Register, src1: Register, mask: Mask, carry_in: Mask | bool = True
) -> None:
    """dst = src0 + ~src1 + carry_in. `carry_in` defaults to 1, and `carry` is set where there is no borrow."""
    subtrahend = src1.read()
    _add_lanes(carry, dst, src0.read(), replace(subtrahend, data=~subtrahend.data), carry_in, mask)


@instruction(
    make_overloads(
        "Mull asc_mull vmull",
        "reg<T>& dst0, reg<T>& dst1, reg<T> src0, reg<T> src1, mask mask",
        INTEGERS_32,
        template="T",
    ),
    attributes=presets.REG_MULTIPLY,
)
def multiply_long(T: Element, dst0: Register, dst1: Register, src0: Register, src1: Register, mask: Mask) -> None:
    """Compute the 64-bit products of src0 and src1. dst0 receives the low halves and dst1 the high halves."""
    wide = ir.Type(T.lane.kind, 64)
    products = map_lanes(lambda a, b: a.cast(wide) * b.cast(wide), src0.read(), src1.read())
    for dst, shift in ((dst0, 0), (dst1, 32)):
        dst.write(replace(products, data=(products.data >> shift).cast(T.lane)), mask)

"""The integer library of SIMT code."""

from ascsim import ir
from ascsim.ir import Value
from ascsim.isa.simt.thread_context import SIMT
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction

_INTEGERS = "int32_t uint32_t int64_t uint64_t"


def _widen(value: Value) -> Value:
    return value.cast(ir.Type(value.type.kind, 2 * value.type.bits))


def _make_binary_overload(name: str, element: str, **fixed: object) -> Overload:
    return Overload(f"{element} {name}({element} x, {element} y)", **fixed)  # type: ignore[arg-type]


@instruction(
    map(_make_binary_overload, ("__mulhi", "__umulhi", "__mul64hi", "__umul64hi"), _INTEGERS.split(), strict=True),
    Overload(f"T {SIMT}MulHi<T>(T x, T y)", types=_INTEGERS),
    attributes=presets.SIMT_ARITHMETIC,
)
def multiply_high(x: Value, y: Value) -> Value:
    """Return the upper half of the product."""
    return ((_widen(x) * _widen(y)) >> x.type.bits).cast(x.type)


@instruction(
    Overload("int64_t __mul_i32toi64(int32_t x, int32_t y)"),
    Overload("uint64_t __mul_i32toi64(uint32_t x, uint32_t y)"),
    attributes=presets.SIMT_ARITHMETIC,
)
def multiply_wide(x: Value, y: Value) -> Value:
    """Return the 64-bit product."""
    return _widen(x) * _widen(y)


@instruction(
    _make_binary_overload("__mul24", "int32_t"),
    _make_binary_overload("__umul24", "uint32_t"),
    attributes=presets.SIMT_ARITHMETIC,
)
def multiply_24_bits(x: Value, y: Value) -> Value:
    """Return the low 32 bits of the product of the low 24 bits."""
    return ((x << 8) >> 8) * ((y << 8) >> 8)


@instruction(
    Overload(f"T {SIMT}UintDiv<T>(T dividend, T magic, T shift)"),
    types=_INTEGERS,
    fidelity="The manual has no page for it. The sum wraps in T.",
    attributes=presets.SIMT_ARITHMETIC,
)
def divide_by_magic(dividend: Value, magic: Value, shift: Value) -> Value:
    """Return (MulHi(dividend, magic) + dividend) >> shift: a division by the constants of GetUintDivMagicAndShift."""
    return (multiply_high(dividend, magic) + dividend) >> (shift & (shift.type.bits - 1))


@instruction(
    (
        _make_binary_overload(f"__{sign}{'r' * carry}hadd", f"{sign}int32_t", carry=carry)
        for sign in ("", "u")
        for carry in (0, 1)
    ),
    order=1,
    attributes=presets.SIMT_ARITHMETIC,
)
def average_integers(x: Value, y: Value, carry: int) -> Value:
    """Return (x + y) >> 1 without overflow. The names with `r` round up."""
    return ((_widen(x) + _widen(y) + carry) >> 1).cast(x.type)


@instruction(
    Overload("uint32_t __sad(int32_t x, int32_t y, uint32_t z)"),
    Overload("uint32_t __usad(uint32_t x, uint32_t y, uint32_t z)"),
    attributes=presets.SIMT_ARITHMETIC,
)
def add_absolute_difference(x: Value, y: Value, z: Value) -> Value:
    """Return |x - y| + z."""
    return z + (ir.maximum(x, y) - ir.minimum(x, y))


@instruction(
    (
        _make_binary_overload(f"{prefix}{select}", element, select=select)
        for prefix, element in (("u", "uint32_t"), ("ll", "int64_t"), ("ull", "uint64_t"))
        for select in ("max", "min")
    ),
    attributes=presets.SIMT_ARITHMETIC,
)
def select_integer(x: Value, y: Value, select: str) -> Value:
    """Return the maximum or the minimum."""
    return ir.maximum(x, y) if select == "max" else ir.minimum(x, y)


@instruction(
    (Overload(f"int32_t __{name}(T x)", aliases=[SIMT + name.title()], name=name) for name in ("clz", "ffs", "popc")),
    types=_INTEGERS,
    attributes=presets.SIMT_ARITHMETIC,
)
def count_bits(x: Value, name: str) -> Value:
    """Return the number of leading zeros, the position of the lowest one from 1 (0 if none), or the number of ones."""
    if name == "ffs":
        return ir.select(x == 0, 0, ir.count_trailing_zeros(x) + 1)
    return ir.count_leading_zeros(x) if name == "clz" else ir.intrinsic("ctpop", x)


@instruction(Overload("T __brev(T x)", aliases=[f"{SIMT}Brev"]), types=_INTEGERS, attributes=presets.SIMT_ARITHMETIC)
def reverse_bits(x: Value) -> Value:
    """Reverse the order of the bits."""
    return ir.intrinsic("bitreverse", x)


@instruction(
    Overload("uint32_t __byte_perm(uint32_t x, uint32_t y, uint32_t s)", aliases=[f"{SIMT}BytePerm"]),
    attributes=presets.SIMT_ARITHMETIC,
)
def permute_bytes(x: Value, y: Value, s: Value) -> Value:
    """Select byte n of the result from the eight bytes of `x` and `y`, by the low three bits of nibble n of `s`."""
    selectors = (s.splat(4) >> ir.const(ir.u32, range(0, 16, 4))) & 7
    return ((_widen(x) | (_widen(y) << 32)).splat(4) >> (selectors.cast(ir.u64) * 8)).cast(ir.u8).bitcast(ir.u32)

"""Element-wise register arithmetic."""

import functools
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any

from ascsim import ir
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, float_, half
from ascsim.isa.common import lane_operations
from ascsim.isa.common.cast_modes import RegLayout
from ascsim.isa.common.mode_enums import MaskMergeMode, SqrtAlgo
from ascsim.isa.reg.overload_builders import (
    BINARY,
    COMPLEX,
    FLOATS,
    INTEGERS_16,
    INTEGERS_32,
    INTEGERS_64,
    MODE,
    REALS,
    UNARY,
    WITH_SCALAR,
    is_merging_mode,
    make_overloads,
    require_zeroing,
)
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Attributes
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.registers import Mask, Register, blend_by_mask, check_no_aliasing
from ascsim.sanitizer.definedness.propagation import (
    ShadowedValue,
    apply_with_shadow_function,
    map_lanes,
    permute_with_shadow,
)

_SIGNED_TYPES = f"int8_t int16_t int32_t int64_t {FLOATS}"
_MULTIPLY_TYPES = f"{INTEGERS_16} {INTEGERS_32} {INTEGERS_64} {FLOATS}"
# The algorithms that exist for some types only.
_ALGORITHM_TYPES = {
    "DIFF_COMPENSATION": "float complex64",
    "PRECISION_0ULP_FTZ_TRUE": "float complex64",
    "PRECISION_0ULP_FTZ_FALSE": "float",
    "PRECISION_1ULP_FTZ_FALSE": FLOATS,
    "FAST_INVERSE": "float",
}
_WITHIN_1_ULP = "The manual allows 1 ulp of error, so the last bit can differ from silicon."
_CORRECTLY_ROUNDED = (
    "Every algorithm gives the correctly rounded result; silicon may be 1 ulp away where the manual allows it."
)


def require_algorithm(T: Element, algorithm: IntEnum) -> None:
    """Reject `algorithm`, a member of an enum such as DivAlgo, if it is not available for `T`."""
    if T.name not in _ALGORITHM_TYPES.get(algorithm.name, T.name).split():
        raise InvalidSpecializationError(f"the manual does not allow the algorithm {algorithm.name} for {T}")


def _is_flush_mode(T: Element, mode: Any) -> bool:
    """Return whether `mode`, a struct such as DivSpecificMode, flushes subnormals to zero."""
    require_algorithm(T, mode.algo)
    # For a square root, precisionMode selects FAST_INVERSE.
    precise_root = isinstance(mode.algo, SqrtAlgo) and mode.precisionMode and T is float_
    return lane_operations.is_flush_to_zero(mode.algo) and not precise_root


def _define_elementwise(
    function: Callable[..., ir.Value],
    summary: str,
    *overloads: Iterable[Overload],
    attributes: Attributes = presets.REG_ARITHMETIC,
    may_merge: bool = False,
    reads_dst: bool = False,
    fidelity: str = "",
) -> None:
    """Define an instruction from `function`, which takes the element type, `dst` if `reads_dst`, and the sources."""

    @instruction(*overloads, summary=summary, fidelity=fidelity, attributes=attributes)
    def compute(T: Element, dst: Register, mask: Mask, mode: Any = MaskMergeMode.ZEROING, **sources: Any) -> None:
        lane_function = functools.partial(function, T)
        if isinstance(mode, tuple):
            lane_function, mode = functools.partial(lane_function, flush=_is_flush_mode(T, mode)), mode[0]
        operands = [*[dst] * reads_dst, *sources.values()]
        if not (may_merge and all(isinstance(operand, Register) for operand in operands)):
            require_zeroing(mode)
        values = (operand.read() if isinstance(operand, Register) else operand for operand in operands)
        dst.write(map_lanes(lane_function, *values), mask, merging=is_merging_mode(mode))


def _make_scalar_overloads(names: str, types: str) -> list[Overload]:
    return make_overloads(names, WITH_SCALAR, types, template=f"T, _Scalar = void, {MODE}")


def _make_algorithm_overloads(
    names: str, operands: str = UNARY, types: str = FLOATS, *, precision: bool = False
) -> list[Overload]:
    """Return overloads whose second template argument is a merge mode, or points to a struct with an algorithm."""
    name = names.split()[0]
    fields = [
        "MaskMergeMode mrgMode = ZEROING",
        *["bool precisionMode = false"] * precision,
        f"{name}Algo algo = INTRINSIC",
    ]
    Record(f"Reg::{name}SpecificMode", ", ".join(fields))
    return [
        *make_overloads(names, operands, types),
        *make_overloads(name, operands, types, template=f"T, {name}SpecificMode* mode"),
    ]


_define_elementwise(
    lane_operations.add,
    "dst = src0 + src1. 64-bit integers wrap in both overflow modes.",
    make_overloads("Add asc_add vadd", BINARY, f"{REALS} {COMPLEX}"),
    _make_scalar_overloads("Adds asc_add_scalar vadds", f"{REALS} {COMPLEX}"),
    may_merge=True,
)
_define_elementwise(
    lane_operations.sub,
    "dst = src0 - src1.",
    make_overloads("Sub asc_sub vsub", BINARY, f"{REALS} {COMPLEX}"),
    fidelity="The special-values table has -0 for (-0) - (-0); ascsim gives +0, as do IEEE 754 and the accuracy table.",
)
_define_elementwise(
    lane_operations.mul,
    "dst = src0 * src1. A complex product rounds its four real products, then their sums.",
    make_overloads("Mul asc_mul vmul", BINARY, f"{_MULTIPLY_TYPES} bfloat16_t {COMPLEX}"),
    _make_scalar_overloads("Muls asc_mul_scalar vmuls", f"{_MULTIPLY_TYPES} {COMPLEX}"),
    attributes=presets.REG_MULTIPLY,
    fidelity="Mul's page says that it never saturates, and the special-values table that it follows the overflow mode; "
    "ascsim follows the table.",
)
_define_elementwise(
    lane_operations.div,
    "dst = src0 / src1. Integers truncate. A complex quotient follows Smith's algorithm, in the type of its parts.",
    _make_algorithm_overloads("Div asc_div vdiv", BINARY, f"{_MULTIPLY_TYPES} {COMPLEX}", precision=True),
    attributes=presets.REG_DIVIDE,
    fidelity=f"{_CORRECTLY_ROUNDED} An integer divided by zero gives all ones, as it does in the code for 64 bits. "
    "The special-values table shows some zeros without their sign; ascsim signs them as IEEE 754 does.",
)
_define_elementwise(
    lane_operations.maximum,
    "dst = max(src0, src1). NaN propagates, and +0 is greater than -0.",
    make_overloads("Max asc_max vmax", BINARY, REALS),
    _make_scalar_overloads("Maxs asc_max_scalar vmaxs", REALS),
    may_merge=True,
)
_define_elementwise(
    lane_operations.minimum,
    "dst = min(src0, src1). NaN propagates, and -0 is less than +0.",
    make_overloads("Min asc_min vmin", BINARY, REALS),
    _make_scalar_overloads("Mins asc_min_scalar vmins", REALS),
    may_merge=True,
)
_define_elementwise(lane_operations.negate, "dst = -src.", make_overloads("Neg asc_neg vneg", UNARY, _SIGNED_TYPES))
_define_elementwise(
    lane_operations.relu,
    "dst = max(src, 0).",
    make_overloads("Relu asc_relu vrelu", UNARY, f"int32_t int64_t {FLOATS}"),
)
_define_elementwise(
    lane_operations.leaky_relu,
    "dst = src0 where that is positive, and src0 * src1 elsewhere.",
    make_overloads("Prelu asc_prelu vprelu", BINARY, FLOATS),
    _make_scalar_overloads("LeakyRelu asc_leakyrelu vlrelu", FLOATS),
    attributes=presets.REG_MULTIPLY,
    fidelity="The formula multiplies +0 by the slope and the special-values table does not; ascsim follows the table, "
    "except where that drops the sign of a zero or saturates a float NaN.",
)
_define_elementwise(
    lane_operations.sqrt,
    "dst = sqrt(src).",
    _make_algorithm_overloads("Sqrt asc_sqrt vsqrt", precision=True),
    attributes=presets.REG_TRANSCENDENTAL,
    fidelity=f"{_CORRECTLY_ROUNDED} So the root of the largest half is 255.9, where the special-values table has 256.",
)
_define_elementwise(
    lane_operations.exp,
    "dst = exp(src).",
    _make_algorithm_overloads("Exp asc_exp vexp"),
    attributes=presets.REG_TRANSCENDENTAL,
    fidelity=_WITHIN_1_ULP,
)
_define_elementwise(
    lane_operations.ln,
    "dst = ln(src).",
    _make_algorithm_overloads("Ln asc_ln vln"),
    _make_algorithm_overloads("Log"),
    attributes=presets.REG_TRANSCENDENTAL,
    fidelity=_WITHIN_1_ULP,
)
for _base, _function in ((2, lane_operations.log2), (10, lane_operations.log10)):
    _define_elementwise(
        _function,
        f"The logarithm to base {_base}: the natural logarithm times a constant, both rounded to float.",
        _make_algorithm_overloads(f"Log{_base}"),
        attributes=presets.REG_TRANSCENDENTAL,
        fidelity="The natural logarithm may be 1 ulp away from that of silicon.",
    )
_define_elementwise(
    lane_operations.absolute_difference,
    "dst = |src0 - src1|.",
    make_overloads("AbsSub asc_abs_sub vabsdif", BINARY, f"{FLOATS} int64_t", legacy_names=["FusedAbsSub"]),
    fidelity="The special-values table has a negative result for |-0 - -inf|; ascsim gives inf.",
)
_define_elementwise(
    lambda T, dst, src0, src1: lane_operations.multiply_add(T, src0, src1, dst),
    "dst = src0 * src1 + dst, rounded once.",
    make_overloads("MulAddDst vmula", BINARY, f"{_MULTIPLY_TYPES} bfloat16_t", legacy_names=["Mula"]),
    _make_scalar_overloads("Axpy asc_axpy vaxpy", f"{FLOATS} {INTEGERS_64}"),
    attributes=presets.REG_MULTIPLY,
    reads_dst=True,
    fidelity="The special-values table has -inf for -inf * -inf and drops the sign of some zeros; "
    "ascsim follows IEEE 754.",
)
_define_elementwise(
    lane_operations.multiply_add,
    "dst = dst * src0 + src1, rounded once.",
    make_overloads("MulDstAdd asc_madd vmadd", BINARY, f"{FLOATS} bfloat16_t", legacy_names=["FusedMulDstAdd"]),
    attributes=presets.REG_MULTIPLY,
    fidelity="Five rows of the special-values table have the wrong sign or a spurious -inf; ascsim follows IEEE 754.",
    reads_dst=True,
)


@instruction(make_overloads("Abs asc_abs vabs", UNARY, _SIGNED_TYPES), attributes=presets.REG_ARITHMETIC)
def compute_absolute(T: Element, dst: Register, src: Register, mask: Mask, mode: int = MaskMergeMode.ZEROING) -> None:
    """dst = |src|. The minimum integer is unchanged. Inactive lanes are zero, or copied from src for int64_t."""
    require_zeroing(mode)
    magnitudes = map_lanes(functools.partial(lane_operations.absolute, T), src.read())
    if T.size == 8:
        dst.write(blend_by_mask(mask.read(), dst.lanes, magnitudes, src.read()))
    else:
        dst.write(magnitudes, mask)


@instruction(
    Overload(f"Reg::Abs<T, U, {MODE}>(reg<T>& dst, reg<U> src, mask mask)"),
    types="half/complex32 float/complex64",
    attributes=presets.REG_TRANSCENDENTAL,
)
def modulus(U: Element, dst: Register, src: Register, mask: Mask, mode: MaskMergeMode) -> None:
    """Compute the modulus of each complex number. The squares and their sum are rounded to T, and can overflow.

    From one register, the moduli fill the low half of dst and the rest is zero.
    """
    require_zeroing(mode)
    moduli = apply_with_shadow_function(
        lambda numbers: lane_operations.absolute(U, numbers).resize(dst.lanes),
        lambda shadow: (shadow != 0).cast(ir.signed(dst.element.bits)).resize(dst.lanes) * -1,
        blend_by_mask(mask.read(), src.lanes, src.read()),
    )
    dst.write(moduli)


_EXP_SUB = "reg<T>& dst, reg<U> src0, reg<U> src1, mask mask"


@instruction(
    Overload(f"Reg::ExpSub<T, U, RegLayout layout = ZERO, {MODE}>({_EXP_SUB})", aliases=["Reg::FusedExpSub"]),
    Overload(f"asc_exp_sub({_EXP_SUB})", layout=RegLayout.ZERO),
    Overload(f"asc_exp_sub_v2({_EXP_SUB})", layout=RegLayout.ONE),
    types="float/half float/float",
    fidelity=f"{_WITHIN_1_ULP} "
    "Four rows of the special-values table contradict the formula for an infinite operand; ascsim follows the formula.",
    attributes=presets.REG_TRANSCENDENTAL,
)
def exp_sub(
    dst: Register, src0: Register, src1: Register, mask: Mask, layout: RegLayout, mode: int = MaskMergeMode.ZEROING
) -> None:
    """dst = exp(src0 - src1), computed in float. For half sources, `layout` selects the even or the odd lanes."""
    require_zeroing(mode)
    if src0.element is not float_:
        check_no_aliasing(dst, src0, src1)

    def read_as_float(src: Register) -> ShadowedValue:
        if src.element is float_:
            return src.read()
        if layout not in (RegLayout.ZERO, RegLayout.ONE):
            raise InvalidSpecializationError(f"layout must be RegLayout::ZERO or RegLayout::ONE, got {layout.name}")
        selected = permute_with_shadow(lambda pairs: (pairs >> 16 * layout) & 0xFFFF, src.read().bitcast(ir.u32))
        return map_lanes(lambda low: widen(low.cast(ir.u16), half), selected)

    powers = map_lanes(lambda a, b: lane_operations.exp(float_, a - b), read_as_float(src0), read_as_float(src1))
    if src0.element is half and layout is RegLayout.ONE:  # the mask is indexed by source element
        dst.write(blend_by_mask(permute_with_shadow(lambda flags: flags >> half.size, mask.read()), dst.lanes, powers))
    else:
        dst.write(powers, mask)

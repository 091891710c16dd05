"""Access to CTRL, the control register."""

from enum import IntEnum

from ascsim import ir
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.isa.system.caches import CacheMode, CacheRwMode
from ascsim.machine import control_register
from ascsim.state import emit_context
from ascsim.state.layout import control_register as ctrl_layout

_WRITABLE_BITS = (
    *range(6, 11),
    45,
    ctrl_layout.FLOATS_OVERFLOW,
    ctrl_layout.FP8_KEEPS_NAN,
    ctrl_layout.INTEGERS_SATURATE,
    ctrl_layout.CASTS_WRAP,
    ctrl_layout.GLOBAL_SATURATION,
)
_FIELD = "<int8_t startBit, int8_t endBit>"


@enumeration("AscendC::SaturationMode", underlying="uint8_t")
class SaturationMode(IntEnum):
    FLOAT, FLOAT8, INT, CAST = range(4)


@enumeration("AscendC::OverrideStrategy", underlying="uint8_t")
class OverrideStrategy(IntEnum):
    USE_API, USE_GLOBAL = range(2)


# For each mode: its bit of CTRL, and whether the value 1 enables saturation.
_SATURATION_BITS = {
    SaturationMode.FLOAT: (ctrl_layout.FLOATS_OVERFLOW, False),
    SaturationMode.FLOAT8: (ctrl_layout.FP8_KEEPS_NAN, False),
    SaturationMode.INT: (ctrl_layout.INTEGERS_SATURATE, True),
    SaturationMode.CAST: (ctrl_layout.CASTS_WRAP, False),
}
_CACHE_MODE_CODES = {
    CacheMode.CACHE_MODE_NORMAL: 0,
    CacheMode.CACHE_MODE_LAST: 1,
    CacheMode.CACHE_MODE_PERSISTENT: 2,
    CacheMode.CACHE_MODE_DISABLE: 4,
}


def _check_field(first: int, last: int, *, is_write: bool) -> None:
    if not 0 <= first <= last <= 63:
        raise InvalidSpecializationError(f"startBit {first} and endBit {last} must be in order, and from 0 to 63")
    if is_write and not set(range(first, last + 1)) <= set(_WRITABLE_BITS):
        raise InvalidSpecializationError(
            f"only bits {', '.join(map(str, _WRITABLE_BITS))} of CTRL can be changed, not {first} to {last}"
        )


@instruction(
    Overload(f"int64_t AscendC::GetCtrlSpr{_FIELD}()"),
    Overload("int64_t asc_get_ctrl()", aliases=["get_ctrl"], startBit=0, endBit=63),
    attributes=presets.SCALAR,
)
def get_control(startBit: int, endBit: int) -> ir.Value:
    """Return bits `startBit` to `endBit` of CTRL."""
    _check_field(startBit, endBit, is_write=False)
    return control_register.get_field(startBit, endBit)


@instruction(
    Overload(f"AscendC::SetCtrlSpr{_FIELD}(int64_t value)"),
    fidelity="""
    The manual gives CTRL[48] the default 0, and elsewhere says that half results keep inf and NaN by default.
    A kernel starts with the bit at 1, unless it is launched with saturation; ResetCtrlSpr clears it.
    While CTRL[60] is 0, half arithmetic does not saturate.
    """,
    attributes=presets.SCALAR,
)
def set_control(value: ir.Value, startBit: int, endBit: int) -> None:
    """Set bits `startBit` to `endBit` of CTRL to `value`."""
    _check_field(startBit, endBit, is_write=True)
    emit_context.check_or_abort(
        (value >> (endBit - startBit + 1)) == 0, f"{{}} does not fit in CTRL[{endBit}:{startBit}]", value
    )
    control_register.set_field(startBit, endBit, value)


@instruction(Overload(f"AscendC::ResetCtrlSpr{_FIELD}()"), attributes=presets.SCALAR)
def reset_control(startBit: int, endBit: int) -> None:
    """Reset bits `startBit` to `endBit` of CTRL to their default values."""
    _check_field(startBit, endBit, is_write=True)
    control_register.reset_field(startBit, endBit)


@instruction(Overload("asc_set_ctrl(uint64_t config)", aliases=["set_ctrl"]), attributes=presets.SCALAR)
def write_control(config: ir.Value) -> None:
    """Set all of CTRL."""
    control_register.write_value(config)


@instruction(Overload("AscendC::SetSaturationFlag<SaturationMode mode>(bool enableSat)"), attributes=presets.SCALAR)
def set_saturation_flag(enableSat: ir.Value, mode: SaturationMode) -> None:
    """Turn saturation on or off: CTRL[48] for FLOAT, CTRL[50] for FLOAT8, CTRL[53] for INT, CTRL[59] for CAST."""
    position, is_active_high = _SATURATION_BITS[mode]
    control_register.set_field(position, position, enableSat if is_active_high else ~enableSat)


@instruction(
    Overload("AscendC::AscendCUtils::SetOverflow(uint64_t value)"),
    fidelity="It is in the samples, but not in the manual.",
    attributes=presets.SCALAR,
)
def set_overflow(value: ir.Value) -> None:
    """Make floats overflow to inf and NaN if `value` is 1, and saturate otherwise."""
    set_saturation_flag(value != 1, SaturationMode.FLOAT)


@instruction(Overload("bool AscendC::GetSaturationFlag<SaturationMode mode>()"), attributes=presets.SCALAR)
def get_saturation_flag(mode: SaturationMode) -> ir.Value:
    """Return whether saturation is enabled for `mode`."""
    position, is_active_high = _SATURATION_BITS[mode]
    return control_register.is_bit_set(position) if is_active_high else ~control_register.is_bit_set(position)


@instruction(Overload("AscendC::SetSaturationStrategy<OverrideStrategy strategy>()"), attributes=presets.SCALAR)
def set_saturation_strategy(strategy: OverrideStrategy) -> None:
    """Set CTRL[60], which selects between an instruction's own saturation mode and the global flags."""
    control_register.set_field(ctrl_layout.GLOBAL_SATURATION, ctrl_layout.GLOBAL_SATURATION, int(strategy))


@instruction(Overload("OverrideStrategy AscendC::GetSaturationStrategy()"), attributes=presets.SCALAR)
def get_saturation_strategy() -> ir.Value:
    """Return CTRL[60] as an OverrideStrategy."""
    return control_register.get_field(ctrl_layout.GLOBAL_SATURATION, ctrl_layout.GLOBAL_SATURATION)


def _get_cache_mode_field(rwMode: CacheRwMode) -> tuple[int, int]:
    if rwMode is CacheRwMode.RW:
        raise InvalidSpecializationError("rwMode must be READ or WRITE, got RW")
    return (16, 19) if rwMode is CacheRwMode.READ else (20, 23)


@instruction(
    Overload("AscendC::SetScalarCacheMode<CacheRwMode rwMode, CacheMode cacheMode>()"), attributes=presets.SCALAR
)
def set_scalar_cache_mode(rwMode: CacheRwMode, cacheMode: CacheMode) -> None:
    """Set the L2 cache mode of scalar reads, in CTRL[19:16], or of scalar writes, in CTRL[23:20]."""
    control_register.set_field(*_get_cache_mode_field(rwMode), _CACHE_MODE_CODES[cacheMode])


@instruction(Overload("CacheMode AscendC::GetScalarCacheMode<CacheRwMode rwMode>()"), attributes=presets.SCALAR)
def get_scalar_cache_mode(rwMode: CacheRwMode) -> ir.Value:
    """Return the L2 cache mode of scalar reads or writes. An unassigned code reads as CACHE_MODE_NORMAL."""
    modes = {code: mode for mode, code in _CACHE_MODE_CODES.items()}
    table = ir.const(ir.u8, [int(modes.get(code, CacheMode.CACHE_MODE_NORMAL)) for code in range(16)])
    return table[control_register.get_field(*_get_cache_mode_field(rwMode))]

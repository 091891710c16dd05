"""Access to the control register (CTRL), and the saturation modes that it selects."""

from ascsim import ir
from ascsim.formats import element_types
from ascsim.formats.conversion import convert, get_value_bits
from ascsim.formats.element_types import Element
from ascsim.formats.rounding import Rounding
from ascsim.formats.static_conditions import Flag
from ascsim.ir import Value
from ascsim.sanitizer.messages import leaked_state
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout import control_register


def read_value() -> Value:
    difference: Value = emit_context.get_core_state().control.xor_with_launch_value
    return difference ^ control_register.LAUNCH_VALUE


def write_value(value: Value) -> None:
    if emit_context.is_checking_enabled():
        for bit_index in ir.for_each_set_bit(read_value() ^ value):
            emit_context.get_core_state().control.change_sites[bit_index] = emit_context.get_call_site()
    emit_context.get_core_state().control.xor_with_launch_value = value ^ control_register.LAUNCH_VALUE


def get_field(first: int, last: int) -> Value:
    """Return bits `first` to `last` of CTRL, inclusive."""
    return (read_value() >> first) & ((2 << (last - first)) - 1)


def set_field(first: int, last: int, value: Value | int) -> None:
    field_mask = (2 << (last - first)) - 1
    word = value.cast(ir.u64) if isinstance(value, Value) else value
    write_value((read_value() & ~(field_mask << first)) | ((word & field_mask) << first))


def is_bit_set(bit_index: int) -> Value:
    return get_field(bit_index, bit_index) != 0


def reset_field(first: int, last: int) -> None:
    """Give bits `first` to `last` the manual's default values, which the kernel may leave in place."""
    set_field(first, last, control_register.RESET_VALUE >> first)
    for bit_index in range(first, last + 1):
        emit_context.get_core_state().control.change_sites[bit_index] = 0


def _get_initial_value() -> Value:
    saturating = emit_context.get_core_state().control.saturating_launch != 0
    return ir.select(saturating, control_register.RESET_VALUE, ir.const(ir.u64, control_register.LAUNCH_VALUE))


def begin_block() -> None:
    write_value(_get_initial_value())


def end_block() -> None:
    """Report the bits that a compiled kernel leaves changed. A `Core` has no next kernel."""
    if emit_context.is_checking_enabled():
        changed_bits, state = read_value() ^ _get_initial_value(), emit_context.get_core_state()
        for bit_index in ir.for_each_set_bit(ir.select(state.request.python_site == 0, changed_bits, 0)):
            with ir.if_then((site := state.control.change_sites[bit_index]) != 0):
                report_once(
                    leaked_state.report_control_bit, bit_index, read_value(), site, related_site=site + bit_index
                )


def is_arithmetic_saturating(element: Element) -> Flag:
    """Return whether arithmetic on `element` saturates."""
    if element in (element_types.half, element_types.complex32):
        return is_bit_set(control_register.GLOBAL_SATURATION) & ~is_bit_set(control_register.FLOATS_OVERFLOW)
    return is_bit_set(control_register.INTEGERS_SATURATE) if element.kind in ("signed", "unsigned") else False


def is_cast_saturating(source: Element, target: Element, own_mode: bool = False) -> Flag:
    """Return whether a cast from `source` to `target` saturates. `own_mode` is the instruction's saturation mode."""
    if target.kind == "float":
        if source.kind != "float":
            return True
        if (
            target.size >= 4
            or source.size == 1
            or (target is element_types.bfloat16_t and source is element_types.half)
        ):
            return False  # no value overflows, and inf and NaN are preserved
    elif source.kind != "float" and get_value_bits(target) > get_value_bits(source):
        return True
    overflows = is_bit_set(control_register.FLOATS_OVERFLOW if target.kind == "float" else control_register.CASTS_WRAP)
    return ir.select(is_bit_set(control_register.GLOBAL_SATURATION), ~overflows, own_mode)


def convert_with_saturation(
    value: Value, source: Element, target: Element, rounding: Rounding, own_mode: bool = False
) -> Value:
    """Convert `value` with the saturation that CTRL and the instruction's `own_mode` select."""
    keep_nan = target in (element_types.fp8_e4m3fn_t, element_types.fp8_e5m2_t) and is_bit_set(
        control_register.FP8_KEEPS_NAN
    )
    return convert(value, source, target, rounding, is_cast_saturating(source, target, own_mode), keep_nan=keep_nan)

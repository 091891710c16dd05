"""The control register, CTRL."""

from typing import Annotated

from ascsim.state.layout.fields import U8, U64, Array, Struct

FLOATS_OVERFLOW = 48  # bit index: half results and casts to narrow floats keep inf and NaN
FP8_KEEPS_NAN = 50
INTEGERS_SATURATE = 53
COUNTER_MASK = 56
CASTS_WRAP = 59
GLOBAL_SATURATION = 60  # bits 48 and 59 override the saturation mode of a cast

RESET_VALUE = 1 << GLOBAL_SATURATION
LAUNCH_VALUE = RESET_VALUE | (1 << FLOATS_OVERFLOW)


class ControlState[V = int](Struct[V]):
    xor_with_launch_value: U64  # stored this way so that zeroed state holds the launch value
    change_sites: Annotated[Array[U64], 64]  # for each bit, the call that last changed it; 0 after a reset of that bit
    saturating_launch: U8  # each block starts with RESET_VALUE instead of LAUNCH_VALUE

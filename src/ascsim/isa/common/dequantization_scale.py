"""The state that SetDeqScale sets. The top bits of a word identify the overload that wrote it."""

from ascsim import ir
from ascsim.state import emit_context

KIND_SHIFT = 60
HALF_SCALE, SCALE_WITH_OFFSET, SCALE_TABLE = 1, 2, 3


def store_half_scale(scale: ir.Value) -> None:
    emit_context.get_core_state().vector.deq_half_scale = scale.cast(ir.u64) | (HALF_SCALE << KIND_SHIFT)

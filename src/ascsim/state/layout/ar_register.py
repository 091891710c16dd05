"""The AR register, which holds the output offset of Squeeze for the following unaligned store."""

from ascsim.state.layout.fields import U64, Struct


class ArRegister[V = int](Struct[V]):
    total: U64  # AR: bytes selected since it was cleared, including the last Squeeze
    last: U64  # bytes selected by the last Squeeze
    pending_squeeze_count: U64  # Squeeze calls since the last store; a store requires exactly 1
    site: U64  # the first of those calls, or else the last store
    origin: U64  # origin of an undefined mask that contributed to AR, or 0

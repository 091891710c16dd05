"""The definedness shadow memory of global memory, which all cores share."""

from ascsim.state.layout.fields import U64, Struct


class ShadowRegion[V = int](Struct[V]):
    """An allocation that may have undefined bytes. Global memory outside all regions is defined."""

    begin: U64
    end: U64
    defined_bits: U64  # the address of a bit per byte
    # The address of a u64 per 32 bytes: the origin of the undefined bytes last copied there. 0 if not a workspace.
    origins: U64

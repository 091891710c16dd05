"""The registers of unaligned loads and stores, and the table of those with pending bytes."""

from typing import Annotated

from ascsim.state.layout.fields import I32, U8, U32, U64, Array, Struct
from ascsim.state.layout.registers import BLOCK

MAX_PENDING_STORES = 32  # the hardware has 4 registers, but one declared in a loop may be left unflushed many times


class UnalignedRegister[V = int](Struct[V]):
    """An unaligned register. It is stored in the user's variable and is zero-initialized."""

    block: Annotated[Array[U8], BLOCK]
    address: U64  # for a load, the address of the buffered block; for a store, that of the first pending byte
    pending: U64  # count of pending bytes
    loading: U32
    undefined: U32  # a bit for each byte of the block
    ordered_store_epoch: I32  # for a load, the latest store that was ordered before the block was buffered
    origin: U64
    loads: U64
    register_id: U64  # id of the source register of the pending bytes
    site: U64  # call site of the last modification
    pending_store_bit: U64  # its bit in the allocation mask of `PendingStores`, or 0


class PendingStores[V = int](Struct[V]):
    """The unflushed unaligned stores. The core tracks them because their variables are destroyed before the VF ends."""

    taken: U64
    sites: Annotated[Array[U64], MAX_PENDING_STORES]
    pointers: Annotated[Array[U64], MAX_PENDING_STORES]
    sizes: Annotated[Array[U64], MAX_PENDING_STORES]

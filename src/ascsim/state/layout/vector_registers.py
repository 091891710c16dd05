"""The special registers of the tensor-level vector API. All fields are zero at the start of a block."""

from typing import Annotated

from ascsim.state.layout.fields import U16, U32, U64, Array, Struct
from ascsim.state.layout.registers import MaskSlot

ADDRESS_REGISTERS, ADDRESSES_PER_REGISTER = 8, 8


class VectorState[V = int](Struct[V]):
    masked_off: Annotated[Array[U64], 2]  # complement of the mask from SetVectorMask
    compared: MaskSlot[V]  # CmpMask
    deq_scale: U64
    deq_half_scale: U64  # SetDeqScale(half) sets a separate register
    last_sums: Annotated[Array[U32], 2]  # results of ReduceSum with a count, for float and half
    last_sums_defined: Annotated[Array[U32], 2]
    merged: Annotated[Array[U16], 4]  # elements that the last MrgSort consumed from each list
    addresses: Annotated[Array[U64], ADDRESS_REGISTERS * ADDRESSES_PER_REGISTER]  # VA0 to VA7

"""Vector and mask registers with their shadow state. They are stored in the user's variables."""

from typing import Annotated

from ascsim.state.layout.fields import U8, U64, Array, Struct
from ascsim.target.memory_spaces import BLOCK_BYTES, VECTOR_BYTES

VL = VECTOR_BYTES
BLOCK = BLOCK_BYTES
UNINITIALIZED_BYTE = 0xCD  # non-zero, so that code which relies on zero initialization gives visibly wrong results


class RegisterSlot[V = int](Struct[V]):
    data: Annotated[Array[U8], VL]
    undefined: Annotated[Array[U64], 4]
    origin: U64
    loads: U64
    padding: Annotated[Array[U64], 2]


class MaskSlot[V = int](Struct[V]):
    data: Annotated[Array[U64], 4]
    undefined: Annotated[Array[U64], 4]
    origin: U64
    loads: U64
    padding: Annotated[Array[U64], 2]

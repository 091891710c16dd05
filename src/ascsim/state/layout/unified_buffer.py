"""UB, its buffer table, and the bit layout of a tagged UB pointer."""

from typing import Annotated

from ascsim.state.layout.fields import U32, U64, Array, Struct
from ascsim.state.layout.registers import BLOCK
from ascsim.target.memory_spaces import LOCAL_MEMORIES, MemorySpace

UB_BYTES = LOCAL_MEMORIES[MemorySpace.UB].size
USABLE_BYTES = LOCAL_MEMORIES[MemorySpace.UB].usable_size
UB_BLOCK_COUNT = UB_BYTES // BLOCK
MARGIN = 4096  # bytes mapped on both sides of UB, so that a masked access near an end can move a whole register

# The fields of a tagged pointer. Decode them only with state/tagged_pointer.py.
SLOT_SHIFT, SLOT_COUNT = 32, 256
TAG_SHIFT, TAG_COUNT = 40, 64
UNTAGGED, FIRST_TAG = 1, 2  # tag 0, which a plain integer has, is equivalent to UNTAGGED
MAX_ARRAYS = 256
MAX_SPILLED_BUFFERS = 1024
EMPTY_SIZE = 0xFFFFFFFF  # the `size` of a buffer of no bytes: -1, so that its end rounds up to its begin
UNASSIGNED_ADDRESS = 1 << 29  # of a default-constructed LocalTensor


class UbState[V = int](Struct[V]):
    host: U64  # host address of UB address 0
    slot_bits: U64
    reserved_tensor_site: U64  # the latest declaration of a LocalTensor that extends into the reserved part
    usable: U32
    prepared: U32  # Python wrote data that the next begin_block must preserve
    has_origins: U32
    is_past_data: U32  # the latest UpdateMask had a remaining count of 0


class BufferTable[V = int](Struct[V]):
    """The buffers in UB, indexed by tag. The two untagged entries span the part of UB that needs a reset."""

    begin: Annotated[Array[U32], TAG_COUNT]
    end: Annotated[Array[U32], TAG_COUNT]  # rounded up to a whole block
    size: Annotated[Array[U32], TAG_COUNT]  # as declared; 0 for a free tag
    exposed: Annotated[Array[U32], TAG_COUNT]  # 1 + the address last converted to an integer
    site: Annotated[Array[U64], TAG_COUNT]
    invalidated_site: Annotated[Array[U64], TAG_COUNT]  # the site that last made all of the buffer undefined
    freed_site: Annotated[Array[U64], TAG_COUNT]  # site of the FreeTensor that freed it; `end` is 0 while it is freed
    retired: U64  # a bit for each tag whose pool has been reset
    unrecovered: U64  # a bit for each tag whose `exposed` address was not converted back to a pointer
    shared: U64  # a bit for each tag that has spilled buffers; see sanitizer/bounds/shared_tags.py
    last_exposed: U32
    spilled_count: U32


class SpilledBuffer[V = int](Struct[V]):
    """A buffer whose tag's entry in `BufferTable` currently describes another buffer."""

    tag: U64
    begin: U32
    end: U32
    size: U32
    exposed: U32
    site: U64
    invalidated_site: U64
    freed_site: U64


# The fields that describe one buffer. `BufferTable` has an array for each.
BUFFER_FIELDS = [name for name, _ in SpilledBuffer._fields_ if name != "tag"]


class UbArrays[V = int](Struct[V]):
    """The `__ubuf__` arrays of the kernel."""

    count: U32
    bottom: U32  # bytes allocated upward from address 0
    top: U32  # bytes allocated downward from the end of usable UB
    sealed: U32  # an allocator starts at `bottom`, so further arrays are allocated at the top
    dynamic_size: U32  # the second launch parameter; 0 for the rest of UB
    ids: Annotated[Array[U64], MAX_ARRAYS]
    pointers: Annotated[Array[U64], MAX_ARRAYS]

"""The structs and constants that the kernel headers (frontend/include) share with routines and with Python."""

import enum
from typing import Annotated

from ascsim.state.layout import core_state, cxx_declarations, global_memory, simt, unified_buffer
from ascsim.state.layout.cxx_declarations import Bool, Char, ClosureProcedure, ConstAddress, CString, Procedure
from ascsim.state.layout.fields import I32, U8, U32, U64, Array, Struct
from ascsim.state.layout.registers import MaskSlot, RegisterSlot
from ascsim.target.dav3510 import WARP_SIZE

MAX_SHAPE_DIMS = 8


class ShapeInfo[V = int](Struct[V]):
    """The layout of `AscendC::ShapeInfo`, which tensor.h asserts."""

    dims: U8
    original_dims: U8
    shape: Annotated[Array[U32], MAX_SHAPE_DIMS]
    original_shape: Annotated[Array[U32], MAX_SHAPE_DIMS]


class TensorSpan[V = int](Struct[V]):
    """The leading members of a `LocalTensor` or `GlobalTensor`, which tensor.h asserts."""

    address: U64
    size: U64  # in bytes
    shape_info: ShapeInfo[V]


class ParameterInfo(Struct):
    """A parameter of an entry point. For a pointer, all fields but `is_pointer` describe the pointee."""

    name: CString  # the __PRETTY_FUNCTION__ of a template with the type as its argument `T`
    element: I32  # the code of the element type, or -1
    size: U32
    kind: Char  # see TypeTraits in launch.h
    is_pointer: Bool
    is_const: Bool


class Entry(Struct):
    """A node of the list of kernels and VFs, which starts at the symbol `ascsim_entries`."""

    name: CString
    role: Char  # 'k' for a kernel, 'v' for a VF, '?' if unknown
    next: ConstAddress
    begin: Procedure
    body: ClosureProcedure  # null if the name has no single signature
    end: Procedure
    parameters: ConstAddress  # an array of `ParameterInfo`
    parameter_count: U64


class TilingBranch[V = int](Struct[V]):
    """A node of the list of tiling keys that the code has a branch for."""

    key: U64
    next: ConstAddress


class PrintKind(enum.IntEnum):
    SIGNED, UNSIGNED, FLOAT, TEXT = range(4)


class PrintArgument(Struct):
    """An argument of a device `printf`."""

    kind: U32  # a `PrintKind`
    size: U32  # of the argument's type, in bytes
    word: U64  # an integer, the bits of a double, or the address of a string


def generate_header() -> str:
    structs = RegisterSlot, MaskSlot, ShapeInfo, TensorSpan, ParameterInfo, Entry, TilingBranch, PrintArgument
    simt_structs = simt.ThreadLaunch, simt.AccessWindow, simt.SimtState
    constants = {
        "kSimtStateOffset": core_state.get_field_offset("simt"),
        "kWarpSize": WARP_SIZE,
        "kTagShift": unified_buffer.TAG_SHIFT,
        "kTagCount": unified_buffer.TAG_COUNT,
        "kSlotShift": unified_buffer.SLOT_SHIFT,
        "kGmTagShift": global_memory.GM_TAG_SHIFT,
        "kGmMarkerShift": global_memory.GM_MARKER_SHIFT,
        "kGmMarker": global_memory.GM_MARKER,
        "kUntagged": unified_buffer.UNTAGGED,
        "kUnassignedAddress": unified_buffer.UNASSIGNED_ADDRESS,
    }
    return cxx_declarations.generate_header((*structs, *simt_structs), [PrintKind, simt.BuiltIn], constants)

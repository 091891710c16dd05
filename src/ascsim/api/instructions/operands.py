"""Registers and pointers for instructions called from Python.

Each element type has its own subclass, so that the argument types alone select a routine.
"""

import ctypes
import functools
import operator
from collections import deque
from typing import Any, ClassVar, Self, overload

import numpy as np
import numpy.typing as npt

from ascsim.api import scalar_encoding
from ascsim.api.instructions import table_repr
from ascsim.formats.element_types import Element, resolve_element_type
from ascsim.isa.common.mode_enums import RegTrait
from ascsim.state import tagged_pointer
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.layout.kernel_abi import TensorSpan
from ascsim.state.layout.registers import BLOCK, UNINITIALIZED_BYTE, VL, MaskSlot, RegisterSlot
from ascsim.state.layout.shadow_memory import HISTORY_LENGTH

_UINT64_MASK = (1 << 64) - 1
_SINGLE_REGISTER, _REGISTER_PAIR = RegTrait(1), RegTrait(2)


@functools.cache
def _get_subclass(base: type, **attributes: Any) -> Any:
    return type(base.__name__, (base,), {"__slots__": (), "__module__": base.__module__, **attributes})


@functools.cache
def _get_uninitialized_bytes(slots_type: Any) -> bytes:
    slots = slots_type()
    for slot in slots:
        ctypes.memset(slot.data, UNINITIALIZED_BYTE, ctypes.sizeof(slot.data))
        ctypes.memset(slot.undefined, 0xFF, ctypes.sizeof(slot.undefined))
    return bytes(slots)


# Instructions create masks, so these skip the alignment that makes register accesses faster.
_copy_mask_slots, _UNINITIALIZED_MASK = (MaskSlot * 1).from_buffer_copy, _get_uninitialized_bytes(MaskSlot * 1)


def _allocate_slots(slots_type: Any) -> Any:
    """Allocate uninitialized register slots, aligned to 64 bytes."""
    contents = _get_uninitialized_bytes(slots_type)
    storage = bytearray(len(contents) + 64)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(storage)) % 64
    storage[start : start + len(contents)] = contents
    return slots_type.from_buffer(storage, start)


def _write_slot(slot: Any, data: npt.NDArray[Any]) -> None:
    ctypes.memmove(slot.data, data.tobytes(), data.nbytes)
    ctypes.memset(slot.undefined, 0, ctypes.sizeof(slot.undefined))


def _unpack_bits(bits: Any) -> npt.NDArray[np.bool_]:
    return np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little").view(bool)


class RegTensor(table_repr.TableRepr):
    """A vector register. `np.asarray` and indexing give copies of its lanes."""

    __slots__ = ("slots", "word")
    element: ClassVar[Element]
    count: ClassVar[int]
    # The race detector identifies a register by its address. Retaining recent slots prevents address reuse.
    _recent_slots: ClassVar[deque[Any]] = deque(maxlen=HISTORY_LENGTH)

    def __new__(cls, dtype: Any, reg_trait: Any = _SINGLE_REGISTER) -> RegTensor:
        if reg_trait not in (_SINGLE_REGISTER, _REGISTER_PAIR):
            raise TypeError(f"reg_trait must be reg.RegTraitNumOne or reg.RegTraitNumTwo, got {reg_trait!r}")
        register: RegTensor = object.__new__(
            _get_subclass(RegTensor, element=resolve_element_type(dtype), count=reg_trait[0])
        )
        return register

    def __init__(self, dtype: Any, reg_trait: Any = _SINGLE_REGISTER) -> None:
        self.slots = _allocate_slots(RegisterSlot * self.count)
        self.word = ctypes.addressof(self.slots)
        self._recent_slots.append(self.slots)

    @classmethod
    def of(cls, values: npt.ArrayLike, dtype: Any = None, reg_trait: Any = _SINGLE_REGISTER) -> RegTensor:
        """Create a register from one value per lane, or from a scalar for all lanes, without accessing UB."""
        register = RegTensor(np.asarray(values).dtype if dtype is None else dtype, reg_trait)
        lanes = scalar_encoding.convert_lanes(register.element, values)
        if lanes.ndim and lanes.size != len(register):
            raise ValueError(f"values must have {len(register)} lanes for {register.element}, got {lanes.size}")
        words = np.resize(lanes, len(register)).view(f"u{lanes.itemsize // register.count}")
        for slot, part in zip(register.slots, words.reshape(-1, register.count).T, strict=True):
            _write_slot(slot, part)
        return register

    def view(self, dtype: Any) -> RegTensor:
        """Reinterpret the register, like a cast to `RegTensor<U>&`. A pair stays a pair for an equal element size."""
        other = RegTensor(dtype, RegTrait(self.count if resolve_element_type(dtype).size == self.element.size else 1))
        other.slots, other.word = self.slots, self.word
        return other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        parts = [np.frombuffer(slot.data, f"u{self.element.size // self.count}") for slot in self.slots[: self.count]]
        return np.asarray(np.stack(parts, axis=1).ravel().view(self.element.dtype), dtype)

    def __len__(self) -> int:
        return self.count * VL // self.element.size

    def __getitem__(self, lanes: Any) -> Any:
        return np.asarray(self)[lanes]

    def __reduce__(self) -> Any:
        raise TypeError("a register cannot be copied as an object; use reg.Move, or RegTensor.of(register)")

    @property
    def undefined(self) -> npt.NDArray[np.bool_]:
        """One flag per lane: whether any of its bytes is undefined."""
        flags = np.stack([_unpack_bits(slot.undefined) for slot in self.slots[: self.count]])
        return np.asarray(flags.reshape(self.count, -1, self.element.size // self.count).any(axis=(0, 2)))

    def to_table(self) -> table_repr.Table:
        title = f"RegTensor<{self.element}{', RegTraitNumTwo' * (self.count == 2)}>: {len(self)} lanes"
        return table_repr.build_lane_table(title, self.element, np.asarray(self), self.undefined)


class MaskReg(table_repr.TableRepr):
    """A mask register. `np.asarray` gives its 256 flags, one for each byte of a register."""

    __slots__ = ("slots", "word")

    def __init__(self) -> None:
        self.slots = slots = _copy_mask_slots(_UNINITIALIZED_MASK)
        self.word = ctypes.addressof(slots)

    @classmethod
    def of(cls, active: npt.ArrayLike) -> Self:
        """Create a mask from one boolean for each of 32, 64, 128 or 256 lanes."""
        lanes, flags, mask = np.asarray(active, bool), np.zeros(VL, bool), cls()
        if lanes.shape not in ((32,), (64,), (128,), (256,)):
            raise ValueError(f"active must have 32, 64, 128 or 256 lanes, got the shape {lanes.shape}")
        flags[:: VL // lanes.size] = lanes
        _write_slot(mask.slots[0], np.packbits(flags, bitorder="little"))
        return mask

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return np.asarray(_unpack_bits(self.slots[0].data), dtype)

    def __reduce__(self) -> Any:
        raise TypeError("a mask cannot be copied as an object; use reg.Move, or MaskReg.of(mask)")

    def lanes(self, dtype: Any) -> npt.NDArray[np.bool_]:
        """Return one flag per lane of `dtype`: whether the lane is active."""
        return np.asarray(self)[:: resolve_element_type(dtype).size]

    @property
    def undefined(self) -> npt.NDArray[np.bool_]:
        """One flag per mask bit: whether it is undefined."""
        return _unpack_bits(self.slots[0].undefined)

    def to_table(self) -> table_repr.Table:
        """Format the mask, which is untyped, for the widest lanes (up to 32 bits) that cover all its set bits."""
        flags, undefined = np.asarray(self), self.undefined
        active = flags & ~undefined
        size = next(size for size in (4, 2, 1) if active[::size].sum() == active.sum())
        cells = np.where(undefined, table_repr.UNDEFINED, np.where(flags, "1", "."))[::size].tolist()
        rows = [(str(start), cells[start : start + BLOCK]) for start in range(0, len(cells), BLOCK)]
        title = f"MaskReg: {active.sum()} of {len(cells)} {8 * size}-bit lanes active"
        return table_repr.Table(
            title + table_repr.format_undefined_count(int(undefined[::size].sum())), rows * (not undefined.all())
        )


class Pointer:
    """A mutable pointer, like `T*&`: post-update instructions advance it. It is also accepted as a tensor."""

    __slots__ = ("origin", "span", "word")
    element: ClassVar[Element]
    is_global: ClassVar[bool]

    def __init__(self, value: int, size: int, origin: AllocationTable | None = None) -> None:
        self.origin = origin  # the array in global memory that the pointer is derived from, if known
        self.span = TensorSpan(value & _UINT64_MASK, max(size, 0))
        self.word = ctypes.addressof(self.span)

    @staticmethod
    def create(
        value: int, size: int, dtype: Any, *, is_global: bool = False, origin: AllocationTable | None = None
    ) -> Pointer:
        pointer: Pointer = _get_subclass(Pointer, element=resolve_element_type(dtype), is_global=is_global)(
            value, size, origin
        )
        return pointer

    @property
    def address(self) -> int:
        """The byte address; for UB, the hardware address without the provenance tag."""
        return int(self.span.address if self.is_global else tagged_pointer.get_address_bits(self.span.address))

    def view(self, dtype: Any) -> Pointer:
        """Return a new pointer to the same address with the element type `dtype`."""
        return Pointer.create(self.span.address, self.span.size, dtype, is_global=self.is_global, origin=self.origin)

    def __add__(self, elements: int) -> Self:
        size = operator.index(elements) * self.element.size
        return type(self)(self.span.address + size, self.span.size - size, self.origin)

    __radd__ = __add__

    @overload
    def __sub__(self, other: int) -> Self: ...
    @overload
    def __sub__(self, other: Self) -> int: ...
    def __sub__(self, other: int | Self) -> Self | int:
        if not isinstance(other, Pointer):
            return self + -operator.index(other)
        if type(other) is not type(self):
            raise TypeError(f"cannot subtract pointers of different types: {self} and {other}")
        return (self.address - other.address) // self.element.size

    def __copy__(self) -> Self:
        return self + 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pointer) and (self.is_global, self.address) == (other.is_global, other.address)

    def __repr__(self) -> str:
        space, address = ("__gm__", hex(self.address)) if self.is_global else ("__ubuf__", str(self.address))
        return f"({space} {self.element}*){address}"


class Ref:
    """A scalar variable that an instruction may change, such as the count of `UpdateMask`."""

    __slots__ = ("value",)

    def __init__(self, value: Any = 0) -> None:
        self.value = value

    def __repr__(self) -> str:
        return f"Ref({self.value})"

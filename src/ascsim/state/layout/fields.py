"""Struct declarations that are statically typed both as ctypes objects and as IR views.

    class Ring[V = int](Struct[V]):
        count: U32
        items: Annotated[Array[U64], CAPACITY]
        newest: Item[V]

`Ring` is a `ctypes.Structure`, and its scalar fields are ints. `Ring[ir.Value].view_at(address)` is the same layout in
generated code: reading a field emits a load that gives an `ir.Value`, and assigning one emits a store.

At run time the fields are plain ctypes fields. The descriptor methods below exist only for the type checker.
"""

import ctypes
from collections.abc import Buffer, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeAliasType, TypeVar, cast, overload

lazy from ascsim import ir  # a program that runs cached code never imports the code generator

if TYPE_CHECKING:
    from _ctypes import _CData

    class _StructureType(type):
        def __mul__(cls, length: int) -> Any: ...

    # Unlike `ctypes.Structure`, this base class does not accept every attribute name.
    class _Structure(_CData, metaclass=_StructureType):
        _fields_: ClassVar[list[tuple[str, Any]]]

        def __init__(self, *values: object, **named_values: object) -> None: ...
        @classmethod
        def from_address(cls, address: int) -> Self: ...
        @classmethod
        def from_buffer(cls, buffer: Buffer, offset: int = 0) -> Self: ...
        @classmethod
        def from_buffer_copy(cls, buffer: Buffer, offset: int = 0) -> Self: ...
        @overload
        def __get__(self, instance: None, owner: object) -> FieldInfo: ...
        @overload
        def __get__(self, instance: object, owner: object) -> Self: ...
        def __get__(self, instance: object, owner: object) -> object: ...

    class FieldInfo:
        """A field accessed through its class. Both attributes are in bytes."""

        offset: int
        size: int

    class HostArray[Item](_CData):
        """An array field of a ctypes object."""

        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[Item]: ...
        @overload
        def __getitem__(self, index: int) -> Item: ...
        @overload
        def __getitem__(self, index: slice) -> list[Item]: ...
        def __getitem__(self, index: int | slice) -> object: ...
        def __setitem__(self, index: int, item: Item) -> None: ...

else:

    class _StructureType(type(ctypes.Structure)):
        def __init__(cls, *arguments):
            super().__init__(*arguments)
            if cls.__annotations__:
                cls._fields_ = [(name, get_ctype(annotation)) for name, annotation in cls.__annotations__.items()]

    # NumPy recognizes a ctypes class by the end of its MRO, so `Generic` must precede `ctypes.Structure`.
    class _Structure(Generic[TypeVar("V")], ctypes.Structure, metaclass=_StructureType):  # noqa: UP046
        pass


class Struct[V = int](_Structure):
    """Base class of a struct whose fields are its annotations, in order. `V` is `int` or `ir.Value`."""

    if TYPE_CHECKING:
        _address: V  # lets `ir.address_of` accept a view and reject a ctypes object

    @classmethod
    def view_at(cls, address: V) -> Self:
        """Return the IR view of the struct at the run-time `address`."""
        return cast("Self", ir.StructView(cls, cast("ir.Value", address)))


class Scalar:
    """Base class of the scalar field types."""

    ctype: ClassVar[Any]

    if TYPE_CHECKING:

        @overload
        def __get__(self, instance: None, owner: object) -> FieldInfo: ...
        @overload
        def __get__[V](self, instance: Struct[V], owner: object) -> V: ...
        def __get__(self, instance: object, owner: object) -> object: ...
        def __set__[V](self, instance: Struct[V], value: V | int) -> None: ...


class U8(Scalar):
    ctype = ctypes.c_uint8


class U16(Scalar):
    ctype = ctypes.c_uint16


class U32(Scalar):
    ctype = ctypes.c_uint32


class U64(Scalar):
    ctype = ctypes.c_uint64


class I32(Scalar):
    ctype = ctypes.c_int32


class I64(Scalar):
    ctype = ctypes.c_int64


_Item_co = TypeVar("_Item_co", covariant=True)


class Array(Generic[_Item_co]):  # noqa: UP046 (inferred variance would be invariant, and no overload would match)
    """An array field. Its lengths follow in `Annotated`, outermost first: `Annotated[Array[Array[U8]], 2, 32]`."""

    if TYPE_CHECKING:
        type _Host = Struct[int]
        type _View = Struct[ir.Value]

        @overload
        def __get__(self, instance: None, owner: object) -> FieldInfo: ...
        @overload
        def __get__(self: Array[Scalar], instance: _Host, owner: object) -> HostArray[int]: ...
        @overload
        def __get__(self: Array[Scalar], instance: _View, owner: object) -> ir.ArrayView: ...
        @overload
        def __get__(self: Array[Array[Scalar]], instance: _Host, owner: object) -> HostArray[HostArray[int]]: ...
        @overload
        def __get__(self: Array[Array[Scalar]], instance: _View, owner: object) -> ir.ArrayView[ir.ArrayView]: ...
        @overload
        def __get__[S: _Host](self: Array[Array[S]], instance: _Host, owner: object) -> HostArray[HostArray[S]]: ...
        @overload
        def __get__[S: _View](
            self: Array[Array[S]], instance: _View, owner: object
        ) -> ir.ArrayView[ir.ArrayView[S]]: ...
        @overload
        def __get__[S: _Host](self: Array[S], instance: _Host, owner: object) -> HostArray[S]: ...
        @overload
        def __get__[S: _View](self: Array[S], instance: _View, owner: object) -> ir.ArrayView[S]: ...
        def __get__(self, instance: object, owner: object) -> object: ...


def get_ctype(annotation: Any, lengths: tuple[int, ...] = ()) -> Any:
    """Return the ctypes type of a field `annotation`. `lengths` are the array lengths of an enclosing `Annotated`."""
    if isinstance(annotation, TypeAliasType):
        return get_ctype(annotation.__value__, lengths)
    if hasattr(annotation, "__metadata__"):
        return get_ctype(annotation.__origin__, lengths + annotation.__metadata__)
    origin = getattr(annotation, "__origin__", annotation)
    if origin is Array:
        return get_ctype(annotation.__args__[0], lengths[1:]) * lengths[0]
    return origin.ctype if issubclass(origin, Scalar) else origin

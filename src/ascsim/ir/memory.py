"""Host memory access. An address is a u64, and no alignment is required."""

import ctypes
from typing import Any, Protocol, cast

from ascsim.ir.calls import call
from ascsim.ir.function_builder import get_current_builder
from ascsim.ir.types import Type, boolean, f32, f64, signed, u8, u64, unsigned
from ascsim.ir.values import Indices, Operand, Value, coerce, const, emit


def _convert_to_pointer(address: Value) -> str:
    return f"ptr {get_current_builder().assign(f'inttoptr {coerce(u64, address)} to ptr')}"


def load(type: Type, address: Value, *, volatile: bool = False) -> Value:
    return emit(type, f"load {'volatile ' * volatile}{type}, {_convert_to_pointer(address)}, align 1")


def store(address: Value, value: Value) -> None:
    get_current_builder().emit(f"store {value}, {_convert_to_pointer(address)}, align 1")


def atomic_rmw(operation: str, address: Value, value: Value) -> Value:
    """Emit LLVM's `atomicrmw` and return the previous value."""
    return emit(value.type, f"atomicrmw {operation} {_convert_to_pointer(address)}, {value} seq_cst")


def atomic_load(type: Type, address: Value) -> Value:
    return emit(type, f"load atomic {type}, {_convert_to_pointer(address)} seq_cst, align {type.size}")


def compare_exchange(address: Value, expected: Value, value: Value) -> Value:
    """Emit LLVM's `cmpxchg` and return the previous value."""
    pair = get_current_builder().assign(f"cmpxchg {_convert_to_pointer(address)}, {expected}, {value} seq_cst seq_cst")
    return emit(value.type, f"extractvalue {{{value.type}, i1}} {pair}, 0")


def fence() -> None:
    get_current_builder().emit("fence seq_cst")


def load_thread_local(name: str) -> Value:
    """Load the 64-bit `__thread` variable `name` of another library."""
    get_current_builder().declarations[name] = f"@{name} = external thread_local(initialexec) global i64"
    return emit(u64, f"load i64, ptr @{name}")


def copy(destination: Value, source: Value, size: Operand) -> None:
    """Copy `size` bytes. The ranges may overlap."""
    call(
        "llvm.memmove.p0.p0.i64",
        None,
        _convert_to_pointer(destination),
        _convert_to_pointer(source),
        coerce(u64, size),
        const(boolean, 0),
    )


def fill(destination: Value, byte: Operand, size: Operand) -> None:
    call(
        "llvm.memset.p0.i64",
        None,
        _convert_to_pointer(destination),
        coerce(u8, byte),
        coerce(u64, size),
        const(boolean, 0),
    )


def prefetch(address: Value) -> None:
    """Emit a prefetch hint. `address` may be invalid."""
    read, locality, data = (const(signed(32), number) for number in (0, 3, 1))
    call("llvm.prefetch.p0", None, _convert_to_pointer(address), read, locality, data)


def allocate_stack_bytes(size: int) -> Value:
    """Allocate `size` bytes in the stack frame and return their address."""
    return emit(u64, f"ptrtoint ptr {get_current_builder().allocate_stack_slot(f'[{size} x i8]')} to i64")


def define_constant_array(lane: Type, numbers: Indices) -> Value:
    """Define a constant array and return its address."""
    vector, name = const(lane, numbers), get_current_builder().make_unique_name("@table")
    array = f"[{vector.type.lanes} x {lane}] [{vector.name[1:-1]}]"
    get_current_builder().declarations[name] = f"{name} = private unnamed_addr constant {array}"
    return Value(u64, f"ptrtoint (ptr {name} to i64)")


def define_string_constant(string: str) -> Value:
    """Define a NUL-terminated string and return its address."""
    return define_constant_array(u8, string.encode() + b"\0")


def get_scalar_type(ctype: Any) -> Type:
    """Return the IR type of a ctypes scalar. Pointers are u64."""
    code = getattr(ctype, "_type_", "P")
    if code in ("f", "d"):
        return f32 if code == "f" else f64
    return (signed if code in ("b", "h", "i", "l", "q") else unsigned)(8 * ctypes.sizeof(ctype))


def _load_member(ctype: Any, address: Value) -> Any:
    if issubclass(ctype, ctypes.Array):
        return ArrayView(ctype, address)
    return StructView(ctype, address) if issubclass(ctype, ctypes.Structure) else load(get_scalar_type(ctype), address)


def _store_member(ctype: Any, address: Value, value: Operand) -> None:
    type = get_scalar_type(ctype)
    widened = value.cast(type) if isinstance(value, Value) and value.type == boolean else value
    store(address, coerce(type, widened))


class StructView:
    """A ctypes Structure at a run-time address: reading a field loads it, and assigning stores it."""

    _ctype: Any
    _address: Value

    def __init__(self, ctype: Any, address: Value) -> None:
        vars(self).update(_ctype=ctype, _address=address)

    def _field(self, name: str) -> tuple[Any, Value]:
        offset = getattr(self._ctype, name).offset
        return next(field[1] for field in self._ctype._fields_ if field[0] == name), self._address + offset

    def __getattr__(self, name: str) -> Any:
        return _load_member(*self._field(name))

    def __setattr__(self, name: str, value: Operand) -> None:
        _store_member(*self._field(name), value)


class ArrayView[Item = Value]:
    """A ctypes array at a run-time address. Indices are not checked."""

    def __init__(self, ctype: Any, address: Value) -> None:
        self._item = ctype._type_
        self._address = address
        self.length: int = ctype._length_

    def address(self, index: Value | int = 0) -> Value:
        return self._address + (index.cast(u64) if isinstance(index, Value) else index) * ctypes.sizeof(self._item)

    def __getitem__(self, index: Value | int) -> Item:
        return cast("Item", _load_member(self._item, self.address(index)))

    def __setitem__(self, index: Value | int, value: Operand) -> None:
        """Store an item, or as many consecutive items as a vector `value` covers."""
        if isinstance(value, Value) and value.type.lanes:
            store(self.address(index), value)
        else:
            _store_member(self._item, self.address(index), value)

    def vector(self, first: Value | int = 0, lanes: int | None = None) -> Value:
        """Load `lanes` consecutive items, by default all, from index `first` as one vector."""
        return load(get_scalar_type(self._item)[lanes or self.length], self.address(first))


def allocate_stack_array(ctype: Any) -> ArrayView:
    """Allocate an array in the stack frame."""
    return ArrayView(ctype, allocate_stack_bytes(ctypes.sizeof(ctype)))


class AnyStructView(Protocol):
    """A `StructView`, possibly under a static type that declares its fields."""

    @property
    def _address(self) -> Value: ...


def address_of(view: AnyStructView, field: str | None = None) -> Value:
    return cast("StructView", view)._field(field)[1] if field else view._address

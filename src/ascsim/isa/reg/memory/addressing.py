"""Addressing modes of loads and stores: plain, immediate offset, address register and post-update."""

import contextlib
from collections.abc import Iterator, Sequence
from ctypes import Structure, c_int32
from enum import IntEnum
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.reg.memory.element_widths import ANY_WIDTH
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Alias, Opaque, Record, enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context

MAX_LOOP_DEPTH = 4


@enumeration("Reg::PostLiteral")
class PostLiteral(IntEnum):
    POST_MODE_NORMAL = 0
    POST_MODE_UPDATE = 1


UPDATE = PostLiteral.POST_MODE_UPDATE


class AddressRegister(Structure):
    """An AddrReg, in bytes. `step` is the innermost loop's stride, which an unaligned store uses as its length."""

    _fields_ = (("offset", c_int32), ("step", c_int32))


Opaque("Reg::AddrReg", AddressRegister)
for _name in ("addr_reg", "iter_reg", "vector_address"):
    Alias(_name, "AddrReg")

# The induction variables of the loops around a call, innermost first; -1 where there is no loop.
LoopIndices = Record("LoopIndices", ", ".join(f"int32_t index{n} = -1" for n in range(MAX_LOOP_DEPTH)))

Offset = ir.Value | ir.StructView | None


def add_offset(address: ir.Value, count: ir.Value, unit: int = 1) -> ir.Value:
    """Return `address` + `count` * `unit` bytes. `count` is truncated to a signed 32-bit value."""
    return address + (count.cast(ir.i32) * unit).cast(ir.u64)


def require_update(post_mode: PostLiteral | None) -> None:
    if post_mode is PostLiteral.POST_MODE_NORMAL:
        raise InvalidSpecializationError("this overload takes only POST_MODE_UPDATE, got POST_MODE_NORMAL")


@contextlib.contextmanager
def resolve_address(
    pointer: Pointer, offset: Offset, post_mode: PostLiteral | None, *, unit: int | None = None
) -> Iterator[ir.Value]:
    """Yield the effective address, then apply any post-update. `offset` is in `unit` bytes, by default elements."""
    if offset is None:
        yield pointer.address
    elif isinstance(offset, ir.StructView):
        yield add_offset(pointer.address, offset.offset)
    elif post_mode is UPDATE:
        yield pointer.address
        pointer.update_reference(add_offset(pointer.address, offset, unit or pointer.element.size))
    else:
        yield add_offset(pointer.address, offset, unit or pointer.element.size)


def make_c_overloads(name: str, parameters: str, *, legacy_names: Sequence[str] = (), **options: Any) -> list[Overload]:
    """Return the C API's three addressing overloads. `parameters` has `{ref}` after the pointer, and `{offset}`."""
    offsets = ("", ", int32_t offset", ", AddrReg offset")
    return [
        Overload(f"{name}({parameters.format(ref='', offset=offset)})", aliases=legacy_names, **options)
        for offset in offsets
    ]


def make_c_overloads_with_update(
    name: str, parameters: str, *, legacy_names: Sequence[str] = (), **options: Any
) -> list[Overload]:
    """Return the addressing overloads and the `_postupdate` overload. Legacy names end with their version."""
    aliases = [name.replace("_v", "_postupdate_v") if "_v" in name else f"{name}_postupdate" for name in legacy_names]
    text = f"{name}_postupdate({parameters.format(ref='&', offset=', int32_t offset')})"
    post_update = Overload(text, aliases=aliases, post_mode=UPDATE, **options)
    return [*make_c_overloads(name, parameters, legacy_names=legacy_names, **options), post_update]


def _set_address_register(register: ir.StructView, axes: Sequence[tuple[ir.Value, ir.Value]], size: int) -> None:
    """Set `register` from the index and stride of each loop, innermost first. `size` is the element size in bytes."""
    register.offset = sum(index.cast(ir.i32) * stride.cast(ir.i32) for index, stride in axes) * size
    register.step = axes[0][1].cast(ir.i32) * size


def _make_parameter_lists(parameter: str) -> list[str]:
    return [", ".join(parameter.format(n=n) for n in range(depth)) for depth in range(1, MAX_LOOP_DEPTH + 1)]


@instruction(
    (
        Overload(f"AddrReg Reg::CreateAddrReg<T>({axes})")
        for axes in _make_parameter_lists("uint16_t index{n}, uint32_t stride{n}")
    ),
    types=ANY_WIDTH,
    attributes=presets.REG_ADDRESS,
)
def create_address_register(result: ir.StructView, T: Element, **axes: ir.Value) -> None:
    """Create an offset of index0 * stride0 + index1 * stride1 + ... elements. The outermost loop comes first."""
    _set_address_register(
        result, [(axes[f"index{n}"], axes[f"stride{n}"]) for n in reversed(range(len(axes) // 2))], T.size
    )


@instruction(
    (
        Overload(
            f"AddrReg asc_update_addr_reg_b{8 * size}({strides}, LoopIndices loops)",
            aliases=[f"asc_create_iter_reg_b{8 * size}"],
            size=size,
        )
        for size in (1, 2, 4)
        for strides in _make_parameter_lists("uint32_t offset{n}")
    ),
    fidelity="A loop's index is the variable that its `for` declares.",
    attributes=presets.REG_ADDRESS,
)
def update_address_register(result: ir.StructView, loops: ir.StructView, size: int, **strides: ir.Value) -> None:
    """Create an offset that advances by each stride with its loop. In C++, `loops` is supplied automatically.

    The last stride belongs to the innermost loop, as in CreateAddrReg.
    """
    names = [f"offset{n}" for n in reversed(range(len(strides)))]
    axes = [(getattr(loops, f"index{n}"), strides[name]) for n, name in enumerate(names)]
    for name, (index, stride) in zip(names, axes, strict=True):
        emit_context.check_or_abort(
            (index != -1) | (stride == 0), f"{name} is {{}}, but has no `for` loop around it", stride
        )
    _set_address_register(result, axes, size)

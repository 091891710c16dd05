"""Loads and stores of a register as eight DataBlocks, a stride apart."""

from enum import IntEnum

from ascsim import ir
from ascsim.isa.reg.memory import mask_definedness
from ascsim.isa.reg.memory.addressing import UPDATE, PostLiteral, resolve_address
from ascsim.isa.reg.memory.element_widths import list_c_type_pairs, list_types, reject_register_pairs
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Mask, Pointer, Register
from ascsim.state.layout.registers import BLOCK


@enumeration("Reg::DataCopyMode")
class DataCopyMode(IntEnum):
    DATA_BLOCK_COPY = 0


def _make_strided_overloads(reg_name: str, c_name: str, operands: str, c_types: str) -> list[Overload]:
    """Return the C++ and C overloads. `operands` contains `{}` for the pointer type."""

    def make_cxx_overload(template: str, pointer: str, strides: str) -> Overload:
        text = f"{reg_name}<T, {template}>({operands.format(pointer)}, {strides}, mask mask)"
        return Overload(text, aliases=["Reg::DataCopy"], types=list_types(8, 16, 32))

    c_parameters = "uint16_t block_stride, uint16_t repeat_stride, mask mask"
    return [
        make_cxx_overload("DataCopyMode data_mode", "ub<T>", "uint32_t block_stride"),
        make_cxx_overload(
            "DataCopyMode data_mode, PostLiteral post_mode", "ub<T>&", "uint32_t block_stride, uint32_t repeat_stride"
        ),
        Overload(f"{c_name}({operands.format('ub<P>')}, {c_parameters})", types=c_types),
        Overload(f"{c_name}_postupdate({operands.format('ub<P>&')}, {c_parameters})", types=c_types, post_mode=UPDATE),
    ]


def _get_stride_bytes(block_stride: ir.Value) -> ir.Value:
    return block_stride.cast(ir.u16).cast(ir.u64) * BLOCK


def _truncate_repeat_stride(stride: ir.Value | None, post_mode: PostLiteral | None) -> ir.Value | None:
    """Keep the 16 bits that a post-update encodes. A negative value that was passed as uint32_t stays negative."""
    if stride is None or post_mode is not UPDATE:
        return stride
    return stride.cast(ir.i32) & 0xFFFF | stride.cast(ir.i32) >> 31 << 16


@instruction(
    _make_strided_overloads("Reg::LoadAlign", "asc_loadalign", "reg<T>& dst, {} src", list_c_type_pairs(8, 16, 32, 64)),
    attributes=presets.REG_STRIDED,
    order=3,
)
def load_blocks(
    dst: Register,
    src: Pointer,
    block_stride: ir.Value,
    mask: Mask,
    repeat_stride: ir.Value | None = None,
    post_mode: PostLiteral | None = None,
    data_mode: DataCopyMode = DataCopyMode.DATA_BLOCK_COPY,
) -> None:
    """Load block k from src + k * block_stride * 32 bytes. A block with no active element is not read, and is zero.

    `repeat_stride` blocks are added to the address: for this load, or with POST_MODE_UPDATE to `src` after it.
    Only the low 16 bits of `block_stride` are used, and with POST_MODE_UPDATE those of `repeat_stride`.
    """
    reject_register_pairs(data_mode.name, dst)
    active_blocks = (
        (mask.get_active_bytes(dst.lanes).bitcast(ir.u32) != 0).bitcast(ir.signed(1)).cast(ir.u32).bitcast(ir.u64)
    )
    with resolve_address(src, _truncate_repeat_stride(repeat_stride, post_mode), post_mode, unit=BLOCK) as address:
        dst.write(
            mask_definedness.propagate_mask(
                ub_access.read_blocks(address, _get_stride_bytes(block_stride), active_blocks, dst.address),
                mask,
                dst.lanes,
            )
        )


@instruction(
    _make_strided_overloads(
        "Reg::StoreAlign", "asc_storealign", "{} dst, reg<T> src", list_c_type_pairs(8, 16, 32, pointer_first=True)
    ),
    attributes=presets.REG_STRIDED,
    order=3,
)
def store_blocks(
    dst: Pointer,
    src: Register,
    block_stride: ir.Value,
    mask: Mask,
    repeat_stride: ir.Value | None = None,
    post_mode: PostLiteral | None = None,
    data_mode: DataCopyMode = DataCopyMode.DATA_BLOCK_COPY,
) -> None:
    """Store the active elements of block k at dst + k * block_stride * 32 bytes. An inactive block may be outside UB.

    `repeat_stride` blocks are added to the address: for this store, or with POST_MODE_UPDATE to `dst` after it.
    Only the low 16 bits of `block_stride` are used, and with POST_MODE_UPDATE those of `repeat_stride`.
    """
    reject_register_pairs(data_mode.name, src)
    value = mask_definedness.propagate_mask(src.read(), mask, src.lanes)
    with resolve_address(dst, _truncate_repeat_stride(repeat_stride, post_mode), post_mode, unit=BLOCK) as address:
        ub_access.write_blocks(
            address, _get_stride_bytes(block_stride), value, mask.get_active_bytes(src.lanes), src.address
        )

"""Select, which chooses each element from one of two sources by a bit mask."""

from dataclasses import replace
from enum import IntEnum
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import Element, uint8_t
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.isa.tensor.comparison import get_cmp_mask_register, make_type_pairs
from ascsim.isa.tensor.fill import copy_lanes
from ascsim.isa.tensor.iteration.active_lanes import Extent, load_mask_register
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop, get_lane_count
from ascsim.isa.tensor.iteration.operand_access import ShadowRole, TensorOperand
from ascsim.isa.tensor.overload_builders import (
    BINARY,
    BINARY_REPEATS,
    COMPLEX,
    REALS,
    SCALAR_POSITION,
    filter_maskable_types,
    make_overloads,
    make_scalar_operand_lists,
    make_strided_operand,
    resolve_scalar_source,
)
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.definedness.propagation import ShadowedValue
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.target.pipes import Pipe

_SELECTORS = "uint8_t uint16_t uint32_t uint64_t"


@enumeration("AscendC::SELMODE", underlying="uint8_t")
class SELMODE(IntEnum):
    VSEL_CMPMASK_SPR = 0
    VSEL_TENSOR_SCALAR_MODE = 1
    VSEL_TENSOR_TENSOR_MODE = 2


_SELECT_TYPES = make_type_pairs(f"{REALS} {COMPLEX}", _SELECTORS)


def _read_cmp_mask_scalar(lane: ir.Type) -> ShadowedValue:
    flags = get_cmp_mask_register().read()
    return replace(
        flags,
        data=flags.data.bitcast(lane)[0],
        undefined=flags.undefined & ir.const(ir.u64, [(1 << lane.bits) - 1, 0, 0, 0]),
    )


@instruction(
    *(
        make_overloads(
            "Select", operands, _SELECT_TYPES, BINARY_REPEATS, template="_T, _U", template_suffix=SCALAR_POSITION
        )
        for operands in make_scalar_operand_lists("tensor<T> dst, tensor<U> selector, {}, static SELMODE mode")
    ),
    attributes=presets.TENSOR_ARITHMETIC,
)
def select(
    dst: Pointer,
    selector: Pointer,
    src0: Any,
    src1: Any,
    mode: SELMODE,
    config: Any = None,
    params: Any = None,
    **extent_arguments: Any,
) -> None:
    """Select src0 where the selector bit is set, else src1. With VSEL_CMPMASK_SPR all repeats use the same bits.

    isSetMask is ignored, and so is `mode` if a source is a scalar. In counter mode, a call with a mask argument
    and an odd number of 32-bit repeats above one writes its whole last repeat, unless the mode is VSEL_CMPMASK_SPR.
    """
    if not (isinstance(src0, Pointer) and isinstance(src1, Pointer)):
        mode = SELMODE.VSEL_TENSOR_SCALAR_MODE
    if "mask" in extent_arguments:
        extent_arguments["is_set_mask"] = True
        load_mask_register(extent_arguments["mask"])  # also in counter mode
        if dst.element.size == 4 and mode is not SELMODE.VSEL_CMPMASK_SPR:
            extent = Extent.from_arguments(get_lane_count(dst), **extent_arguments)
            is_rounded_up = (extent.repeat_count > 1) & (extent.repeat_count % 2 != 0)
            extent_arguments["total"] = ir.select(is_rounded_up, extent.repeat_count * extent.lanes, extent.total)
    left, right = resolve_scalar_source(src0, src1, config) if mode is SELMODE.VSEL_TENSOR_SCALAR_MODE else (src0, src1)
    sources = [
        make_strided_operand(operand, params, name, role=role) if isinstance(operand, Pointer) else operand
        for operand, name, role in ((left, "src0", ShadowRole.IF_SET), (right, "src1", ShadowRole.IF_CLEAR))
    ]
    flags = TensorOperand(
        selector, repeat_stride=0 if mode is SELMODE.VSEL_CMPMASK_SPR else None, packed=1, role=ShadowRole.SELECTOR
    )
    emit_elementwise_loop(
        ir.select, make_strided_operand(dst, params, "dst"), flags, *sources, has_barrier=False, **extent_arguments
    )


@instruction(
    Overload(f"AscendC::Select<T, U>(tensor<T> dst, tensor<U> selector, tensor<T> src0, {BINARY_REPEATS})"),
    types=filter_maskable_types(_SELECT_TYPES),
    attributes=presets.TENSOR_ARITHMETIC,
)
def select_or_register(T: Element, dst: Pointer, selector: Pointer, src0: Pointer, **extent_arguments: Any) -> None:
    """Select between src0 and the scalar in the CmpMask register, under the mask register."""
    select(dst, selector, src0, _read_cmp_mask_scalar(T.lane), SELMODE.VSEL_TENSOR_SCALAR_MODE, **extent_arguments)


@instruction(
    Overload(f"AscendC::Select<T, SELMODE mode>({BINARY}, {BINARY_REPEATS})"),
    types=filter_maskable_types(REALS),
    attributes=presets.TENSOR_ARITHMETIC,
)
def select_by_register(
    dst: Pointer, src0: Pointer, src1: Pointer, mode: SELMODE, params: ir.StructView, **extent_arguments: Any
) -> None:
    """Select under the mask register, by the bits in the CmpMask register or at the address in it.

    With VSEL_CMPMASK_SPR the call contains an S_V synchronization.
    """
    if mode is SELMODE.VSEL_TENSOR_SCALAR_MODE:
        raise InvalidSpecializationError(
            "with two tensors the mode must be VSEL_CMPMASK_SPR or VSEL_TENSOR_TENSOR_MODE"
        )
    if mode is SELMODE.VSEL_TENSOR_TENSOR_MODE:
        address = _read_cmp_mask_scalar(ir.u32)
        ub_access.check_defined_lanes(address, "an address")
        select(
            dst,
            Pointer(buffer_table.restore_provenance(address.data.cast(ir.u64)), uint8_t),
            src0,
            src1,
            mode,
            params=params,
            **extent_arguments,
        )
        return
    vector_clocks.add_happens_before(Pipe.S, Pipe.V)
    flags = get_cmp_mask_register().read()
    ub_access.check_defined_lanes(
        flags, "the choice of a Select", Extent.from_arguments(get_lane_count(dst), **extent_arguments).flags
    )
    for source, name, selected_lanes in ((src0, "src0", flags.data), (src1, "src1", ~flags.data)):
        emit_elementwise_loop(
            copy_lanes,
            make_strided_operand(dst, params, "dst"),
            make_strided_operand(source, params, name),
            lane_filter=selected_lanes,
            has_barrier=False,
            **extent_arguments,
        )

"""Comparisons, which produce one bit per element, and the CmpMask register."""

from dataclasses import replace
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import Element, double, uint64_t
from ascsim.isa.common import lane_operations
from ascsim.isa.common.mode_enums import CMPMODE
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.iteration.active_lanes import Extent, is_counter_mode, load_mask_register
from ascsim.isa.tensor.iteration.elementwise_loop import Source, emit_elementwise_loop, get_lane_count, iterate_repeats
from ascsim.isa.tensor.iteration.operand_access import TensorOperand, read_bytes, rescale_mask, write_bytes
from ascsim.isa.tensor.overload_builders import (
    BINARY_REPEATS,
    FLOATS,
    REALS,
    SCALAR_POSITION,
    SET_MASK,
    UNARY_REPEATS,
    filter_maskable_types,
    get_mask_parameters,
    make_overloads,
    make_scalar_operand_lists,
    make_scalar_sources,
    make_strided_operand,
)
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Mask, Pointer
from ascsim.machine.sync import flags_and_mutexes
from ascsim.sanitizer.definedness.propagation import (
    ShadowedValue,
    make_defined_value,
    merge_undefined_masks,
    propagate_shadow,
)
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.target.pipes import Pipe

_CMP_MASK_BYTES = 16


def make_type_pairs(first_types: str, second_types: str) -> str:
    return " ".join(f"{first}/{second}" for first in first_types.split() for second in second_types.split())


_COMPARE_TYPES = make_type_pairs(f"{REALS} double", "int8_t uint8_t")


def get_cmp_mask_register() -> Mask:
    return Mask(ir.address_of(emit_context.get_core_state().vector, "compared"))


def _attach_source_shadow(flags: ir.Value, sources: list[ShadowedValue], T: Element) -> ShadowedValue:
    return propagate_shadow(flags, sources, lambda: rescale_mask(merge_undefined_masks(sources), 8, T.bits))


def _emit_comparison(T: Element, dst: Pointer, sources: list[Source], mode: CMPMODE, **extent_arguments: Any) -> None:
    emit_elementwise_loop(
        lambda a, b: lane_operations.compare(T, a, b, mode),
        TensorOperand(dst, packed=1),
        *sources,
        has_barrier=False,
        **extent_arguments,
    )
    if T.size == 8:  # a repeat has 64 lanes in two registers, so it writes 8 bytes
        word_count = Extent.from_arguments(32, **extent_arguments).repeat_count
        with ir.if_then(word_count % 2 != 0):
            write_bytes(dst.address + 4 * word_count, 4, make_defined_value(ir.const(ir.u8[4], 0)))


@instruction(
    make_overloads(
        "Compare",
        "tensor<U> dst, tensor<T> src0, tensor<T> src1, static CMPMODE mode",
        _COMPARE_TYPES,
        BINARY_REPEATS,
        template="T, U",
    ),
    attributes=presets.TENSOR_ARITHMETIC,
)
def compare(
    T: Element, dst: Pointer, src0: Pointer, src1: Pointer, params: Any = None, **extent_arguments: Any
) -> None:
    """Write one bit per pair of elements, starting at the lowest bit of dst. With a NaN, only NE is true.

    Whole repeats are written, with 0 for inactive lanes. A byte is undefined only if all of its active lanes are.
    Even if isSetMask is false, `mask` is used, except for an array in normal mode.
    """
    if not extent_arguments.get("is_set_mask", True):
        if isinstance(mask := extent_arguments["mask"], Pointer):
            register_total = Extent.from_mask(get_lane_count(src0), extent_arguments["repeat_time"]).total
            extent_arguments["total"] = ir.select(
                is_counter_mode(), ir.load(ir.u32, mask.address).cast(ir.u64), register_total
            )
        else:
            extent_arguments["is_set_mask"] = True
    _emit_comparison(
        T,
        dst,
        [make_strided_operand(src0, params, "src0"), make_strided_operand(src1, params, "src1")],
        **extent_arguments,
    )


@instruction(
    *(
        make_overloads(
            "Compares CompareScalar",
            operands,
            make_type_pairs("uint8_t", f"{REALS} double"),
            UNARY_REPEATS,
            template="_T, _U",
            template_suffix=SCALAR_POSITION,
            count_sets_mask=True,
            masked_types=make_type_pairs("uint8_t", filter_maskable_types(REALS)),
        )
        for operands in make_scalar_operand_lists("tensor<U> dst, {}, static CMPMODE mode")
    ),
    attributes=presets.TENSOR_ARITHMETIC,
)
def compare_with_scalar(
    T: Element,
    dst: Pointer,
    src0: Any,
    src1: Any,
    mode: CMPMODE,
    config: Any,
    params: Any = None,
    **extent_arguments: Any,
) -> None:
    """Compare like Compare, where one source is a scalar or the first element of a tensor.

    It uses the mask register if isSetMask is false. Doubles are compared for equality in every mode.
    """
    if T is double and mode is not CMPMODE.EQ:
        message = f"cmpMode must be EQ for double, got {mode.name}; the Ascend 950 compares for equality"
        check_or_warn(ir.const(ir.boolean, 0), message)
        mode = CMPMODE.EQ
    if isinstance(src0, Pointer) and isinstance(src1, Pointer) and extent_arguments.get("is_set_mask"):
        load_mask_register(extent_arguments["mask"])  # also in counter mode
    _emit_comparison(T, dst, make_scalar_sources(src0, src1, config, params), mode, **extent_arguments)


@instruction(
    (
        Overload(
            f"AscendC::Compare<T, {SET_MASK}>"
            f"(tensor<T> src0, tensor<T> src1, static CMPMODE mode, {mask}, BinaryRepeatParams params)"
        )
        for mask in get_mask_parameters()
    ),
    types=FLOATS,
    attributes=presets.TENSOR_ARITHMETIC,
)
def compare_to_register(
    T: Element, src0: Pointer, src1: Pointer, mode: CMPMODE, params: ir.StructView, **extent_arguments: Any
) -> None:
    """Compare one repeat, into the CmpMask register. The call contains an S_V and a V_S synchronization."""
    vector_clocks.add_happens_before(Pipe.S, Pipe.V)
    get_cmp_mask_register().write(make_defined_value(ir.const(ir.u64[4], 0)))
    extent = Extent.from_arguments(get_lane_count(src0), repeat_time=1, **extent_arguments)
    extent = replace(extent, total=ir.minimum(extent.total, extent.lanes))
    for repeat, (a, b) in iterate_repeats(
        extent, make_strided_operand(src0, params, "src0"), make_strided_operand(src1, params, "src1")
    ):
        flags = lane_operations.compare(T, a.data, b.data, mode).bitcast(ir.u64[1]).resize(4) & extent.get_active_lanes(
            repeat
        )
        get_cmp_mask_register().write(_attach_source_shadow(flags, [a, b], T))
    vector_clocks.add_happens_before(Pipe.V, Pipe.S)


def _begin_cmp_mask_access(tensor: Pointer) -> None:
    ub_access.check_alignment(tensor.address, uint64_t.size)
    message = "the tensor is at UB address {}, but the manual requires 16-byte alignment"
    check_or_warn(tensor.address % _CMP_MASK_BYTES == 0, message, tensor.address.cast(ir.u32))
    flags_and_mutexes.drain_pipes()


@instruction(Overload("AscendC::GetCmpMask<T>(tensor<T> dst)"), attributes=presets.TENSOR_STATE, scope=Scope.OUTSIDE_VF)
def get_cmp_mask(dst: Pointer) -> None:
    """Store the 128 bits of the CmpMask register, between two PIPE_ALL barriers."""
    _begin_cmp_mask_access(dst)
    flags = get_cmp_mask_register().read()
    write_bytes(dst.address, _CMP_MASK_BYTES, replace(flags, undefined=~rescale_mask(~flags.undefined, 1, 8)))
    flags_and_mutexes.drain_pipes()


@instruction(Overload("AscendC::SetCmpMask<T>(tensor<T> src)"), attributes=presets.TENSOR_STATE, scope=Scope.OUTSIDE_VF)
def set_cmp_mask(src: Pointer) -> None:
    """Load the CmpMask register: with a selector, a scalar or a selector's address, as the next Select needs.

    The load is between two PIPE_ALL barriers.
    """
    _begin_cmp_mask_access(src)
    flags = read_bytes(src.address, _CMP_MASK_BYTES, uint64_t)
    get_cmp_mask_register().write(replace(flags, data=flags.data[:4], undefined=rescale_mask(flags.undefined, 8, 1)))
    flags_and_mutexes.drain_pipes()

"""Loop mode: two outer loops around each copy between global memory and UB."""

from enum import IntEnum

from ascsim import ir
from ascsim.ir import Value
from ascsim.isa.dma.checked_copy import check_block_multiple, check_range
from ascsim.isa.dma.loop_nest import Loop, Number, to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record, enumeration
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.state import emit_context
from ascsim.state.layout.dma import LoopMode


@enumeration("AscendC::DataCopyMVType", underlying="uint8_t")
class DataCopyMVType(IntEnum):
    UB_TO_OUT = 0
    OUT_TO_UB = 1


LoopModeParams = Record(
    "AscendC::LoopModeParams",
    "uint32_t loop1Size, uint32_t loop2Size, uint64_t loop1SrcStride, uint64_t loop1DstStride, "
    "uint64_t loop2SrcStride, uint64_t loop2DstStride",
    constructor=True,
)
_PATHS = {"gm2ub": DataCopyMVType.OUT_TO_UB, "ub2gm": DataCopyMVType.UB_TO_OUT}


def _get_loop_state(type: DataCopyMVType) -> LoopMode[ir.Value]:
    return emit_context.get_core_state().dma.loop_modes[int(type)]


def get_outer_loops(type: DataCopyMVType) -> list[Loop]:
    mode = _get_loop_state(type)
    return [
        Loop(ir.select(mode.set_site != 0, loop.count, 1), loop.destination, loop.source)
        for loop in (mode.loops[0], mode.loops[1])
    ]


@instruction(
    (
        Overload(f"asc_set_{path}_loop_size(uint64_t loop1_size, uint64_t loop2_size)", type=type)
        for path, type in _PATHS.items()
    ),
    fidelity="A loop of size 0 copies nothing.",
    attributes=presets.COPY_STATE,
)
def set_sizes(loop1_size: Number, loop2_size: Number, type: DataCopyMVType) -> None:
    """Set the loop counts of later copies in this direction. Counts of 1 disable loop mode."""
    for n, size in enumerate(map(to_u64, (loop1_size, loop2_size))):
        check_range(f"the size of loop {n + 1}", size, 0, (1 << 21) - 1)
        _get_loop_state(type).loops[n].count = size
    _get_loop_state(type).set_site = emit_context.get_call_site()


@instruction(
    (
        Overload(f"asc_set_{path}_loop{loop}_stride(uint64_t src_stride, uint64_t dst_stride)", type=type, loop=loop)
        for path, type in _PATHS.items()
        for loop in (1, 2)
    ),
    attributes=presets.COPY_STATE,
)
def set_strides(src_stride: Value, dst_stride: Value, type: DataCopyMVType, loop: int) -> None:
    """Set the distance in bytes between consecutive iterations of a loop."""
    ub_stride, gm_stride = (dst_stride, src_stride) if type is DataCopyMVType.OUT_TO_UB else (src_stride, dst_stride)
    check_range(f"the UB stride of loop {loop}", ub_stride, 0, (1 << 21) - 1)
    check_range(f"the global stride of loop {loop}", gm_stride, 0, (1 << 40) - 1)
    _get_loop_state(type).loops[loop - 1].destination, _get_loop_state(type).loops[loop - 1].source = (
        dst_stride,
        src_stride,
    )


def check_strides(type: DataCopyMVType) -> None:
    """Check the UB strides at the time of a copy, because kernels leave any stride in a loop that runs once."""
    for n, loop in enumerate(get_outer_loops(type)):
        stride = loop.destination if type is DataCopyMVType.OUT_TO_UB else loop.source
        check_block_multiple(f"the UB stride of loop {n + 1}", to_u64(stride), unless=to_u64(loop.iteration_count) <= 1)


@instruction(
    Overload("AscendC::SetLoopModePara(LoopModeParams loopParams, static DataCopyMVType type)"),
    attributes=presets.COPY_STATE,
)
def set_loop_mode(loopParams: ir.StructView, type: DataCopyMVType) -> None:
    """Repeat each later copy in this direction in two nested loops."""
    set_sizes(loopParams.loop1Size, loopParams.loop2Size, type)
    set_strides(loopParams.loop1SrcStride, loopParams.loop1DstStride, type, 1)
    set_strides(loopParams.loop2SrcStride, loopParams.loop2DstStride, type, 2)


@instruction(Overload("AscendC::ResetLoopModePara(static DataCopyMVType type)"), attributes=presets.COPY_STATE)
def reset_loop_mode(type: DataCopyMVType) -> None:
    """Disable loop mode in this direction."""
    _get_loop_state(type).set_site = 0

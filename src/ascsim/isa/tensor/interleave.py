"""Interleaving and deinterleaving of two tensors."""

from collections.abc import Iterator

import numpy as np

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.common.argument_checks import check_non_negative
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.iteration.operand_access import check_disjoint, read_bytes, write_bytes
from ascsim.isa.tensor.overload_builders import REALS
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.definedness.propagation import permute_with_shadow
from ascsim.state import emit_context
from ascsim.state.layout.registers import VL

_RESULTS = "tensor<T> dst0, tensor<T> dst1"
_TWO_TO_TWO = f"<T>({_RESULTS}, tensor<T> src0, tensor<T> src1, int32_t count)"


def _check_and_get_half_size(count: ir.Value, results: list[Pointer], sources: list[Pointer]) -> ir.Value:
    """Check the operands, and return half the size of a source in bytes."""
    emit_context.check_or_abort((count & 1) == 0, "count is {}, and must be even", count)
    size = check_non_negative(count, "count") * sources[0].element.size // 2
    for tensor in (*results, *sources):
        ub_access.check_alignment(tensor.address)
    for dst in results:
        for src in sources:
            check_disjoint(dst.address, size * len(sources), src.address, 2 * size)
    return size


def _iterate_chunks(size: ir.Value, interleaved: list[Pointer]) -> Iterator[tuple[ir.Value, ir.Value, ir.Value]]:
    """Emit a loop over `interleaved`. Yield an address in it, and the offset and size in the deinterleaved tensors."""
    for n in ir.for_range(len(interleaved)):
        for offset in ir.for_range(size, step=VL // 2):
            address = ir.select(n == 0, interleaved[0].address, interleaved[-1].address) + 2 * offset
            yield address, n * size + offset, ir.minimum(size - offset, VL // 2)


@instruction(Overload(f"AscendC::Interleave{_TWO_TO_TWO}"), types=REALS, attributes=presets.TENSOR_PERMUTATION)
def interleave(T: Element, dst0: Pointer, dst1: Pointer, src0: Pointer, src1: Pointer, count: ir.Value) -> None:
    """Write src0[0], src1[0], src0[1], src1[1], ... to `count` elements of dst0, and then of dst1."""
    lanes = VL // T.size
    order = np.arange(lanes) // 2 + np.arange(lanes) % 2 * lanes
    for address, offset, size in _iterate_chunks(
        _check_and_get_half_size(count, [dst0, dst1], [src0, src1]), [dst0, dst1]
    ):
        halves = (read_bytes(src.address + offset, size, T) for src in (src0, src1))
        write_bytes(address, 2 * size, permute_with_shadow(lambda a, b: ir.shuffle(a, b, order), *halves))


@instruction(
    Overload(f"AscendC::DeInterleave{_TWO_TO_TWO}"),
    Overload(f"AscendC::DeInterleave<T>({_RESULTS}, tensor<T> src0, int32_t count)"),
    types=REALS,
    attributes=presets.TENSOR_PERMUTATION,
)
def deinterleave(
    T: Element, dst0: Pointer, dst1: Pointer, src0: Pointer, count: ir.Value, src1: Pointer | None = None
) -> None:
    """Write the even elements of src0 and then src1 to dst0, and the odd ones to dst1. Each source has `count`."""
    sources, lanes = [src0] if src1 is None else [src0, src1], VL // T.size
    for address, offset, size in _iterate_chunks(_check_and_get_half_size(count, [dst0, dst1], sources), sources):
        pairs = read_bytes(address, 2 * size, T)
        write_bytes(dst0.address + offset, size, permute_with_shadow(lambda data: data[0::2].resize(lanes), pairs))
        write_bytes(dst1.address + offset, size, permute_with_shadow(lambda data: data[1::2].resize(lanes), pairs))

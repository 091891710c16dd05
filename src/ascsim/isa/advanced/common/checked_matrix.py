"""Matrices in UB that are checked once and then accessed directly."""

import functools
from dataclasses import dataclass, replace

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.buffers.scratch_buffer import invalidate_range
from ascsim.isa.common.argument_checks import check_non_negative
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.tensor.iteration.operand_access import check_disjoint
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.definedness import ub_shadow
from ascsim.state import emit_context, tagged_pointer
from ascsim.state.layout.kernel_abi import TensorSpan
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.unified_buffer import UB_BYTES
from ascsim.target.pipes import Pipe

Count = ir.Value | int


def pad_to_blocks(count: ir.Value, element: Element) -> ir.Value:
    """Round `count` elements up to a multiple of 32 bytes."""
    block_length = BLOCK // element.size
    return (count + block_length - 1) & -block_length


def load_axis_length(shape: ir.Value, axis: Count) -> ir.Value:
    return ir.load(ir.u32, shape + 4 * axis).cast(ir.u64)


def read_matrix_shape(tensor: Tensor, *, original: bool = False) -> tuple[ir.Value, ir.Value]:
    """Return the row count and the last length from the tensor's ShapeInfo. Without one, the last length is 0."""
    assert tensor.reference_address is not None
    info = TensorSpan[ir.Value].view_at(tensor.reference_address).shape_info
    dims, lengths = (info.original_dims, info.original_shape) if original else (info.dims, info.shape)
    row_count, width = ir.LocalVariable(1), ir.LocalVariable(0)
    for axis in ir.for_range(ir.minimum(dims, lengths.length)):
        row_count.value, width.value = (
            ir.select(axis == 0, 1, multiply_lengths(row_count.value, width.value)),
            lengths[axis].cast(ir.u64),
        )
    return row_count.value, width.value


def multiply_lengths(left: ir.Value, right: Count) -> ir.Value:
    """Multiply two lengths. Each is clamped to UB_BYTES + 1, so an oversized product never wraps."""
    return ir.minimum(left, UB_BYTES + 1) * ir.minimum(check_non_negative(right, "a length"), UB_BYTES + 1)


def make_lane_indices(lane_count: int) -> ir.Value:
    return ir.const(ir.i32, range(lane_count))


def make_prefix_mask(count: ir.Value, lane_count: int) -> ir.Value:
    """Return a boolean vector in which the first `count` of `lane_count` lanes are set."""
    return make_lane_indices(lane_count) < count.cast(ir.i32)


@dataclass(frozen=True)
class CheckedMatrix:
    """A matrix of `row_count` rows of `width` elements, `pitch` apart. Loads may read 256 bytes past its end."""

    address: ir.Value
    host_address: ir.Value
    element: Element
    row_count: ir.Value
    width: ir.Value
    pitch: ir.Value

    @staticmethod
    def from_pointer(
        tensor: Pointer,
        width: Count,
        row_count: Count = 1,
        pitch: Count | None = None,
        *,
        write: bool = False,
        is_aligned: bool = True,
    ) -> CheckedMatrix:
        """Check the alignment, bounds and pipe ordering of the access. The caller handles definedness."""
        lengths = (
            check_non_negative(length, "a length") for length in (row_count, width, width if pitch is None else pitch)
        )
        matrix = CheckedMatrix(tensor.address, tensor.address, tensor.element, *lengths)
        with ir.if_then(matrix.size != 0):
            ub_access.check_alignment(tensor.address, BLOCK if is_aligned else tensor.element.size)
        return replace(
            matrix, host_address=ub_access.check_and_record_access(tensor.address, matrix.size, Pipe.V, write)
        )

    @property
    def size(self) -> ir.Value:
        """The extent in bytes, from the first element to the last."""
        count = multiply_lengths(self.row_count - 1, self.pitch) + self.width
        return ir.select((self.row_count == 0) | (self.width == 0), 0, count * self.element.size)

    def get_slice(self, first: Count, count: Count) -> CheckedMatrix:
        """Return `count` elements from index `first` as a single row."""
        offset, width = check_non_negative(first, "an index") * self.element.size, check_non_negative(count, "a length")
        return CheckedMatrix(
            self.address + offset, self.host_address + offset, self.element, ir.const(ir.u64, 1), width, width
        )

    def get_row(self, index: ir.Value) -> CheckedMatrix:
        return self.get_slice(index * self.pitch, self.width)

    @property
    def pointer(self) -> Pointer:
        return Pointer(self.address, self.element)

    def load(self, index: Count, lane_count: int = 1) -> ir.Value:
        return ir.load(self.element.lane[lane_count], self.host_address + index * self.element.size)

    def store(self, index: Count, values: ir.Value) -> None:
        """Store `values` at `index` of a single row. Lanes past its end are dropped."""
        destination, remaining_size = (
            self.host_address + index * self.element.size,
            (self.width - index) * self.element.size,
        )
        if values.type.lanes <= 1:
            ir.store(destination, values)
            return
        with ir.if_else(remaining_size >= values.type.size, likely=True) as otherwise:
            ir.store(destination, values)
            otherwise()
            spill_slot = ir.allocate_stack_bytes(values.type.size)
            ir.store(spill_slot, values)
            ir.copy(destination, spill_slot, remaining_size)

    def copy_from(self, source: CheckedMatrix) -> None:
        """Copy the single row `source` and its shadow."""
        with ir.if_then(self.size != 0):
            ir.copy(self.host_address, source.host_address, self.size)
            ub_access.copy_shadow(self.address, source.address, self.size)

    def is_defined(self) -> ir.Value:
        """Return whether all bytes are defined, including the padding between rows."""
        return ub_access.is_range_defined(self.address, self.size)

    def mark_defined(self) -> None:
        ub_access.mark_defined(self.address, self.size)

    def set_origin(self, origin: ir.Value) -> None:
        """Mark all bytes as defined if `origin` is 0, otherwise as undefined with that origin."""
        self.mark_defined()
        with ir.if_unlikely((origin != 0) & (self.size != 0)):
            ub_access.mark_undefined(self.address, self.size, origin)

    def propagate_undefined(self, source: CheckedMatrix) -> None:
        """Mark all bytes as undefined if any byte of `source` is."""
        ub_shadow.propagate_undefined(self.address, self.size, source.address, source.size)

    def propagate_undefined_lanes(self, source: CheckedMatrix) -> None:
        """Mark each element as undefined if the corresponding element of `source` is."""
        if not emit_context.is_checking_enabled():
            return
        if source.element.size == self.element.size:
            ub_shadow.propagate_undefined_lanes(self.address, source.address, self.size, self.element.size)
            return
        with ir.if_unlikely(~source.is_defined()):
            for n in ir.for_range(self.width):
                self.get_slice(n, 1).propagate_undefined(source.get_slice(n, 1))

    def propagate_undefined_columns(self, source: CheckedMatrix) -> None:
        """Mark each element as defined exactly if its column of `source` is. It may alias the first row of `source`."""
        with ir.if_else(source.is_defined()) as otherwise:
            self.mark_defined()
            otherwise()
            ub_access.copy_shadow(self.address, source.address, self.size)
            for row in ir.for_range(source.row_count):
                self.propagate_undefined_lanes(source.get_row(row))

    def has_same_address(self, other: CheckedMatrix) -> ir.Value:
        return self.host_address == other.host_address

    def require_disjoint_or_same(self, source: CheckedMatrix) -> None:
        with ir.if_then(~self.has_same_address(source) & (self.size != 0) & (source.size != 0)):
            check_disjoint(self.address, self.size, source.address, source.size)


def get_undefined_origin(*sources: CheckedMatrix | ir.Value) -> ir.Value:
    """Return the origin of the first undefined byte among `sources` (matrices or origins), or 0 if there is none."""
    origins = [
        ub_shadow.find_undefined_origin(source.address, source.size) if isinstance(source, CheckedMatrix) else source
        for source in sources
    ]
    return functools.reduce(lambda first, second: ir.select(first != 0, first, second), origins, ir.const(ir.u64, 0))


def invalidate_reused_source(source: CheckedMatrix, result: CheckedMatrix) -> None:
    """Overwrite the bytes of `source` that lie outside `result`, and mark them as undefined."""
    offset, size = (
        tagged_pointer.get_ub_offset(result.address) - tagged_pointer.get_ub_offset(source.address),
        source.size.cast(ir.i64),
    )
    begin, end = (ir.minimum(ir.maximum(bound, 0), size) for bound in (offset, offset + result.size.cast(ir.i64)))
    invalidate_range(source.address, begin.cast(ir.u64))
    invalidate_range(source.address + end.cast(ir.u64), (size - end).cast(ir.u64))

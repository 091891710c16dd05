"""Global memory accesses as strided ranges: rows of equal size at a constant stride, accessed by one statement."""

from typing import NamedTuple

from ascsim import ir
from ascsim.state.emit_context import get_call_site
from ascsim.state.layout.global_memory import WRITES, AccessRange


class StridedRange(NamedTuple):
    """`row_count` rows of `size` bytes from `address`, `stride` bytes apart."""

    address: ir.Value
    size: ir.Value
    stride: ir.Value
    row_count: ir.Value

    @property
    def end(self) -> ir.Value:
        return self.address + (self.row_count - 1) * self.stride + self.size


def initialize_range(
    access_range: AccessRange[ir.Value], address: ir.Value, size: ir.Value, access_flags: ir.Value
) -> None:
    (
        access_range.begin,
        access_range.size,
        access_range.stride,
        access_range.count,
        access_range.site,
        access_range.kind,
    ) = address, size, size, 1, get_call_site(), access_flags


def try_append_row(
    access_range: AccessRange[ir.Value], address: ir.Value, size: ir.Value, access_flags: ir.Value
) -> ir.Value:
    """Append a row to `access_range` if it continues or repeats the pattern. Return whether it was appended."""
    is_appended = ir.LocalVariable(ir.const(ir.boolean, 0))
    with ir.if_then(
        (access_range.site == get_call_site())
        & (access_range.size == size)
        & (access_range.kind == access_flags)
        & (address >= access_range.begin)
    ):
        offset = address - access_range.begin
        with ir.if_else(offset == 0) as otherwise:
            # Rewriting the first row replaces the checksum, which is valid only for a range of one row.
            is_appended.value = (access_range.count == 1) | ((access_flags & WRITES) == 0)
            access_range.checksum = ir.select(is_appended.value, 0, access_range.checksum)
            otherwise()
            stride = ir.select(access_range.count == 1, offset, access_range.stride)
            with ir.if_else((offset == access_range.count * stride) & (stride >= size)) as irregular:
                access_range.stride, access_range.count, is_appended.value = stride, access_range.count + 1, 1
                irregular()
                is_known_row = (offset < access_range.count * access_range.stride) & (offset % access_range.stride == 0)
                is_appended.value = is_known_row & ((access_flags & WRITES) == 0)
    return is_appended.value


def ends_with_element(access_range: AccessRange[ir.Value], address: ir.Value, size: ir.Value) -> ir.Value:
    """Test whether `access_range` is contiguous, belongs to the current site, and has its last row at `address`."""
    is_contiguous = (access_range.size == size) & (access_range.stride == size)
    last_row = access_range.begin + (access_range.count - 1) * size
    return is_contiguous & (access_range.site == get_call_site()) & (last_row == address)

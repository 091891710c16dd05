"""Models the bytes that a function overwrites as scratch: sharedTmpBuffer, or the free UB."""

from typing import Protocol

from ascsim import ir
from ascsim.isa.buffers import allocators
from ascsim.isa.common.argument_checks import check_non_negative
from ascsim.isa.spec.operands import Tensor
from ascsim.machine.memory import ub_access
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.messages import formatting
from ascsim.state import emit_context, tagged_pointer
from ascsim.state.core_instance import CoreInstance
from ascsim.state.fault_deduplication import report_once
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.unified_buffer import UB_BYTES
from ascsim.target.pipes import Pipe

_SCRATCH_FILL = 0xFF  # a NaN in the IEEE formats


class ByteRange(Protocol):
    @property
    def address(self) -> ir.Value: ...

    @property
    def size(self) -> ir.Value: ...


@ir.out_of_line(ir.u64, ir.u64)
def invalidate_range(address: ir.Value, size: ir.Value) -> None:
    """Overwrite `size` bytes, and mark them as undefined."""
    with ir.if_then(size != 0):
        ir.fill(ub_access.check_and_record_access(address, size, Pipe.V, True), _SCRATCH_FILL, size)
        ub_access.mark_undefined(address, size)


def use_scratch(
    scratch: Tensor | None,
    *operands: ByteRange | ir.Value | None,
    size: ir.Value | int,
    host_size: ir.Value | int | None = None,
) -> None:
    """Check, overwrite and mark as undefined the first `size` bytes of sharedTmpBuffer. Size 0 accesses nothing.

    Without `scratch`, the bytes are those above the buffers of the TPipe, if there is one. Bytes that may overlap one
    of `operands` are checked but keep their contents. Call this before any result is written.
    `host_size` is the vendor's Get...TmpSize where that can be less than `size`. A buffer that has that size is
    reported only if the excess overlaps another buffer, and as a warning.
    """
    if isinstance(size, int) and size == 0:
        return
    size = check_non_negative(size, "the size of sharedTmpBuffer")
    overlap = ir.LocalVariable(ir.const(ir.boolean, 0))
    with ir.if_then(size != 0):
        pointer = _get_stack_buffer(size) if scratch is None else scratch.address
        for operand in operands:
            if operand is not None and not isinstance(operand, ir.Value):
                distance = tagged_pointer.get_ub_offset(pointer) - tagged_pointer.get_ub_offset(operand.address)
                overlap.value |= (distance.as_unsigned() < operand.size) | ((-distance).as_unsigned() < size)
        with ir.if_then(pointer != 0):
            _overwrite_scratch(pointer, size, size if host_size is None else host_size, overlap.value)


@ir.out_of_line(ir.u64, returns=ir.u64)
def _get_stack_buffer(size: ir.Value) -> ir.Value:
    """Return a pointer to `size` bytes above the buffers of the TPipe, or 0 if there is no TPipe."""
    state = emit_context.get_core_state()
    with ir.if_then(state.dma.pipe_pool == 0):
        ir.ret(ir.const(ir.u64, 0))
    address, end = (
        allocators.get_next_address(ir.StructView(allocators.Pool, state.dma.pipe_pool)),
        state.ub.usable - state.arrays.top,
    )
    free_size = ir.maximum(end.cast(ir.u64), address) - address
    with ir.if_unlikely(size > free_size):
        # As with a buffer that reaches only into the reserved part of UB, the kernel can continue.
        with ir.if_then((size > UB_BYTES - address) | (state.arrays.top != 0)):
            emit_context.emit_fatal_upcall(_raise_small_stack_buffer, size, free_size)
        report_once(_report_small_stack_buffer, size, free_size)
        buffer_table.extend_dirty_range(address + size)  # so that the write is not reported too
    return buffer_table.make_tagged_pointer(address)


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.boolean)
def _overwrite_scratch(pointer: ir.Value, size: ir.Value, host_size: ir.Value, overlaps_operand: ir.Value) -> None:
    ub_access.check_alignment(pointer)
    address, size_in_buffer = tagged_pointer.get_ub_offset(pointer), ir.LocalVariable(size)
    if emit_context.is_checking_enabled():
        end = buffer_table.get_buffer_bounds(pointer)[1]
        with ir.if_unlikely((address + size.cast(ir.i64) > end) & (end != UB_BYTES)):
            size_in_buffer.value = ir.maximum(end - address, 0).cast(ir.u64)
            report_once(_report_small_scratch, pointer, size, host_size, size_in_buffer.value)
    host = ub_access.check_and_record_access(pointer, size_in_buffer.value, Pipe.V, True)
    with ir.if_then(~overlaps_operand & (size_in_buffer.value != 0)):
        ub_access.mark_undefined(pointer, size_in_buffer.value)
        # The overrun is written too, so that checked and unchecked builds leave the same bytes.
        written_size = ir.minimum(size, UB_BYTES - address.cast(ir.u64))
        buffer_table.extend_dirty_range(address.cast(ir.u64) + written_size)
        ir.fill(host, _SCRATCH_FILL, written_size)


def _report_small_scratch(core: CoreInstance, pointer: int, size: int, host_size: int, available_size: int) -> None:
    fault = Fault(
        FindingCode.BUFFER_OVERRUN,
        f"{formatting.describe_instruction(core)} needs {formatting.format_byte_count(size)} of sharedTmpBuffer, "
        f"but the buffer ends after {formatting.format_byte_count(available_size)}",
        related=formatting.make_buffer_notes(core, tagged_pointer.get_pointer_tag(pointer)),
        help=f"allocate at least {formatting.format_byte_count(size)} for sharedTmpBuffer",
        causes=formatting.make_buffer_causes(core, "size", tagged_pointer.get_pointer_tag(pointer)),
    )
    if available_size >= host_size:
        excess = range(
            tagged_pointer.get_ub_offset(pointer) + available_size, tagged_pointer.get_ub_offset(pointer) + size, BLOCK
        )
        if not any(formatting.find_buffer_tag(core, address) for address in excess):
            return
        fault.severity = "warning"
        fault.help = (
            t"{fault.help}"
            t"; on the 950 the {formatting.format_byte_count(host_size)} of the host's size function are not enough"
        )
    core.record_fault(fault)


def _report_small_stack_buffer(core: CoreInstance, size: int, free_size: int) -> None:
    core.record_fault(_make_stack_buffer_fault(core, size, free_size))


def _raise_small_stack_buffer(core: CoreInstance, size: int, free_size: int) -> None:
    raise _make_stack_buffer_fault(core, size, free_size)


def _make_stack_buffer_fault(core: CoreInstance, size: int, free_size: int) -> Fault:
    return Fault(
        FindingCode.UB_EXHAUSTED,
        f"{formatting.describe_instruction(core)} without sharedTmpBuffer needs "
        f"{formatting.format_byte_count(size)} of UB above the buffers of the TPipe, but only {free_size} are free",
        help=f"free {formatting.format_byte_count(size - free_size)}, or pass a sharedTmpBuffer",
    )

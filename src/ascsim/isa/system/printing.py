"""printf, assert and the dumps. Cores print in the order of their blocks, and printing orders no pipes."""

from ascsim import ir
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element
from ascsim.ir import Value
from ascsim.isa.dma.loop_nest import to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.system import block_index
from ascsim.machine import device_printf
from ascsim.machine.registers import Pointer, Register
from ascsim.machine.sync import serialization
from ascsim.sanitizer.bounds import buffer_table, global_provenance
from ascsim.sanitizer.messages import gm_bounds, ub_bounds
from ascsim.state import emit_context, global_pointer, tagged_pointer
from ascsim.state.layout.kernel_abi import MAX_SHAPE_DIMS, ShapeInfo
from ascsim.state.layout.registers import VL
from ascsim.state.layout.unified_buffer import UB_BYTES

_MAX_DUMP_BYTES = 30 * 1024
_TYPES = (
    "bool int8_t uint8_t hifloat8_t fp8_e8m0_t fp8_e5m2_t fp8_e4m3fn_t int16_t uint16_t half bfloat16_t "
    "int32_t uint32_t float int64_t uint64_t"
)
_FIDELITY = (
    "Output is immediate, regardless of ASCENDC_DUMP. A dump of more than 30 KiB is a `bad-argument`, where the "
    "chip would print nothing. A dump from global memory shows an addr of 0."
)
_ARGUMENTS = "host<void> format, host<void> arguments, uint32_t count"


@instruction(Overload(f"op::print({_ARGUMENTS})"), attributes=presets.SCALAR_METHOD, display_name="printf")
def print_formatted(format: Pointer, arguments: Pointer, count: Value) -> None:
    """Implement printf."""
    serialization.wait_for_earlier_blocks()
    core_count = block_index.get_block_count() * block_index.get_sub_block_count()
    emit_context.emit_upcall(
        device_printf.print_formatted,
        format.address,
        arguments.address,
        count,
        block_index.get_task_index(),
        core_count,
    )


@instruction(
    Overload(f"op::assertion_failed(host<void> file, int32_t line, host<void> condition, {_ARGUMENTS})"),
    attributes=presets.SYSTEM_INTERNAL,
)
def assertion_failed(
    file: Pointer, line: Value, condition: Pointer, format: Pointer, arguments: Pointer, count: Value
) -> None:
    serialization.wait_for_earlier_blocks()
    emit_context.emit_fatal_upcall(
        device_printf.raise_assertion_fault,
        file.address,
        line,
        condition.address,
        format.address,
        arguments.address,
        count,
    )


@instruction(Overload("AscendC::Trap()", aliases=["trap", "__trap"]), attributes=presets.SCALAR)
def trap() -> None:
    """Stop the kernel, as a `crash`."""
    emit_context.emit_fatal_upcall(device_printf.raise_trap_fault)


def _print_elements(
    host: Value, T: Element, position: str, address: Value, desc: Value, count: Value, shape: Pointer | None = None
) -> None:
    if T.kind == "float" and T.size < 4:
        floats = ir.allocate_stack_bytes(_MAX_DUMP_BYTES // T.size * 4)
        for n in ir.for_range(count):
            ir.store(floats + n * 4, widen(ir.load(T.lane, host + n * T.size), T))
        host = floats
    dims, sizes = to_u64(0), to_u64(0)
    if shape:
        info = ir.StructView(ShapeInfo, shape.address)
        dims, sizes = ir.minimum(info.dims, MAX_SHAPE_DIMS), info.shape.address()
    serialization.wait_for_earlier_blocks()
    emit_context.emit_upcall(device_printf.dump_tensor, T.code, position, address, desc, host, count, dims, sizes)


_DUMP_PARAMETERS = "uint32_t desc, uint32_t count"
_TENSORS = ("tensor<T> input", "gmtensor<T> input")


@instruction(
    (Overload(f"AscendC::DumpTensor<T>({tensor}, {_DUMP_PARAMETERS})") for tensor in _TENSORS),
    (Overload(f"op::DumpTensor({tensor}, {_DUMP_PARAMETERS}, host<void> shape)") for tensor in _TENSORS),
    (
        Overload(f"AscendC::DumpAccChkPoint<T>({tensor}, uint32_t desc, uint32_t skipped, uint32_t count)")
        for tensor in _TENSORS
    ),
    Overload(f"asc_dump_gm<T>(gm<T> input, {_DUMP_PARAMETERS})"),
    Overload(f"asc_dump_ubuf<T>(ub<T> input, {_DUMP_PARAMETERS})", aliases=["asc_dump"]),
    types=_TYPES,
    fidelity=_FIDELITY,
    attributes=presets.SCALAR,
    scope=Scope.OUTSIDE_VF,
)
def dump(
    input: Pointer, desc: Value, count: Value, T: Element, skipped: Value | int = 0, shape: Pointer | None = None
) -> None:
    """Print `count` elements of UB or global memory under the label `desc`."""
    pointer, size = global_pointer.remove_tag(input.get_element_address(skipped)), to_u64(count) * T.size
    emit_context.check_or_abort(
        size <= _MAX_DUMP_BYTES, f"{{}} bytes exceed the dump limit of {_MAX_DUMP_BYTES} bytes", size
    )
    # UB pointers and global pointers have the same C++ type, so the tag distinguishes them.
    with ir.if_else(tagged_pointer.has_tag(pointer) | (pointer < UB_BYTES)) as otherwise:
        address = to_u64(pointer.cast(ir.u32))
        with ir.if_unlikely(address + size > UB_BYTES):
            emit_context.emit_fatal_upcall(ub_bounds.raise_out_of_bounds, pointer, size, 0)
        _print_elements(buffer_table.get_host_address(pointer), T, "UB", address, desc, to_u64(count), shape)
        otherwise()
        with ir.if_unlikely((size != 0) & ~global_provenance.is_allocated(pointer, size)):
            emit_context.emit_fatal_upcall(gm_bounds.raise_out_of_bounds, pointer, size, 0)
        _print_elements(pointer, T, "GM", to_u64(0), desc, to_u64(count), shape)


@instruction(
    Overload(f"asc_dump_reg<T>(reg<T> input, {_DUMP_PARAMETERS})", aliases=["asc_dump"]),
    types=_TYPES,
    attributes=presets.SCALAR,
)
def dump_register(input: Register, desc: Value, count: Value, T: Element) -> None:
    """Print the first `count` lanes of a register under the label `desc`."""
    emit_context.check_or_abort(count <= input.lanes, f"the register has {input.lanes} lanes, not {{}}", count)
    lanes = ir.allocate_stack_bytes(input.count * VL)
    ir.store(lanes, input.read().data)
    _print_elements(lanes, T, "REG", to_u64(0), desc, to_u64(count))

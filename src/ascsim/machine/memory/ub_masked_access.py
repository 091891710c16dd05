"""Out-of-line masked accesses to 256 consecutive UB bytes. The value is passed in the staging register."""

from ascsim import ir
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.definedness import ub_shadow
from ascsim.sanitizer.messages import ub_bounds
from ascsim.sanitizer.pipe_races import access_descriptor, access_history, deferred_races, ub_fast_path
from ascsim.state import byte_mask, tagged_pointer
from ascsim.state.emit_context import emit_fatal_upcall, get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unified_buffer import UB_BYTES

REGISTER_BYTES_TYPE = ir.u8[VL]
_PARAMETERS = ir.u64, byte_mask.BYTE_MASK_TYPE, ir.u64, ir.u32, ir.u32
_ELEMENT_PARAMETERS = ir.u64, ir.u64, ir.u32, ir.u32


def begin_load(register_id: ir.Value) -> ir.Value:
    time, get_core_state().shadow.staging_register.loads = access_history.begin_load(register_id)
    return time


def begin_store(register_id: ir.Value) -> ir.Value:
    return access_history.begin_store(register_id, get_core_state().shadow.staging_register.loads)


def _get_active_range(pointer: ir.Value, active_bytes: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Return a pointer to the first active byte, and the size up to the end of the last."""
    first = ub_shadow.find_first_set_byte(active_bytes)
    return pointer + first, byte_mask.get_bit_length(active_bytes) - first


def _find_bytes_outside_buffer(
    pointer: ir.Value, active_bytes: ir.Value, alignment: ir.Value, is_write: bool
) -> ir.Value:
    """Return the active bytes that are outside the pointer's buffer. Abort the core if one is outside UB."""
    outside = ir.LocalVariable(byte_mask.make_empty_mask())
    with ir.if_then(~buffer_table.is_in_bounds(pointer, VL) | ((pointer & (alignment - 1)) != 0)):
        outside.value = _check_bounds(pointer, active_bytes, alignment, int(is_write))
    return outside.value


@ir.out_of_line(ir.u64, byte_mask.BYTE_MASK_TYPE, ir.u64, ir.boolean, returns=byte_mask.BYTE_MASK_TYPE)
def _check_bounds(pointer: ir.Value, active_bytes: ir.Value, alignment: ir.Value, is_write: ir.Value) -> ir.Value:
    address = tagged_pointer.get_ub_offset(pointer)
    with ir.if_unlikely((pointer & (alignment - 1)) != 0):
        emit_fatal_upcall(ub_bounds.raise_misaligned, pointer, alignment)
    with ir.if_unlikely(
        (active_bytes & (byte_mask.make_prefix_mask(-address) | ~byte_mask.make_prefix_mask(UB_BYTES - address))).any()
    ):
        emit_fatal_upcall(ub_bounds.raise_out_of_bounds, *_get_active_range(pointer, active_bytes), is_write)
    with ir.if_then(~active_bytes.any()):
        ir.ret(byte_mask.make_empty_mask())
    buffer_table.record_slow_access(pointer, address + byte_mask.get_bit_length(active_bytes).cast(ir.i64), is_write)
    buffer_table.extend_dirty_range(ir.minimum(address + VL, get_core_state().ub.usable.cast(ir.i64)))
    outside = active_bytes & ub_shadow.make_out_of_bounds_mask(pointer)
    if is_checking_enabled():
        with ir.if_unlikely(is_write & outside.any()):
            report_once(ub_bounds.report_overrun, *_get_active_range(pointer, active_bytes))
    return outside


@ir.out_of_line(*_PARAMETERS)
def read(
    pointer: ir.Value, active_bytes: ir.Value, alignment: ir.Value, descriptor: ir.Value, register_id: ir.Value
) -> None:
    staged, outside = (
        get_core_state().shadow.staging_register,
        _find_bytes_outside_buffer(pointer, active_bytes, alignment, False),
    )
    pointer = ir.select(active_bytes.any(), pointer, 0)
    ir.store(
        staged.data.address(),
        ir.select(
            active_bytes.bitcast(ir.boolean), ir.load(REGISTER_BYTES_TYPE, buffer_table.get_host_address(pointer)), 0
        ),
    )
    if is_checking_enabled():
        unwritten = ub_shadow.load_undefined_mask(tagged_pointer.get_ub_offset(pointer)) & active_bytes & ~outside
        staged.undefined[0] = undefined = unwritten | outside
        with ir.if_then(undefined.any()):
            staged.origin = ub_shadow.get_read_origin(
                pointer + ub_shadow.find_first_set_byte(ir.select(unwritten.any(), unwritten, outside))
            )
        # Undefined bytes are excluded from race checks because using them is reported separately.
        address = tagged_pointer.get_ub_offset(pointer)
        descriptor = ir.select(
            register_id != 0, access_descriptor.allow_deferred_races(descriptor, address), descriptor
        )
        ub_fast_path.check_and_record_vector(
            descriptor, begin_load(register_id), address, active_bytes & ~undefined, ir.const(ir.u64, 0)
        )
        deferred_races.mark_racing_bytes_undefined()


@ir.out_of_line(*_PARAMETERS)
def write(
    pointer: ir.Value, active_bytes: ir.Value, alignment: ir.Value, descriptor: ir.Value, register_id: ir.Value
) -> None:
    staged = get_core_state().shadow.staging_register
    outside = _find_bytes_outside_buffer(pointer, active_bytes, alignment, True)
    with ir.if_then(active_bytes.any()):
        destination, address = buffer_table.get_host_address(pointer), tagged_pointer.get_ub_offset(pointer)
        ir.store(
            destination,
            ir.select(
                active_bytes.bitcast(ir.boolean),
                ir.load(REGISTER_BYTES_TYPE, staged.data.address()),
                ir.load(REGISTER_BYTES_TYPE, destination),
            ),
        )
        if is_checking_enabled():
            # The overrun has been reported, so its bytes cause no further finding.
            ub_shadow.store_undefined_mask(address, active_bytes, staged.undefined.vector() & ~outside, staged.origin)
            ub_fast_path.check_and_record_vector(
                access_descriptor.allow_deferred_races(descriptor, address),
                begin_store(register_id),
                address,
                active_bytes & ~outside,
                staged.loads,
            )
            with ir.if_then((register_id != 0) & ~active_bytes.all()):
                deferred_races.record_partial_mask()


def _locate_element(pointer: ir.Value, alignment: ir.Value, size: int) -> tuple[ir.Value, ir.Value, ir.Value]:
    """Return whether the element is aligned and inside its buffer, its block index, and its mask in that block."""
    mask = ((1 << size) - 1) << (pointer % BLOCK).cast(ir.u32)
    return (
        buffer_table.is_in_bounds(pointer, size) & ((pointer & (alignment - 1)) == 0),
        (pointer.cast(ir.u32) // BLOCK).cast(ir.i32),
        mask,
    )


@ir.out_of_line(*_ELEMENT_PARAMETERS)
def read_element(
    pointer: ir.Value, alignment: ir.Value, descriptor: ir.Value, register_id: ir.Value, *, size: int
) -> None:
    shadow = get_core_state().shadow
    is_in_bounds, block, mask = _locate_element(pointer, alignment, size)
    with ir.if_then(is_in_bounds), ir.if_then((shadow.undefined[block] & (mask * is_checking_enabled())) == 0):
        ir.store(shadow.staging_register.data.address(), ir.load(ir.u8[size], buffer_table.get_host_address(pointer)))
        if is_checking_enabled():
            shadow.staging_register.undefined[0], shadow.access_end = (
                byte_mask.make_empty_mask(),
                pointer.cast(ir.u32) + size,
            )
            ub_fast_path.check_and_record_block(descriptor, begin_load(register_id), block, mask)
        ir.ret()
    read(pointer, byte_mask.make_prefix_mask(size), alignment, descriptor, register_id)


@ir.out_of_line(*_ELEMENT_PARAMETERS)
def write_element(
    pointer: ir.Value, alignment: ir.Value, descriptor: ir.Value, register_id: ir.Value, *, size: int
) -> None:
    shadow = get_core_state().shadow
    is_in_bounds, block, mask = _locate_element(pointer, alignment, size)
    with ir.if_then(
        is_in_bounds & ((shadow.staging_register.undefined[0] & (((1 << size) - 1) * is_checking_enabled())) == 0)
    ):
        ir.store(buffer_table.get_host_address(pointer), ir.load(ir.u8[size], shadow.staging_register.data.address()))
        if is_checking_enabled():
            shadow.undefined[block] &= ~mask
            shadow.access_end = pointer.cast(ir.u32) + size
            ub_fast_path.check_and_record_block(descriptor, begin_store(register_id), block, mask)
        ir.ret()
    write(pointer, byte_mask.make_prefix_mask(size), alignment, descriptor, register_id)

"""Checked UB reads and writes. Each has an inline fast path and out-of-line slow paths.

`pointer` is a u64, tagged or untagged. `register_id` is the address of the register that a register instruction loads
or stores. It is None for the tensor-level API, whose accesses the V pipe executes in order. Alignment and the bounds of
UB are checked even if checks are off, and a violation aborts the core.
"""

from collections.abc import Callable

from ascsim import ir, probes
from ascsim.machine.memory import ub_direct_access, ub_indexed_access, ub_masked_access
from ascsim.machine.memory.ub_direct_access import replace_in_compiled_vf
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.definedness.propagation import ShadowedValue, make_defined_value
from ascsim.sanitizer.definedness.ub_shadow import (
    cast_to_size,
    check_defined,
    check_defined_lanes,
    copy_shadow,
    is_range_defined,
    mark_defined,
    mark_undefined,
)
from ascsim.sanitizer.messages import ub_bounds
from ascsim.sanitizer.pipe_races import access_descriptor, access_history, timestamps, ub_fast_path
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.state import byte_mask, tagged_pointer
from ascsim.state.emit_context import emit_fatal_upcall, get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unified_buffer import UB_BLOCK_COUNT, UB_BYTES
from ascsim.target.access_classes import AccessClass
from ascsim.target.pipes import Pipe

__all__ = [
    "check_alignment",
    "check_and_record_access",
    "check_defined",
    "check_defined_lanes",
    "copy_shadow",
    "gather",
    "is_range_defined",
    "mark_defined",
    "mark_undefined",
    "read",
    "read_blocks",
    "scatter",
    "write",
    "write_blocks",
]

_MAX_OFFSET = 1 << 30


def check_alignment(pointer: ir.Value, alignment: int = BLOCK) -> None:
    """Abort with `misaligned` unless `pointer` is a multiple of `alignment`, a power of two."""
    with ir.if_unlikely((pointer & (alignment - 1)) != 0):
        _abort_misaligned(pointer, alignment)


@ir.out_of_line(ir.u64, ir.u64, attributes="cold noreturn")
def _abort_misaligned(pointer: ir.Value, alignment: ir.Value) -> None:
    emit_fatal_upcall(ub_bounds.raise_misaligned, pointer, alignment)


@replace_in_compiled_vf(ub_direct_access.read)
def read(
    pointer: ir.Value,
    size: int | ir.Value = VL,
    *,
    alignment: int = BLOCK,
    active_bytes: ir.Value | None = None,
    register_id: ir.Value | None = None,
    is_second_register: bool = False,
) -> ShadowedValue:
    """Read `size` bytes, at most 256, into the low lanes of a `u8[256]`. Other and inactive bytes are zero.

    Bytes not in the byte mask `active_bytes` are not accessed. Bytes outside the pointer's buffer are undefined.
    `is_second_register` marks the second half of a two-register load.
    """
    kind = AccessKind(AccessClass.VEC_LOAD, in_vf=register_id is not None, continues=is_second_register)
    if isinstance(size, ir.Value):
        size, active_bytes = VL, _limit_mask(size, active_bytes)
    probes.record_contiguous_access(pointer, size, active_bytes, kind.access_class)
    if _is_single_element(size, alignment, active_bytes):
        ub_masked_access.read_element(
            pointer, alignment, kind.descriptor_bits, _truncate_register_id(register_id), size=size
        )
        return _load_staging_register(size)
    if size % BLOCK:
        ub_masked_access.read(
            pointer,
            _limit_mask(size, active_bytes),
            alignment,
            kind.descriptor_bits,
            _truncate_register_id(register_id),
        )
        return _load_staging_register()
    is_fast_path, block = _is_full_aligned_access(pointer, size, alignment, active_bytes), _get_block_index(pointer)
    if is_checking_enabled():
        is_fast_path &= ub_fast_path.is_race_free_fast(kind, block, size // BLOCK)
        is_fast_path &= ~get_core_state().shadow.undefined.vector(block, size // BLOCK).any()
    source, undefined, origin, loads = (
        ir.LocalVariable(buffer_table.get_host_address(pointer)),
        ir.LocalVariable(byte_mask.make_empty_mask()),
        ir.LocalVariable(0),
        ir.LocalVariable(0),
    )
    with ir.if_else(is_fast_path, likely=True) as otherwise:
        if is_checking_enabled():
            time, loads.value = access_history.begin_load(register_id)
            timestamps.record_whole_blocks(kind, time, block, size // BLOCK)
        otherwise()
        ub_masked_access.read(
            pointer,
            _limit_mask(size, active_bytes),
            alignment,
            kind.descriptor_bits,
            _truncate_register_id(register_id),
        )
        staged = _load_staging_register()
        source.value = get_core_state().shadow.staging_register.data.address()
        undefined.value, origin.value, loads.value = staged.undefined, staged.origin, staged.loads
    return ShadowedValue(ir.load(ir.u8[size], source.value).resize(VL), undefined.value, origin.value, loads.value)


@replace_in_compiled_vf(ub_direct_access.write)
def write(
    pointer: ir.Value,
    value: ShadowedValue,
    size: int | ir.Value = VL,
    *,
    alignment: int = BLOCK,
    active_bytes: ir.Value | None = None,
    register_id: ir.Value | None = None,
) -> None:
    """Write the low `size` bytes of `value`, restricted to the byte mask `active_bytes` if it is given."""
    kind = AccessKind.from_pipe(Pipe.V, True, in_vf=register_id is not None)
    if isinstance(size, ir.Value):
        size, active_bytes = VL, _limit_mask(size, active_bytes)
    probes.record_contiguous_access(pointer, size, active_bytes, kind.access_class)
    if _is_single_element(size, alignment, active_bytes):
        _store_staging_register(value, size)
        ub_masked_access.write_element(
            pointer, alignment, kind.descriptor_bits, _truncate_register_id(register_id), size=size
        )
        return
    is_fast_path = (
        ir.const(ir.boolean, 0) if size % BLOCK else _is_full_aligned_access(pointer, size, alignment, active_bytes)
    )
    block, count = _get_block_index(pointer), max(size // BLOCK, 1)
    if is_checking_enabled():
        is_fast_path &= ub_fast_path.is_race_free_fast(kind, block, count, None if register_id is None else value.loads)
        is_fast_path &= ~(value.undefined & byte_mask.make_prefix_mask(size)).any()
    with ir.if_else(is_fast_path, likely=True) as otherwise:
        ir.store(buffer_table.get_host_address(pointer), _get_low_bytes(value, size))
        if is_checking_enabled():
            timestamps.record_whole_blocks(kind, access_history.begin_store(register_id, value.loads), block, count)
            get_core_state().shadow.undefined[block] = ir.const(ir.u32[count], 0)
        otherwise()
        _store_staging_register(value, size)
        ub_masked_access.write(
            pointer,
            _limit_mask(size, active_bytes),
            alignment,
            kind.descriptor_bits,
            _truncate_register_id(register_id),
        )


@replace_in_compiled_vf(ub_direct_access.read_blocks)
def read_blocks(
    pointer: ir.Value,
    stride_bytes: ir.Value | int,
    active_bytes: ir.Value | None = None,
    register_id: ir.Value | None = None,
) -> ShadowedValue:
    """Read eight DataBlocks, `stride_bytes` apart. A block with no active byte may be out of bounds."""
    kind = AccessKind.from_pipe(Pipe.V, False, in_vf=register_id is not None)
    probes.record_strided_access(pointer, stride_bytes, active_bytes, kind.access_class)
    ub_indexed_access.read_blocks(
        pointer,
        _widen_stride(stride_bytes),
        _limit_mask(VL, active_bytes),
        kind.descriptor_bits,
        _truncate_register_id(register_id),
    )
    return _load_staging_register()


@replace_in_compiled_vf(ub_direct_access.write_blocks)
def write_blocks(
    pointer: ir.Value,
    stride_bytes: ir.Value | int,
    value: ShadowedValue,
    active_bytes: ir.Value | None = None,
    register_id: ir.Value | None = None,
) -> None:
    """Write eight DataBlocks, `stride_bytes` apart. If blocks have the same address, the last is stored."""
    kind = AccessKind.from_pipe(Pipe.V, True, in_vf=register_id is not None)
    _store_staging_register(value)
    probes.record_strided_access(pointer, stride_bytes, active_bytes, kind.access_class)
    ub_indexed_access.write_blocks(
        pointer,
        _widen_stride(stride_bytes),
        _limit_mask(VL, active_bytes),
        kind.descriptor_bits,
        _truncate_register_id(register_id),
    )


@replace_in_compiled_vf(ub_direct_access.gather)
def gather(
    pointer: ir.Value,
    byte_offsets: ir.Value,
    element_bytes: int,
    active_lanes: ir.Value | None = None,
    register_id: ir.Value | None = None,
) -> ShadowedValue:
    """Read an element of 1, 2, 4, 8 or 32 bytes per lane of `byte_offsets`, packed into the low bytes.

    `active_lanes` has a boolean per lane; inactive lanes are zero. Each element must be aligned to its size. Offsets
    keep their signedness. The caller checks their definedness.
    """
    kind = AccessKind.from_pipe(Pipe.V, False, in_vf=register_id is not None)
    _access_elements(ub_indexed_access.gather, kind, pointer, byte_offsets, element_bytes, active_lanes, register_id)
    return _load_staging_register()


@replace_in_compiled_vf(ub_direct_access.scatter)
def scatter(
    pointer: ir.Value,
    byte_offsets: ir.Value,
    element_bytes: int,
    value: ShadowedValue,
    active_lanes: ir.Value | None = None,
    register_id: ir.Value | None = None,
) -> None:
    """Write an element per lane of `byte_offsets`. Duplicate active offsets are reported, and the last is stored."""
    kind = AccessKind.from_pipe(Pipe.V, True, in_vf=register_id is not None)
    _store_staging_register(value)
    _access_elements(ub_indexed_access.scatter, kind, pointer, byte_offsets, element_bytes, active_lanes, register_id)


def check_and_record_access(
    pointer: ir.Value, size: ir.Value | int, pipe: Pipe, write: bool, *, auto_sync: bool = False
) -> ir.Value:
    """Check and record an access of any size and alignment, and return its host address.

    The caller checks or updates definedness. `auto_sync` marks accesses such as GetValue, which the vendor's compiler
    synchronizes if that option is on.
    """
    kind = AccessKind.from_pipe(pipe, write, auto_sync=auto_sync)
    if not (auto_sync and isinstance(size, int)):
        return check_and_record_dynamic_access(pointer, cast_to_size(size), kind.descriptor_bits, int(write))
    # Inline fast path for GetValue and SetValue. Auto-synchronized accesses record no timestamp.
    is_fast_path = buffer_table.is_within_one_block(pointer, size)
    if is_checking_enabled():
        is_fast_path &= access_descriptor.is_auto_synchronized(
            ir.const(ir.u32, kind.descriptor_bits)
        ) & ub_fast_path.is_block_race_free(kind, _get_block_index(pointer))
    with ir.if_else(is_fast_path, likely=True) as otherwise:
        probes.record_ub_range(pointer, cast_to_size(size), ir.const(ir.u32, kind.descriptor_bits))
        otherwise()
        check_and_record_dynamic_access(pointer, cast_to_size(size), kind.descriptor_bits, int(write))
    return buffer_table.get_host_address(pointer)


@ir.out_of_line(ir.u64, ir.u64, ir.u32, ir.boolean, returns=ir.u64)
def check_and_record_dynamic_access(
    pointer: ir.Value, size: ir.Value, descriptor: ir.Value, is_write: ir.Value
) -> ir.Value:
    """As `check_and_record_access`, for an access `descriptor` that is known only at run time."""
    probes.record_ub_range(pointer, size, descriptor)
    address = tagged_pointer.get_ub_offset(pointer)
    begin, end = ir.LocalVariable(address), ir.LocalVariable(address + size)
    with ir.if_unlikely(~buffer_table.is_in_bounds(pointer, size) | (size > UB_BYTES)):
        with ir.if_then(size == 0):
            ir.ret(get_core_state().ub.host)
        with ir.if_then((address < 0) | (size > UB_BYTES) | (end.value > UB_BYTES)):
            emit_fatal_upcall(ub_bounds.raise_out_of_bounds, pointer, size, is_write)
        buffer_table.record_slow_access(pointer, end.value, is_write)
        if is_checking_enabled():
            low, high = buffer_table.get_buffer_bounds(pointer)
            with ir.if_then((begin.value < low) | (end.value > high)), ir.if_then(is_write):
                report_once(ub_bounds.report_overrun, pointer, size)
            # A race on the bytes outside the buffer would be a second finding for the same mistake.
            begin.value, end.value = ir.maximum(begin.value, low), ir.minimum(end.value, high)
    if is_checking_enabled():
        with ir.if_then(begin.value < end.value):
            ub_fast_path.check_and_record_range(descriptor, begin.value.cast(ir.i32), end.value.cast(ir.i32))
    return buffer_table.get_host_address(pointer)


def _truncate_register_id(register_id: ir.Value | None) -> ir.Value | int:
    return 0 if register_id is None else register_id.cast(ir.u32)


def _limit_mask(size: ir.Value | int, active_bytes: ir.Value | None) -> ir.Value:
    return byte_mask.make_prefix_mask(size) if active_bytes is None else active_bytes & byte_mask.make_prefix_mask(size)


def _get_block_index(pointer: ir.Value) -> ir.Value:
    """Return the block index modulo the block count: the fast path reads shadow memory before the bounds check."""
    return (pointer // BLOCK) % UB_BLOCK_COUNT


def _is_single_element(size: int, alignment: int, active_bytes: ir.Value | None) -> bool:
    return size in (1, 2, 4, 8, 16) and alignment >= size and active_bytes is None


def _is_full_aligned_access(pointer: ir.Value, size: int, alignment: int, active_bytes: ir.Value | None) -> ir.Value:
    result = buffer_table.is_in_bounds(pointer, size) & (
        (pointer & ((max(alignment, BLOCK) if is_checking_enabled() else alignment) - 1)) == 0
    )
    return result if active_bytes is None else result & (active_bytes | ~byte_mask.make_prefix_mask(size)).all()


def _get_low_bytes(value: ShadowedValue, size: int) -> ir.Value:
    return value.data if value.data.type.size == size else value.data.bitcast(ir.u8).resize(size)


def _load_staging_register(size: int = VL) -> ShadowedValue:
    """Load the result of an out-of-line read from the staging register."""
    staged = get_core_state().shadow.staging_register
    data = ir.load(ir.u8[size], staged.data.address()).resize(VL)
    return (
        ShadowedValue(data, staged.undefined.vector(), staged.origin, staged.loads)
        if is_checking_enabled()
        else make_defined_value(data)
    )


def _store_staging_register(value: ShadowedValue, size: int = VL) -> None:
    """Store the operand of an out-of-line write in the staging register."""
    ir.store(get_core_state().shadow.staging_register.data.address(), _get_low_bytes(value, size))
    if is_checking_enabled():
        staged = get_core_state().shadow.staging_register
        staged.undefined[0], staged.origin, staged.loads = value.undefined, value.origin, value.loads


def _saturate_offsets(offsets: ir.Value) -> ir.Value:
    """Convert `offsets` to i32, saturating so that an out-of-bounds offset stays out of bounds."""
    if offsets.type.bits < 32:
        return offsets.cast(ir.i32)
    clamped = ir.minimum(offsets, _MAX_OFFSET)
    return (ir.maximum(clamped, -_MAX_OFFSET) if offsets.type.is_signed else clamped).cast(ir.i32)


def _widen_stride(stride_bytes: ir.Value | int) -> ir.Value | int:
    return stride_bytes.cast(ir.i64) if isinstance(stride_bytes, ir.Value) else stride_bytes


def _access_elements(
    routine: Callable[..., ir.Value],
    kind: AccessKind,
    pointer: ir.Value,
    byte_offsets: ir.Value,
    element_bytes: int,
    active_lanes: ir.Value | None,
    register_id: ir.Value | None,
) -> None:
    """Record a gather or a scatter, and call its out-of-line `routine`."""
    lanes, active_bytes = byte_offsets.type.lanes, _store_offsets(byte_offsets, element_bytes, active_lanes)
    probes.record_indexed_access(pointer, element_bytes, lanes, active_bytes, kind.access_class)
    truncated_id = _truncate_register_id(register_id)
    routine(pointer, active_bytes, kind.descriptor_bits, truncated_id, element_bytes=element_bytes, lanes=lanes)


def _store_offsets(offsets: ir.Value, element_bytes: int, active_lanes: ir.Value | None) -> ir.Value:
    """Store `offsets` for an out-of-line access, and return the byte mask of the active elements."""
    get_core_state().shadow.offsets[0] = _saturate_offsets(offsets)
    if active_lanes is None:
        return byte_mask.make_prefix_mask(offsets.type.lanes * element_bytes)
    lanes = VL // element_bytes
    wide = ir.select(active_lanes.resize(lanes), ir.const(ir.unsigned(max(element_bytes, 8))[lanes], -1), 0)
    return (
        wide.bitcast(ir.u64)
        if element_bytes >= 8
        else byte_mask.broadcast_lane_lsb(byte_mask.from_lanes(active_lanes.resize(lanes)), lanes)
    )

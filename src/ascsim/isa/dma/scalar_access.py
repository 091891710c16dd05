"""Scalar accesses to single elements of UB and global memory."""

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.ir import Value
from ascsim.isa.dma.loop_nest import to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Scope
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import gm_access, scalar_access, ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.bounds import global_provenance
from ascsim.state import emit_context
from ascsim.target.pipes import Pipe

_SPACES = {"local": "ub", "global": "gm"}
_INTEGERS = "int8_t uint8_t int16_t uint16_t int32_t uint32_t int64_t uint64_t"


def _check_and_record_access(
    address: Value, size: Value | int, space: str, write: bool, data: Value | None = None
) -> Value:
    if space == "ub":
        return ub_access.check_and_record_access(address, size, Pipe.S, write, auto_sync=True)
    # The manual excludes only GlobalTensor::SetValue from auto sync.
    gm_access.check_and_record_access(address, size, Pipe.S, write, data=data, auto_sync=not write, cached=True)
    return address


def _locate_element(base: Pointer, index: Value, bits: int) -> tuple[Value, int]:
    return (base.address + index // 2, 1) if bits == 4 else (base.address + index * (bits // 8), bits // 8)


def _get_nibble_shift(index: Value) -> Value:
    return (index % 2 * 4).cast(ir.u8)


@instruction(
    (
        Overload(
            f"op::get_{name}<uint32_t bits = 32>(host<void> value, {space}<void> base, uint64_t index)", space=space
        )
        for name, space in _SPACES.items()
    ),
    attributes=presets.SCALAR_ACCESS_METHOD,
    display_name="GetValue",
)
def get_value(value: Pointer, base: Pointer, index: Value, bits: int, space: str) -> None:
    """Implement GetValue."""
    address, size = _locate_element(base, index, bits)
    host = _check_and_record_access(address, size, space, False)
    if space == "ub":
        ub_access.check_defined(address, size, "scalar code")
    if bits == 4:
        ir.store(value.address, (ir.load(ir.u8, host) >> _get_nibble_shift(index)) & 15)
    else:
        ir.copy(value.address, host, size)


@instruction(
    (
        Overload(
            f"op::set_{name}<uint32_t bits = 32>(host<void> value, {space}<void> base, uint64_t index)", space=space
        )
        for name, space in _SPACES.items()
    ),
    attributes=presets.SCALAR_ACCESS_METHOD,
    display_name="SetValue",
)
def set_value(value: Pointer, base: Pointer, index: Value, bits: int, space: str) -> None:
    """Implement SetValue."""
    address, size = _locate_element(base, index, bits)
    host = _check_and_record_access(address, size, space, True, None if bits == 4 else value.address)
    if bits == 4:
        shift = _get_nibble_shift(index)
        ir.store(host, (ir.load(ir.u8, host) & ~(15 << shift)) | ((ir.load(ir.u8, value.address) & 15) << shift))
    else:
        ir.copy(host, value.address, size)
    if space == "ub":
        ub_access.mark_defined(address, size)


@instruction(
    (
        Overload(f"{space}<void> op::refer_to_{name}({space}<void> element, uint32_t size)", space=space)
        for name, space in _SPACES.items()
    ),
    attributes=presets.BUFFER_INTERNAL,
    scope=Scope.OUTSIDE_VF,
)
def get_element_reference(element: Pointer, size: Value, space: str) -> Value:
    """Implement a tensor's operator(), which returns a reference that the kernel then reads or writes."""
    if emit_context.is_checking_enabled():
        scalar_access.record_auto_synced_address(element.address)
    else:
        _check_and_record_access(element.address, to_u64(size), space, False)
    return global_provenance.restore_tag(element.address) if space == "gm" else element.address


@instruction(
    Overload("op::check_tiling_read(uint64_t address, uint64_t size)"),
    attributes=presets.SYSTEM_INTERNAL,
    display_name="GET_TILING_DATA",
)
def check_tiling_read(address: Value, size: Value) -> None:
    """Check the read of a whole tiling struct, of which the optimizer keeps only the fields that are used."""
    scalar_access.check_access(address, size, write=False)


@instruction(
    Overload("T AscendC::ReadGmByPassDCache<T>(gm<T> addr)"), types=_INTEGERS, attributes=presets.SCALAR_ACCESS
)
def read_uncached(addr: Pointer, T: Element) -> Value:
    """Read global memory, bypassing the data cache."""
    gm_access.check_and_record_access(addr.address, T.size, Pipe.S, False, atomic=True)
    return ir.load(T.lane, addr.address, volatile=True)


@instruction(
    Overload("AscendC::WriteGmByPassDCache<T>(gm<T> addr, scalar<T> value)"),
    Overload("asc_store_dev(gm<T> addr, scalar<T> value)"),
    types=_INTEGERS,
    attributes=presets.SCALAR_ACCESS,
)
def write_uncached(addr: Pointer, value: Value, T: Element) -> None:
    """Write global memory, bypassing the data cache, so that the value is visible to other cores."""
    gm_access.check_and_record_access(addr.address, T.size, Pipe.S, True)
    ir.store(addr.address, value)

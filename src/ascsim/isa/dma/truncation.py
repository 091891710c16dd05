"""Reports values that lose bits in a 16-bit copy parameter. frontend/ir_passes/copy_truncations.py finds them.

A field is reported only when a copy uses it: kernels also assign oversized strides for a single row.
"""

from ascsim import ir
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.messages.formatting import describe_instruction, make_buffer_causes
from ascsim.state.core_instance import CoreInstance
from ascsim.state.emit_context import get_call_site, get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.tagged_pointer import get_pointer_tag

_HELP = "split the copy, or pass DataCopyExtParams, whose length and strides are wider; if it is intended, cast it"


def _format_message(value: int, destination: str) -> str:
    return f"the value {value} does not fit in the 16 bits of {destination}, which receives {value & 0xFFFF}"


def _report_truncated_field(core: CoreInstance, name: str, value: int, site: int, ub_destination: int) -> None:
    related = [(core.state.request.site, f"{describe_instruction(core)} uses it here")]
    causes = make_buffer_causes(core, "contents", get_pointer_tag(ub_destination))
    core.record_fault(
        Fault(FindingCode.BAD_ARGUMENT, _format_message(value, name), site, related, _HELP, causes=causes)
    )


def _report_truncated_argument(core: CoreInstance, value: int) -> None:
    advice = "split the copy, or call its _align form, whose length and strides are wider; if it is intended, cast it"
    core.record_fault(Fault(FindingCode.BAD_ARGUMENT, _format_message(value, "a copy parameter"), help=advice))


@instruction(Overload("op::report_truncation(uint64_t value)"), attributes=presets.SYSTEM_INTERNAL)
def report_truncation(value: ir.Value) -> None:
    if is_checking_enabled():
        report_once(_report_truncated_argument, value)


@instruction(
    Overload("op::record_truncation(uint64_t value, host<void> parameters, uint32_t field_index)"),
    attributes=presets.SYSTEM_INTERNAL,
)
def record_truncation(value: ir.Value, parameters: Pointer, field_index: ir.Value) -> None:
    dma = get_core_state().dma
    record = dma.truncations[field_index]
    record.value, record.struct_address, record.site = value, parameters.address, get_call_site()
    dma.truncated_fields |= 1 << field_index


@instruction(
    Overload("op::clear_truncations(host<void> parameters, uint32_t field_mask)"), attributes=presets.SYSTEM_INTERNAL
)
def clear_truncations(parameters: Pointer, field_mask: ir.Value) -> None:
    """Discard the records of the fields in `field_mask`, which are about to be overwritten."""
    dma = get_core_state().dma
    for index in ir.for_each_set_bit(dma.truncated_fields & field_mask):
        with ir.if_then(dma.truncations[index].struct_address == parameters.address):
            dma.truncated_fields &= ~(1 << index)


def check_fields(
    params: ir.StructView, record_type: Record, ub_destination: ir.Value | int = 0, row_count: ir.Value | None = None
) -> None:
    """Report each field of `params`, a `record_type`, that holds a truncated value.

    With `row_count`, the fields after the first two are strides, which one row does not use.
    """
    if not is_checking_enabled():
        return
    dma = get_core_state().dma
    with ir.if_unlikely(dma.truncated_fields != 0):
        for index, name in enumerate(field.name for field in record_type.fields):
            record, field = dma.truncations[index], getattr(params, name)
            if field.type.bits != 16:
                continue
            is_stride, is_same_struct = (
                row_count is not None and index >= 2,
                record.struct_address == ir.address_of(params),
            )
            # The struct may be a copy of the recorded one, but many unrelated structs have a stride of 0.
            is_match = (field == record.value.cast(field.type)) & (is_same_struct | (field != 0) | (not is_stride))
            with ir.if_then(is_match & ((dma.truncated_fields & (1 << index)) != 0)):
                dma.truncated_fields &= ~(1 << index) & 0xFF
                with ir.if_then(row_count > 1 if row_count is not None and is_stride else ir.const(ir.boolean, 1)):
                    report_once(
                        _report_truncated_field,
                        name,
                        record.value,
                        record.site,
                        ub_destination,
                        related_site=record.site,
                    )

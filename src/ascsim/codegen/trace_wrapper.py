"""The probes around a traced routine's definition, which count the instruction and record its operands."""

import ctypes
from collections.abc import Callable, Sequence

from ascsim import ir
from ascsim.isa.spec.attributes import Visibility
from ascsim.isa.spec.declarations import Record, get_declaration
from ascsim.isa.spec.operands import Reference, decode_operand
from ascsim.isa.spec.overloads import Overload
from ascsim.isa.spec.signatures import Parameter
from ascsim.isa.spec.specializations import Specialization
from ascsim.machine.registers import Mask, Pointer, Register
from ascsim.probes import instruction_events, memory_accesses, trace_log
from ascsim.state import byte_mask
from ascsim.state.layout.probes import RETURN_OPERAND_INDEX, TraceEvent
from ascsim.state.layout.registers import BLOCK


def is_written(parameter: Parameter) -> bool:
    return parameter.indirection == "&" or parameter.name == "result"


def get_predicate_index(overload: Overload) -> int | None:
    """Return the index of the operand that selects the active lanes, or None if all lanes are active."""
    operands = enumerate(overload.signature.operands)
    indices = (index for index, parameter in operands if (parameter.name, parameter.kind) == ("mask", "mask"))
    return next(indices, None) if overload.attributes.is_mask_predicate else None


def get_mask_lane_count(specialization: Specialization) -> int:
    """Return the lane count of a mask: that of the widest register, or else of the type arguments; 0 if unknown."""
    signature = specialization.overload.signature
    sizes = [specialization.get_element(p).size // (1 + (p.name in specialization.pairs)) for p in signature.registers]
    sizes = sizes or [element.size for element in specialization.types.values()]
    return 8 * BLOCK // max(sizes) if sizes else 0


def wrap_with_probes(
    specialization: Specialization, define: Callable[..., ir.Operand], words: Sequence[ir.Value]
) -> ir.Operand:
    overload, signature = specialization.overload, specialization.overload.signature
    if overload.attributes.visibility is Visibility.INTERNAL:
        result = define(*words)
        if overload.probe:
            overload.probe()
        return result

    # A definition may return early, so it is emitted as a separate function.
    @ir.out_of_line(*(word.type for word in words), returns=ir.u64)
    def run_definition(*words: ir.Value, symbol: str) -> ir.Operand:
        return define(*words)

    operands = list(enumerate(zip(signature.operands, words, strict=True)))
    instruction_events.begin_step(
        ir.define_string_constant(specialization.symbol), on_registers=bool(signature.registers)
    )
    _count_lanes(specialization, words)
    with ir.if_unlikely(trace_log.is_recording()):
        for n, (parameter, word) in operands:
            _record_operand(specialization, n, parameter, word, trace_log.BEFORE)
    result = run_definition(*words, symbol=specialization.symbol)
    with ir.if_unlikely(trace_log.is_recording()):
        for n, (parameter, word) in operands:
            if is_written(parameter):
                _record_operand(specialization, n, parameter, word, trace_log.AFTER)
        if signature.returns:
            trace_log.add_entry(TraceEvent.RESULT, detail=RETURN_OPERAND_INDEX, address=result)
    instruction_events.end_step()
    return result


def _count_lanes(specialization: Specialization, words: Sequence[ir.Value]) -> None:
    signature = specialization.overload.signature
    if signature.registers:
        lanes, mask = get_mask_lane_count(specialization), get_predicate_index(specialization.overload)
        active = (
            lanes
            if mask is None
            else memory_accesses.count_set_bits(Mask(words[mask]).read().data & byte_mask.make_lane_lsb_mask(lanes))
        )
        memory_accesses.record_lanes(active, lanes)


def _record_operand(
    specialization: Specialization, operand_index: int, parameter: Parameter, word: ir.Value, phase: int
) -> None:
    value, data = word, None
    match decode_operand(specialization, parameter, word):
        case Register() as register:
            for n in range(register.count):
                trace_log.add_register(register.get_part(n).address, phase)
        case Mask():
            trace_log.add_mask(word, phase)
        case Pointer(address=address):
            value = address
        case Reference(element=element):
            value = ir.load(ir.unsigned(element.bits), word)
        case ir.StructView() if isinstance(record := get_declaration(parameter.declared), Record):
            size = ctypes.sizeof(
                record.make_structure(specialization.get_element(parameter) if parameter.element else None)
            )
            data = ir.load(ir.u8[min(size, BLOCK)], word)
    if phase == trace_log.BEFORE or value is not word:
        trace_log.add_entry(
            TraceEvent.OPERAND if phase == trace_log.BEFORE else TraceEvent.RESULT,
            data,
            detail=operand_index,
            address=value,
        )

"""Counter-based random numbers: Philox 4x32 (Salmon et al.)."""

from ascsim import ir
from ascsim.formats.binary_float import FLOAT
from ascsim.formats.element_types import Element, float_
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix
from ascsim.isa.advanced.common.overload_builders import make_overloads
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Constant, Record
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError, instruction
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context

_WORD_COUNT, _COUNTERS_PER_STEP = 4, 16
_MULTIPLIERS, _KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)

Constant("AscendC::PHILOX_KEY_SIZE", "uint16_t", len(_KEY_STEPS))
Constant("AscendC::PHILOX_COUNTER_SIZE", "uint16_t", _WORD_COUNT)
Record("AscendC::PhiloxRandomParams", "uint32_t stride, uint32_t row, uint32_t column")


def _generate_words(key: ir.Value, counter: ir.Value, offsets: ir.Value, rounds: int) -> ir.Value:
    """Return the four words for `counter` plus each of `offsets`. Words occupy 64-bit lanes for the products."""
    low = offsets + ir.load(ir.u64, counter)
    high = (low < offsets).cast(ir.u64) + ir.load(ir.u64, counter + 8)
    words = [ir.LocalVariable(operand) for operand in (low, low >> 32, high, high >> 32)]
    for round_index in ir.for_range(rounds):
        keys = [ir.load(ir.u32, key + 4 * n).cast(ir.u64) + round_index * step for n, step in enumerate(_KEY_STEPS)]
        left, right = ((words[2 * n].value & 0xFFFFFFFF) * operand for n, operand in enumerate(_MULTIPLIERS))
        mixed = (right >> 32) ^ words[1].value ^ keys[0], right, (left >> 32) ^ words[3].value ^ keys[1], left
        for word, value in zip(words, mixed, strict=True):
            word.value = value
    concatenated = ir.concat(*(word.value.cast(ir.u32) for word in words))
    return concatenated[
        [n % _WORD_COUNT * _COUNTERS_PER_STEP + n // _WORD_COUNT for n in range(_WORD_COUNT * _COUNTERS_PER_STEP)]
    ]


@instruction(
    *(
        make_overloads(
            "PhiloxRandom<uint16_t rounds = 7, T>",
            f"tensor<T> dst, host<uint32_t> key, host<uint32_t> counter, {parameter}",
        )
        for parameter in ("uint16_t count", "PhiloxRandomParams params")
    ),
    types="uint32_t int32_t float",
    attributes=presets.HIGH_LEVEL,
)
def philox(
    T: Element,
    dst: Tensor,
    key: Pointer,
    counter: Pointer,
    rounds: int,
    count: ir.Value | None = None,
    params: ir.StructView | None = None,
) -> None:
    """Generate four words per counter value. With params, the rows are `stride` apart in that sequence.

    A float result is in [0, 1), with the low 23 bits of a word as its fraction.
    """
    if rounds not in (7, 10):
        raise InvalidSpecializationError(f"Rounds must be 7 or 10, not {rounds}")
    if params:
        emit_context.check_or_abort(
            (params.column >= 1)
            & (params.column <= params.stride)
            & ((params.column | params.stride) % _WORD_COUNT == 0),
            "column is {} and stride is {}: both must be multiples of 4, and column from 4 to stride",
            params.column,
            params.stride,
        )
        result, stride = (
            CheckedMatrix.from_pointer(dst, params.column, params.row, write=True),
            params.stride.cast(ir.u64),
        )
    else:
        assert count is not None
        result, stride = CheckedMatrix.from_pointer(dst, count, write=True), ir.const(ir.u64, 0)
    for row in ir.for_range(result.row_count):
        for n in ir.for_range(result.width, step=_WORD_COUNT * _COUNTERS_PER_STEP):
            words = _generate_words(
                key.address,
                counter.address,
                ir.const(ir.u64, range(_COUNTERS_PER_STEP)) + (row * stride + n) // _WORD_COUNT,
                rounds,
            )
            if T is float_:
                words = (words & ((1 << FLOAT.mantissa_bits) - 1)).cast(ir.i32).cast(ir.f32) * 2.0**-FLOAT.mantissa_bits
            result.get_row(row).store(n, words)
    result.mark_defined()

import numpy as np
import pytest
from support import numeric_oracle as oracle
from support.lane_function_runner import TARGETS, compile_lane_function

from ascsim.formats.conversion import convert, pack_nibbles, unpack_nibbles
from ascsim.formats.element_types import ELEMENTS, uint8_t, uint16_t
from ascsim.formats.rounding import Rounding

STANDARD_MODES = "rn rna rd ru rz"
CASES = [
    ("int4x2_t", "int16_t half bfloat16_t", "rn"),
    ("int8_t", "int16_t half int32_t", "rn"),
    ("uint8_t", "uint16_t half uint32_t", "rn"),
    ("fp4x2_e2m1_t fp4x2_e1m2_t fp8_e8m0_t", "bfloat16_t", "rn"),
    ("hifloat8_t", "half", "rn"),
    ("hifloat8_t fp8_e5m2_t fp8_e4m3fn_t half bfloat16_t int16_t", "float", "rn"),
    ("int16_t", "int4x2_t uint8_t int32_t uint32_t", "rn"),
    ("uint16_t", "uint8_t uint32_t", "rn"),
    ("int32_t uint32_t", "uint8_t int16_t uint16_t int64_t", "rn"),
    ("int64_t", "int32_t", "rn"),
    ("int16_t int32_t", "half", STANDARD_MODES),
    ("int32_t int64_t", "float", STANDARD_MODES),
    ("int64_t", "double", STANDARD_MODES),
    ("half", "int4x2_t int8_t uint8_t int16_t int32_t bfloat16_t", STANDARD_MODES),
    ("bfloat16_t", "fp4x2_e2m1_t fp4x2_e1m2_t half int32_t", STANDARD_MODES),
    ("bfloat16_t", "fp8_e8m0_t", "rn"),
    ("half float", "hifloat8_t", "rna rh"),
    ("float", "fp8_e5m2_t fp8_e4m3fn_t", "rn"),
    ("float", "int16_t int32_t int64_t half bfloat16_t", STANDARD_MODES),
    ("float", "half", "ro"),
    ("double", "float bfloat16_t int32_t int64_t", STANDARD_MODES),
]
CASTS = [
    (s, t, r)
    for sources, targets, modes in CASES
    for s in sources.split()
    for t in targets.split()
    for r in modes.split()
]


def check_cast(source, target, rounding, *machines):
    def cast(value, saturate):
        return convert(value, ELEMENTS[source], ELEMENTS[target], Rounding(rounding), saturate)

    bits = oracle.make_conversion_inputs(source, 4000)
    runs = [compile_lane_function(cast, [ELEMENTS[source]], ELEMENTS[target], machine) for machine in machines]
    for saturate in (False, True):
        expected = oracle.convert_bits(bits, source, target, rounding, saturate)
        for run in runs:
            mismatches = np.flatnonzero((actual := run(bits, flag=saturate)) != expected)[:5]
            assert not mismatches.size, (
                f"{saturate=}: {bits[mismatches]} gave {actual[mismatches]}, not {expected[mismatches]}"
            )


@pytest.mark.parametrize(("source", "target", "rounding"), CASTS)
def test_cast(source, target, rounding):
    check_cast(source, target, rounding, *TARGETS)


@pytest.mark.parametrize("target", ["half", "bfloat16_t", "fp8_e5m2_t", "fp8_e4m3fn_t"])
def test_the_oracle_rounds_to_even_as_the_libraries_do(target):
    floats = oracle.make_conversion_inputs("float", 4000).view(np.float32)
    floats = floats[~np.isnan(floats)]
    with np.errstate(over="ignore"):
        expected = oracle.view_as_bits(floats.astype(oracle.get_dtype(target)))
    assert (oracle.convert_bits(oracle.view_as_bits(floats), "float", target) == expected).all()


def test_low_nibble_is_first():
    pairs = np.arange(256, dtype=np.uint8)
    unpacked = compile_lane_function(lambda v, _: unpack_nibbles(v), [uint8_t], uint16_t)(pairs)
    assert (unpacked.view(np.uint8).reshape(-1, 2) == np.stack([pairs & 15, pairs >> 4], 1)).all()
    assert (
        compile_lane_function(lambda v, _: pack_nibbles(v.bitcast(uint8_t.lane)), [uint16_t], uint8_t)(unpacked)
        == pairs
    ).all()

import itertools

import numpy as np
import pytest
from support.numeric_oracle import FLOATS
from support.register_fixtures import (
    assert_register_equals,
    decode_numbers,
    encode_numbers,
    get_element_size,
    get_instruction,
    get_register_counts,
    iterate_cases,
    iterate_masks,
    make_register,
    make_undefined_register,
    open_core,
    sample_lanes,
)

from ascsim import reg

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SUM, MAX, MIN = reg.ReduceType.SUM, reg.ReduceType.MAX, reg.ReduceType.MIN


def sum_pairwise(lanes, group, type, saturate):
    for _ in range(group.bit_length() - 1):
        lanes = decode_numbers(encode_numbers(lanes[0::2] + lanes[1::2], type, saturate), type)
    return lanes


def find_first_extremum(lanes, sign):
    """Return the index of the first extremum. NaN takes precedence, and +0 is greater than -0."""
    return max(
        range(len(lanes)),
        key=lambda n: (1,) if lanes[n] != lanes[n] else (0, sign * lanes[n], sign * np.copysign(1, float(lanes[n]))),
    )


def compute_expected(kind, bits, active, group, target, source, saturate):
    lanes, result = (
        decode_numbers(bits, source),
        np.zeros(bits.nbytes // get_element_size(target), f"u{get_element_size(target)}"),
    )
    if kind is SUM:
        reduced = sum_pairwise(np.where(active, lanes, 0), group or len(bits), target, saturate)
        reduced = reduced * int(active[0]) if get_element_size(source) == 8 else reduced
    else:
        integers = None if source in FLOATS else np.iinfo(source.removesuffix("_t"))
        limits = (integers.min, integers.max) if integers else (-np.inf, np.inf)
        rows = np.where(active, lanes, np.array(limits[kind is MIN], lanes.dtype)).reshape(-1, group or len(bits))
        indices = [find_first_extremum(row, 1 if kind is MAX else -1) for row in rows]
        reduced, result[1] = rows[range(len(rows)), indices], indices[0]
    result[: len(reduced)] = encode_numbers(reduced, target, saturate)
    return result


def generate_cases_of_kind(name, kind, group, **keywords):
    """Yield the valid cases of the reduction `kind`: only sums of 16-bit integers widen."""
    for case in iterate_cases(name, kind, group, **keywords):
        target, source = case.values[1].split("/")
        if (target == source and "int16" not in source) or (target != source) == (kind is SUM):
            yield case


@pytest.mark.parametrize(
    ("name", "types", "kind", "group"),
    [
        *(case for kind in (SUM, MAX, MIN) for case in generate_cases_of_kind("Reduce", kind, "register", every=2)),
        *(
            case
            for kind in (SUM, MAX, MIN)
            for case in generate_cases_of_kind("ReduceDataBlock", kind, "block", takes="<U>")
        ),
        *iterate_cases("ReduceSum asc_reduce_sum", SUM, "register"),
        *iterate_cases("ReduceMax asc_reduce_max", MAX, "register"),
        *iterate_cases("ReduceMin asc_reduce_min", MIN, "register"),
        *iterate_cases("asc_reduce_sum_datablock ReduceSumWithDataBlock", SUM, "block"),
        *iterate_cases("asc_reduce_max_datablock ReduceMaxWithDataBlock", MAX, "block"),
        *iterate_cases("asc_reduce_min_datablock ReduceMinWithDataBlock", MIN, "block"),
        *iterate_cases("PairReduceElem asc_pair_reduce_sum", SUM, "pair", every=1),
    ],
)
def test_reduction(name, types, kind, group):
    target, source = types.split("/")[0], types.split("/")[-1]
    keywords = {"type": kind} if name in ("Reduce", "ReduceDataBlock") else {}
    group_lanes = {"register": 0, "block": 32 // get_element_size(source), "pair": 2}[group]
    for saturate, count, use_small_values in itertools.product(
        (False, True), get_register_counts(name, source), (False, True)
    ):
        with open_core(saturate) as rng:
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(source)):
                bits, dst = sample_lanes(rng, source, count), make_undefined_register(target, count)
                if use_small_values and source in FLOATS:  # otherwise nearly every result is NaN
                    bits = encode_numbers(
                        rng.uniform(-50, 50, len(bits))
                        if kind is SUM
                        else np.rint(rng.uniform(-2, 0.4, len(bits))) * (1 if kind is MAX else -1),
                        source,
                    )
                get_instruction(name)(dst, make_register(bits, source), mask, **keywords)
                assert_register_equals(dst, compute_expected(kind, bits, active, group_lanes, target, source, saturate))


@pytest.mark.parametrize(
    ("name", "high", "cumulative"),
    [
        *itertools.product(["Histograms"], (0, 1), (0, 1)),
        ("asc_frequency_histogram_bin0", 0, 0),
        ("asc_frequency_histogram_bin1", 1, 0),
        ("asc_cumulative_histogram_bin0", 0, 1),
        ("asc_cumulative_histogram_bin1", 1, 1),
    ],
)
def test_histogram(name, high, cumulative):
    keywords = {"mode": reg.HistogramsBinType(high), "type": reg.HistogramsType(cumulative)} if name[0] == "H" else {}
    with open_core() as rng:
        for active, mask in iterate_masks(rng, 256):
            before, bits = sample_lanes(rng, "uint16_t"), sample_lanes(rng, "uint8_t") * rng.integers(2, dtype=np.uint8)
            dst = make_register(before, "uint16_t")
            get_instruction(name)(dst, make_register(bits, "uint8_t"), mask, **keywords)
            frequencies = np.bincount(bits[active], minlength=256)
            assert_register_equals(
                dst,
                before + (frequencies.cumsum() if cumulative else frequencies).reshape(2, -1)[high].astype(np.uint16),
            )

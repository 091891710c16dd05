"""The manual's appendix of special values, in both overflow modes.

In special_values.tsv, `a|b` lists alternatives, `a..b` and `a*n` runs of lanes, and `?` a cell that the manual leaves
empty. Fused instructions have their dst last. Where a row cannot hold, `departure` says why, and so does the
instruction's fidelity note:

zero-sign  the manual shows a zero without its sign, among the operands or as the result
conflict   it contradicts IEEE 754, another row or the instruction's own page
"""

import csv
import functools
import itertools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.numeric_oracle import get_dtype, view_as_bits
from support.register_fixtures import (
    get_element_size,
    get_instruction,
    make_register,
    make_scalar,
    make_undefined_register,
    open_core,
    read_bits,
)

from ascsim import reg
from ascsim.isa.spec import registry

with Path(__file__).with_name("special_values.tsv").open() as file:
    ROWS = list(csv.DictReader(file, delimiter="\t"))
BY_SCALAR = ("Adds", "Muls", "Maxs", "Mins", "LeakyRelu", "Axpy", "MulsCast", "Compares")


def parse_number(text, type):
    is_integer = "int" in type
    if text not in ("MIN", "MAX"):
        return int(text) if is_integer else float(text)
    if type == "fp4x2_e1m2_t":  # not supported by finfo
        return 1.75 if text == "MAX" else -1.75
    limit = getattr((ml_dtypes.iinfo if is_integer else ml_dtypes.finfo)(get_dtype(type)), text.lower())
    return int(limit) if is_integer else float(limit)


@np.errstate(over="ignore")
def fill_lanes(text, type):
    bits = view_as_bits(np.full(256 // get_element_size(type), parse_number(text, type)).astype(get_dtype(type)))
    return bits * 0x11 if "4x2" in type else bits


def execute_row(row, operands):
    """Execute the instruction of `row`. Return one number, all lanes for Arange, or both halves for Mull."""
    name, _, mode = row["instruction"].partition(":")
    source, target = row["types"].split("/")[0], row["types"].split("/")[-1]
    inputs, dst, mask = (
        [fill_lanes(operand, source) for operand in operands],
        make_undefined_register(target),
        reg.CreateMask(np.uint8),
    )
    if len(inputs) == 3:
        dst = make_register(inputs.pop(), target)
    sources = [make_register(bits, source) for bits in inputs]
    if name in BY_SCALAR or name == "Arange":
        sources[-1] = make_scalar(inputs[-1], source)
    call, outputs = get_instruction(name), [dst]
    if name.startswith("Compare"):
        call(flags := reg.MaskReg(), *sources, mask, mode=reg.CMPMODE[mode])
        return [int(np.asarray(flags)[0])]
    if name == "Arange":
        call(dst, *sources)
        return np.asarray(dst).tolist()
    if name in ("AddC", "SubC"):  # the manual's rows need these carries
        carry = name == "SubC" or source == "uint32_t"
        call(reg.MaskReg(), dst, *sources, reg.MaskReg.of([carry] * 64), mask)
    else:
        outputs += [make_undefined_register(target)] * (name == "Mull")
        keywords = {"type": reg.ReduceType[mode]} if name.startswith("Reduce") else {}
        keywords |= {"trait": reg.CastTrait(reg.RegLayout.ZERO)} if name == "Cast" else {}
        call(
            *outputs,
            *sources,
            mask,
            **keywords | ({"roundMode": reg.RoundMode.CAST_RINT} if name == "Truncate" else {}),
        )
    first_lanes = [read_bits(output)[:1] & 0xF if "4x2" in target else read_bits(output)[:1] for output in outputs]
    return [(int if "int" in target else float)(lane.view(get_dtype(target))[0]) for lane in first_lanes]


def expand_runs(text, type):
    for item in text.split(","):
        if ".." in item:
            first, last = map(int, item.split(".."))
            yield from range(first, last + 1)
        else:
            value, _, count = item.partition("*")
            yield from [parse_number(value, type)] * int(count or 1)


def matches_documented(actual, documented, signed_zeros):
    """Return whether `actual` matches `documented`. The manual prints floats to a few digits."""
    if isinstance(documented, int) or not np.isfinite(documented):
        return actual == documented or (documented != documented and actual != actual)
    if documented == 0:
        return actual == 0 and (np.signbit(actual) == np.signbit(documented) or not signed_zeros)
    return actual == pytest.approx(documented, rel=0 if documented.is_integer() and abs(documented) < 2**24 else 1e-3)


def is_row_satisfied(row, saturate, signed_zeros=True):
    documented = (saturate and row["if saturating"]) or row["result"]
    cases = itertools.product(*(column.split("|") for column in row["operands"].split()))
    type = "int32_t" if "Compare" in row["instruction"] else row["types"].split("/")[-1]
    for operands, expected in zip(cases, itertools.cycle(documented.split("|"))):
        signs = [("0", "-0") if operand == "0" and not signed_zeros else (operand,) for operand in operands]
        if expected != "?" and not any(
            all(
                map(
                    functools.partial(matches_documented, signed_zeros=signed_zeros),
                    execute_row(row, variant),
                    itertools.cycle(expand_runs(expected, type)),
                )
            )
            for variant in itertools.product(*signs)
        ):
            return False
    return True


def classify_departure(row):
    for name, signed_zeros in (("", True), ("zero-sign", False)):
        with open_core(saturate=False):
            satisfied_without_saturation = is_row_satisfied(row, False, signed_zeros)
        with open_core(saturate=True):
            if satisfied_without_saturation and is_row_satisfied(row, True, signed_zeros):
                return name
    return "conflict"


@pytest.mark.parametrize("name", dict.fromkeys(row["instruction"].partition(":")[0] for row in ROWS))
def test_each_row_matches_or_is_known_departure(name):
    rows = [row for row in ROWS if row["instruction"].partition(":")[0] == name]
    assert [row for row in rows if classify_departure(row) != (row["departure"] or "")] == []
    if any(row["departure"] for row in rows):
        assert any(
            "special-values" in overload.fidelity for overload in registry.get_overloads_by_name()[f"Reg::{name}"]
        )

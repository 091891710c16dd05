import itertools
import operator

import numpy as np
import pytest
from support.register_fixtures import (
    assert_register_equals,
    decode_numbers,
    encode_numbers,
    get_element_size,
    get_instruction,
    get_register_counts,
    iterate_cases,
    iterate_masks,
    make_mask_bits,
    make_register,
    make_scalar,
    make_undefined_register,
    open_core,
    sample_lanes,
)

import ascsim
from ascsim import reg


@pytest.mark.parametrize(
    ("name", "type_name", "reference"),
    [
        *iterate_cases("And asc_and vand", operator.and_, every=8),
        *iterate_cases("Or asc_or vor", operator.or_, every=8),
        *iterate_cases("Xor asc_xor vxor", operator.xor, every=8),
        *iterate_cases("Not asc_not vnot", operator.invert, every=8),
    ],
)
def test_bitwise(name, type_name, reference):
    with open_core() as rng:
        for count in get_register_counts(name, type_name):
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
                sources, dst = (
                    [sample_lanes(rng, type_name, count) for _ in range(2 - (reference is operator.invert))],
                    make_undefined_register(type_name, count),
                )
                get_instruction(name)(dst, *(make_register(source, type_name) for source in sources), mask)
                assert_register_equals(dst, np.where(active, reference(*sources), 0))


def shift_left(a, amount, type_name):
    if type_name.startswith("u"):
        return a << amount
    sign = 1 << 8 * get_element_size(type_name) - 1
    with_sign = ((a << amount) % sign + (a & sign)) * (amount < 8 * get_element_size(type_name))
    return np.where(amount < 32, with_sign, a << amount)


def shift_right(a, amount, type_name):
    return a >> amount


@pytest.mark.parametrize(("amount", "expected"), [(1, 0b1101010101010100), (3, 0b1101010101010000)])
def test_signed_left_shift_examples_from_manual(amount, expected):
    with open_core():
        value = make_register(np.full(128, 0b1010101010101010, np.uint16).view(np.int16), "int16_t")
        get_instruction("ShiftLefts")(value, value, amount, reg.CreateMask(np.int16))
        assert (np.asarray(value).view(np.uint16) == expected).all()


@pytest.mark.parametrize(
    ("name", "types", "reference"),
    [
        *iterate_cases("ShiftLeft asc_shiftleft vshl", shift_left),
        *iterate_cases("ShiftRight asc_shiftright vshr", shift_right, every=3),
        *iterate_cases("ShiftLefts asc_shiftleft_scalar vshls", shift_left),
        *iterate_cases("ShiftRights asc_shiftright_scalar vshrs", shift_right, every=3),
    ],
)
def test_shifts_up_to_and_past_the_width(name, types, reference):
    type_name, _, amount_type = types.partition("/")
    width = 8 * get_element_size(type_name)
    with open_core(saturate=True) as rng:
        for count, max_amount in itertools.product(
            get_register_counts(name, type_name), (0, 3, width - 1, width, 127, 257)
        ):
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
                a, dst = sample_lanes(rng, type_name, count), make_undefined_register(type_name, count)
                amounts = rng.integers(0, min(max_amount, 127) + 1, len(a)).astype(a.dtype)
                get_instruction(name)(
                    dst,
                    make_register(a, type_name),
                    make_register(amounts, amount_type) if amount_type else max_amount,
                    mask,
                )
                shifted = reference(
                    decode_numbers(a, type_name), amounts.astype(object) if amount_type else max_amount, type_name
                )
                assert_register_equals(dst, np.where(active, encode_numbers(shifted, type_name), 0))


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.int64])
def test_negative_shift_amount_reverses_the_direction(dtype):
    values = np.arange(100, 100 + 256 // np.dtype(dtype).itemsize).astype(dtype)
    amounts = np.resize([2, -3], values.size).astype(f"i{values.itemsize}")
    with open_core():
        src, dst, mask = reg.RegTensor.of(values), reg.RegTensor(dtype), reg.CreateMask(dtype)
        reg.ShiftLeft(dst, src, reg.RegTensor.of(amounts), mask)
        assert_register_equals(dst, np.where(amounts > 0, values << 2, values >> 3))
        with pytest.warns(ascsim.KernelWarning, match="direction is reversed"):
            reg.ShiftRights(dst, src, -3, mask)
        assert_register_equals(dst, values << 3)


def generate_comparison_cases():
    for index, mode in enumerate(reg.CMPMODE):
        yield from iterate_cases("Compare", mode, False, every=6)
        yield from iterate_cases("CompareScalar" if index % 2 else "Compares", mode, True, every=11)
    yield from iterate_cases(
        "asc_lt asc_gt asc_eq asc_le asc_ge asc_ne vcmp_lt vcmp_gt vcmp_eq vcmp_le vcmp_ge vcmp_ne", None, False
    )
    yield from iterate_cases(
        "asc_lt_scalar asc_gt_scalar asc_eq_scalar asc_le_scalar asc_ge_scalar asc_ne_scalar", None, True
    )
    yield from iterate_cases("vcmps_lt vcmps_gt vcmps_eq vcmps_le vcmps_ge vcmps_ne", None, True, every=9)


@pytest.mark.parametrize(("name", "type_name", "mode", "by_scalar"), [*generate_comparison_cases()])
def test_compare(name, type_name, mode, by_scalar):
    relation = getattr(operator, name.split("_")[1] if mode is None else mode.name.lower())
    with open_core() as rng:
        for count in get_register_counts(name, type_name):
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
                a, b, dst = sample_lanes(rng, type_name, count), sample_lanes(rng, type_name, count), reg.MaskReg()
                b = np.full_like(a, a[0]) if by_scalar else np.where(rng.random(len(a)) < 0.2, a, b)
                keywords = {} if mode is None else {"mode": mode}
                get_instruction(name)(
                    dst,
                    make_register(a, type_name),
                    make_scalar(b, type_name) if by_scalar else make_register(b, type_name),
                    mask,
                    **keywords,
                )
                assert_register_equals(
                    dst, make_mask_bits(active & relation(decode_numbers(a, type_name), decode_numbers(b, type_name)))
                )


@pytest.mark.parametrize(("name", "type_name"), [*iterate_cases("Select asc_select vsel", every=6)])
def test_select(name, type_name):
    with open_core() as rng:
        for count in get_register_counts(name, type_name):
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
                a, b = sample_lanes(rng, type_name, count), sample_lanes(rng, type_name, count)
                dst = make_register(b, type_name)
                get_instruction(name)(dst, make_register(a, type_name), dst, mask)
                assert_register_equals(dst, np.where(active, a, b))

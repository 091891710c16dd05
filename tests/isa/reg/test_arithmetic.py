import itertools
import operator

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
    make_mask_bits,
    make_register,
    make_scalar,
    make_undefined_register,
    open_core,
    read_bits,
    sample_lanes,
)

from ascsim import reg

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
MERGING, ZEROING = reg.MaskMergeMode.MERGING, reg.MaskMergeMode.ZEROING
COMPONENT_TYPES = {"complex32": "half", "complex64": "float"}


def ieee_maximum(a, b):
    if a.dtype == object:
        return np.maximum(a, b)
    return np.where((a == b) & np.signbit(a), b, np.where(a == b, a, np.maximum(a, b)))


def divide(a, b):
    if a.dtype != object:
        return a / b
    return np.array(
        [abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1) if y else -1 for x, y in zip(a, b, strict=True)], object
    )


def flush_subnormals(bits, name):
    if name not in FLOATS:
        return bits
    is_subnormal = abs(decode_numbers(bits, name)) < 2.0 ** FLOATS[name][1]
    return np.where(is_subnormal, bits & 1 << 8 * get_element_size(name) - 1, bits)


def compute_complex_expected(reference, name, saturate, a, b):
    component_type = COMPONENT_TYPES[name]

    def round_component(x):
        return decode_numbers(encode_numbers(x, component_type, saturate), component_type)

    (p, q), (r, s) = (
        decode_numbers(operand.view(f"u{get_element_size(component_type)}"), component_type).reshape(-1, 2).T
        for operand in (a, b)
    )
    if reference is operator.mul:
        parts = round_component(p * r) - round_component(q * s), round_component(q * r) + round_component(p * s)
    elif reference is divide:

        def divide_components(x, y):
            return decode_numbers(
                compute_expected(
                    divide,
                    component_type,
                    saturate,
                    encode_numbers(x, component_type),
                    encode_numbers(y, component_type),
                ),
                component_type,
            )

        # Smith's algorithm. Dividing both operands by i makes the divisor's real part the larger one.
        p, q, r, s = np.where(abs(r) >= abs(s), [p, q, r, s], [q, -p, s, -r])
        ratio = divide_components(s, r)
        scale = divide_components(np.ones_like(r), round_component(r + round_component(s * ratio)))
        parts = (
            round_component(p + round_component(q * ratio)) * scale,
            round_component(q - round_component(p * ratio)) * scale,
        )
    else:
        parts = reference(p, r), reference(q, s)
    return encode_numbers(np.stack(parts, axis=1).ravel(), component_type, saturate).view(a.dtype)


def compute_expected(reference, name, saturate, *operands):
    if name in COMPONENT_TYPES:
        return compute_complex_expected(reference, name, saturate, *operands)
    if reference is divide:  # division flushes subnormals, and its integer results wrap
        results = encode_numbers(
            reference(*(decode_numbers(flush_subnormals(operand, name), name) for operand in operands)),
            name,
            saturate and name == "half",
        )
        return flush_subnormals(results, name)
    return encode_numbers(reference(*(decode_numbers(operand, name) for operand in operands)), name, saturate)


def ieee_minimum(a, b):
    return -ieee_maximum(-a, -b)


def leaky_relu(a, b):
    return np.where(np.signbit(a), a * b, a)


def absolute_difference(a, b):
    return abs(a - b) if a.dtype != object else abs((a - b + 2**63) % 2**64 - 2**63)


def assert_binary_operation(name, type_name, reference, *, by_scalar=False, reads_dst=False):
    for saturate, count in itertools.product((False, True), get_register_counts(name, type_name)):
        with open_core(saturate) as rng:
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
                old, a, b = (sample_lanes(rng, type_name, count) for _ in range(3))
                b = np.full_like(b, b[0]) if by_scalar else b
                dst = make_register(old, type_name)
                get_instruction(name)(
                    dst,
                    make_register(a, type_name),
                    make_scalar(b, type_name) if by_scalar else make_register(b, type_name),
                    mask,
                )
                assert_register_equals(
                    dst, np.where(active, compute_expected(reference, type_name, saturate, *[old] * reads_dst, a, b), 0)
                )


@pytest.mark.parametrize(
    ("name", "type_name", "reference"),
    [
        *iterate_cases("Add asc_add vadd", operator.add),
        *iterate_cases("Sub asc_sub vsub", operator.sub),
        *iterate_cases("Mul asc_mul vmul", operator.mul, every=3),
        *iterate_cases("Div asc_div vdiv", divide, every=3),
        *iterate_cases("Max asc_max vmax", ieee_maximum),
        *iterate_cases("Min asc_min vmin", ieee_minimum),
        *iterate_cases("Prelu asc_prelu vprelu", leaky_relu),
        *iterate_cases("AbsSub FusedAbsSub asc_abs_sub vabsdif", absolute_difference),
    ],
)
def test_two_registers(name, type_name, reference):
    assert_binary_operation(name, type_name, reference)


@pytest.mark.parametrize(
    ("name", "type_name", "reference"),
    [
        *iterate_cases("Adds asc_add_scalar vadds", operator.add, every=7),
        *iterate_cases("Muls asc_mul_scalar vmuls", operator.mul, every=7),
        *iterate_cases("Maxs asc_max_scalar vmaxs", ieee_maximum, every=7),
        *iterate_cases("Mins asc_min_scalar vmins", ieee_minimum, every=7),
        *iterate_cases("LeakyRelu asc_leakyrelu vlrelu", leaky_relu),
    ],
)
def test_register_and_scalar(name, type_name, reference):
    assert_binary_operation(name, type_name, reference, by_scalar=True)


def fused_multiply_add(a, b, c):
    """Return a * b + c rounded to odd, so that the following rounding acts as a single rounding."""
    product, total = a * b, a * b + c
    if a.dtype == object:
        return total
    error = (product - (total - (total - product))) + (c - (total - product))
    even = np.ldexp(np.frexp(total)[0], np.finfo(total.dtype).nmant + 1) % 2 == 0
    return np.where((abs(error) > 0) & even, np.nextafter(total, np.copysign(np.inf, error)), total)


@pytest.mark.parametrize(
    ("name", "type_name", "reference"),
    [
        *iterate_cases("MulAddDst Mula vmula", lambda dst, a, b: fused_multiply_add(a, b, dst)),
        *iterate_cases("Axpy asc_axpy vaxpy", lambda dst, a, b: fused_multiply_add(a, b, dst)),
        *iterate_cases("MulDstAdd FusedMulDstAdd asc_madd vmadd", fused_multiply_add),
    ],
)
def test_fused_multiply_add(name, type_name, reference):
    assert_binary_operation(name, type_name, reference, by_scalar="xpy" in name, reads_dst=True)


@pytest.mark.parametrize(
    ("name", "type_name", "reference"),
    [
        *iterate_cases("Neg asc_neg vneg", operator.neg),
        *iterate_cases("Abs asc_abs vabs", abs),
        *iterate_cases("Relu asc_relu vrelu", lambda a: ieee_maximum(a, np.zeros_like(a))),
    ],
)
def test_one_register(name, type_name, reference):
    for saturate, count in itertools.product((False, True), get_register_counts(name, type_name)):
        with open_core(saturate) as rng:
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
                a, dst = sample_lanes(rng, type_name, count), make_undefined_register(type_name, count)
                if type_name in FLOATS:  # Neg and Abs keep a NaN's bits
                    a = np.where(np.isnan(decode_numbers(a, type_name)), 0, a)
                get_instruction(name)(dst, make_register(a, type_name), mask)
                clamps = saturate and (type_name == "half" or reference is not abs)
                inactive = a if reference is abs and type_name == "int64_t" else 0
                assert_register_equals(
                    dst, np.where(active, compute_expected(reference, type_name, clamps, a), inactive)
                )


def assert_within(ulps, bits, expected):
    assert (abs(bits.astype(np.int64) - expected.astype(np.int64)) <= ulps).all()


@pytest.mark.parametrize(
    ("name", "type_name", "reference"),
    [
        *iterate_cases("Sqrt asc_sqrt vsqrt", np.sqrt),
        *iterate_cases("Exp asc_exp vexp", np.exp),
        *iterate_cases("Ln Log asc_ln vln", np.log),
        *iterate_cases("Log2", np.log2),
        *iterate_cases("Log10", np.log10),
    ],
)
def test_sqrt_exp_and_log_flush_subnormals_by_default(name, type_name, reference):
    is_scaled = name in ("Log2", "Log10")  # computed in float, where a subnormal half is normal
    variants = [({}, (lambda bits, _: bits) if is_scaled and type_name == "half" else flush_subnormals)]
    if name[0].isupper():
        no_flush_mode = getattr(reg, f"{name}SpecificMode")(algo=getattr(reg, f"{name}Algo").PRECISION_1ULP_FTZ_FALSE)
        variants.append(({"mode": no_flush_mode}, lambda bits, _: bits))
    for (keywords, apply_flush), saturate in itertools.product(variants, (False, True)):
        with open_core(saturate) as rng:
            for active, mask in iterate_masks(rng, 256 // get_element_size(type_name)):
                a, dst = sample_lanes(rng, type_name), make_undefined_register(type_name)
                a[0] = encode_numbers(np.array([-12.0 if type_name == "half" else -95.0]), type_name)[0]
                get_instruction(name)(dst, make_register(a, type_name), mask, **keywords)
                expected = apply_flush(
                    compute_expected(reference, type_name, saturate, apply_flush(a, type_name)), type_name
                )
                assert_within(reference is not np.sqrt, read_bits(dst), np.where(active, expected, 0))


@pytest.mark.parametrize(
    ("name", "mode", "operands", "expected"),
    [
        ("Div", {"algo": reg.DivAlgo.PRECISION_0ULP_FTZ_FALSE}, (0x3F800000, 0x8036A794), 0xFF15E301),
        ("Div", {"algo": reg.DivAlgo.PRECISION_1ULP_FTZ_FALSE}, (0x0014440B, 0x0053E3CF), 0x3E775FBC),
        ("Div", {"precisionMode": True}, (0x3F800000, 0x8036A794), 0xFF800000),
        ("Div", {"algo": reg.DivAlgo.DIFF_COMPENSATION}, (0x0014440B, 0x0053E3CF), 0x7FFFFFFF),
        ("Sqrt", {"algo": reg.SqrtAlgo.FAST_INVERSE}, (0x00776672,), 0x1FF7402B),
        ("Sqrt", {"precisionMode": True}, (0x00776672,), 0x1FF7402B),
    ],
)
def test_subnormal_examples_from_manual(name, mode, operands, expected):
    with open_core():
        dst, sources = (
            make_undefined_register("float"),
            [make_register(np.full(64, operand, np.uint32), "float") for operand in operands],
        )
        get_instruction(name)(
            dst, *sources, reg.CreateMask(np.float32), mode=getattr(reg, f"{name}SpecificMode")(**mode)
        )
        assert_register_equals(dst, np.full(64, expected, np.uint32))


@pytest.mark.parametrize(
    ("name", "type_name", "reference"),
    [("Add", "int64_t", operator.add), ("Max", "half", ieee_maximum), ("Min", "uint8_t", ieee_minimum)],
)
def test_merging_keeps_inactive_lanes(name, type_name, reference):
    with open_core() as rng:
        for count in get_register_counts(name, type_name):
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
                a, b = sample_lanes(rng, type_name, count), sample_lanes(rng, type_name, count)
                dst = make_register(a, type_name)
                get_instruction(name)(dst, dst, make_register(b, type_name), mask, mode=MERGING)
                assert_register_equals(dst, np.where(active, compute_expected(reference, type_name, False, a, b), a))


@pytest.mark.parametrize(("type_name", "count"), list(itertools.product(COMPONENT_TYPES, (1, 2))))
def test_modulus(type_name, count):
    component_type = COMPONENT_TYPES[type_name]
    with open_core() as rng:
        for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
            a, dst = sample_lanes(rng, type_name, count), make_undefined_register(component_type)
            a[0] = encode_numbers(np.array([300.0, 2e19 if component_type == "float" else 1.0]), component_type).view(
                a.dtype
            )[0]  # overflows
            reg.Abs(dst, make_register(a, type_name), mask)
            parts = a.view(f"f{get_element_size(component_type)}")
            moduli = np.sqrt(parts[0::2] ** 2 + parts[1::2] ** 2).view(f"u{get_element_size(component_type)}")
            assert_register_equals(
                dst, np.pad(np.where(active, moduli, 0), (0, 256 // get_element_size(component_type) - len(a)))
            )


@pytest.mark.parametrize(
    ("name", "type_name", "layout_index", "keywords"),
    [
        ("ExpSub", "float", 0, {}),
        ("FusedExpSub", "half", 1, {"layout": reg.RegLayout.ONE}),
        ("asc_exp_sub", "half", 0, {}),
        ("asc_exp_sub_v2", "half", 1, {}),
    ],
)
def test_exp_sub(name, type_name, layout_index, keywords):
    with open_core() as rng:
        for active, mask in iterate_masks(rng, 256 // get_element_size(type_name)):
            a, b, dst = sample_lanes(rng, type_name), sample_lanes(rng, type_name), make_undefined_register("float")
            get_instruction(name)(dst, make_register(a, type_name), make_register(b, type_name), mask, **keywords)
            difference = encode_numbers(
                (decode_numbers(a, type_name) - decode_numbers(b, type_name))[
                    layout_index :: 4 // get_element_size(type_name)
                ],
                "float",
            )
            expected = flush_subnormals(compute_expected(np.exp, "float", False, difference), "float")
            assert_within(
                1, read_bits(dst), np.where(active[layout_index :: 4 // get_element_size(type_name)], expected, 0)
            )


@pytest.mark.parametrize(
    ("name", "type_name", "subtracts"),
    [
        *iterate_cases("Add AddCarryOut asc_add vaddc AddC AddCarryOuts asc_addc vaddcs", False, takes="carry"),
        *iterate_cases("Sub SubCarryOut asc_sub vsubc SubC SubCarryOuts asc_subc vsubcs", True, takes="carry"),
    ],
)
def test_carries_never_saturate(name, type_name, subtracts):
    chained = name.endswith(("C", "s")) or name in ("asc_addc", "asc_subc")
    with open_core(saturate=True) as rng:
        for active, mask in iterate_masks(rng, 64):
            a, b, dst = sample_lanes(rng, type_name), sample_lanes(rng, type_name), make_undefined_register(type_name)
            incoming = rng.random(64) < 0.5 if chained else np.full(64, subtracts)
            # The carry goes into the mask itself.
            get_instruction(name)(
                mask,
                dst,
                make_register(a, type_name),
                make_register(b, type_name),
                *[reg.MaskReg.of(incoming)] * chained,
                mask,
            )
            total = np.where(active, a.astype(np.uint64) + (~b if subtracts else b) + incoming, 0)
            assert_register_equals(dst, total.astype(np.uint32))
            assert_register_equals(mask, make_mask_bits(total >> 32))


@pytest.mark.parametrize(("name", "type_name"), [*iterate_cases("Mull asc_mull vmull", every=1)])
def test_long_multiplication(name, type_name):
    with open_core() as rng:
        for active, mask in iterate_masks(rng, 64):
            a, b = sample_lanes(rng, type_name), sample_lanes(rng, type_name)
            low, high = make_register(a, type_name), make_register(b, type_name)
            get_instruction(name)(low, high, low, high, mask)
            products = np.where(active, decode_numbers(a, type_name) * decode_numbers(b, type_name), 0)
            assert_register_equals(low, encode_numbers(products, type_name))
            assert_register_equals(high, encode_numbers(products >> 32, type_name))


def test_bfloat16_product_is_exact_at_every_exponent():
    """Use one exponent pair in all lanes, because one extreme product selects the slow path for the whole register."""
    with open_core() as rng:
        mask = reg.CreateMask(np.uint16)
        for first, total in itertools.product((0, 1, 60, 127, 200, 254), (*range(100, 135), *range(375, 386))):
            exponents = np.clip([first, total - first, total - 127], 0, 254)
            a, b, c = (rng.integers(0, 1 << 16, (3, 128)) & 0x807F | exponents[:, None] << 7).astype(np.uint16)
            dst = make_register(c, "bfloat16_t")
            reg.MulAddDst(dst, make_register(a, "bfloat16_t"), make_register(b, "bfloat16_t"), mask)
            assert_register_equals(dst, compute_expected(fused_multiply_add, "bfloat16_t", False, a, b, c))


@pytest.mark.parametrize(("name", "layout_index"), [("FusedMulsCast", 0), ("asc_muls", 0), ("asc_muls_v2", 1)])
def test_muls_cast_aliases(name, layout_index):
    with open_core():
        dst, expected = make_undefined_register("half"), np.zeros((64, 2), np.float16)
        get_instruction(name)(dst, reg.RegTensor.of(np.arange(64, dtype=np.float32)), 1.5, reg.CreateMask(np.float32))
        expected[:, layout_index] = 1.5 * np.arange(64)
        assert_register_equals(dst, expected.ravel())

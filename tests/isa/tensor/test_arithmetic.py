"""Each element-wise instruction against NumPy. The operands are chosen so that NumPy rounds as the manual does."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.tensor_fixtures import make_random_numbers, make_tensor, read_tensor, run_instruction
from support.ub_fixtures import assert_bits, make_random_bytes

import ascsim
from ascsim import basic
from ascsim.formats.element_types import resolve_element_type
from ascsim.isa.spec import registry

F, H, N = np.float32, np.float16, 150


def relu(x):
    return np.maximum(x, 0) + x.dtype.type(0)


UNARY = {
    "Abs": (np.abs, np.int8),
    "Neg": (np.negative, np.int64),
    "Relu": (relu, H),
    "Not": (lambda x: (~x.view(f"u{x.itemsize}")).view(x.dtype), F),
}
BINARY = {
    "Add": (np.add, np.complex64),
    "Sub": (np.subtract, bfloat16),
    "Mul": (np.multiply, np.int16),
    "Div": (lambda a, b: (a.astype(np.result_type(a, np.float64)) / b).astype(a.dtype), F),
    "Max": (np.maximum, np.uint8),
    "Min": (np.minimum, H),
    "And": (np.bitwise_and, np.int64),
    "Or": (np.bitwise_or, np.uint16),
    "AddRelu": (lambda a, b: relu(a + b), np.int16),
    "SubRelu": (lambda a, b: relu(a - b), F),
    "AbsSub": (lambda a, b: np.abs(a - b), H),
    "FusedAbsSub": (lambda a, b: np.abs(a - b), H),
    "Prelu": (lambda a, b: np.where(a < 0, a * b, a), F),
}
WITH_SCALAR = {
    "Adds": ("Add", np.int32),
    "Subs": ("Sub", F),
    "Muls": ("Mul", bfloat16),
    "Divs": ("Div", H),
    "Maxs": ("Max", np.int64),
    "Mins": ("Min", np.int8),
    "Ands": ("And", np.uint16),
    "Ors": ("Or", np.int16),
}


def generate_cases(table):
    """Yield each type in `table`, and as exhaustive cases all other types that NumPy computes identically."""
    for name, (_, default_dtype) in table.items():
        for (element,) in registry.get_overloads_by_name()[f"AscendC::{name}"][0].allowed_types:
            if element.numpy_name and not (element.kind == "complex" and name.startswith("Div")):
                marks = () if element is resolve_element_type(default_dtype) else pytest.mark.exhaustive
                yield pytest.param(name, element.dtype, marks=marks, id=f"{name}-{element}")


@pytest.mark.parametrize(("name", "dtype"), list(generate_cases(UNARY)))
def test_unary(name, dtype):
    a = make_random_numbers(dtype, N)
    assert_bits(run_instruction(name, a, a, N), UNARY[name][0](a))


@pytest.mark.parametrize(("name", "dtype"), list(generate_cases(BINARY)))
def test_binary(name, dtype):
    a, b = make_random_numbers(dtype, N), make_random_numbers(dtype, N, 1, 9)
    assert_bits(run_instruction(name, a, a, b, N), BINARY[name][0](a, b))


@pytest.mark.parametrize(("name", "dtype"), list(generate_cases(WITH_SCALAR)))
def test_with_a_scalar(name, dtype):
    a, function = make_random_numbers(dtype, N), BINARY[WITH_SCALAR[name][0]][0]
    assert_bits(run_instruction(name, a, a, dtype.type(3).item(), N), function(a, np.full_like(a, 3)))


def test_the_scalar_may_come_first_or_from_a_tensor():
    a, b = make_random_numbers(F, 128), make_random_numbers(F, 128, 1, 9)
    assert_bits(run_instruction("Subs", a, 3.0, a, 128), 3 - a)
    assert_bits(run_instruction("Subs", a, a, b, 128), a - b[0])
    assert_bits(
        run_instruction("Subs", a, a, b, 64, 2, basic.UnaryRepeatParams(), config=basic.BinaryConfig(0)), a[0] - b
    )
    assert_bits(run_instruction("LeakyRelu", a, a, 0.5, 128), np.where(a < 0, a / 2, a))


@pytest.mark.parametrize(
    ("name", "function", "ulps"),
    [
        ("Exp", np.exp, 1),
        ("Ln", np.log, 1),
        ("Sqrt", np.sqrt, 0),
        ("Reciprocal", np.reciprocal, 0),
        ("Rsqrt", lambda x: x**-0.5, 1),
    ],
)
def test_functions(name, function, ulps):
    a = make_random_numbers(F, N, 1, 20)
    np.testing.assert_array_max_ulp(run_instruction(name, a, a, N), function(a.astype(np.float64)).astype(F), ulps)


def test_a_config_keeps_subnormals():
    a, gradual = np.full(8, -100, F), basic.ExpConfig(basic.ExpAlgo.PRECISION_1ULP_FTZ_FALSE)
    assert not run_instruction("Exp", a, a, 8).any()
    np.testing.assert_array_max_ulp(
        run_instruction("Exp", a, a, 8, config=gradual), np.exp(a.astype(np.float64)).astype(F), 1
    )


@pytest.mark.parametrize(("saturate", "expected"), [(False, [np.inf, np.nan]), (True, [65504, 0])])
def test_overflow_modes(saturate, expected):
    with ascsim.Core(saturate=saturate) as core:
        x = make_tensor(core, np.array([65504, -1], H))
        basic.Add(x, x, x, 1)
        np.testing.assert_array_equal(read_tensor(core, x, 2), [expected[0], -1])
        basic.Duplicate(x, 0, 1)
        basic.Rsqrt(x, x, 2)
        np.testing.assert_array_equal(read_tensor(core, x, 2), expected)


def test_the_modulus_of_complex_numbers():
    z = (np.arange(40) * (3 - 4j)).astype(np.complex64)
    assert_bits(run_instruction("Abs", np.zeros(40, F), z, 40), np.arange(40, dtype=F) * 5)


def test_shifts():
    a, amounts = make_random_bytes(np.int16, 2 * N), make_random_numbers(np.int16, N, 0, 20)
    assert_bits(run_instruction("ShiftLeft", a, a, 3, N), ((a << 3) & 0x7FFF) | (a & -0x8000))
    assert_bits(run_instruction("ShiftRight", a, a, 40, N), a >> 15)
    bits = a.view(np.uint16)
    assert_bits(
        run_instruction("ShiftLeft", bits, bits, amounts, N), (bits.astype(np.int64) << amounts).astype(np.uint16)
    )
    assert_bits(run_instruction("ShiftRight", a, a, amounts, N), (a.astype(np.int64) >> amounts).astype(np.int16))
    with pytest.warns(ascsim.KernelWarning, match="direction is reversed"):
        assert_bits(run_instruction("ShiftLeft", a, a, -1, N), a >> 1)
    with pytest.warns(ascsim.KernelWarning, match="roundEn"):
        assert_bits(run_instruction("ShiftRight", a[:128], a, 2, 128, 1, basic.UnaryRepeatParams(), True), a[:128] >> 2)
    wide = np.array([2**31, 3, -1, 1], np.int64)
    assert_bits(run_instruction("ShiftLeft", wide, wide, 32, 4), wide << 32)


@pytest.mark.parametrize(("narrow", "wide"), [(np.int32, np.int64), (np.uint32, np.uint64)])
def test_mull(narrow, wide):
    a, b = make_random_bytes(narrow, 4 * N), make_random_bytes(narrow, 4 * N, 1)
    with ascsim.Core() as core:
        low, high = make_tensor(core, a), make_tensor(core, a)
        basic.Mull(low, high, make_tensor(core, a), make_tensor(core, b), N)
        assert_bits(np.c_[read_tensor(core, low, N), read_tensor(core, high, N)], a.astype(wide) * b.astype(wide))


def test_instructions_that_read_dst():
    initial, a, b = make_random_numbers(F, N, high=5), make_random_numbers(F, N), make_random_numbers(F, N, 1, 9)
    assert_bits(run_instruction("Axpy", initial, a.astype(H), 1.5, N), initial + 1.5 * a)
    assert_bits(run_instruction("MulAddDst", initial, a, b, N), initial + a * b)
    assert_bits(run_instruction("FusedMulAdd", initial, a, b, N), initial * a + b)
    assert_bits(run_instruction("MulAddRelu", initial, a, b, N), relu(initial * a + b))
    assert_bits(run_instruction("FusedMulAddRelu", initial, a, b, N), relu(initial * a + b))


def test_instructions_that_change_the_type():
    a, b, small = make_random_numbers(H, N), make_random_numbers(H, N, 1, 20), np.zeros(N, np.int8)
    for name, exact in (("AddReluCast", relu(a + b)), ("SubReluCast", relu(a - b)), ("MulCast", a * b)):
        assert_bits(run_instruction(name, small, a, b, N), np.clip(np.rint(exact), -128, 127).astype(np.int8))
    assert_bits(run_instruction("MulsCast", a[:2], np.array([2049, -2049], F), 1.0, 2), np.array([2050, -2050], H))
    powers = np.exp(a.astype(np.float64) - b).astype(F)
    np.testing.assert_array_max_ulp(run_instruction("ExpSub", np.zeros(N, F), a, b, N), powers, 1)


def test_axpy_rounds_only_a_bfloat16_product():
    initial, a = np.random.default_rng(0).normal(size=(2, N)).astype(bfloat16)
    assert_bits(run_instruction("Axpy", initial, a, 1.3984375, N), initial + a * bfloat16(1.3984375))
    initial, a = initial.astype(H), a.astype(H)
    assert_bits(
        run_instruction("Axpy", initial, a, 1.3984375, N), (initial + a.astype(np.float64) * 1.3984375).astype(H)
    )


def test_rsqrt_with_a_count_refines_floats_if_config_keeps_subnormals():
    a = np.r_[np.random.default_rng(0).uniform(0, 9, 61), 1e-42, 0, 1e38].astype(F)
    config = basic.RsqrtConfig(basic.RsqrtAlgo.FAST_INVERSE)
    with np.errstate(divide="ignore"):
        refined, rounded_twice = (a.astype(np.float64) ** -0.5).astype(F), 1 / np.sqrt(a)
    assert_bits(run_instruction("Rsqrt", a, a, 64, config=config), np.r_[refined[:-1], F(0)])
    assert_bits(run_instruction("Rsqrt", a, a, 64, 1, basic.UnaryRepeatParams(), config=config), rounded_twice)
    assert_bits(run_instruction("Rsqrt", a[:8], np.full(8, -1e-42, F), 8), np.full(8, -0.0, F))


@pytest.mark.parametrize(
    ("name", "dtype", "arguments", "keywords"),
    [
        ("Subs", np.int8, (1, 32), {}),
        ("Copy", np.int8, (32, 1, basic.CopyRepeatParams()), {}),
        ("Sqrt", H, (32,), {"config": basic.SqrtConfig(basic.SqrtAlgo.FAST_INVERSE)}),
    ],
)
def test_type_that_the_ascend_950_does_not_compile_is_rejected(name, dtype, arguments, keywords):
    a = make_random_numbers(dtype, 32)
    with pytest.raises(TypeError, match="does not allow"):
        run_instruction(name, a, a, *arguments, **keywords)

import numpy as np
import pytest
from support.tensor_fixtures import get_undefined_elements, make_random_numbers, make_tensor, run_instruction
from support.ub_fixtures import assert_bits

import ascsim
from ascsim import basic

F, H = np.float32, np.float16
SPECIAL_VALUES = [-np.inf, -2, -0.0, 0, np.nan, 6e-8, 2, np.inf]
NAN = np.uint32(0x7FFFFFFF).view(F)
FLAGS = np.zeros(8, bool)


def test_classes_of_floats():
    x = np.array(SPECIAL_VALUES, H)
    assert_bits(run_instruction("IsNan", FLAGS, x, 8), np.isnan(x))
    assert_bits(run_instruction("IsInf", x, x, 8), np.isinf(x).astype(H))
    assert_bits(run_instruction("IsFinite", FLAGS, x.astype(F), 8), np.isfinite(x))


def test_sign():
    assert_bits(
        run_instruction("Sign", np.ones(8, H), np.array(SPECIAL_VALUES, H)), np.array([-1, -1, 0, 0, 0, 1, 1, 1], H)
    )
    x = make_random_numbers(np.int64, 70, -3, 3) << 40
    assert_bits(run_instruction("Sign", x, x, 70), np.sign(x))


def test_clamp():
    x = np.array(SPECIAL_VALUES, F)
    assert_bits(run_instruction("ClampMin", x, x, 0.0, 8), np.where(np.isnan(x), NAN, np.where(x <= 0, 0, x)))
    assert_bits(run_instruction("ClampMax", x, x, 1.0, 8), np.where(np.isnan(x), NAN, np.where(x > 1, 1, x)))
    assert np.isnan(run_instruction("Clamp", x, x, np.nan, 2.0, 8)).all()
    x, lower_limit = make_random_numbers(np.int8, 300), make_random_numbers(np.int8, 300, -9, 9)
    assert_bits(run_instruction("Clamp", x, x, lower_limit, 4, 300), np.clip(x, lower_limit, 4))


@pytest.mark.parametrize("scalar", [False, True])
def test_where_of_bools_with_a_scalar(scalar):
    x, flags = make_random_numbers(np.uint8, 200, 0, 2).astype(bool).reshape(2, -1)
    assert_bits(run_instruction("Where", x, scalar, x, flags, 100), np.where(flags, scalar, x))


def test_where_propagates_definedness_of_selected_lane():
    x, flags = make_random_numbers(F, 100), make_random_numbers(np.uint8, 100, 0, 2).astype(bool)
    assert_bits(run_instruction("Where", x, 5.0, x, flags, 100), np.where(flags, F(5), x))
    with ascsim.Core() as core:
        dst = make_tensor(core, x)
        basic.Where(dst, make_tensor(core, x), core.ub.allocate(F, 100), make_tensor(core, flags), 100)
        assert_bits(get_undefined_elements(core, dst, 100), ~flags)


@pytest.mark.parametrize(("name", "oracle"), [("And", np.bitwise_and), ("Or", np.bitwise_or), ("Xor", np.bitwise_xor)])
def test_boolean_operators(name, oracle):
    a, b = np.array(SPECIAL_VALUES, H), np.roll(np.array(SPECIAL_VALUES, H), 1)
    assert_bits(run_instruction(f"Logical{name}", FLAGS, a, b, 8), oracle(a != 0, b != 0))
    a, b = make_random_numbers(np.int64, 50), make_random_numbers(np.int64, 50, -99, 99)
    assert_bits(run_instruction(f"Bitwise{name}", a, a, b, 50), oracle(a, b))


def test_negations_and_scalars():
    x = make_random_numbers(np.int16, 8, -1, 2)
    assert_bits(run_instruction("LogicalNot", FLAGS, x, 8), x == 0)
    assert_bits(run_instruction("BitwiseNot", x, x, 8), ~x)
    assert_bits(run_instruction("Xor", x, x, x[::-1]), x ^ x[::-1])
    assert_bits(run_instruction("LogicalAnds", FLAGS, 3, x, 8), x != 0)
    config = basic.LogicalOrsConfig(False, 0)
    assert_bits(run_instruction("LogicalOrs", FLAGS, np.array([0, 1], np.int16), x, 8, config=config), x != 0)

import operator

import numpy as np
import pytest
from support.tensor_fixtures import (
    get_undefined_elements,
    make_random_numbers,
    make_tensor,
    pack_mask_bytes,
    pack_mask_words,
    read_tensor,
    run_instruction,
)
from support.ub_fixtures import assert_bits, expect_finding, make_random_mask

import ascsim
from ascsim import basic

F, H, CMP, SEL = np.float32, np.float16, basic.CMPMODE, basic.SELMODE
INITIAL_DST = np.full(64, 0xEE, np.uint8)


@pytest.mark.parametrize(("mode", "dtype"), list(zip(CMP, (F, H, np.int8, np.uint64, np.int32, F), strict=True)))
def test_compare(mode, dtype):
    a, b = make_random_numbers(dtype, 512, -2, 2), make_random_numbers(dtype, 512, -1, 2)
    assert_bits(
        run_instruction("Compare", INITIAL_DST, a, b, mode, 512),
        pack_mask_bytes(getattr(operator, mode.name.lower())(a, b)),
    )


def test_compare_with_a_scalar_and_a_partial_repeat():
    a = make_random_numbers(F, 100)
    for name in ("Compares", "CompareScalar"):
        assert_bits(
            run_instruction(name, INITIAL_DST, a, 1.0, CMP.LT, 100),
            np.r_[pack_mask_bytes(np.pad(a < 1, (0, 28))), INITIAL_DST[16:]],
        )
    assert_bits(run_instruction("Compares", INITIAL_DST, 1.0, a, CMP.LT, 64)[:8], pack_mask_bytes(a[:64] > 1))


def test_masked_lanes_compare_as_false():
    a, flags = make_random_numbers(H, 256), make_random_mask(128)
    result = run_instruction(
        "Compares", INITIAL_DST, a, 0.0, CMP.GE, pack_mask_words(flags), 2, basic.UnaryRepeatParams()
    )
    assert_bits(result[:32], pack_mask_bytes((a >= 0) & np.tile(flags, 2)))


@pytest.mark.parametrize("dtype", [F, np.int8, np.int64])
def test_select(dtype):
    a, b, flags = make_random_numbers(dtype, 300), make_random_numbers(dtype, 300, 30, 50), make_random_mask(512)
    assert_bits(
        run_instruction("Select", a, pack_mask_bytes(flags), a, b, SEL.VSEL_TENSOR_TENSOR_MODE, 300),
        np.where(flags[:300], a, b),
    )


def test_the_other_modes_of_select():
    a, b, flags = make_random_numbers(F, 256), make_random_numbers(F, 256, 30, 50), make_random_mask(256)
    by_scalar = SEL.VSEL_TENSOR_SCALAR_MODE
    assert_bits(
        run_instruction("Select", a, pack_mask_bytes(flags), a, b, SEL.VSEL_CMPMASK_SPR, 256),
        np.where(np.tile(flags[:64], 4), a, b),
    )
    assert_bits(run_instruction("Select", a, pack_mask_bytes(flags), 7.0, b, by_scalar, 256), np.where(flags, 7, b))
    result = run_instruction("Select", a, pack_mask_bytes(flags), a, b, by_scalar, 64, 4, basic.BinaryRepeatParams())
    assert_bits(result, np.where(flags, a, b[0]))


def test_select_propagates_definedness_of_the_selected_lane():
    flags = make_random_mask(256)
    with ascsim.Core() as core:
        dst, defined_src, undefined_src = (
            core.ub.allocate(F, 256),
            make_tensor(core, make_random_numbers(F, 256)),
            core.ub.allocate(F, 256),
        )
        basic.Select(
            dst, make_tensor(core, pack_mask_bytes(flags)), defined_src, undefined_src, SEL.VSEL_TENSOR_TENSOR_MODE, 256
        )
        assert (get_undefined_elements(core, dst, 256) == ~flags).all()


def test_a_rounded_up_comparison_leaves_the_real_lanes_defined():
    with ascsim.Core() as core:
        x, flags = (
            make_tensor(core, make_random_numbers(F, 10), undefined_tail_count=54),
            core.ub.allocate(np.uint8, 32),
        )
        basic.Compares(flags, x, 0.0, CMP.GT, 64)
        assert get_undefined_elements(core, flags, 8).tolist() == [False] * 2 + [True] * 6
        basic.Select(x, flags, x, 0.0, SEL.VSEL_TENSOR_SCALAR_MODE, 10)
        assert not get_undefined_elements(core, x, 10).any()


def test_the_cmp_mask_register():
    a, b, params = make_random_numbers(H, 256), make_random_numbers(H, 256, -9, 9), basic.BinaryRepeatParams()
    with ascsim.Core() as core:
        x, y, dst, flags = (
            make_tensor(core, a),
            make_tensor(core, b),
            make_tensor(core, a),
            make_tensor(core, pack_mask_bytes(a > b)),
        )
        basic.Compare(x, y, CMP.LT, 128, params)
        basic.GetCmpMask(dst)
        assert_bits(read_tensor(core, dst, 8), pack_mask_bytes(a[:128] < b[:128]))
        basic.Select(dst, x, y, 2, params, mode=SEL.VSEL_CMPMASK_SPR)
        assert_bits(read_tensor(core, dst, 256), np.where(np.tile(a[:128] < b[:128], 2), a, b))
        basic.SetCmpMask(make_tensor(core, np.full(8, flags.address, np.uint32)))
        basic.Select(dst, x, y, 2, params, mode=SEL.VSEL_TENSOR_TENSOR_MODE)
        assert_bits(read_tensor(core, dst, 256), np.where(a > b, a, b))
        basic.SetCmpMask(y)
        basic.Select(dst, flags, x, 2, params)
        assert_bits(read_tensor(core, dst, 256), np.where(a > b, a, b[0]))


def test_compare_of_64_bit_elements_writes_8_bytes_per_repeat():
    a = make_random_numbers(np.int64, 70)
    assert_bits(
        run_instruction("Compares", INITIAL_DST, a, 0, CMP.LT, 70),
        np.r_[pack_mask_bytes(np.pad(a < 0, (0, 58))), INITIAL_DST[16:]],
    )


def test_compares_of_doubles_tests_equality_in_every_mode():
    a = make_random_numbers(np.float64, 64, -1, 1)
    with pytest.warns(ascsim.KernelWarning, match="cmpMode must be EQ"):
        assert_bits(run_instruction("Compares", INITIAL_DST, a, 0.0, CMP.LT, 64)[:8], pack_mask_bytes(a == 0))


def test_compare_and_select_use_their_mask_argument_if_is_set_mask_is_false():
    a, b, params = make_random_numbers(F, 64), make_random_numbers(F, 64, 30, 50), basic.BinaryRepeatParams()
    is_active = np.arange(64) < 10
    assert_bits(
        run_instruction("Compare", INITIAL_DST, a, b, CMP.LT, 10, 1, params, is_set_mask=False)[:8],
        pack_mask_bytes(is_active),
    )
    arguments = np.zeros(32, np.uint8), a, b, SEL.VSEL_TENSOR_TENSOR_MODE, pack_mask_words(is_active), 1, params
    assert_bits(run_instruction("Select", a, *arguments, is_set_mask=False), np.where(is_active, b, a))


def test_select_with_a_scalar_ignores_the_mode():
    a, flags = make_random_numbers(F, 256), make_random_mask(256)
    assert_bits(
        run_instruction("Select", a, pack_mask_bytes(flags), a, 7.0, SEL.VSEL_CMPMASK_SPR, 256), np.where(flags, a, 7)
    )


@pytest.mark.parametrize(("count", "written_count"), [(10, 10), (70, 70), (130, 192), (200, 200)])
def test_select_in_counter_mode_completes_an_odd_last_repeat(count, written_count):
    with ascsim.Core() as core:
        dst, src, selector = (make_tensor(core, np.zeros(256, dtype)) for dtype in (F, F, np.uint8))
        basic.SetMaskCount()
        basic.Select(dst, selector, src, 1.0, SEL.VSEL_TENSOR_SCALAR_MODE, count, 1, basic.BinaryRepeatParams())
        assert_bits(read_tensor(core, dst, 256), (np.arange(256) < written_count).astype(F))


def test_bit_mask_between_block_boundaries_is_a_warning():
    a = make_random_numbers(F, 64)
    with ascsim.Core() as core:
        dst = make_tensor(core, INITIAL_DST)
        with pytest.warns(ascsim.KernelWarning, match="32-byte alignment"):
            basic.Compares(dst + 8, make_tensor(core, a), 0.0, CMP.LT, 64)
        assert_bits(read_tensor(core, dst, 64), np.r_[INITIAL_DST[:8], pack_mask_bytes(a < 0), INITIAL_DST[16:]])
    with expect_finding("misaligned") as core:
        basic.Compares(make_tensor(core, INITIAL_DST) + 4, make_tensor(core, a), 0.0, CMP.LT, 64)


def test_cmp_mask_calls_contain_their_synchronization():
    a, output = make_random_numbers(F, 64), np.zeros(64, F)
    with ascsim.Core() as core:
        x, flags = core.ub.allocate(F, 64), make_tensor(core, np.zeros(8, F))
        basic.DataCopy(x, core.global_memory(a), 64)
        basic.SetCmpMask(x)  # orders MTE2 before V
        basic.Abs(x, x, 64)
        basic.Compare(x, x, CMP.EQ, 64, basic.BinaryRepeatParams())  # orders V before S, which issues the copy
        basic.DataCopy(core.global_memory(output), x, 64)
        assert_bits(output, abs(a))
        basic.GetCmpMask(flags)
        basic.DataCopy(core.global_memory(output), flags, 8)
        assert output[:4].view(np.uint64).tolist() == [2**64 - 1, 0]

"""Results of the register instructions that the Ascend 950 composes from several hardware instructions."""

import numpy as np
import pytest
from support.register_fixtures import assert_register_equals, make_register, make_undefined_register, open_core
from support.tensor_fixtures import make_tensor, read_tensor

import ascsim
from ascsim import reg


def test_cast_of_fp8_e8m0_overwrites_its_source_with_the_exponents():
    codes, trait = np.arange(128, dtype=np.uint16) * 2, reg.CastTrait(reg.RegLayout.ZERO)
    with open_core():
        narrow, wide = (
            make_register((codes | 0x5500).view(np.uint8), "fp8_e8m0_t"),
            make_undefined_register("bfloat16_t"),
        )
        reg.Cast(wide, narrow, reg.CreateMask(np.uint8), trait=trait)
        assert_register_equals(wide, codes << 7)
        assert_register_equals(narrow, codes.view(np.uint8))
        reg.Cast(narrow, wide, reg.CreateMask(np.uint8), trait=trait)
        assert_register_equals(wide, codes)
        assert_register_equals(narrow, codes.view(np.uint8))


def test_arange_of_one_int64_register_always_increases():
    with open_core(), pytest.warns(ascsim.KernelWarning, match="ignores DECREASE_ORDER"):
        reg.Arange(dst := make_undefined_register("int64_t"), 5, order=reg.IndexOrder.DECREASE_ORDER)
    assert_register_equals(dst, np.arange(5, 37))


def test_complex_division_by_zero_divides_each_part():
    with open_core():
        dst, zeros = reg.RegTensor.of(np.full(32, 1 - 2j, np.complex64)), reg.RegTensor.of(np.zeros(32, np.complex64))
        reg.Div(dst, dst, zeros, reg.CreateMask(np.complex64))
    assert np.asarray(dst).view(np.float32).tolist() == [np.inf, -np.inf] * 32


def test_duplicate_takes_the_highest_lane():
    src = make_register(np.arange(64, dtype=np.uint32), "uint32_t")
    with open_core(), pytest.warns(ascsim.KernelWarning, match="LOWEST"):
        reg.Duplicate(src, src, reg.CreateMask(np.uint32), pos=reg.HighLowPart.HIGHEST)
    assert_register_equals(src, np.full(64, 63, np.uint32))


@pytest.mark.parametrize(("name", "factor"), [("Log2", np.log2(np.e)), ("Log10", np.log10(np.e))])
def test_logarithm_is_the_rounded_natural_logarithm_times_a_constant(name, factor):
    values = 2 ** np.arange(-32, 32, dtype=np.float32)
    with open_core():
        getattr(reg, name)(
            dst := make_undefined_register("float"), reg.RegTensor.of(values), reg.CreateMask(np.float32)
        )
    assert_register_equals(dst, np.log(values.astype(np.float64)).astype(np.float32) * np.float32(factor))


def test_block_copy_truncates_its_strides_to_16_bits():
    values = np.arange(64, dtype=np.float32)
    modes = {"data_mode": reg.DataCopyMode.DATA_BLOCK_COPY, "post_mode": reg.PostLiteral.POST_MODE_UPDATE}
    with ascsim.Core() as core:
        start = make_tensor(core, np.zeros(128, np.float32))
        dst = start + 0
        for _ in range(2):
            reg.StoreAlign(dst, reg.RegTensor.of(values), 2**16 + 1, 2**16 + 8, reg.CreateMask(np.float32), **modes)
        assert dst.address == start.address + 512
        assert read_tensor(core, start, 128).tolist() == [*values, *values]

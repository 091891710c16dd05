import ml_dtypes
import numpy as np
import pytest

import ascsim
from ascsim import Core, KernelError, basic, capi

WORDS = [0, 1, 33, 0xFF00, 0x0100000000000020, 2**63, 2**63 - 1, 2**64 - 1]


@pytest.fixture(autouse=True)
def core():
    with Core():
        yield


@pytest.mark.parametrize("word", WORDS)
def test_counting_bits(word):
    text = f"{word:064b}"
    for bit, count, find in [(0, capi.asc_zero_bits_cnt, capi.asc_ffz), (1, capi.asc_popc, capi.asc_ffs)]:
        assert count(word) == basic.GetBitCount(word, countValue=bit) == text.count(str(bit))
        assert find(word) == basic.GetSFFValue(word, countValue=bit) == text[::-1].find(str(bit))
    assert capi.asc_clz(word) == basic.CountLeadingZero(word) == 64 - word.bit_length()
    signed, repeats = word - ((word >> 63) << 64), text[1:].find("10"[int(text[0])])
    assert capi.asc_sflbits(signed) == basic.CountBitsCntSameAsSignBit(signed) == repeats


@pytest.mark.parametrize("position", [0, 2, 63, 66, -1])
def test_changing_a_bit(position):
    assert capi.asc_set_nthbit(0, position) == (1 << (position % 64))
    assert capi.asc_clear_nthbit(2**64 - 1, position) == 2**64 - 1 - (1 << (position % 64))


@pytest.mark.parametrize(
    ("suffix", "mode", "expected"),
    [("rn", "RINT", [2, 2, -2]), ("rna", "ROUND", [2, 3, -3]), ("rd", "FLOOR", [1, 2, -3]), ("ru", "CEIL", [2, 3, -2])],
)
def test_float_to_integer(suffix, mode, expected):
    for value, expected_integer in zip([1.5, 2.5, -2.5, 1e20, np.nan], [*expected, 2**31 - 1, 0], strict=True):
        assert getattr(capi, f"asc_float2int32_{suffix}")(value) == expected_integer
        assert basic.Cast(np.float32, np.int32, value, roundMode=basic.RoundMode[f"CAST_{mode}"]) == expected_integer


def test_float_conversions():
    assert basic.ScalarCast(np.float32, np.float16, 3.14159, roundMode=basic.RoundMode.CAST_ODD) == 3.142578125
    assert basic.ToBfloat16(3.14159) == 3.140625
    assert basic.ToFloat(ml_dtypes.bfloat16, 3.140625) == 3.140625
    assert basic.ToFloat(ascsim.fp4x2_e2m1_t, 0x2F) == -6
    assert capi.sqrt(2.0) == np.sqrt(np.float32(2))


def test_ctrl_starts_unsaturated_and_resets_to_the_manuals_defaults():
    assert capi.asc_get_ctrl() == ((1 << 60) | (1 << 48))
    basic.SetCtrlSpr(0, startBit=59, endBit=60)
    basic.SetCtrlSpr(1, startBit=53, endBit=53)
    assert capi.get_ctrl() == ((1 << 53) | (1 << 48))
    basic.ResetCtrlSpr(startBit=59, endBit=60)
    basic.ResetCtrlSpr(startBit=48, endBit=48)
    assert (basic.GetCtrlSpr(startBit=59, endBit=60), basic.GetCtrlSpr(startBit=48, endBit=48)) == (2, 0)


def test_saturation_flags_are_bits_of_ctrl():
    basic.SetSaturationFlag(True, mode=basic.SaturationMode.FLOAT)
    basic.SetSaturationFlag(False, mode=basic.SaturationMode.CAST)
    assert capi.asc_get_ctrl() == ((1 << 60) | (1 << 59))
    assert [basic.GetSaturationFlag(mode=mode) for mode in basic.SaturationMode] == [True, True, False, False]
    basic.AscendCUtils_SetOverflow(1)  # AscendCUtils::SetOverflow
    assert not basic.GetSaturationFlag(mode=basic.SaturationMode.FLOAT)


def test_saturation_strategy_and_cache_modes_are_fields_of_ctrl():
    basic.SetSaturationFlag(True, mode=basic.SaturationMode.INT)
    basic.SetSaturationFlag(False, mode=basic.SaturationMode.FLOAT8)
    basic.SetSaturationStrategy(strategy=basic.OverrideStrategy.USE_API)
    basic.SetScalarCacheMode(rwMode=basic.CacheRwMode.WRITE, cacheMode=basic.CacheMode.CACHE_MODE_DISABLE)
    assert capi.asc_get_ctrl() == ((1 << 53) | (1 << 50) | (1 << 48) | (4 << 20))
    assert basic.GetSaturationStrategy() == basic.OverrideStrategy.USE_API
    assert basic.GetScalarCacheMode(rwMode=basic.CacheRwMode.WRITE) == basic.CacheMode.CACHE_MODE_DISABLE
    assert basic.GetScalarCacheMode(rwMode=basic.CacheRwMode.READ) == basic.CacheMode.CACHE_MODE_NORMAL


def test_scalar_pipe_barrier_is_rejected():
    with pytest.raises(TypeError, match="no PipeBarrier<PIPE_S>"):
        basic.PipeBarrier(pipe=basic.pipe_t.PIPE_S)


def test_invalid_ctrl_fields_are_rejected():
    with pytest.raises(TypeError, match="not 47 to 48"):
        basic.SetCtrlSpr(0, startBit=47, endBit=48)
    with pytest.raises(KernelError, match=r"2 does not fit in CTRL\[48:48\]"):
        basic.SetCtrlSpr(2, startBit=48, endBit=48)

"""Cast layouts, masks, modes and names. tests/formats checks the values for all inputs."""

import re

import numpy as np
import pytest
from support import numeric_oracle as oracle

import ascsim
from ascsim import Core, basic, capi, reg
from ascsim.isa.common.cast_modes import REGISTER_CASTS
from ascsim.isa.reg import casts
from ascsim.isa.spec import registry

ZEROING, LAYOUTS = reg.MaskMergeMode.ZEROING, [reg.RegLayout(layout_index) for layout_index in range(4)]
MODES = {"rn": "RINT", "rna": "ROUND", "rd": "FLOOR", "ru": "CEIL", "rz": "TRUNC", "ro": "ODD", "rh": "HYBRID"}
C_TYPES = {
    "hif8": "hifloat8_t",
    "e4m3": "fp8_e4m3fn_t",
    "e5m2": "fp8_e5m2_t",
    "e2m1x2": "fp4x2_e2m1_t",
    "e1m2x2": "fp4x2_e1m2_t",
    "half": "half",
    "float": "float",
} | {name: f"{name}_t" for name in ["bfloat16", "int4x2", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))]}
C_NAME = re.compile("asc_({0})2({0})(?:_(r[a-z]+))?(_sat)?(?:_v([234]))?".format("|".join(C_TYPES)))
C_CASTS = [
    overload.names[0]
    for overload in registry.get_overloads().values()
    if overload.body is casts.cast and "asc_" in overload.text
]


def make_register(name, bits=None, pair=False):
    element, count = getattr(ascsim, name), reg.RegTrait(1 + pair)
    if bits is None:
        return reg.RegTensor(element, count)
    return reg.RegTensor.of(bits.view(element.dtype), element, count)


def get_bits(register):
    return oracle.view_as_bits(np.asarray(register))


def make_trait(layout=0, saturate=False, rounding="rn", merge=ZEROING):
    return reg.CastTrait(reg.RegLayout(layout), reg.SatMode(saturate), merge, reg.RoundMode[f"CAST_{MODES[rounding]}"])


def assert_cast(call, source, target, layout_index, rounding, saturate):
    rng = np.random.default_rng(layout_index)
    source_size, target_size = oracle.get_dtype(source).itemsize, oracle.get_dtype(target).itemsize
    bits = rng.choice(
        oracle.make_conversion_inputs(source, 300) if "4x2" not in source else np.arange(256, dtype="u1"),
        256 // source_size,
    )
    active, dst = rng.random(256) < 0.8, make_register(target)
    with Core():
        basic.SetCtrlSpr(0, startBit=60, endBit=60)
        call(dst, make_register(source, bits), reg.MaskReg.of(active))
    group = 4 if "4x2" in source + target else max(source_size, target_size)
    widening, is_active = source_size < target_size, active[::source_size]
    if widening:
        bits, is_active = (array[layout_index :: group // source_size] for array in (bits, is_active))
    if "4x2" in source:
        bits, is_active = np.stack([bits & 15, bits >> 4], 1).ravel(), is_active.repeat(2)
    values = oracle.convert_bits(bits, source, target, rounding, saturate)
    if source == "fp8_e8m0_t":
        values, is_active = np.where(bits == 0xFF, 0x7FC0, bits.astype("u2") << 7), is_active & active[::2]
    if "4x2" in target:
        values, is_active = values[::2] | values[1::2] << 4, is_active[::2]
    expected = np.zeros(256 // target_size, values.dtype)
    expected[slice(None) if widening else slice(layout_index, None, group // target_size)] = np.where(
        is_active, values, 0
    )
    np.testing.assert_array_equal(get_bits(dst), expected)
    assert not dst.undefined.any()


@pytest.mark.parametrize(("source", "target"), REGISTER_CASTS, ids=str)
def test_cast_with_highest_layout_index(source, target):
    narrow, wide = sorted(oracle.get_bit_width(element.name) for element in (source, target))
    layout_index, rounding = wide // narrow - 1, "rna" if target.name == "hifloat8_t" else "rn"
    saturate = target.kind != "float" or target.size < source.size or source.name == "bfloat16_t"

    def call(*operands):
        reg.Cast(*operands, trait=make_trait(layout_index, True, rounding))

    assert_cast(call, source.name, target.name, layout_index, rounding, saturate)


def test_c_api_has_437_casts():
    assert len(set(C_CASTS)) == 437


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.exhaustive] * (n % 13 > 0)) for n, name in enumerate(C_CASTS)]
)
def test_c_cast_matches_its_name(name):
    source, target, rounding, saturate, layout_index = C_NAME.fullmatch(name).groups()
    saturate = bool(saturate) or (source, target) == ("int16", "uint32")
    assert_cast(
        getattr(capi, name), C_TYPES[source], C_TYPES[target], int(layout_index or 1) - 1, rounding or "rn", saturate
    )


@pytest.mark.parametrize(
    ("set_bits", "trait_saturates", "floats_saturate", "integers_saturate"),
    [
        ((60, 48), True, False, True),
        ((60, 59), False, True, False),
        ((48, 59), True, True, True),
        ((), False, False, False),
    ],
)
def test_ctrl_selects_saturation_source(set_bits, trait_saturates, floats_saturate, integers_saturate):
    src, half, short = reg.RegTensor.of(np.full(64, 70000, np.float32)), make_register("half"), make_register("int16_t")
    with Core():
        capi.asc_set_ctrl(sum(1 << bit for bit in set_bits))
        for dst in (half, short):
            reg.Cast(dst, src, reg.MaskReg.of([True] * 64), trait=make_trait(saturate=trait_saturates))
    assert np.asarray(half)[0] == (65504 if floats_saturate else np.inf)
    assert np.asarray(short)[0] == (32767 if integers_saturate else 70000 - 65536)


@pytest.mark.parametrize(("keep", "code"), [(0, 0), (1, 0x7F)])
def test_ctrl_50_keeps_nan_in_saturated_fp8(keep, code):
    dst = make_register("fp8_e4m3fn_t")
    with Core(saturate=True):
        basic.SetCtrlSpr(keep, startBit=50, endBit=50)
        reg.Cast(
            dst, reg.RegTensor.of(np.float32([np.nan, 1e9] * 32)), reg.MaskReg.of([True] * 64), trait=make_trait(3)
        )
    assert get_bits(dst)[[3, 7]].tolist() == [code, 0x7E]


@pytest.mark.parametrize(
    ("source", "target"), [("int64_t", "float"), ("int64_t", "int32_t"), ("float", "int64_t"), ("int32_t", "int64_t")]
)
def test_register_pair_needs_no_layout(source, target):
    bits, active = (
        np.random.default_rng(0).choice(oracle.make_conversion_inputs(source, 300), 64),
        np.arange(64) % 5 > 0,
    )
    dst = make_register(target, pair=target == "int64_t")
    with Core():
        reg.Cast(
            dst, make_register(source, bits, pair=source == "int64_t"), reg.MaskReg.of(active), trait=make_trait(-1)
        )
    expected = oracle.convert_bits(bits, source, target, saturate=True)
    np.testing.assert_array_equal(get_bits(dst), np.where(active, expected, 0))


def test_merging_keeps_inactive_groups():
    dst, active = reg.RegTensor.of(np.full(128, 9, np.float16)), np.arange(64) < 2
    with Core():
        merging = make_trait(merge=reg.MaskMergeMode.MERGING)
        reg.Cast(dst, reg.RegTensor.of(np.full(64, 3, np.float32)), reg.MaskReg.of(active), trait=merging)
    assert np.asarray(dst).tolist() == [3, 0, 3, 0] + [9] * 124


def test_undefined_lanes_follow_the_layout():
    even, odd, narrow, all_lanes = (
        make_register("float"),
        make_register("float"),
        make_register("half"),
        reg.MaskReg.of([True] * 128),
    )
    with Core():
        capi.asc_float2half_rn_v2(narrow, make_register("float"), all_lanes)
        capi.asc_half2float(even, narrow, all_lanes)
        capi.asc_half2float_v2(odd, narrow, all_lanes)
    assert narrow.undefined.tolist() == [False, True] * 64
    assert odd.undefined.all()
    assert not even.undefined.any()


@pytest.mark.parametrize(
    ("target", "modes", "message"),
    [
        ("uint8_t", make_trait(), "element type"),
        ("half", make_trait(2), "RegLayout::TWO.*ZERO, ONE"),
        ("fp8_e5m2_t", make_trait(rounding="rd"), "CAST_FLOOR.*CAST_RINT"),
    ],
)
def test_invalid_specialization_is_rejected(target, modes, message):
    with Core(), pytest.raises(TypeError, match=message):
        reg.Cast(make_register(target), make_register("float"), reg.MaskReg.of([True] * 64), trait=modes)


@pytest.mark.parametrize("layout_index", [0, 1])
def test_muls_cast_rounds_ties_away(layout_index):
    dst, src = make_register("half"), np.float32([1024.5, -1024.5, 1e9, 0.1] * 16)
    with Core():
        reg.MulsCast(dst, reg.RegTensor.of(src), 2.0, reg.MaskReg.of(np.arange(64) < 4), layout=LAYOUTS[layout_index])
    expected = np.zeros((64, 2), np.float16)
    expected[:4, layout_index] = [2050, -2050, np.inf, 0.2]
    np.testing.assert_array_equal(np.asarray(dst), expected.ravel())


@pytest.mark.parametrize(
    ("name", "rounding"), [("half", "rn"), ("bfloat16_t", "rna"), ("float", "rd"), ("half", "ru"), ("float", "rz")]
)
def test_truncate(name, rounding):
    src = (np.arange(256 // oracle.get_dtype(name).itemsize) / 4 - 8).astype(np.float32).astype(oracle.get_dtype(name))
    active, results = np.arange(len(src)) % 7 > 0, (make_register(name), make_register(name))
    operands = reg.RegTensor.of(src), reg.MaskReg.of(active)
    with Core():
        reg.Truncate(results[0], *operands, roundMode=make_trait(rounding=rounding).roundMode)
        getattr(capi, f"asc_{MODES[rounding].lower()}")(results[1], *operands)
    for result in results:
        np.testing.assert_array_equal(
            np.asarray(result, float), oracle.INTEGRAL_ROUNDINGS[rounding](src.astype(float)) * active
        )

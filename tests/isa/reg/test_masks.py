import numpy as np
import pytest
from support.register_fixtures import (
    assert_register_equals,
    get_instruction,
    make_mask_bits,
    make_register,
    open_core,
    sample_lanes,
)

import ascsim
from ascsim import basic, capi, reg

LOWEST, HIGHEST = reg.HighLowPart
WIDTHS = [(256, np.uint8), (128, np.float16), (64, np.float32)]


def make_pattern_flags(name, lanes):
    n = np.arange(lanes)
    named = {"ALL": n >= 0, "ALLF": n < 0, "H": n < lanes / 2, "Q": n < lanes / 4, "M3": n % 3 == 0, "M4": n % 4 == 0}
    return make_mask_bits(named[name] if name in named else n < int(name[2:]))


def make_random_masks(rng, count):
    flags = rng.random((count, 256)) < 0.5
    return flags, [reg.MaskReg.of(row) for row in flags]


@pytest.mark.parametrize("mode", reg.MaskPattern)
def test_create_mask(mode):
    shapes = [
        *((lanes, element_type, 1) for lanes, element_type in WIDTHS),
        (32, np.int64, 1),
        (64, np.int64, 2),
        (128, ascsim.complex32, 2),
    ]
    lanes, element_type, count = shapes[mode % len(shapes)]
    with open_core():
        assert_register_equals(
            reg.CreateMask(element_type, mode=mode, reg_trait=reg.RegTrait(count)), make_pattern_flags(mode.name, lanes)
        )
        for lanes, names in (
            (256, "asc_create_mask_b8 pset_b8 pge_b8"),
            (128, "asc_create_mask_b16 pset_b16 pge_b16"),
            (64, "asc_create_mask_b32 pset_b32 pge_b32"),
        ):
            for name in names.split():
                assert_register_equals(
                    get_instruction(name)(getattr(capi, f"PAT_{mode.name}")), make_pattern_flags(mode.name, lanes)
                )


@pytest.mark.parametrize(
    ("lanes", "update"),
    [
        (128, lambda remaining: reg.UpdateMask(np.float16, remaining)),
        (32, lambda remaining: reg.UpdateMask(np.uint64, remaining)),
        (64, lambda remaining: reg.UpdateMask(np.uint64, remaining, reg_trait=reg.RegTraitNumTwo)),
        (256, lambda remaining: capi.asc_update_mask_b8(remaining)),
        (128, lambda remaining: capi.asc_update_mask_b16(remaining)),
        (64, lambda remaining: capi.asc_update_mask_b32(remaining)),
        (256, lambda remaining: capi.plt_b8(remaining, capi.POST_UPDATE)),
        (128, lambda remaining: capi.plt_b16(remaining, capi.POST_UPDATE)),
        (64, lambda remaining: capi.plt_b32(remaining, capi.POST_UPDATE)),
    ],
)
def test_update_mask_counts_down(lanes, update):
    with open_core():
        for count in (*range(lanes + 2), 1000, 2**30, 2**32 - 1):
            remaining = ascsim.Ref(count)
            assert_register_equals(update(remaining), make_mask_bits(np.arange(lanes) < count))
            assert remaining.value == max(count - lanes, 0)


@pytest.mark.parametrize(
    ("names", "count", "reference"),
    [
        ("And MaskAnd asc_and pand", 3, lambda a, b, mask: a & b & mask),
        ("Or MaskOr asc_or por", 3, lambda a, b, mask: (a | b) & mask),
        ("Xor MaskXor asc_xor pxor", 3, lambda a, b, mask: (a ^ b) & mask),
        ("Not MaskNot asc_not pnot", 2, lambda a, mask: ~a & mask),
        ("Select MaskSel asc_select psel", 3, lambda a, b, mask: np.where(mask, a, b)),
        ("Move MaskMov asc_copy pmov", 2, lambda a, mask: a & mask),
        ("Move MaskMov asc_copy pmov", 1, lambda a: a),
        ("Pack MaskPack asc_pack asc_pack_to_low", 1, lambda a: np.pad(a[::2], (0, 128))),
        ("asc_pack_v2 asc_pack_to_high", 1, lambda a: np.pad(a[::2], (128, 0))),
        ("UnPack MaskUnPack asc_unpack_lower", 1, lambda a: make_mask_bits(a[:128])),
        ("asc_unpack_upper", 1, lambda a: make_mask_bits(a[128:])),
    ],
)
def test_mask_operations(names, count, reference):
    with open_core() as rng:
        for name in names.split():
            (flags, sources), dst = make_random_masks(rng, count), reg.MaskReg()
            get_instruction(name)(dst, *sources)
            assert_register_equals(dst, reference(*flags))


def test_highest_part_as_keyword_argument():
    with open_core() as rng:
        (flags,), (mask,) = make_random_masks(rng, 1)
        reg.Pack(mask, mask, part=HIGHEST)
        reg.UnPack(mask, mask, part=HIGHEST)
        assert_register_equals(mask, make_mask_bits(flags[::2]))


@pytest.mark.parametrize(
    ("lanes", "element_type", "interleave_names", "deinterleave_names"),
    [
        (256, np.uint8, "Interleave asc_intlv_b8 pintlv_b8", "MaskDeInterleave asc_deintlv_b8 pdintlv_b8"),
        (128, np.float16, "MaskInterleave asc_intlv_b16 pintlv_b16", "DeInterleave asc_deintlv_b16 pdintlv_b16"),
        (64, np.float32, "Interleave asc_intlv_b32 pintlv_b32", "DeInterleave asc_deintlv_b32 pdintlv_b32"),
    ],
)
def test_interleave_round_trip_in_place(lanes, element_type, interleave_names, deinterleave_names):
    with open_core() as rng:
        for interleave_name, deinterleave_name in zip(
            interleave_names.split(), deinterleave_names.split(), strict=True
        ):
            (flags, pair), leading = make_random_masks(rng, 2), [element_type] * interleave_name[0].isupper()
            interleaved = flags.reshape(2, lanes, -1).transpose(1, 0, 2).reshape(2, 256)
            for name, expected in ((interleave_name, interleaved), (deinterleave_name, flags)):
                get_instruction(name)(*leading, *pair, *pair)
                assert_register_equals(pair[0], expected[0])
                assert_register_equals(pair[1], expected[1])


@pytest.mark.parametrize(("element_type", "lanes"), [("uint16_t", 128), ("uint32_t", 64)])
def test_mask_from_a_register(element_type, lanes):
    with open_core() as rng:
        bits, dst = sample_lanes(rng, element_type), reg.MaskReg()
        rows = np.unpackbits(bits.view(np.uint8), bitorder="little").reshape(-1, lanes).repeat(256 // lanes, axis=1)
        for part, row in enumerate(rows):
            capi.asc_copy(dst, make_register(bits, element_type), part)
            assert_register_equals(dst, row)
        reg.MaskGenWithRegTensor(dst, make_register(bits, element_type), offset=5)
        assert_register_equals(dst, rows[5])


def test_mask_from_the_tensor_level_mask():
    words = np.array([0x0123456789ABCDEF, 0xF0E1D2C3B4A59687], np.uint64)
    flags = np.unpackbits(words.view(np.uint8), bitorder="little")
    with open_core():
        assert_register_equals(reg.MoveMask(np.float32), np.ones(256, bool))
        basic.SetVectorMask(int(words[1]), int(words[0]))
        for mask in (reg.MoveMask(np.float16), capi.asc_get_mask_spr_b16()):
            assert_register_equals(mask, flags.repeat(2))
        for mask in (reg.MoveMask(np.float32), capi.asc_get_mask_spr_b32()):
            assert_register_equals(mask, flags[:64].repeat(4))

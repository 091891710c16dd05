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
    make_register,
    make_scalar,
    make_undefined_register,
    open_core,
    sample_lanes,
)

from ascsim import basic, capi, reg

LOWEST, HIGHEST = reg.HighLowPart
MERGING, AR = reg.MaskMergeMode.MERGING, reg.SpecialPurposeReg.AR


@pytest.mark.parametrize(("name", "type_name"), [*iterate_cases("Duplicate asc_duplicate_scalar", every=6)])
def test_duplicate_a_scalar(name, type_name):
    with open_core() as rng:
        for count in get_register_counts(name, type_name):
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
                bits, dst = sample_lanes(rng, type_name, count), make_undefined_register(type_name, count)
                bits[0] = 1 if get_element_size(type_name) == 1 else bits[0]  # valid in every 8-bit format
                get_instruction(name)(dst, make_scalar(bits, type_name))
                assert_register_equals(dst, np.full_like(bits, bits[0]))
                get_instruction(name)(dst, make_scalar(bits, type_name), mask)
                assert_register_equals(dst, np.where(active, bits[0], 0))


def test_duplicate_merging():
    with open_core() as rng:
        for active, mask in iterate_masks(rng, 64):
            dst = make_undefined_register("uint32_t")
            capi.vbr(dst, 7)
            capi.vdup(dst, 9, mask, capi.MODE_MERGING)
            assert_register_equals(dst, np.where(active, 9, 7).astype(np.uint32))
            reg.Duplicate(dst, 5, mask, mode=MERGING)
            assert_register_equals(dst, np.where(active, 5, 7).astype(np.uint32))
            capi.vdup(dst, 3, mask, capi.MODE_ZEROING)
            assert_register_equals(dst, np.where(active, 3, 0).astype(np.uint32))


@pytest.mark.parametrize(
    ("name", "type_name", "reference"),
    [
        *iterate_cases(
            "Duplicate asc_duplicate", lambda active, old, new: np.where(active, new[0], 0), takes="src", every=8
        ),
        *iterate_cases(
            "Move Copy asc_copy", lambda active, old, new: np.where(active, new, old), takes="<T>& dst", every=8
        ),
    ],
)
def test_duplicate_and_move_from_register(name, type_name, reference):
    with open_core() as rng:
        for count in get_register_counts(name, type_name):
            for active, mask in iterate_masks(rng, count * 256 // get_element_size(type_name)):
                old, new = sample_lanes(rng, type_name, count), sample_lanes(rng, type_name, count)
                dst = make_register(old, type_name)
                get_instruction(name)(dst, make_register(new, type_name), mask)
                assert_register_equals(dst, reference(active, old, new))


@pytest.mark.parametrize("name", ["Move", "vmov"])
def test_move_without_a_mask(name):
    with open_core() as rng:
        bits, dst = sample_lanes(rng, "half"), make_undefined_register("half")
        get_instruction(name)(dst, make_register(bits, "half"))
        assert_register_equals(dst, bits)


@pytest.mark.parametrize(
    ("name", "type_name", "step"),
    [*iterate_cases("Arange asc_arange vci", 1, every=3), *iterate_cases("Arange asc_arange_descend", -1, every=3)],
)
def test_arange(name, type_name, step):
    keywords = {"order": reg.IndexOrder(step < 0)} if name == "Arange" else {}
    with open_core() as rng:
        for count in (2,) if get_element_size(type_name) == 8 and step < 0 else get_register_counts(name, type_name):
            for start in sample_lanes(rng, type_name)[:20, None]:
                dst = make_undefined_register(type_name, count)
                get_instruction(name)(dst, make_scalar(start, type_name), **keywords)
                assert_register_equals(
                    dst,
                    encode_numbers(
                        decode_numbers(start, type_name)
                        + np.arange(count * 256 // get_element_size(type_name))[::step],
                        type_name,
                    ),
                )


@pytest.mark.parametrize(
    ("name", "type_name", "reference"),
    [
        *iterate_cases("Interleave asc_intlv vintlv", lambda pair: pair.T.reshape(2, -1), takes="reg<", every=7),
        *iterate_cases("DeInterleave asc_deintlv vdintlv", lambda pair: pair.reshape(-1, 2).T, takes="reg<", every=7),
    ],
)
def test_interleaving_in_place(name, type_name, reference):
    with open_core() as rng:
        for count in (2,) if get_element_size(type_name) == 8 else get_register_counts(name, type_name):
            bits = np.stack([sample_lanes(rng, type_name, count) for _ in range(2)])
            pair = [make_register(row, type_name) for row in bits]
            get_instruction(name)(*pair, *pair)
            for dst, expected in zip(pair, reference(bits), strict=True):
                assert_register_equals(dst, expected.copy())


def make_part_keywords(name, high):
    return {"part": reg.HighLowPart(high)} if name[0].isupper() else {}


@pytest.mark.parametrize(
    ("name", "types", "high"),
    [
        *iterate_cases("Pack asc_pack asc_pack_to_low", 0, every=2),
        *iterate_cases("Pack asc_pack_v2 asc_pack_to_high", 1),
    ],
)
def test_pack(name, types, high):
    target, source = types.split("/")
    with open_core(saturate=True) as rng:
        for count in get_register_counts(name, source)[: 2 - high]:
            bits, dst = sample_lanes(rng, source, count), make_undefined_register(target)
            get_instruction(name)(dst, make_register(bits, source), **make_part_keywords(name, high))
            padding = 256 // get_element_size(target) - len(bits)
            assert_register_equals(
                dst, np.pad(bits.astype(f"u{get_element_size(target)}"), (padding, 0) if high else (0, padding))
            )


@pytest.mark.parametrize(
    ("name", "types", "high"),
    [*iterate_cases("UnPack asc_unpack_lower", 0, every=2), *iterate_cases("UnPack asc_unpack_upper", 1)],
)
def test_unpack(name, types, high):
    target, source = types.split("/")
    with open_core() as rng:
        for count in get_register_counts(name, target)[: 2 - high]:
            bits, dst = sample_lanes(rng, source), make_undefined_register(target, count)
            get_instruction(name)(dst, make_register(bits, source), **make_part_keywords(name, high))
            assert_register_equals(
                dst, encode_numbers(decode_numbers(bits, source).reshape(2 // count, -1)[high], target)
            )


@pytest.mark.parametrize(("name", "types"), [*iterate_cases("Gather asc_gather vselr", takes="reg<T> src,", every=6)])
def test_gather_wraps_its_indices(name, types):
    type_name, index_type = types.split("/")
    with open_core() as rng:
        bits, indices = sample_lanes(rng, type_name), sample_lanes(rng, index_type)
        dst = make_register(bits, type_name)
        get_instruction(name)(dst, dst, make_register(indices, index_type))
        assert_register_equals(dst, bits[indices.astype(int) % len(bits)])


@pytest.mark.parametrize(
    ("name", "type_name", "updates_ar"),
    [
        *iterate_cases("Squeeze asc_squeeze", False, every=6),
        *iterate_cases("GatherMask asc_squeeze_with_status asc_squeeze_v2", True, every=9),
    ],
)
def test_squeeze(name, type_name, updates_ar):
    keywords, total = {"store": reg.GatherMaskMode(updates_ar)} if name[0].isupper() else {}, 0
    with open_core() as rng:
        for active, mask in iterate_masks(rng, 256 // get_element_size(type_name)):
            bits, dst = sample_lanes(rng, type_name), make_undefined_register(type_name)
            get_instruction(name)(dst, make_register(bits, type_name), mask, **keywords)
            assert_register_equals(dst, np.pad(bits[active], (0, (~active).sum())))
            total += updates_ar * bits[active].nbytes
            assert capi.asc_get_squeeze_status() == basic.GetSpr(spr=AR) == total


@pytest.mark.parametrize("clear", [lambda: reg.ClearSpr(spr=AR), lambda: capi.asc_clear_ar_spr()])
def test_clearing_ar(clear):
    with open_core() as rng:
        capi.asc_squeeze_with_status(
            make_undefined_register("float"),
            make_register(sample_lanes(rng, "float"), "float"),
            reg.CreateMask(np.float32),
        )
        assert reg.GetSpr(spr=AR) == 256
        clear()
        assert reg.GetSpr(spr=AR) == 0


@pytest.mark.parametrize(("name", "type_name"), [*iterate_cases("Unsqueeze PrefixSum asc_unsqueeze vusqz", every=2)])
def test_unsqueeze(name, type_name):
    with open_core() as rng:
        for active, mask in iterate_masks(rng, 256 // get_element_size(type_name)):
            dst = make_undefined_register(type_name)
            get_instruction(name)(dst, mask)
            assert_register_equals(dst, encode_numbers(active.cumsum() - active, type_name))

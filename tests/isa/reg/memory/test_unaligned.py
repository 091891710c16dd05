"""Unaligned loads and stores, and the rules of their state registers."""

import numpy as np
import pytest
from support.ub_fixtures import (
    BASE,
    BLOCK,
    PAIR,
    SPAN,
    UNSIGNED,
    VL,
    assert_bits,
    assert_memory,
    expect_finding,
    fill_ub,
    make_random_bytes,
    make_random_mask,
)

from ascsim import Core, capi, reg

ONE = reg.RegTraitNumOne
parametrize_shapes = pytest.mark.parametrize(("width", "trait"), [(1, ONE), (4, ONE), (8, PAIR)])


def make_float_register(seed=0):
    return reg.RegTensor.of(make_random_bytes(np.float32, VL, seed))


@parametrize_shapes
@pytest.mark.parametrize("check", [True, False])
def test_random_sequences_copy_exactly_their_elements(width, trait, check):
    rng, dtype, lanes = np.random.default_rng(width), UNSIGNED[width], trait[0] * VL // width
    value, load_state, pending = reg.RegTensor(dtype, trait), reg.UnalignRegForLoad(), reg.UnalignRegForStore()
    with Core(check=check) as core:
        for _ in range(40):
            base, memory = fill_ub(core, dtype)
            start, destination_index = rng.integers(40), SPAN // 2 // width + rng.integers(40)
            counts = rng.choice([0, 1, 3, lanes, *rng.integers(0, lanes, 3)], 5)
            src, dst = base + start, base + destination_index
            reg.LoadUnAlignPre(load_state, src)
            for count in counts:
                first = (src.address - BASE) // width
                reg.LoadUnAlign(value, load_state, src, count)
                assert_bits(value, memory[first : first + lanes])
                reg.StoreUnAlign(dst, value, pending, count)
            reg.StoreUnAlignPost(dst, pending, 7)
            memory[destination_index : destination_index + counts.sum()] = memory[start : start + counts.sum()]
            assert_memory(core, memory)
            assert dst.address == BASE + (destination_index + counts.sum() + 7) * width


def test_the_tail_reaches_ub_only_with_the_post():
    with Core() as core:
        (base, memory), pending, value = fill_ub(core, np.float32), capi.vector_store_unalign(), make_float_register()
        capi.asc_storeunalign(base + 2, pending, value, 64)
        memory[2:64] = np.asarray(value)[:62]
        assert_memory(core, memory)
        capi.asc_storeunalign_post(base, pending, 66)
        memory[2:66] = np.asarray(value)
        assert_memory(core, memory)


def test_the_head_comes_from_the_register():
    with Core() as core:
        (base, before), load_state, value = fill_ub(core, np.float32), capi.vector_load_unalign(), make_float_register()
        capi.asc_loadunalign_pre(load_state, base + 3)
        core.ub.write(BASE, after := make_random_bytes(np.float32, 2 * VL, 9))
        capi.asc_loadunalign(value, load_state, base + 3)
        assert_bits(value, np.concatenate([before[3:8], after[8:67]]))


def test_c_post_updates():
    with Core() as core:
        (base, memory), load_state, pending, value = (
            fill_ub(core, np.float32),
            reg.UnalignReg(),
            reg.UnalignReg(),
            make_float_register(),
        )
        src, dst = base + 1, base + 1003
        capi.asc_loadunalign_pre(load_state, src)
        for _ in range(3):
            capi.asc_loadunalign_postupdate(value, load_state, src, 21)
            capi.asc_storeunalign_postupdate(dst, pending, value, 21)
        capi.asc_storeunalign_post_postupdate(dst, pending, 0)
        memory[1003:1066] = memory[1:64]
        assert_memory(core, memory)


def test_address_registers():
    with Core() as core:
        (base, memory), load_state, pending, value = (
            fill_ub(core, np.float32),
            reg.UnalignReg(),
            reg.UnalignReg(),
            make_float_register(),
        )
        for iteration in range(3):
            offset = reg.CreateAddrReg(np.float32, iteration, 50)
            reg.DataCopyUnAlignPre(load_state, base + 1, offset)
            reg.DataCopyUnAlign(value, load_state, base + 1, offset, 0)
            reg.DataCopyUnAlign(base + 1003, value, pending, offset)
        reg.DataCopyUnAlignPost(base + 1003, pending, offset)
        memory[1003:1153] = memory[1:151]
        assert_memory(core, memory)


def test_stores_after_squeeze_follow_ar():
    values, active = make_random_bytes(np.float32, 3 * VL), make_random_mask(192)
    with Core() as core:
        (base, memory), pending, squeezed = fill_ub(core, np.float32), reg.UnalignReg(), make_float_register()
        reg.ClearSpr(spr=reg.SpecialPurposeReg.AR)
        for lanes, flags in zip(values.reshape(3, -1), active.reshape(3, -1), strict=True):
            reg.Squeeze(squeezed, reg.RegTensor.of(lanes), reg.MaskReg.of(flags), store=reg.GatherMaskMode.STORE_REG)
            reg.StoreUnAlign(base + 5, squeezed, pending)
        reg.StoreUnAlignPost(base + 5, pending)
        memory[5 : 5 + active.sum()] = values[active]
        assert_memory(core, memory)


def test_undefined_bytes_propagate_through_register():
    with Core() as core:
        core.ub.write(0, np.ones(37, np.uint8))
        (dst, _), pending, value = fill_ub(core, np.uint8), reg.UnalignReg(), reg.RegTensor(np.uint8)
        reg.Load(value, core.ub.pointer(0, np.uint8))
        dst += 11
        for count in (45, 2, 256, 40):
            reg.StoreUnAlign(dst, value, pending, count)
        reg.StoreUnAlignPost(dst, pending, 0)
        expected = np.concatenate([np.arange(count) >= 37 for count in (11, 45, 2, 256, 40, BLOCK)])
        assert (core.ub.undefined(BASE, expected.size) == expected).all()


@parametrize_shapes
def test_load_and_store_need_no_register(width, trait):
    values = make_random_bytes(UNSIGNED[width], trait[0] * VL, 3)
    with Core() as core:
        (base, memory), loaded = fill_ub(core, values.dtype), reg.RegTensor(values.dtype)
        reg.Load(loaded, base + 3)
        assert_bits(loaded, memory[3:][: VL // width])
        reg.Store(base + 301, reg.RegTensor.of(values, reg_trait=trait))
        reg.Store(base + 601, reg.RegTensor.of(values, reg_trait=trait), values.size - 5)
        memory[301:][: VL // width], memory[601:][: values.size - 5] = values[: VL // width], values[:-5]
        assert_memory(core, memory)


def test_c_load_and_store():
    with Core() as core:
        (base, memory), value = fill_ub(core, np.float32), make_float_register()
        capi.asc_load(value, base + 3)
        capi.asc_store(base + 101, value, 9)
        memory[101:110] = memory[3:12]
        assert_memory(core, memory)


def test_count_above_lane_count_is_rejected():
    with expect_finding("bad-argument", "65 elements") as core:
        reg.StoreUnAlign(core.ub.pointer(0, np.float32), make_float_register(), reg.UnalignReg(), 65)


def run_load(pointer, state):
    reg.LoadUnAlign(make_float_register(), state, pointer)


def run_store(pointer, state):
    reg.StoreUnAlign(pointer, make_float_register(), state, 3)


def run_post(pointer, state):
    reg.StoreUnAlignPost(pointer, state, 0)


def run_pre(pointer, state):
    reg.LoadUnAlignPre(state, pointer)


@pytest.mark.parametrize(
    ("steps", "text"),
    [
        ([(run_load, 1)], "has not been prepared"),
        ([(run_pre, 1), (run_load, 9)], f"holds the block at {BASE}"),
        ([(run_pre, 1), (run_load, 1), (run_load, 1)], f"holds the block at {BASE + VL}"),
        ([(run_pre, 1), (run_store, 101)], "a load's bytes"),
        ([(run_store, 1), (run_store, 101)], f"bytes {BASE + 4} to {BASE + 15}"),
        ([(run_store, 1), (run_post, 1)], f"moves to UB address {BASE + 4}"),
        ([(run_store, 1), (run_pre, 1)], "still holds"),
        ([(run_store, 1)], "the VF ends"),
    ],
)
def test_misuse(steps, text):
    with expect_finding("unaligned-state", text) as core:
        (base, _), state = fill_ub(core, np.float32), reg.UnalignReg()
        for step, index in steps:
            step(base + index, state)


def test_valid_unaligned_sequences_have_no_findings():
    """A sequence that ends on a block boundary needs no Post, and after a Post the register can be reused."""
    with Core() as core:
        (base, memory), state = fill_ub(core, np.float32), reg.UnalignReg()
        steps = [
            (run_store, 5),
            (run_store, 17),
            (run_post, 20),
            (run_store, 33),
            (run_post, 36),
            (run_pre, 129),
            (run_load, 131),
            (run_load, 512),
        ]
        for step, index in steps:
            step(base + index, state)
        memory[5:8] = memory[17:20] = memory[33:36] = np.asarray(make_float_register())[:3]
        assert_memory(core, memory)

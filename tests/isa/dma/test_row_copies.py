"""Copies of rows, against NumPy's indexing."""

import numpy as np
import pytest
from support.copy_fixtures import capture_finding, compute_loop_offsets, make_random_array, synchronize_all_pipes

from ascsim import Core, KernelWarning, basic, capi

Ext, Pad, COMPACT = basic.DataCopyExtParams, basic.DataCopyPadExtParams, basic.PaddingMode.Compact
INWARD, OUTWARD = basic.DataCopyMVType.OUT_TO_UB, basic.DataCopyMVType.UB_TO_OUT
SIZE = 8192


def run_copy(direction, copy, dtype=np.uint16, check=True):
    """Run `copy`. Return the bytes of the source and of the destination before and after, and its undefined mask."""
    source, before = make_random_array(SIZE, seed=1), make_random_array(SIZE, seed=2)
    after = before.copy()
    with Core(check=check) as core:
        core.ub.write(0, source)
        core.ub.write(SIZE, before)
        dst = core.global_memory(after, dtype) if direction == "out" else core.ub.pointer(SIZE, dtype)
        copy(dst, core.global_memory(source, dtype) if direction == "in" else core.ub.pointer(0, dtype))
    if direction != "out":
        after = core.ub.read(SIZE, np.uint8, SIZE)
    return source, before, after, core.ub.undefined(SIZE, SIZE)


def assert_rows(direction, copy, size, *loops, **options):
    source, expected, after, _ = run_copy(direction, copy, **options)
    dst_indices, src_indices = (
        compute_loop_offsets((size, 1), *((loop[0], loop[side]) for loop in loops)) for side in (1, 2)
    )
    expected[dst_indices] = source[src_indices]
    assert (after == expected).all()


@pytest.mark.parametrize("direction", ["in", "out", "within"])
def test_a_count_is_rounded_down_to_blocks(direction):
    assert_rows(direction, lambda dst, src: basic.DataCopy(dst, src, 47), 64)


@pytest.mark.parametrize("direction", ["in", "out", "within"])
def test_strided_rows(direction):
    for count, length, src_gap, dst_gap in np.random.default_rng(0).integers(0, 5, (25, 4)):
        params = basic.DataCopyParams(count, length, src_gap, dst_gap)
        rows = count, (length + dst_gap) * 32, (length + src_gap) * 32
        assert_rows(direction, lambda dst, src, params=params: basic.DataCopy(dst, src, params), length * 32, rows)


@pytest.mark.parametrize(
    ("direction", "name"),
    [
        ("in", "asc_copy_gm2ub"),
        ("in", "asc_copy_gm2ub_align_sync"),
        ("out", "asc_copy_ub2gm_sync"),
        ("out", "asc_copy_ub2gm_align"),
        ("within", "asc_copy_ub2ub"),
    ],
)
def test_the_c_api_counts_bytes(direction, name):
    assert_rows(direction, lambda dst, src: getattr(capi, name)(dst, src, 96), 96)


@pytest.mark.parametrize(
    ("direction", "name", "size", "copied_size", "fill_width"),
    [
        ("in", "asc_copy_gm2ub", 40, 40, 1),
        ("in", "asc_copy_gm2ub_align", 40, 40, 2),
        ("in", "asc_copy_gm2ub", 65536 + 32, 32, 0),
        ("out", "asc_copy_ub2gm_align", 40, 40, 0),
        ("within", "asc_copy_ub2ub", 40, 32, 0),
    ],
)
def test_the_c_api_warns_of_an_irregular_size(direction, name, size, copied_size, fill_width):
    with pytest.warns(KernelWarning, match=f"{copied_size} bytes are copied"):
        source, expected, after, _ = run_copy(direction, lambda dst, src: getattr(capi, name)(dst, src, size))
    expected[:copied_size] = source[:copied_size]
    if fill_width:
        expected[copied_size:64] = np.resize(source[:fill_width], 64 - copied_size)
    assert (after == expected).all()


def test_c_api_strides_are_between_row_starts():
    assert_rows("in", lambda dst, src: capi.asc_copy_gm2ub(dst, src, 3, 64, 70, 96), 64, (3, 96, 70))
    assert_rows("out", lambda dst, src: capi.asc_copy_ub2gm(dst, src, 3, 50, 70, 96), 50, (3, 70, 96))
    assert_rows("out", lambda dst, src: capi.asc_copy_ub2gm_align(dst, src, 3, 50, 0, 70, 50), 50, (3, 70, 50))
    assert_rows("within", lambda dst, src: capi.asc_copy_ub2ub(dst, src, 3, 2, 1, 3), 64, (3, 160, 96))


def test_padded_copies_out_drop_the_padding():
    assert_rows("out", lambda dst, src: basic.DataCopyPad(dst, src, Ext(3, 46, 1, 6)), 46, (3, 52, 96))
    assert_rows("out", lambda dst, src: basic.DataCopyPad(dst, src, Ext(3, 46, 1, 6), mode=COMPACT), 46, (3, 52, 46))
    assert_rows("out", lambda dst, src: basic.DataCopyPad(dst, src, basic.DataCopyParams(2, 2, 0, 0)), 2, (2, 2, 32))


def test_is_pad_overwrites_the_pad_register():
    with Core() as core:
        dst, src = core.ub.allocate(np.uint16, 16), core.global_memory(np.ones(16, np.uint16))
        basic.SetPadValue(np.uint16, 7)
        basic.DataCopyPad(core.ub.allocate(np.uint16, 16), src, Ext(1, 32, 0, 0), Pad(True, 0, 0, 5))
        basic.DataCopyPad(dst, src, Ext(1, 28, 0, 0), Pad(False, 0, 1, 0))
        assert core.ub.read(dst).tolist() == [1] * 14 + [5, 5]


@pytest.mark.parametrize("kind", ["given", "register", "nothing"])
def test_padding_in(kind):
    rng = np.random.default_rng(1)
    for count, length, left, right in [(2, 5, 0, 0), (3, 16, 0, 0), (2, 32, 16, 16), *rng.integers(1, 17, (12, 4))]:
        src_gap, dst_gap = rng.integers(-length, 9), rng.integers(3)
        params, padding = Ext(count, 2 * length, 2 * src_gap, dst_gap), Pad(kind == "given", left, right, 0x1234)

        def copy(dst, src, params=params, padding=padding):
            if kind == "register":
                basic.SetPadValue(np.uint16, 0x1234)
            basic.DataCopyPad(dst, src, params, padding)

        *arrays, undefined = run_copy("in", copy)
        source, expected, after = (array.view(np.uint16) for array in arrays)
        width, is_undefined = -(-(left + length + right) // 16) * 16, np.zeros(SIZE // 2, bool)
        for row in range(count):
            row_start, data = row * (width + 16 * dst_gap), source[row * (length + src_gap) :][:length]
            expected[row_start : row_start + width] = 0x1234 if kind == "given" or left + right > 0 else data[0]
            is_undefined[row_start : row_start + width] = kind == "nothing" and left + right > 0
            expected[row_start + left :][:length], is_undefined[row_start + left :][:length] = data, False
        assert (undefined == is_undefined.repeat(2)).all()
        assert (after == expected)[~is_undefined].all()


def test_checks_do_not_change_arbitrary_padding():
    def copy(dst, src):
        basic.DataCopyPad(dst, src, Ext(2, 6), Pad(False, 1, 1, 0))

    assert (run_copy("in", copy)[2] == run_copy("in", copy, check=False)[2]).all()


def test_compact_rows_are_padded_once_in_each_repeat_of_loop_mode():
    def copy(dst, src):
        basic.SetLoopModePara(basic.LoopModeParams(2, 2, 80, 128, 160, 288), INWARD)
        basic.DataCopyPad(dst, src, Ext(2, 40), Pad(True, 0, 0, 0xFFFF), mode=COMPACT)
        basic.ResetLoopModePara(INWARD)

    source, expected, after, _ = run_copy("in", copy)
    expected[compute_loop_offsets((96, 1), (2, 128), (2, 288))] = 0xFF
    expected[compute_loop_offsets((80, 1), (2, 128), (2, 288))] = source[:320]
    assert (after == expected).all()


@pytest.mark.parametrize("constant", [False, True])
def test_padding_in_the_c_api(constant):
    def copy(dst, src):
        capi.asc_set_copy_pad_val(np.uint16, 7)
        capi.asc_copy_gm2ub_align(dst, src, 2, 10, 2, 1, constant, capi.asc_load_l2_cache_mode.NOTALLOC_KEEP, 20, 64)

    source, expected, after = (array.view(np.uint16) for array in run_copy("in", copy)[:3])
    for row in range(2):
        expected[32 * row :][:16] = 7 if constant else source[10 * row]
        expected[32 * row + 2 :][:5] = source[10 * row :][:5]
    assert (after == expected).all()


def test_rows_of_the_c_api_that_overlap_leave_undefined_bytes():
    undefined = run_copy("in", lambda dst, src: capi.asc_copy_gm2ub(dst, src, 3, 64, 64, 0))[3]
    assert np.flatnonzero(undefined).tolist() == list(range(64))


def test_loop_mode_in_the_c_api():
    def copy(dst, src):
        capi.asc_set_ub2gm_loop_size(3, 2)
        capi.asc_set_ub2gm_loop1_stride(64, 33)
        capi.asc_set_ub2gm_loop2_stride(0, 200)
        capi.asc_copy_ub2gm(dst, src, 32)
        capi.asc_set_ub2gm_loop_size(1, 1)

    assert_rows("out", copy, 32, (3, 33, 64), (2, 200, 0))


def _copy_overlapping_rows(ub, gm):
    basic.SetLoopModePara(basic.LoopModeParams(2, 1, 64, 32), INWARD)
    basic.DataCopy(ub, gm, 32)


def _copy_out_unwritten_padding(ub, gm):
    basic.DataCopyPad(ub, gm, Ext(1, 6), Pad(False, 0, 2, 0))
    synchronize_all_pipes()
    basic.DataCopy(gm, ub, 16)


INVALID_COPIES = {
    "rows": ("bad-argument", "blockCount is 4096", lambda ub, gm: basic.DataCopyPad(gm, ub, Ext(4096, 0))),
    "odd length": ("bad-argument", "blockLen is 3", lambda ub, gm: basic.DataCopyPad(ub, gm, Ext(1, 3), Pad())),
    "gap": ("bad-argument", "srcStride is -4", lambda ub, gm: basic.DataCopyPad(ub, gm, Ext(2, 2, -4), Pad())),
    "padding": ("bad-argument", "left padding", lambda ub, gm: basic.DataCopyPad(ub, gm, Ext(1, 2), Pad(True, 17))),
    "overlap": ("bad-argument", "overlap", _copy_overlapping_rows),
    "address": ("misaligned", "32", lambda ub, gm: basic.DataCopy(ub + 1, gm, 16)),
    "past gm": ("gm-bounds", "", lambda ub, gm: basic.DataCopyPad(ub, gm + 255, Ext(1, 4), Pad())),
    "past buffer": ("buffer-overrun", "", lambda ub, gm: basic.DataCopy(ub, gm, 80)),
    "no flag": ("pipe-race", "", lambda ub, gm: (basic.DataCopy(ub, gm, 16), basic.DataCopy(gm + 16, ub, 16))),
    "dummy bytes": ("undefined-data", "global memory", _copy_out_unwritten_padding),
    "loop left on": ("leaked-state", "loop", lambda *_: basic.SetLoopModePara(basic.LoopModeParams(2, 1), OUTWARD)),
}


@pytest.mark.parametrize("name", INVALID_COPIES)
def test_invalid_copies_are_reported(name):
    code, expected_text, run_invalid_copy = INVALID_COPIES[name]
    reported = capture_finding(
        lambda core: run_invalid_copy(
            core.ub.allocate(np.uint16, 64), core.global_memory(make_random_array(256, np.uint16))
        )
    )
    assert reported.code == code
    assert expected_text in reported.message

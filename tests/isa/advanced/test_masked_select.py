import numpy as np
import pytest
from support.advanced_api_fixtures import Out, assert_same, call_function, make_normal_array, mark_indices_undefined
from support.tensor_fixtures import make_random_numbers, make_tensor, pack_mask_bytes
from support.ub_fixtures import assert_bits, expect_finding

from ascsim import basic

F, H = np.float32, np.float16


@pytest.mark.parametrize(("dtype", "mask_width"), [(np.uint8, 32), (np.int32, 16)])
def test_select_by_bytes(dtype, mask_width):
    x, mask = (
        mark_indices_undefined(make_normal_array((3, 16)), np.s_[1]),
        make_random_numbers(dtype, 3 * mask_width, 0, 2).reshape(3, -1) * dtype(128),
    )
    arguments = mask, np.zeros(32, np.uint8), basic.SelectWithBytesMaskShapeInfo(3, 16, mask_width)
    assert_same(*call_function("Select", Out(x.shape), x, 7.0, *arguments), np.ma.where(mask[:, :16], 7, x))
    assert_same(
        *call_function("SelectWithBytesMask", Out(x.shape), 7.0, x, *arguments), np.ma.where(mask[:, :16], x, 7)
    )


@pytest.mark.parametrize(("by_bits", "mask_width"), [(False, 48), (False, 64), (True, 6), (True, 32)])
def test_drop_out(by_bits, mask_width):
    x, keep_flags = (
        mark_indices_undefined(make_normal_array((3, 48), H), np.s_[2]),
        make_random_numbers(np.uint8, 144, 0, 2).reshape(3, 48),
    )
    mask = pack_mask_bytes(keep_flags).reshape(3, -1) if by_bits else keep_flags
    mask = np.pad(mask, ((0, 0), (0, mask_width - mask.shape[1])), constant_values=255)
    (y,) = call_function("DropOut", Out(x.shape, H), x, mask, 0.25, basic.DropOutShapeInfo(3, 48, mask_width))
    assert_same(y, np.ma.where(keep_flags, x * 4, 0) if by_bits else x * keep_flags * 4)


def test_pad_and_unpad():
    x = mark_indices_undefined(make_normal_array((4, 13), H), (1, 1))
    (y,) = call_function("Pad", Out((4, 16), H), x, basic.PadParams(1, 2, 9), basic.PadTiling(4, 13, 13))
    assert_same(y, np.ma.hstack([np.full((4, 1), 9), x, np.full((4, 2), 9)]))
    assert_same(
        *call_function("UnPad", Out((4, 14), H), y, basic.UnPadParams(0, 2), basic.UnPadTiling(4, 16)), y[:, :14]
    )


def test_drop_out_multiplies_by_a_byte_mask_and_a_rounded_gain():
    x, mask = make_normal_array(64, H), make_random_numbers(np.uint8, 64, 0, 3)
    (y,) = call_function("DropOut", Out(64, H), x, mask, 0.7, basic.DropOutShapeInfo(2, 32, 0), mode=2)
    assert_bits(y.filled(), mask.astype(H) * x * H(1 / 0.7))
    (y,) = call_function(
        "DropOut", Out(32), np.full(32, np.inf, F), np.zeros(32, np.uint8), 0.5, basic.DropOutShapeInfo(1, 32, 32)
    )
    assert np.isnan(y.filled(0)).all()


def test_pad_row_pitch():
    x = make_normal_array((2, 8))
    (y,) = call_function("Pad", Out(x.shape), x, basic.PadParams(0, 1, 9), basic.PadTiling(2, 8, 6))
    assert_same(y, np.where(np.arange(8) == 6, 9, x))
    (y,) = call_function("Pad", Out((2, 6)), x[:, :5], basic.PadParams(0, 1, 9), basic.PadTiling(2, 5, 5))
    assert_same(y, np.pad(x[:, :5], ((0, 0), (0, 1)), constant_values=9))
    with expect_finding("bad-argument", "leftPad is 1") as core:
        basic.Pad(make_tensor(core, x[0]), make_tensor(core, x[1]), basic.PadParams(1, 1, 0), basic.PadTiling(1, 8, 6))


@pytest.mark.parametrize(
    ("kind", "shape", "axes", "tiling"),
    [
        ("ND2ND_021", (3, 5, 7), (0, 2, 1), (3, 5, 7)),
        ("ND2ND_102", (3, 5, 7), (1, 0, 2), (3, 5, 7)),
        ("ND2ND_210", (3, 5, 7), (2, 1, 0), (3, 5, 7)),
        ("ND2ND_ONLY", (16, 32), (1, 0), (32, 16, 32)),
        ("ND2NZ_WITH_INTLV", (3, 2, 4, 16), (2, 0, 3, 1), (1, 6, 64)),
    ],
)
def test_transpose_by_tiling(kind, shape, axes, tiling):
    x = mark_indices_undefined(make_random_numbers(np.int8, np.prod(shape)).reshape(shape), (1, 1))
    arguments = basic.TransposeType[f"TRANSPOSE_{kind}"], basic.ConfusionTransposeTiling(*tiling)
    assert_same(*call_function("Transpose", Out(x.size, np.int8), x, *arguments), x.transpose(axes).ravel())


def test_transpose_from_nz_is_unsupported():
    with expect_finding("unsupported", "ConfusionTransposeTiling") as core:
        x = make_tensor(core, make_normal_array(256))
        basic.Transpose(x, x, basic.TransposeType.TRANSPOSE_NZ2ND_0213, basic.ConfusionTransposeTiling())

import numpy as np
import pytest
from support.tensor_fixtures import get_undefined_elements, make_random_numbers, make_tensor, run_instruction
from support.ub_fixtures import assert_bits, expect_finding

import ascsim
from ascsim import basic


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int64])
def test_random_shapes_match_numpy(dtype):
    rng = np.random.default_rng(1)
    for rank in list(range(1, 10)) * 6:
        shape = rng.integers(1, int(9000 ** (1 / rank)) + 1, rank)
        src_shape = np.where(rng.random(rank) < 0.5, 1, shape)
        src, initial = make_random_numbers(dtype, src_shape.prod()), np.full(shape.prod() + 3, 77, dtype)
        tiling = basic.BroadcastTiling()
        with ascsim.Core():
            basic.GetBroadcastTilingInfo(rank, shape, src_shape, False, tiling)
        result = run_instruction("Broadcast", initial, np.pad(src, (0, 32)), tuple(shape), tuple(src_shape), tiling)
        assert_bits(result[:-3], np.broadcast_to(src.reshape(src_shape), shape).ravel())
        if src.size != shape.prod():
            assert_bits(result[-3:], initial[-3:])


def test_equal_shapes_copy_whole_blocks():
    src = make_random_numbers(np.float32, 16)
    result = run_instruction("Broadcast", np.zeros(16, np.float32), src, (1, 3), (1, 3), dim=2, axis=0)
    assert_bits(result, np.where(np.arange(16) < 8, src, np.float32(0)))


@pytest.mark.parametrize(
    ("src_shape", "axis", "expected_undefined"), [((3, 1), 1, [0] * 6 + [1] * 3), ((1, 3), 0, [0, 0, 1] * 3)]
)
def test_definedness_is_broadcast(src_shape, axis, expected_undefined):
    with ascsim.Core() as core:
        src, dst = (
            make_tensor(core, make_random_numbers(np.float32, 2), undefined_tail_count=1),
            core.ub.allocate(np.float32, 9),
        )
        basic.BroadCast(dst, src, (3, 3), src_shape, dim=2, axis=axis)
        assert get_undefined_elements(core, dst, 9).tolist() == expected_undefined


def test_invalid_arguments_are_reported():
    a = make_random_numbers(np.float32, 64)
    with expect_finding("bad-argument", "on axis 1 srcShape is 2 and dstShape is 8"):
        run_instruction("Broadcast", a, a, (8, 8), (8, 2), dim=2, axis=1)
    with expect_finding("bad-argument", "GetBroadcastTilingInfo"):
        run_instruction("Broadcast", a, a, (8, 8), (8, 1), basic.BroadcastTiling())
    with expect_finding("buffer-overrun") as core:
        src = make_tensor(core, a)
        basic.Broadcast(make_tensor(core, a), src, (9, 8), (9, 1), dim=2, axis=1)

"""The size and tiling functions of the high-level API."""

import random
import struct

import pytest

from ascsim.operators.tiling.library import call_function, norms


@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("GetLogMaxMinTmpSize", [1, 1024, 4, 0], [1, 0, 0]),
        ("GetSinMaxMinTmpSize", [2, 10, 100, 4, 1], [1, 8000, 512]),
        ("GetPowerTmpBufferFactorSize", [1, 1, 0, 2], [1, 6, 0]),
        ("GetReduceSumMaxMinTmpSize", [2, 4, 200, 0, 0, 1, 0], [1, 2048, 2048]),
        ("GetRmsNormMaxMinTmpSize", [3, 1, 3, 64, 4, 1], [0]),
        # Three arrays of 16 floats, 32 floats apart. The vendor returns 192.
        ("GetPowerMaxMinTmpSize", [1, 16, 1, 16, 0, 4, 0], [1, 320, 320]),
        # 4 rows are folded to 512 floats each. The vendor returns 1024.
        ("GetReduceMaxMaxMinTmpSize", [2, 4, 1024, 0, 0, 1, 0], [1, 8192, 8192]),
    ],
)
def test_sizes(name, words, expected):
    assert call_function(name, words) == expected


def test_tiling_is_packed_in_field_order():
    status, *words = call_function("GetRmsNormTilingInfo", [3, 2, 5, 64, 3, 2, 5, 60, 1200, 4, 0])
    assert status == 1
    assert struct.pack("6q", *words) == struct.pack("4If7I", 2, 5, 64, 60, 1 / 60, 256, 4, 8, 2, 512, 128, 2)


def test_rms_norm_chunk_is_the_largest_that_fits():
    generator = random.Random(0)
    for _ in range(300):
        shape, element_size = (4, 50, 16 * generator.randint(1, 8)), generator.choice([2, 4])
        maximum, minimum = norms.get_rms_norm_sizes(shape, element_size, False)
        buffer_size = generator.randint(minimum, maximum)
        fields = norms.compute_rms_norm_tiling(shape, shape, buffer_size, element_size, False)
        fitting = (n for n in range(1, 201) if 16 * n * shape[2] // element_size + 32 * -(-n // 8) <= buffer_size)
        assert fields["mainBsLength"] == max(fitting)
        assert fields["loopRound"] * fields["mainBsLength"] + fields["tailBsLength"] == 200

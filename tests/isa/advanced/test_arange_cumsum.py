import numpy as np
import pytest
from support.advanced_api_fixtures import Out, assert_same, call_function, make_normal_array, mark_indices_undefined

from ascsim import basic

F, H, U32 = np.float32, np.float16, np.uint32


def test_progressions():
    assert_same(*call_function("Arange", Out(70, np.int64), 2**40, 3, 70), 2**40 + 3 * np.arange(70))
    for dtype, lane_count in ((F, 64), (H, 128)):
        rows = np.full((16, lane_count), dtype(lane_count) * dtype(0.1))
        rows[0] = np.arange(lane_count, dtype=dtype) * dtype(0.1) + dtype(0.5)
        expected = np.cumsum(rows, axis=0, dtype=dtype).ravel()[:999]
        assert_same(*call_function("ArithProgression", Out(999, dtype), 0.5, 0.1, 999), expected)


def scan_sklansky(x):
    if len(x) == 1:
        return x
    half = 1 << ((len(x) - 1).bit_length() - 1)
    first = scan_sklansky(x[:half])
    return np.concatenate([first, first[-1] + scan_sklansky(x[half:])])


@pytest.mark.parametrize("axis", [0, 1])
def test_running_sums(axis):
    x = mark_indices_undefined(make_normal_array((11, 24)), (8, 20))
    expected_undefined = np.cumsum(x.mask, axis) != 0
    sklansky_sums = np.apply_along_axis(scan_sklansky, axis, x.data)
    for algorithm, expected in zip(basic.CumSumAlgorithm, (np.cumsum(x.data, axis), sklansky_sums), strict=True):
        config = basic.CumSumConfig(axis == 1, False, True, algorithm)
        y, last = call_function("CumSum", Out(x.shape), Out(24), x, basic.CumSumInfo(11, 24), config=config)
        assert_same(y, np.ma.array(expected, mask=expected_undefined))
        assert_same(last, y[-1])


# From the test vectors of Random123.
@pytest.mark.parametrize(
    ("rounds", "key", "counter", "words"),
    [
        (7, [0, 0], [0] * 4, [0x5F6FB709, 0x0D893F64, 0x4F121F81, 0x4F730A48]),
        (10, [2**32 - 1] * 2, [2**32 - 1] * 4, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            10,
            [0xA4093822, 0x299F31D0],
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_gives_the_published_words(rounds, key, counter, words):
    assert_same(*call_function("PhiloxRandom", Out(4, U32), key, counter, 4, rounds=rounds), words)


def test_the_counter_carries_and_strides():
    def generate_words(start, shape, count_or_params, dtype=U32):
        counter = [(start >> (32 * n)) & (2**32 - 1) for n in range(4)]
        return call_function("PhiloxRandom", Out(shape, dtype), [1, 2], counter, count_or_params)[0]

    start = 2**96 - 20
    words = np.ma.concatenate([generate_words(start + n, 4, 4) for n in range(36)])
    assert_same(generate_words(start, 144, 141), mark_indices_undefined(words, np.s_[141:]))
    assert_same(
        generate_words(start, (3, 8), basic.PhiloxRandomParams(48, 3, 8), F),
        words.reshape(3, 48)[:, :8] % 2**23 / 2**23,
    )

from pathlib import Path

import numpy as np

import ascsim


def test_explicit_template_arguments():
    out, x = np.zeros((9, 64), np.float32), np.arange(1, 65)
    ascsim.load(Path(__file__).with_name("cxx_overloads.asc")).run_steps(out.ravel(), 10)
    active, blocks = x <= 10, x.reshape(8, 8)
    expected = [
        (x + 2) * active,
        x / 4,
        np.where(x <= 2, 7, active),
        np.where(active | (x > 60), x, 4),
        np.pad(blocks.max(axis=1), (0, 56)),
        np.pad(blocks.sum(axis=1), (0, 56)),
        np.full(64, 55),
        np.where(active, 9, 1).astype(np.uint32).view(np.float32),
        np.where(x <= 32, 4 * x, x),
    ]
    np.testing.assert_array_equal(out, expected)

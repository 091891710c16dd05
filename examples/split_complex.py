"""Runs the kernel of split_complex.asc on NumPy arrays, with no host code.

python examples/split_complex.py
"""

from pathlib import Path

import numpy as np

import ascsim

module = ascsim.load(Path(__file__).with_suffix(".asc"))

samples = np.exp(2j * np.pi * np.arange(5000) / 32).astype(np.complex64)
blocked = np.zeros((samples.size // 8, 2, 8), np.float32)
module.split_complex[4](samples.view(np.float32), blocked, samples.size)  # on 4 cores

np.testing.assert_array_equal(blocked[:, 0].ravel(), samples.real)
np.testing.assert_array_equal(blocked[:, 1].ravel(), samples.imag)
print("real parts:     ", blocked[0, 0].round(2))
print("imaginary parts:", blocked[0, 1].round(2))
print(f"all {samples.size} samples are in the right place")

"""Fixtures for the tests of the tensor-level API."""

import numpy as np

import ascsim
from ascsim import basic


def make_random_numbers(dtype, count, low=-20, high=20):
    """Return random integers, or floats with three fraction bits."""
    rng = np.random.default_rng([count, high, abs(low)])
    kind = np.dtype(dtype).kind
    if kind == "c":
        return make_random_numbers(np.float32, 2 * count, low, high).view(dtype)
    if kind in "iu":
        return rng.integers(max(low, 0) if kind == "u" else low, high, count).astype(dtype)
    return (rng.integers(8 * low, 8 * high, count) / 8).astype(dtype)


def make_tensor(core, values, dtype=None, undefined_tail_count=0):
    """Allocate a buffer with `values`, followed by `undefined_tail_count` undefined elements."""
    pointer = core.ub.allocate(values.dtype if dtype is None else dtype, values.size + undefined_tail_count)
    core.ub.write(pointer, values)
    return pointer


def read_tensor(core, pointer, count):
    return core.ub.read(pointer, pointer.element, count)


def get_undefined_elements(core, pointer, count):
    """Return for each element whether any of its bytes is undefined."""
    return core.ub.undefined(pointer, count * pointer.element.size).reshape(count, -1).any(axis=1)


def run_instruction(name, start, *arguments, **keywords):
    """Call `name(dst, ...)` with arrays as tensors, on a dst that holds `start`. Return the final dst."""
    with ascsim.Core() as core:
        dst = make_tensor(core, start)
        operands = [make_tensor(core, each) if isinstance(each, np.ndarray) else each for each in arguments]
        getattr(basic, name)(dst, *operands, **keywords)
        assert not get_undefined_elements(core, dst, start.size).any()
        return read_tensor(core, dst, start.size)


def compute_element_indices(dtype, lanes, repeats, block_stride=1, repeat_stride=8):
    """Return the element index of each lane of each repeat."""
    per_block = 32 // np.dtype(dtype).itemsize
    block, within = np.divmod(np.arange(lanes), per_block)
    return (np.arange(repeats)[:, None] * repeat_stride + block * block_stride) * per_block + within


def pack_mask_words(flags):
    """Pack `flags` into the two words of a `mask[]` argument."""
    return np.packbits(np.pad(flags, (0, 128 - len(flags))), bitorder="little").view(np.uint64).tolist()


def pack_mask_bytes(flags):
    return np.packbits(flags, bitorder="little")

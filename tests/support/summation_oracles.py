"""NumPy models of the 950's summation orders. Each sums along the last axis, in the dtype of its argument."""

import numpy as np


def pad_last_axis(values, length):
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, length - values.shape[-1])])


def sum_tree(values):
    values = pad_last_axis(values, 1 << (values.shape[-1] - 1).bit_length())
    while values.shape[-1] > 1:
        values = values[..., 0::2] + values[..., 1::2]
    return values[..., 0]


def sum_sequentially(values):
    return values.cumsum(-1, values.dtype)[..., -1]


def split_registers(values, lane_count=64):
    """Return an array whose last two axes are the lane and the register."""
    values = pad_last_axis(values, -(-values.shape[-1] // lane_count) * lane_count)
    return values.reshape(*values.shape[:-1], -1, lane_count).swapaxes(-1, -2)


def sum_lanes(values):
    """Accumulate in 64 lanes, and sum the lanes as a tree. The result keeps a last axis of length 1."""
    return sum_tree(sum_sequentially(split_registers(values)))[..., None]


def fold_tail(values, head_length):
    return values[..., :head_length] + pad_last_axis(values[..., head_length:], head_length)


def sum_halves(values, is_grouped=False):
    while is_grouped and values.shape[-1] > 16:
        values = sum_halves(values.reshape(*values.shape[:-1], -1, 16))
    while values.shape[-1] > 1:
        values = fold_tail(values, values.shape[-1] // 2)
    return values[..., 0]


def sum_folded(values, registers_per_partial_sum=1):
    """Fold at the largest power of two, sum each register as a tree, and halve the partial sums to one register."""
    if values.shape[-1] <= 64:
        return sum_tree(values)
    head = fold_tail(values, 1 << values.shape[-1].bit_length() - 1)
    registers = head.reshape(*head.shape[:-1], -1, registers_per_partial_sum, 64).sum(-2)
    return sum_tree(sum_halves(split_registers(sum_tree(registers))))


def multiply_add(a, b, c):
    """Return a * b + c of floats with an exact product."""
    return (np.asarray(a, np.longdouble) * b + c).astype(np.float32)

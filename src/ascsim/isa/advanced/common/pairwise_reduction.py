"""Pairwise reduction: a binary tree that combines adjacent values, for any number of values."""

from collections.abc import Callable

from ascsim import ir

Combine = Callable[[ir.Value, ir.Value], ir.Value]
_MAX_LEVELS = 20  # UB has fewer than 2**20 elements


def reduce_pairwise(
    combine: Combine, count: ir.Value, load_leaf: Callable[[ir.Value], ir.Value], type: ir.Type
) -> ir.Value:
    """Reduce `load_leaf(0)` to `load_leaf(count - 1)` with `combine`. `count` must be at least 1."""
    subtrees = ir.allocate_stack_bytes(_MAX_LEVELS * type.size)  # one complete subtree per set bit of the leaf count
    value = ir.LocalVariable(ir.const(type, 0))
    for n in ir.for_range(count):
        value.value = load_leaf(n)
        level = ir.count_trailing_zeros(n + 1)
        for lower_level in ir.for_each_set_bit(ir.select(n + 1 == count, n, (1 << level) - 1)):
            value.value = combine(ir.load(type, subtrees + lower_level * type.size), value.value)
        ir.store(subtrees + level * type.size, value.value)
    return value.value


def get_leaf_index(position: ir.Value, leaf_count: ir.Value, is_grouped: ir.Value) -> ir.Value:
    """Map a leaf `position` to an item, so that `reduce_pairwise` adds the items' second half to the first.

    `leaf_count` is a power of two. With `is_grouped`, each run of 16 items is halved on its own, and then each run of
    16 results.
    """

    def reverse_bits(number: ir.Value, bit_count: ir.Value | int) -> ir.Value:
        return ir.intrinsic("bitreverse", number.cast(ir.u32)).cast(ir.u64) >> (32 - bit_count)

    level_count = ir.count_trailing_zeros(leaf_count)
    low_bit_count = ir.select(is_grouped, level_count & -4, 0)
    low = position & ((1 << low_bit_count) - 1)
    low = ((low & 0x5555) << 1) | ((low >> 1) & 0x5555)
    low = ((low & 0x3333) << 2) | ((low >> 2) & 0x3333)  # the bits of each hexadecimal digit, reversed
    return (reverse_bits(position >> low_bit_count, level_count - low_bit_count) << low_bit_count) | low

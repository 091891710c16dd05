"""Chooses the sizes at which kernels and tilings change their path."""

import math
import random
import struct

from ascsim.api.operators.dtypes import HOST_DTYPES
from ascsim.api.operators.generation.derivation import Variation
from ascsim.operators.tiling.enums import BIT_COUNTS
from ascsim.operators.tiling.host_operator import Tiling
from ascsim.operators.tiling.platform import Platform

BLOCK_BYTES, REGISTER_BYTES = 32, 256
_SMALL_SIZES = (1, 1, 2, 2, 3, 3, 5, 7, 8, 16, 17)
_BUFFER_COUNTS = (1, 1, 2, 3, 4, 6, 8)
_MAX_TILING_WORDS = 256


def get_element_bytes(variation: Variation) -> float:
    """Return the size of an element of the first tensor."""
    return BIT_COUNTS[HOST_DTYPES[next(filter(None, variation.dtypes))]] / 8


def read_tiling_words(tiling: Tiling) -> tuple[int, ...]:
    return struct.unpack_from(f"<{min(len(tiling.data) // 4, _MAX_TILING_WORDS)}I", tiling.data)


def choose_sizes(variation: Variation, platform: Platform, max_elements: int, rng: random.Random) -> tuple[int, ...]:
    """Return sizes of which one or two are at a boundary, and whose product is at most `max_elements`."""
    sizes = [rng.choice(_SMALL_SIZES) for _ in variation.sizes]
    if rng.random() < 0.25:
        # A kernel may support a dimension only in the size that the base case has.
        sizes = [rng.choice(pair) for pair in zip(sizes, variation.base.sizes, strict=True)]
    for index in rng.sample(range(len(sizes)), min(len(sizes), rng.choice((1, 1, 2)))):
        sizes[index] = _choose_boundary(get_element_bytes(variation), platform, max_elements, rng)
    while math.prod(filter(None, sizes)) > max_elements:
        sizes[rng.choice([index for index, size in enumerate(sizes) if size > 1])] = rng.choice((1, 2))
    return tuple(sizes)


def choose_tile_boundary(tiling: Tiling, max_elements: int, rng: random.Random) -> int:
    """Return a size near a multiple of a tiling field, since one of the fields is the length of a tile."""
    length = rng.choice([word for word in read_tiling_words(tiling) if 1 < word <= max_elements] or [2])
    return length * rng.choice((1, 1, 2, 3, max(tiling.block_count, 1))) + rng.choice((-1, 0, 1))


def classify_size(size: int, element_bytes: float, platform: Platform) -> tuple[int, int]:
    """Return the number of boundaries that `size` exceeds, and the number of units that it is a multiple of."""
    byte_count, cores = size * element_bytes, platform.vector_core_count
    limits = (element_bytes, BLOCK_BYTES, REGISTER_BYTES, cores * REGISTER_BYTES, platform.ub_size)
    multiples = (byte_count % BLOCK_BYTES == 0, byte_count % REGISTER_BYTES == 0)
    return sum(byte_count > limit for limit in (*limits, cores * platform.ub_size / 8)), sum(multiples)


def _choose_boundary(element_bytes: float, platform: Platform, max_elements: int, rng: random.Random) -> int:
    cores, block, register = platform.vector_core_count, BLOCK_BYTES / element_bytes, REGISTER_BYTES / element_bytes
    buffer = platform.ub_size / element_bytes / rng.choice(_BUFFER_COUNTS)
    boundaries = (
        *(1, block, block * rng.randint(2, 7), register, register * rng.randint(2, 8)),
        *(cores, cores * rng.choice((2, block, register)), buffer, cores * buffer),
        *(1 << rng.randint(8, 16), max_elements ** rng.random()),
    )
    return int(rng.choice(boundaries)) + rng.choice((-1, 0, 1))

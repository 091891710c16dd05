"""A kernel of a module that was loaded with `enable_simt`."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from ascsim.api.kernels.kernel_function import Function
from ascsim.runtime.execution.launch import LaunchConfig
from ascsim.target.dav3510 import MAX_THREAD_COUNT


def _parse_dimensions(name: str, value: Any) -> tuple[int, ...]:
    sizes = tuple(map(operator.index, value if isinstance(value, tuple | list) else (value,)))
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise ValueError(f"{name} must be one to three positive integers, got {value!r}")
    return (*sizes, 1, 1)[:3]


class SimtFunction(Function):
    """`kernel[grid, block](...)` or `kernel[grid, block, ub_bytes](...)`. Each shape is an int or a tuple."""

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 3:
            name = self.signature.name
            raise TypeError(
                f"expected {name}[grid, block](...) or {name}[grid, block, ub_bytes](...), got {configuration!r}"
            )
        grid, block = _parse_dimensions("grid", configuration[0]), _parse_dimensions("block", configuration[1])
        if math.prod(block) > MAX_THREAD_COUNT:
            raise ValueError(f"a block must have 1 to {MAX_THREAD_COUNT} threads, got {math.prod(block)}")
        ub_bytes = operator.index(configuration[2]) if len(configuration) == 3 else 0
        config = LaunchConfig(math.prod(grid), ub_bytes, simt_shape=(*grid, *block))
        return functools.partial(self._launch, config)

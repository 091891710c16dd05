"""The size and tiling functions of the vector high-level API, on plain integers.

A size is the vendor's for the 950, raised where the device function writes more than that.
"""

from ascsim.operators.tiling.library import activations, data_movement, elementwise, norms, quantization, reductions
from ascsim.operators.tiling.library.registry import FUNCTIONS, call_function

__all__ = [
    "FUNCTIONS",
    "activations",
    "call_function",
    "data_movement",
    "elementwise",
    "norms",
    "quantization",
    "reductions",
]

"""The function names of the host's C library, which device code may also define."""

import ctypes
import functools


@functools.cache
def is_in_libc(name: str) -> bool:
    # A symbol lookup in libm also searches libc.
    return name.isascii() and hasattr(ctypes.CDLL("libm.so.6"), name)

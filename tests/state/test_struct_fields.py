"""Annotated struct declarations against handwritten ctypes layouts."""

import ctypes
from typing import Annotated

import numpy as np

from ascsim.state.layout.fields import I32, U8, U64, Array, Struct

type Pair = Annotated[Array[I32], 2]


class Inner[V = int](Struct[V]):
    flag: U8
    pairs: Annotated[Array[Pair], 3]


class Outer[V = int](Struct[V]):
    count: U64
    grid: Annotated[Array[Array[Inner[V]]], 4, 5]


def test_annotations_give_the_c_layout():
    inner = np.dtype([("flag", "u1"), ("pairs", "i4", (3, 2))], align=True)
    assert Inner._fields_ == [("flag", ctypes.c_uint8), ("pairs", ctypes.c_int32 * 2 * 3)]
    assert Outer._fields_ == [("count", ctypes.c_uint64), ("grid", Inner * 5 * 4)]
    assert ctypes.sizeof(Outer) == 8 + 20 * inner.itemsize
    assert np.dtype(Outer).names == ("count", "grid")

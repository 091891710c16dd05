"""`module.struct`, against what the compiled kernel reads."""

import struct
from pathlib import Path

import numpy as np
import pytest

import ascsim

TILING = "shapes::Tiling<2>"


@pytest.fixture(scope="module")
def module():
    return ascsim.load(Path(__file__).with_name("structs.asc"))


def read_back(module, tiling):
    out = np.zeros(11)
    module.read_back[1](out, tiling)
    return out.tolist()


def test_every_kind_of_field_reaches_the_kernel(module):
    axes = [{"step": -3}, module.struct("shapes::Axis", step=4, sizes=np.array([5, 2**40]))]
    fields = {"narrow": 1.5, "wide": 0.1, "grid": [[1], [8, 9]], "low": 7, "high": -16, "text": b"ab"}
    tiling = module.struct(TILING, flag=True, order=1, axes=axes, **fields)
    assert read_back(module, tiling) == [1, 1, -3, 4, 2**40, 1.5, 0.1, 8, 7, -16, ord("b")]
    assert (tiling.axes[1].sizes, tiling.high, tiling.narrow) == ([5, 2**40, 0], -16, 1.5)


def test_fields_start_as_zero_and_are_set_in_place(module):
    tiling = module.struct(TILING)
    assert not any(bytes(tiling))
    tiling.axes[-1].sizes[1] = 6
    tiling.high = 15
    assert read_back(module, tiling) == [0, 0, 0, 0, 6, 0, 0, 0, 0, 15, 0]


def test_a_packed_struct_by_value(module):
    packed, out = module.struct("Packed", first=1, second=1 << 20), np.zeros(1, np.uint32)
    module.by_value[1](out, packed)
    assert (bytes(packed), out[0]) == (struct.pack("<BI", 1, 1 << 20), 1 + (1 << 20))


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"flags": 1}, TypeError, r"did you mean flag\?\); its fields are flag, order, axes, narrow, wide,"),
        ({"axes": [{"size": 1}]}, TypeError, r"axes\[0\] has no field size .* are step, sizes$"),
        ({"axes": [{}, {}, {}]}, ValueError, "at most 2 elements, got 3"),
        ({"axes": [{"step": 1 << 15}]}, OverflowError, r"axes\[0\].step"),
        ({"low": 8}, OverflowError, "must fit in 3 bits"),
        ({"order": 0.5}, TypeError, "order"),
        ({"grid": 1}, TypeError, "sequence of at most 2"),
    ],
)
def test_invalid_field_value_raises(module, fields, error, message):
    with pytest.raises(error, match=message):
        module.struct(TILING, **fields)


def test_failed_assignment_is_atomic(module):
    tiling = module.struct(TILING, grid=[[1, 2], [3, 4]])
    with pytest.raises(OverflowError):
        tiling.grid = [[5, 6], [7, 1 << 40]]
    with pytest.raises(AttributeError, match="its fields are"):
        tiling.gird = []
    assert tiling.grid == [[1, 2], [3, 4]]


def test_an_unknown_struct_does_not_build(module):
    with pytest.raises(ascsim.BuildError, match="Missing"):
        module.struct("Missing")

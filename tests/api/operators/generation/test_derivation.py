"""Attributes, constants and indices stay consistent with the sizes of a derived case."""

from types import SimpleNamespace

import pytest

from ascsim.api.operators.cases import Case, CaseTensor
from ascsim.api.operators.generation.derivation import BaseCase, Variation, find_attribute_roles
from ascsim.operators.tiling.definition import OperatorDefinition, TensorDefinition
from ascsim.operators.tiling.errors import TilingError

FLOATS = TensorDefinition("x", False, False, ("DT_FLOAT", "DT_FLOAT"), ("FORMAT_ND",) * 2)
INDICES = TensorDefinition("indices", False, False, ("DT_INT32", "DT_INT64"), ("FORMAT_ND",) * 2)
OUTPUT = TensorDefinition("y", False, False, ("DT_FLOAT", "DT_FLOAT16"), ("FORMAT_ND",) * 2)


def create_base(*cases):
    """Return the first of `cases` as the base case of an operator that has no InferShape."""

    def infer_shapes(*_):
        raise TilingError("unsupported", "no InferShape")

    inputs = (FLOATS, INDICES)[: len(cases[0].inputs)]
    definition = OperatorDefinition("Example", inputs, (OUTPUT,), (), (), {}, False)
    host = SimpleNamespace(definition=definition, infer_shapes=infer_shapes)
    return BaseCase(host, cases[0], find_attribute_roles(cases))


def create_case(shape, output_shape=None, output_dtype="float32", **attributes):
    return Case("", [CaseTensor(shape, "float32")], [CaseTensor(output_shape or shape, output_dtype)], attributes)


def derive_case(base, sizes, dtypes=None):
    return base.derive_inputs(
        Variation(base, tuple(sizes.get(size, size) for size in base.sizes), dtypes or base.dtypes)
    )


def test_equal_dimensions_stay_equal_and_axes_are_unchanged():
    case = derive_case(create_base(create_case((2, 1, 40, 40), (3200,), axes=[2, 3], axis=2)), {2: 7, 40: 9})
    assert (case.inputs[0].shape, case.outputs[0].shape) == ((7, 1, 9, 9), (567,))
    assert case.attributes == {"axes": [2, 3], "axis": 2}


def test_shapes_and_extents_follow_dimensions():
    base = create_base(create_case((10, 40), dims=[10, 40], offsets=[5, 30], repeats=[20, 1]))
    assert derive_case(base, {10: 3, 40: 100}).attributes == {"dims": [3, 100], "offsets": [1, 75], "repeats": [20, 1]}


def test_scalar_follows_dimension_only_if_it_does_in_all_cases():
    base = create_base(create_case((12,), length=12, mode=12), create_case((30,), length=30, mode=12))
    assert derive_case(base, {12: 5}).attributes == {"length": 5, "mode": 12}


def test_dtype_attribute_follows_output():
    base = create_base(create_case((8,), to=0), create_case((8,), None, "float16", to=1))
    assert base.list_dtype_rows() == [("float32", "float32"), ("float32", "float16")]
    assert derive_case(base, {}, ("float32", "float16")).attributes == {"to": 1}
    assert create_base(create_case((8,), to=0)).list_dtype_rows() == [("float32", "float32")]


def test_sizes_are_fixed_if_output_shape_cannot_be_derived():
    assert create_base(create_case((10, 40), (10, 80))).sizes == ()


def test_indices_stay_within_dimension():
    inputs = [CaseTensor((100,), "float32"), CaseTensor((20,), "int32", value_range=(-100, 99))]
    base = create_base(Case("", inputs, [CaseTensor((20,), "float32")]))
    assert derive_case(base, {100: 7}).inputs[1].value_range == (-7, 6)
    with pytest.raises(ValueError, match="no valid index"):
        derive_case(base, {100: 0})

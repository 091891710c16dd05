"""Named attribute sets for `@instruction`."""

from dataclasses import replace

from ascsim.isa.spec.attributes import Attributes, CostClass, Family, Scope, Visibility
from ascsim.target.pipes import Pipe


def _make_method(base: Attributes) -> Attributes:
    return replace(base, visibility=Visibility.METHOD, is_named_in_findings=False)


def _make_internal(base: Attributes) -> Attributes:
    return replace(base, cost_class=CostClass.NONE, visibility=Visibility.INTERNAL, is_named_in_findings=False)


REG_ARITHMETIC = Attributes(Family.REGISTERS, Pipe.V, Scope.VF, CostClass.ARITHMETIC)
REG_MULTIPLY = replace(REG_ARITHMETIC, cost_class=CostClass.MULTIPLY)
REG_TRANSCENDENTAL = replace(REG_ARITHMETIC, cost_class=CostClass.TRANSCENDENTAL)
REG_DIVIDE = replace(REG_ARITHMETIC, cost_class=CostClass.DIVIDE)
REG_REDUCTION = replace(REG_ARITHMETIC, cost_class=CostClass.REDUCTION)
REG_PERMUTATION = replace(REG_ARITHMETIC, cost_class=CostClass.PERMUTATION)
REG_SELECT = replace(REG_ARITHMETIC, is_mask_predicate=False)
REG_MASK = replace(REG_ARITHMETIC, cost_class=CostClass.MASK)
REG_MASK_SELECT = replace(REG_MASK, is_mask_predicate=False)
REG_CAST = replace(REG_ARITHMETIC, family=Family.CASTS, cost_class=CostClass.CAST)
REG_STATE = Attributes(Family.REGISTERS, Pipe.S, Scope.ANY, CostClass.SCALAR)
REG_INTERNAL = _make_internal(REG_STATE)

REG_LOAD = Attributes(Family.LOADS_AND_STORES, Pipe.V, Scope.VF, CostClass.LOAD)
REG_STORE = replace(REG_LOAD, cost_class=CostClass.STORE)
REG_STRIDED = replace(REG_LOAD, cost_class=CostClass.STRIDED)
REG_GATHER_SCATTER = replace(REG_LOAD, cost_class=CostClass.GATHER_SCATTER)
REG_ADDRESS = replace(REG_LOAD, cost_class=CostClass.SCALAR)

# The cost class of a tensor-level instruction is that of the operation in its load, compute, store loop.
TENSOR_ARITHMETIC = Attributes(Family.TENSORS, Pipe.V, Scope.OUTSIDE_VF, CostClass.ARITHMETIC)
TENSOR_MULTIPLY = replace(TENSOR_ARITHMETIC, cost_class=CostClass.MULTIPLY)
TENSOR_TRANSCENDENTAL = replace(TENSOR_ARITHMETIC, cost_class=CostClass.TRANSCENDENTAL)
TENSOR_DIVIDE = replace(TENSOR_ARITHMETIC, cost_class=CostClass.DIVIDE)
TENSOR_CAST = replace(TENSOR_ARITHMETIC, cost_class=CostClass.CAST)
TENSOR_REDUCTION = replace(TENSOR_ARITHMETIC, cost_class=CostClass.REDUCTION)
TENSOR_PERMUTATION = replace(TENSOR_ARITHMETIC, cost_class=CostClass.PERMUTATION)
TENSOR_GATHER_SCATTER = replace(TENSOR_ARITHMETIC, cost_class=CostClass.GATHER_SCATTER)
TENSOR_COMPOSITE = replace(TENSOR_ARITHMETIC, cost_class=CostClass.COMPOSITE)
TENSOR_STATE = Attributes(Family.TENSORS, Pipe.S, Scope.ANY, CostClass.SCALAR)

HIGH_LEVEL = Attributes(Family.HIGH_LEVEL, Pipe.V, Scope.OUTSIDE_VF, CostClass.COMPOSITE)
HIGH_LEVEL_QUERY = Attributes(Family.HIGH_LEVEL, Pipe.S, Scope.ANY, CostClass.SCALAR)

COPY = Attributes(Family.COPIES, None, Scope.OUTSIDE_VF, CostClass.COPY)
COPY_IN = replace(COPY, pipe=Pipe.MTE2)
COPY_OUT = replace(COPY, pipe=Pipe.MTE3)
COPY_WITHIN_UB = replace(COPY, pipe=Pipe.V)
COPY_STATE = Attributes(Family.COPIES, Pipe.S, Scope.ANY, CostClass.SCALAR)
SCALAR_ACCESS = replace(COPY_STATE, scope=Scope.OUTSIDE_VF)
SCALAR_ACCESS_METHOD = replace(SCALAR_ACCESS, visibility=Visibility.METHOD)
BUFFER_METHOD = _make_method(COPY_STATE)
QUEUE_METHOD = replace(BUFFER_METHOD, pipe=None, cost_class=CostClass.SYNC)
BUFFER_INTERNAL = _make_internal(COPY_STATE)

SYNC = Attributes(Family.SYSTEM, None, Scope.ANY, CostClass.SYNC)
SYNC_METHOD = _make_method(SYNC)
VF_BARRIER = replace(SYNC, pipe=Pipe.V, scope=Scope.VF)
SCALAR = Attributes(Family.SYSTEM, Pipe.S, Scope.ANY, CostClass.SCALAR)
SCALAR_METHOD = _make_method(SCALAR)
SYSTEM_INTERNAL = _make_internal(SCALAR)

SIMT_ARITHMETIC = Attributes(Family.SIMT, Pipe.V, Scope.VF, CostClass.ARITHMETIC)
SIMT_TRANSCENDENTAL = replace(SIMT_ARITHMETIC, cost_class=CostClass.TRANSCENDENTAL)
SIMT_ATOMIC = replace(
    SIMT_ARITHMETIC, scope=Scope.OUTSIDE_VF, cost_class=CostClass.GATHER_SCATTER, may_return_undefined=True
)
SIMT_SYNC = replace(SIMT_ARITHMETIC, cost_class=CostClass.SYNC)
SIMT_WARP = replace(SIMT_ARITHMETIC, cost_class=CostClass.WARP_COLLECTIVE)
SIMT_EXCHANGE = replace(SIMT_WARP, may_return_undefined=True)
SIMT_INTERNAL = _make_internal(SIMT_ARITHMETIC)

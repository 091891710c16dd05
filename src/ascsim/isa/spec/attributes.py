"""The attributes that every instruction declares. Consumers read them instead of inspecting names or operands."""

import enum
from dataclasses import dataclass

from ascsim.target.core_kinds import VECTOR_CORE, CoreKind
from ascsim.target.pipes import Pipe


class Scope(enum.Flag):
    """Where an instruction may be called. In the Python API, a call that is not allowed in a VF ends the open VF."""

    VF = enum.auto()
    OUTSIDE_VF = enum.auto()
    ANY = VF | OUTSIDE_VF


class CostClass(enum.Enum):
    """A group of instructions with the same latency and throughput for a given element type."""

    NONE = enum.auto()  # simulator bookkeeping, with no counterpart on the chip
    ARITHMETIC = enum.auto()
    MULTIPLY = enum.auto()
    TRANSCENDENTAL = enum.auto()
    DIVIDE = enum.auto()
    CAST = enum.auto()
    REDUCTION = enum.auto()
    PERMUTATION = enum.auto()
    MASK = enum.auto()
    LOAD = enum.auto()
    STORE = enum.auto()
    STRIDED = enum.auto()
    GATHER_SCATTER = enum.auto()
    COPY = enum.auto()
    SYNC = enum.auto()
    WARP_COLLECTIVE = enum.auto()
    SCALAR = enum.auto()
    COMPOSITE = enum.auto()  # a library function that consists of many instructions


class Visibility(enum.Enum):
    """How traces and profiles show an instruction."""

    PUBLIC = enum.auto()  # with its operands
    METHOD = enum.auto()  # by name only: it implements a C++ method, so its operands differ from those in the source
    INTERNAL = enum.auto()  # not at all


class Family(enum.Enum):
    """A page of the reference. Overloads that share a name are ordered by family, in this order."""

    HIGH_LEVEL = enum.auto()
    COPIES = enum.auto()
    LOADS_AND_STORES = enum.auto()
    CASTS = enum.auto()
    REGISTERS = enum.auto()
    SYSTEM = enum.auto()
    TENSORS = enum.auto()
    SIMT = enum.auto()  # only for C++ sources that have SIMT code


@dataclass(frozen=True)
class Attributes:
    family: Family
    pipe: Pipe | None  # None if the arguments select the pipe, as the direction of a copy does
    scope: Scope
    cost_class: CostClass
    core_kind: CoreKind = VECTOR_CORE
    visibility: Visibility = Visibility.PUBLIC
    is_mask_predicate: bool = True  # whether the operand `mask` disables lanes; the mask of a selection does not
    may_return_undefined: bool = False  # it calls `mark_result` of isa/simt/undefined_results.py
    is_named_in_findings: bool = True  # False if the definition's messages do not need its display name

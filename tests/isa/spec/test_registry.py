"""Invariants of all overloads and declarations."""

import inspect
from enum import IntEnum

import pytest
from support.instruction_coverage import find_untested_definitions

from ascsim.isa.common.cast_modes import SatMode
from ascsim.isa.spec import declarations, registry
from ascsim.isa.spec.attributes import Scope, Visibility
from ascsim.isa.spec.signatures import parse_signature
from ascsim.isa.spec.specializations import Specialization, enumerate_specializations

OVERLOADS = registry.get_overloads()


def test_every_definition_accepts_the_parameters_of_its_overloads():
    for overload in OVERLOADS.values():
        names = [parameter.name for parameter in (*overload.signature.operands, *overload.signature.constants)]
        definition = inspect.signature(overload.body)
        types = [name for name in overload.signature.type_variables if name in definition.parameters]
        arguments = {name: None for name in [*names, *types, *overload.fixed] if not name.startswith("_")}
        assert definition.bind(**arguments) is not None, overload


def test_symbol_identifies_specialization():
    for overload in OVERLOADS.values():
        specialization = next(enumerate_specializations(overload))
        assert Specialization.from_symbol(specialization.symbol) == specialization


def test_overload_order_is_independent_of_module_names():
    for name, overloads in registry.get_overloads_by_name().items():
        modules = {}
        for overload in overloads:
            module = modules.setdefault(registry.get_resolution_rank(overload), overload.body.__module__)
            assert module == overload.body.__module__, f"a definition of {name} needs an `order`"


def test_attributes_agree_with_signatures():
    for overload in OVERLOADS.values():
        attributes, kinds = overload.attributes, {parameter.kind for parameter in overload.signature.operands}
        if kinds & {"tensor", "gm", "gmtensor"}:
            assert attributes.scope is Scope.OUTSIDE_VF, overload
        if kinds & {"reg", "mask"}:
            assert Scope.VF in attributes.scope, overload
        if attributes.visibility is not Visibility.PUBLIC:
            assert overload.signature.name.startswith("op::"), overload
        if attributes.visibility is Visibility.METHOD:
            assert overload.display_name != declarations.get_unqualified_name(overload.signature.name), overload


def test_types_in_different_namespaces_may_share_a_name(monkeypatch):
    for table in ("DECLARATIONS", "_BY_REFERENCE"):
        monkeypatch.setattr(declarations, table, dict(getattr(declarations, table)))
    members = declarations.enumeration("Simt::SatMode")(IntEnum("SatMode", "NO_SAT SAT"))
    signature = parse_signature("Simt::Cast<Simt::SatMode first, Reg::SatMode second, SatMode third>()")
    resolved = [declarations.get_declaration(parameter.declared).members for parameter in signature.template]
    assert resolved == [members, SatMode, SatMode]
    with pytest.raises(AssertionError, match="ambiguous"):
        declarations.enumeration("AscendC::SatMode")(members)


def test_coverage_gate_distinguishes_definitions_that_share_a_name():
    overloads = registry.get_overloads_by_name()["Reg::Select"]
    compiled_ids = {overload.id for overload in OVERLOADS.values() if overload.body is not overloads[0].body}
    assert find_untested_definitions(compiled_ids) == [overloads[0]]

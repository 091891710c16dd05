import pytest

from ascsim.explain import name_index
from ascsim.isa.spec.declarations import get_unqualified_name


def test_names_resolve_with_and_without_namespace():
    for name in name_index.get_public_names()[::3]:
        assert name_index.resolve_name(name) == [name] or "::" not in name
        assert name in name_index.resolve_name(get_unqualified_name(name))


@pytest.mark.parametrize(
    ("spelling", "names"),
    [
        ("Add", ["Reg::Add", "AscendC::Add"]),
        ("AscendC::MicroAPI::DataCopy", ["Reg::DataCopy"]),
        ("AscendC::Reg::Add<half>(a, b.c)", ["Reg::Add"]),
        ("reg.Add", ["Reg::Add"]),
        ("basic.Mutex_Lock", ["AscendC::Mutex::Lock"]),
        ("AscendC::StoreAlign", ["Reg::StoreAlign"]),
        ("storealign", ["Reg::StoreAlign"]),
        ("capi.asc_add", ["asc_add"]),
        ("begin_block", []),
        ("", []),
    ],
)
def test_spellings(spelling, names):
    assert name_index.resolve_name(spelling) == names


def test_suggestions():
    assert name_index.suggest_names("Reg::StorAlign")[0] == "StoreAlign"
    assert "asc_loadalign_downsample" in name_index.suggest_names("downsample")
    assert name_index.suggest_names("pipe-rase", ["pipe-race"]) == ["pipe-race"]

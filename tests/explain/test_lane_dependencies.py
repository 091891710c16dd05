"""Tests the lane dependency analysis against the manual's rules."""

import itertools
from xml.etree import ElementTree

import numpy as np
import pytest

from ascsim.explain import diagram_layout, name_index, sections, svg
from ascsim.explain.examples import EXAMPLES
from ascsim.explain.lane_dependencies import UNCHANGED, UNDEFINED, format_cell_label
from ascsim.explain.specialization_filter import ExplainOptions
from ascsim.formats.element_types import ELEMENTS


def make_diagram(name, types="", modes="", **values):
    options = ExplainOptions(tuple(ELEMENTS[type_name] for type_name in types.split()), tuple(modes.split()), values)
    return sections.build_sections(name_index.resolve_name(name), options)[0].diagram


def get_labels(diagram, result=0):
    return [format_cell_label(cell) for cell in diagram.results[result].cells]


@pytest.mark.parametrize("seed", range(3))
def test_strided_store_with_random_mask(seed):
    rng = np.random.default_rng(seed)
    stride, active = int(rng.integers(1, 40)), np.flatnonzero(rng.random(128) < 0.5)
    diagram = make_diagram("Reg::StoreAlign", "half", stride=str(stride), mask=",".join(map(str, active)))
    written = {index: text for index, text in enumerate(get_labels(diagram)) if text != UNCHANGED}
    assert written == {lane // 16 * 16 * stride + lane % 16: f"a{lane}" for lane in active}


def test_deinterleaving_load_with_post_update():
    diagram = make_diagram("asc_loadalign_deintlv_postupdate", offset="-8")
    assert [get_labels(diagram, n) for n in (0, 1)] == [[f"a{n}" for n in range(odd, 128, 2)] for odd in (0, 1)]
    assert diagram.notes == ["src then moves by -32 bytes", "src must be 32-byte aligned"]


def test_mode_selects_type_and_alignment():
    diagram = make_diagram("LoadAlign", modes="brc_b16")
    assert (diagram.title, diagram.notes) == (
        "Reg::LoadAlign<half, DIST_BRC_B16>(dst, src)",
        ["src must be 2-byte aligned"],
    )
    assert get_labels(diagram) == ["a0"] * 128


def test_packing_store_is_split_into_bytes():
    diagram = make_diagram("StoreAlign", modes="DIST_PACK4_B32")
    assert (diagram.results[0].type, get_labels(diagram)) == ("8-bit parts", [f"a{n}" for n in range(64)])


@pytest.mark.parametrize("types", ["half float", "half int16_t", "int32_t float", "float int32_t"])
def test_cast_dependencies(types):
    expected = ["0", "a0", "0", "a1"] if types == "half float" else ["a0", "a1", "a2", "a3"]
    assert get_labels(make_diagram("Reg::Cast", types, "ONE"))[:4] == expected


@pytest.mark.parametrize("mode", ["SUM", "MAX", "MIN"])
def test_a_reduction_depends_on_the_active_lanes(mode):
    cell_labels = get_labels(make_diagram("Reg::ReduceDataBlock", modes=mode, mask="2-11"))
    assert (cell_labels[:2], cell_labels[8:]) == (["f(a2-7)", "f(a8-11)"], ["0"] * 56)


def test_mask_dependencies_are_per_bit():
    results = sections.build_sections(["Reg::StoreAlign"], ExplainOptions(modes=("DIST_PACK",)))
    assert get_labels(results[0].diagram) == [f"a{n}" for n in range(0, 256, 2)]


def test_explicit_indices_precede_defaults():
    assert get_labels(make_diagram("Reg::Gather", index="9,9,70", mask="4"))[:5] == ["a9", "a9", "a70", "a3", "0"]


def test_padding_without_a_value_is_undefined():
    assert get_labels(make_diagram("DataCopyPad", isPad="false"))[:7] == [
        UNDEFINED,
        "a0",
        "a1",
        "a2",
        "a3",
        "a4",
        UNDEFINED,
    ]


def test_svg_has_an_arrow_per_block():
    diagram = make_diagram("Reg::StoreAlign", stride="3", mask="20")
    (source,), (result,) = diagram_layout.make_boxes(diagram)
    moves = [(box.label, target.cells.start) for box in source for target in box.targets]
    assert moves == [("a0-7", 0), ("a8-15", 24), ("a16-19", 48)]
    texts = list(ElementTree.fromstring(svg.render_svg([diagram])).itertext())
    assert diagram.title in texts
    assert all(box.label in texts for box in (*source, *result))


@pytest.mark.exhaustive
def test_every_example_overload_has_a_diagram():
    for definition in (candidate for candidate in name_index.get_definitions() if candidate.body in EXAMPLES):
        for overload in definition.overloads:
            diagram = sections.build_section(
                name_index.Definition(overload.body, (overload,)), list(overload.names), ExplainOptions()
            ).diagram
            cells = itertools.chain(*(strip.cells for strip in diagram.results))
            assert any(cell.origins for cell in cells) or not diagram.sources, overload
            assert ElementTree.fromstring(svg.render_svg([diagram])).tag.endswith("svg")

from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from ascsim.cli.commands import app
from ascsim.explain import name_index


def run_explain(*arguments, status=0):
    result = CliRunner().invoke(app, ["explain", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def test_an_instruction_has_its_signatures_types_modes_and_spellings():
    text = run_explain("MicroAPI::Neg")
    assert "Reg::Neg<T, MaskMergeMode mode = ZEROING>(RegTensor<T>& dst, RegTensor<T> src, MaskReg mask)" in text
    assert "T: int8_t int16_t int32_t int64_t half float" in text
    assert "mode (for float): ZEROING Python: reg.Neg(" in text
    assert "asc_neg vneg" in text


def test_c_api_name_lists_its_fixed_modes():
    assert "stands for: trait = {.layoutMode = ONE," in run_explain("asc_half2float_v2")


def test_modes_are_those_of_the_type():
    assert "FAST_INVERSE" in run_explain("Reg::Sqrt")
    assert "FAST_INVERSE" not in run_explain("Reg::Sqrt", "--type", "float16")


def test_constraints_and_fidelity_are_listed():
    assert "the mutex id is N, and must be 0 to 31" in run_explain("asc_lock")
    assert "Fidelity: The manual gives CTRL[48]" in run_explain("SetCtrlSpr")


def test_a_diagram_goes_to_the_terminal_and_to_a_file(tmp_path):
    text = run_explain("StoreAlign", "--stride", "0x3", "--mask", "0-15/2", "--svg", str(tmp_path / "图 1.svg"))
    assert "+96 | a8 · a10 · a12 · a14 ·" in text
    assert "a14" in list(ElementTree.parse(tmp_path / "图 1.svg").getroot().itertext())


def test_names_that_are_not_instructions():
    assert "Reg::LoadDist: DIST_NORM" in run_explain("DIST_BRC_B32")
    assert "uint32_t blockLen" in run_explain("AscendC::DataCopyExtParams")
    assert "bool EnQue(" in run_explain("TQue::EnQue")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("StorAlign", "did you mean StoreAlign"),
        ("Mmad", "cube code"),
        ("pipe-race --type half", "options are for instructions"),
        ("Neg --type uint8", "does not take uint8_t"),
        ("Neg --type quad", "'quad' is not one of"),
        ("Neg --mode MERGING", "does not allow MaskMergeMode::MERGING"),
        ("Neg --mode FAST", "no form has the mode FAST"),
        ("Neg --stride 2", "no diagram"),
        ("Neg --svg neg.svg", "no diagram"),
        ("Squeeze --set speed=2", "has a parameter speed"),
        ("Squeeze --set speed", "not NAME=VALUE"),
        ("Squeeze --mask 60-64", "the lanes are 0 to 63"),
        ("Squeeze --mask odd", "must be a count"),
        ("StoreAlign --stride two", "must be a number"),
        ("StoreAlign --stride -1", "got -1"),
        ("StoreAlign --stride 999", "48 KiB"),
        ("Reg::Scatter --set index=1,1", "running it gives"),
    ],
)
def test_usage_errors(arguments, message):
    assert message in run_explain(*arguments.split(), status=2)


@pytest.mark.exhaustive
def test_every_name_is_explained():
    for name in name_index.get_public_names():
        assert f"== {name}" in run_explain(name)

"""Tiling keys, type macros, template argument lists and workspaces."""

import functools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.line_markers import find_marked_line

import ascsim

CONVENTIONS, TEMPLATES = Path(__file__).with_name("conventions.asc"), Path(__file__).with_name("templates.asc")
TILING = np.array([3, 4], np.uint8)


@functools.cache
def module(key=10):
    return ascsim.load(CONVENTIONS, defines={"DTYPE_X": ml_dtypes.bfloat16}, tiling_key=key)


def results(kernel, *arguments):
    out = np.zeros(5, np.int32)
    kernel[1](out, *arguments)
    return out.tolist()


def finding_of(kernel, *arguments):
    with pytest.raises(ascsim.KernelError) as raised:
        kernel[1](*arguments)
    (finding,) = raised.value.findings
    return finding


@pytest.mark.parametrize(("key", "value"), [(10, 3), (21, -4)])
def test_tiling_key_selects_branch_and_struct(key, value):
    assert results(module(key).branches, TILING)[0] == value


@pytest.mark.parametrize("key", [11, None])
def test_unmatched_tiling_key_is_reported(key):
    finding = finding_of(module(key).branches, np.zeros(1, np.int32), TILING)
    assert (finding.code, finding.line) == ("bad-argument", find_marked_line(CONVENTIONS, "first branch"))
    assert f"tiling key {key or 0} matches no" in finding.message
    assert finding.message.endswith("10, 20, 21, 30, 31")


def test_cube_code_fails_only_where_it_runs():
    assert finding_of(module(31).branches, np.zeros(256, np.int32), TILING).code == "unsupported"


def test_simt_branch_runs():
    out = np.zeros(256, np.int32)
    module(30).branches[1](out, TILING)
    assert out.all()


def test_dtype_defines_related_macros():
    assert results(module().types)[:3] == [2, 1, 1]


def test_missing_dtype_error_names_option():
    with pytest.raises(ascsim.BuildError, match=r'help: .* defines=\{"DTYPE_X": "half"\}'):
        ascsim.load(CONVENTIONS)


def test_user_workspace_has_exact_size():
    workspace = ascsim.workspace(40)
    module().through_workspace[1](workspace, 39)
    assert workspace[39] == 7
    assert finding_of(module().through_workspace, workspace, 40).code == "gm-bounds"


def test_plain_array_is_entire_workspace():
    whole = np.zeros((16 << 20) + 1, np.uint8)
    module().through_workspace[1](whole, 0)
    assert whole[-1] == 7


def test_get_para_base_reaches_undeclared_arguments():
    first, third = np.zeros(1, np.uint8), np.full(1, 9, np.uint8)
    module().undeclared[1](first, None, third)
    assert first[0] == 9


@pytest.mark.parametrize("bits", [32, 64])
def test_division_by_a_magic_number(bits):
    kernel, out = module().instantiate(f"magic_of<uint{bits}_t>"), np.zeros(2, f"uint{bits}")
    for divisor in (1, 2, 7, 640, 2**31 - 1):
        kernel[1](out, divisor)
        magic, shift = out.tolist()
        for n in (0, divisor - 1, divisor, 123456789, 2 ** (bits - 1) - 1):
            assert n + (n * magic >> bits) >> shift == n // divisor


def test_kernel_named_sqrt_with_constant_template_arguments():
    x = np.array([81, 0], np.float32)
    module().instantiate("sqrt<0>")[1](x)
    assert x.tolist() == [9, 3]


@pytest.mark.parametrize(("key", "expected"), [(0 | 1 << 8, [4, 4, 0, 3, 1]), (1 | 3 << 8 | 1 << 12, [2, 40, 1, 4, 2])])
def test_tiling_key_encodes_template_arguments(key, expected):
    assert results(ascsim.load(TEMPLATES, tiling_key=key).coded, TILING) == expected


@pytest.mark.parametrize("key", [1, 4 << 8, 1 << 13])
def test_tiling_key_without_selection_is_reported(key):
    with pytest.raises(ascsim.KernelError, match=r"codes no template arguments of coded") as raised:
        ascsim.load(TEMPLATES, tiling_key=key).coded  # noqa: B018
    assert "<T=float, mode=3|4|5, split=0>, <T=half, mode=40, split=0|1>" in raised.value.findings[0].message


def test_unselected_template_arguments_warn():
    with pytest.warns(ascsim.KernelWarning, match="does not instantiate coded<float, 6, false>"):
        kernel = ascsim.load(TEMPLATES).instantiate("coded<float, 6, false>")
    assert results(kernel, TILING) == [4, 6, 0, 3, 1]


def test_constant_tiling_key_is_required(tmp_path):
    source = tmp_path / "constant.asc"
    source.write_text("__global__ void pick(__gm__ int32_t* out) { if constexpr (TILING_KEY_IS(1)) *out = 1; }")
    with pytest.raises(ascsim.BuildError, match="help: this source needs its tiling key"):
        ascsim.load(source)
    assert results(ascsim.load(source, tiling_key=1).pick)[0] == 1
    assert finding_of(ascsim.load(source, tiling_key=2).pick, np.zeros(1, np.int32)).code == "bad-argument"

"""The type stubs, as a type checker reads them."""

import ast
import re

import pytest

from ascsim.api.instructions import namespaces, stub_generator

SCRIPT = """\
import numpy as np
from ascsim import Core, basic, capi, reg

with Core() as core:
    src, a, mask = core.ub.pointer(0, np.float32), capi.vector_float(), reg.CreateMask(np.float32)
    capi.asc_loadalign_deintlv_postupdate(a, reg.RegTensor(np.float32), src, np.int32(128))
    reg.StoreAlign(src, a, 2, mask, data_mode=reg.DataCopyMode.DATA_BLOCK_COPY)
    reg.Cast(a, a, mask, trait=reg.CastTrait(reg.RegLayout.ZERO, roundMode=basic.RoundMode.CAST_RINT))
    basic.DataCopy(src, src, basic.DataCopyParams(1, 2, 0, 0))
    reg.Add(a, a, a)  # invalid
    reg.Neg(a, a, mask, mode=reg.LoadDist.DIST_NORM)  # invalid
    capi.asc_loadalign_deintlv_postupdate(a, a, src, 1.5)  # invalid
    reg.StorAlign  # invalid
"""


def list_defined_names(text):
    for statement in ast.parse(text).body:
        match statement:
            case ast.ImportFrom(names=names):
                yield from filter(None, (alias.asname for alias in names))
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                yield target.id
            case _:
                yield statement.name


@pytest.mark.parametrize("module", namespaces.NAMESPACES)
def test_every_name_is_declared(module):
    files = stub_generator.generate_stubs()
    declared = {
        *list_defined_names(files["_declared.pyi"]),
        *list_defined_names(files[f"{module.removeprefix('ascsim.')}.pyi"]),
    }
    assert namespaces.get_factories(namespaces.NAMESPACES[module]).keys() - declared == set()


@pytest.mark.exhaustive
def test_mypy_reports_exactly_the_invalid_calls(tmp_path):
    mypy = pytest.importorskip("mypy.api")
    (tmp_path / "script.py").write_text(SCRIPT)
    report, _, _ = mypy.run([str(tmp_path / "script.py"), "--cache-dir", str(tmp_path)])
    invalid = {str(n) for n, line in enumerate(SCRIPT.splitlines(), 1) if "# invalid" in line}
    assert set(re.findall(r"script.py:(\d+): error", report)) == invalid, report

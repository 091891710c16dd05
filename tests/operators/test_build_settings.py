"""The auto sync setting that an operator declares."""

import json

import pytest

import ascsim
from ascsim.operators.build_settings import read_auto_sync

CONFIG = "scripts/kernel/binary_config/ascendc_config.json"
OFF = {"name": "ScaleV2", "compute_units": ["ascend950"], "auto_sync": False}


def write_operator(root, cmake, config):
    files = {
        "family/scale/op_kernel/scale.cpp": "__global__ __vector__ void scale() {}",
        "family/scale/op_host/scale_def.cpp": "OP_ADD(ScaleV2);",
        "family/scale/CMakeLists.txt": cmake,
        CONFIG: config,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8-sig", newline="\r\n")
    return root / "family/scale/op_kernel/scale.cpp"


@pytest.mark.parametrize(
    ("cmake", "config", "expected"),
    [
        ("", [], True),
        ("add_kernel_sources(AUTO_SYNC false)", [], False),
        ('ADD_KERNEL_SOURCES (\n COMPUTE_UNITS mc62 "ascend950" # (x)\n AUTO_SYNC FALSE\n)', [], False),
        ("add_kernel_sources(COMPUTE_UNITS ${UNITS} AUTO_SYNC false)", [], False),
        ("add_kernel_sources(COMPUTE_UNITS mc62 AUTO_SYNC false)", [], True),
        ("# add_kernel_sources(AUTO_SYNC false)", [], True),
        ("add_kernel_sources(AUTO_SYNC false)", [OFF | {"auto_sync": True}], False),
        ("add_kernel_sources(COMPUTE_UNITS ascend950)", [OFF], False),
        ("", [OFF | {"name": "Scale"}], True),
        ("", [OFF | {"compute_units": ["ascend910b"]}], True),
        ("", [OFF | {"auto_sync": {"ascend910b": True, "ascend950": False}}], False),
        ("", [OFF | {"auto_sync": {"ascend910b": False}}], True),
    ],
)
def test_declared_setting_is_read(tmp_path, cmake, config, expected):
    assert read_auto_sync(write_operator(tmp_path, cmake, json.dumps(config))) is expected


def test_invalid_config_is_named(tmp_path):
    with pytest.raises(ascsim.BuildError, match=r"ascendc_config\.json: cannot read auto_sync"):
        ascsim.load(write_operator(tmp_path, "", "[{"))


def test_argument_overrides_declaration(tmp_path):
    source = write_operator(tmp_path, "", json.dumps([OFF]))
    assert not ascsim.load(source).scale.settings.auto_sync
    assert ascsim.load(source, auto_sync=True).scale.settings.auto_sync

"""The build settings that an operator's repository declares for the Ascend 950."""

import json
import re
from pathlib import Path
from typing import Any

from ascsim.frontend.build_errors import BuildError
from ascsim.operators.repository_layout import (
    HOST_DIRECTORY,
    KERNEL_DIRECTORY,
    find_operator_directory,
    iterate_parent_directories,
)

_COMPUTE_UNIT = "ascend950"
_CONFIG = "scripts/kernel/binary_config/ascendc_config.json"
_CMAKE_TOKEN = re.compile(r'#\[\[.*?\]\]|#[^\n]*|"((?:[^"\\]|\\.)*)"|([()]|[^\s()#"]+)', re.DOTALL)
_CMAKE_KEYWORDS = ("KERNEL_SRC", "SIMPLIFIED_KEY", "AUTO_SYNC", "IMPL_MODE", "COMPUTE_UNITS", "OPTIONS")


def read_auto_sync(kernel_file: Path) -> bool:
    """Return the setting in the operator's CMakeLists.txt, else in the repository's ascendc_config.json, else True."""
    if not (operator := find_operator_directory(kernel_file)):
        return True
    if values := read_cmake_values(operator, "AUTO_SYNC"):
        return values[0].lower() != "false"
    return bool(_read_config_value(operator, "auto_sync", True))


def read_defines(kernel_file: Path) -> list[str]:
    """Return the `NAME[=VALUE]` of each -D among the declared compiler options."""
    if not (operator := find_operator_directory(kernel_file)):
        return []
    options = read_cmake_values(operator, "OPTIONS") or _read_config_value(operator, "compile_options", [])
    return re.findall(
        r"(?:^|\s)-D([^\s$]+)(?!\S)", options if isinstance(options, str) else " ".join(map(str, options))
    )


def read_cmake_values(operator: Path, keyword: str) -> list[str]:
    """Return the values of `keyword` in the operator's call of add_kernel_sources for the 950."""
    for directory in (operator, operator / KERNEL_DIRECTORY, operator / HOST_DIRECTORY):
        for call in _parse_kernel_source_calls(_read_text(directory / "CMakeLists.txt")):
            # A variable is taken to list the operator's chips, and so the 950.
            units = call.get("COMPUTE_UNITS") or [_COMPUTE_UNIT]
            if call.get(keyword) and any(unit == _COMPUTE_UNIT or "${" in unit for unit in units):
                return call[keyword]
    return []


def _read_text(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""


def _parse_kernel_source_calls(text: str) -> list[dict[str, list[str]]]:
    """Return the values of each keyword, for each call of add_kernel_sources."""
    tokens = iter(token for quoted, bare in _CMAKE_TOKEN.findall(text) if (token := quoted or bare))
    calls: list[dict[str, list[str]]] = []
    for token in tokens:
        if token.lower() == "add_kernel_sources" and next(tokens, "") == "(":
            calls.append({})
            values: list[str] = []
            while (argument := next(tokens, ")")) != ")":
                if argument in _CMAKE_KEYWORDS:
                    values = calls[-1].setdefault(argument, [])
                else:
                    values += argument.split(";")
    return calls


def _read_config_value(operator: Path, key: str, default: Any) -> Any:
    config = next((root / _CONFIG for root in iterate_parent_directories(operator) if (root / _CONFIG).is_file()), None)
    if config is None:
        return default
    definitions = "".join(map(_read_text, sorted((operator / HOST_DIRECTORY).rglob("*_def.cpp"))))
    op_types = re.findall(r"(?m)^\s*OP_ADD\(\s*(\w+)", definitions) or [operator.name.replace("_", "")]
    try:
        for entry in json.loads(_read_text(config)):
            is_operator = entry.get("name", "").lower() in map(str.lower, op_types)
            if is_operator and _COMPUTE_UNIT in entry.get("compute_units", [_COMPUTE_UNIT]):
                setting = entry.get(key, default)
                return setting.get(_COMPUTE_UNIT, default) if isinstance(setting, dict) else setting
    except (ValueError, AttributeError, TypeError) as error:
        raise BuildError(f"{config}: cannot read {key} ({error}); correct the file, or pass auto_sync") from None
    return default

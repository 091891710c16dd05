"""The options of `ascsim test`, and the file `ascsim.toml` that supplies them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
lazy import difflib
lazy import tomllib

CONFIG_FILE_NAME = "ascsim.toml"
DEFAULT_MAX_ELEMENTS, DEFAULT_SEED = 1 << 22, 0
MAX_GENERATED_COUNT = 10_000

_PATH_LIST_KEYS = ("include_dirs", "host_sources")
_INTEGER_MINIMUMS = {"max_elements": 1, "seed": 0, "jobs": 1}


class ConfigError(ValueError):
    """An `ascsim.toml` is invalid."""


@dataclass(frozen=True)
class Options:
    """None stands for the value in `ascsim.toml`, or else the default."""

    include_dirs: tuple[Path, ...] = ()
    host_sources: tuple[Path, ...] = ()
    max_elements: int | None = None
    seed: int | None = None
    jobs: int | None = None
    suppressions: Path | None = None
    threads: int | None = None  # for each launch
    case_files: tuple[Path, ...] = ()  # in place of the operator's own
    generated_count: int = 0
    coverage: bool = False


def find_config_file(directory: Path) -> Path | None:
    return next(filter(Path.is_file, (each / CONFIG_FILE_NAME for each in (directory, *directory.parents))), None)


def apply_config_file(options: Options, operator_directory: Path) -> Options:
    """Complete `options` from the nearest `ascsim.toml`, and make its paths absolute. Raises `ConfigError`."""
    file = find_config_file(operator_directory)
    values = _read_config_file(file) if file else {}
    for key in _PATH_LIST_KEYS:
        values[key] = tuple(dict.fromkeys(path.resolve() for path in (*getattr(options, key), *values.get(key, ()))))
    overridden = [key for key in values if key not in _PATH_LIST_KEYS and getattr(options, key) is not None]
    return replace(options, **{key: value for key, value in values.items() if key not in overridden})


def _read_config_file(file: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(file.read_text("utf-8-sig", errors="replace"))
        return {key: _convert_value(key, value, file.parent) for key, value in table.items()}
    except ValueError as error:
        raise ConfigError(f"{file}: {error}") from None


def _convert_value(key: str, value: Any, directory: Path) -> Any:
    if key in _PATH_LIST_KEYS:
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise ValueError(f"{key} must be a list of paths, got {value!r}")
        paths = [directory / os.path.expanduser(item) for item in value]  # noqa: PTH111 (Path's raises for `~name`)
        if missing := [path for path in paths if not path.exists()]:
            raise ValueError(f"{key}: {missing[0]} does not exist")
        return paths
    if key == "suppressions":
        if not isinstance(value, str):
            raise ValueError(f"{key} must be a path, got {value!r}")
        return (directory / value).resolve()
    if key in _INTEGER_MINIMUMS:
        if type(value) is not int or value < _INTEGER_MINIMUMS[key]:
            raise ValueError(f"{key} must be an integer of at least {_INTEGER_MINIMUMS[key]}, got {value!r}")
        return value
    keys = [*_PATH_LIST_KEYS, *_INTEGER_MINIMUMS, "suppressions"]
    similar = difflib.get_close_matches(key, keys, 1)
    raise ValueError(
        f"unknown key {key!r}; " + (f"did you mean {similar[0]}?" if similar else f"the keys are {', '.join(keys)}")
    )

"""Loads and calls the user's golden function, which computes the expected outputs."""

import contextlib
import inspect
import sys
import traceback
import types
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ascsim.api.kernels.argument_marshalling import Array, as_array, is_torch_tensor
from ascsim.api.operators.arguments import Nested, flatten_tensors, map_tensors
from ascsim.api.operators.cases import Case
from ascsim.api.operators.dtypes import DTYPE_NAMES, get_dtype_name, get_numpy_dtype
from ascsim.operators.tiling.host_operator import TensorSpec
from ascsim.support.cache import compute_digest

ASSETS_DIRECTORY = "tests/assets"
_SOC_VERSION = "Ascend950"


class GoldenError(Exception):
    """The user's Python code raised an exception, or returned an invalid result."""


class Golden:
    """The functions in an operator's `golden.py` and `input.py`. The constructor executes those files.

    All methods raise `GoldenError`, or `ModuleNotFoundError` for a package that is not installed.
    """

    def __init__(self, operator_directory: Path, operator_name: str) -> None:
        self._directory, self._operator_name = operator_directory / ASSETS_DIRECTORY, operator_name
        self._import_error: ModuleNotFoundError | None = None
        self._namespaces = [self._execute_file(self._directory / name) for name in ("golden.py", "input.py")]
        spec = self._find_entry("__spec__")
        self._golden_function = self._find_entry("__golden__") or getattr(spec, "golden", None)
        self._input_function = self._find_entry("__input__") or getattr(spec, "customize_inputs", None)
        self.tolerances: Mapping[str, Mapping[str, Any]] = getattr(spec, "tolerance", None) or {}

    @property
    def has_golden_function(self) -> bool:
        return bool(self._golden_function or self._import_error)

    def customize_inputs(
        self, inputs: Sequence[Nested[Array]], keywords: Mapping[str, Any], seed: int
    ) -> list[Nested[Array]]:
        """Return the result of the input function, or `inputs` if there is none."""
        if not self._input_function:
            return list(inputs)
        np.random.seed(seed)  # input functions use the global generator
        values = map_tensors(_convert_for_golden, inputs)
        result = self._call(self._input_function, values, keywords)
        originals: list[Array] = flatten_tensors(inputs)
        arrays = [each for each in _flatten_result(values if result is None else result) if each is not None]
        if len(arrays) != len(originals):
            raise GoldenError(f"the input function returned {len(arrays)} arrays for {len(originals)} inputs")
        converted = (_convert_input(array, original) for array, original in zip(arrays, originals, strict=True))
        return map_tensors(lambda _: next(converted), inputs)

    def compute_outputs(self, inputs: Sequence[Nested[Array]], keywords: Mapping[str, Any]) -> list[Array | None]:
        """Return the expected value of each output tensor, or None for one that is not compared."""
        if self._import_error:
            raise self._import_error.with_traceback(None)
        if not self._golden_function:
            raise GoldenError(f"{self._operator_name} has no golden function")
        if (result := self._call(self._golden_function, map_tensors(_convert_for_golden, inputs), keywords)) is None:
            raise GoldenError("the golden function returned None")
        return _flatten_result(result)

    def _execute_file(self, file: Path) -> dict[str, Any]:
        if not file.is_file():
            return {}
        # No bytecode is written to the user's directory, and two operators' files are different modules.
        module = types.ModuleType(f"ascsim_golden_{compute_digest(file)}")
        module.__file__, sys.modules[module.__name__] = str(file), module
        source = file.read_bytes()
        try:
            with self._enter_user_code():
                exec(compile(source, file, "exec"), vars(module))
        except ModuleNotFoundError as error:
            # The kernel can still run for findings, unless random inputs are invalid for it.
            if b"__input__" in source or b"customize_inputs" in source:
                raise
            self._import_error, module.__spec__ = error, None
            return {}
        # Python's import system has its own meaning for __spec__.
        namespace, module.__spec__ = dict(vars(module)), None
        classes = (each for each in namespace.values() if isinstance(each, type))
        declared = {name: each for each in classes if isinstance(name := vars(each).get("__spec__"), str)}
        return namespace | {"__spec__": namespace["__spec__"] or declared}

    def _find_entry(self, table_name: str) -> Any:
        for namespace in self._namespaces:
            table = namespace.get(table_name) or {}
            if isinstance(table, dict) and table_name != "__spec__":
                table = table.get("kernel", {})
            if not isinstance(table, dict):
                raise GoldenError(f"{namespace['__file__']}: {table_name} must be a dict, got {table!r}")
            # The other keys of __spec__ name the interfaces above the kernel.
            keys = [key for key in table if not str(key).startswith(("aclnn", "torch", "tf."))]
            if self._operator_name not in table and len(keys) > 1:
                raise GoldenError(f"{namespace['__file__']}: {table_name} has no entry {self._operator_name!r}")
            if entry := table.get(self._operator_name) or (keys and table[keys[0]]):
                if isinstance(entry, str) and entry not in namespace:
                    raise GoldenError(f"{namespace['__file__']}: {table_name} names {entry}, which is not defined")
                return namespace[entry] if isinstance(entry, str) else entry
        return None

    def _call(self, function: Callable[..., Any], inputs: list[Any], keywords: Mapping[str, Any]) -> Any:
        with self._enter_user_code():
            parameters = list(inspect.signature(function).parameters.values())
            kinds = {parameter.kind for parameter in parameters}
            positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
            if inspect.Parameter.VAR_POSITIONAL not in kinds:
                # An input that has no parameter is absent, or is a constant that the function takes by name.
                inputs = inputs[: len(positional)]
            elif not positional:
                inputs = [each for value in inputs for each in (value if isinstance(value, list) else [value])]
            accepted = keywords if inspect.Parameter.VAR_KEYWORD in kinds else [each.name for each in parameters]
            names = [name for name in keywords if name in accepted and name not in positional[: len(inputs)]]
            return function(*inputs, **{name: keywords[name] for name in names})

    @contextlib.contextmanager
    def _enter_user_code(self) -> Iterator[None]:
        """Let the code import the files next to it, and convert its exceptions to `GoldenError`."""
        directory, module_count = str(self._directory), len(sys.modules)
        sys.path.append(directory)
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                yield
        except ModuleNotFoundError:
            raise
        except (Exception, SystemExit) as error:
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(directory)
            ]
            lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
            raise GoldenError(f"the code in {directory} raised an exception:\n{''.join(lines).rstrip()}") from None
        finally:
            sys.path.remove(directory)
            # Another operator may have a helper module of the same name.
            for name in list(sys.modules)[module_count:] if len(sys.modules) > module_count else ():
                if str(inspect.getattr_static(sys.modules[name], "__file__", "")).startswith(f"{directory}/"):
                    del sys.modules[name]


def create_keywords(
    case: Case, inputs: Sequence[Nested[TensorSpec]], outputs: Sequence[Nested[TensorSpec]]
) -> dict[str, Any]:
    """Return the keywords of the golden function. It has its own defaults, so those of the OpDef are omitted."""
    getters: dict[str, Callable[[TensorSpec], Any]] = {
        "dtypes": lambda spec: DTYPE_NAMES[spec.dtype],
        "shapes": lambda spec: spec.shape,
        "ori_shapes": lambda spec: spec.shape if spec.origin_shape is None else spec.origin_shape,
        "formats": lambda spec: spec.format.removeprefix("FORMAT_"),
        "ori_formats": lambda spec: (spec.origin_format or spec.format).removeprefix("FORMAT_"),
    }
    keywords: dict[str, Any] = {
        f"{side}_{name}": map_tensors(getter, specs)
        for side, specs in (("input", inputs), ("output", outputs))
        for name, getter in getters.items()
    }
    keywords["input_ranges"] = map_tensors(lambda tensor: tensor.value_range, case.inputs)
    keywords |= {"testcase_name": case.name, "short_soc_version": _SOC_VERSION, "full_soc_version": _SOC_VERSION}
    return keywords | dict(case.attributes)


def _convert_for_golden(array: Array) -> Array:
    """Return a copy. A complex32 array becomes float16 with a last dimension of 2, as in the vendor's test tool."""
    if get_dtype_name(array.dtype) == "complex32":
        return array.reshape(-1).view(np.float16).reshape(*array.shape, 2).copy()
    return array.copy()


def _convert_input(array: Array, original: Array) -> Array:
    if get_dtype_name(original.dtype) == "complex32" and array.shape[-1:] == (2,):
        return np.array(array, np.float16, order="C").view(get_numpy_dtype("complex32")).reshape(array.shape[:-1])
    # An array of another dtype and another shape is raw memory for the kernel, such as a descriptor.
    is_raw = array.shape != original.shape and array.dtype != original.dtype
    return np.array(array, None if is_raw else original.dtype, order="C")


def _flatten_result(result: Any) -> list[Array | None]:
    if isinstance(result, tuple | list):
        return [array for item in result for array in _flatten_result(item)]
    if is_torch_tensor(result):
        return [as_array(result.detach().resolve_conj().resolve_neg().contiguous())]
    return [None if result is None else np.asarray(result)]

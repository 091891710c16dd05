"""Runs the cases of one operator in this process."""

import functools
import math
import time
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ascsim.api.kernels.argument_marshalling import Array
from ascsim.api.operators import binding
from ascsim.api.operators.arguments import Nested, flatten_tensors, map_tensors
from ascsim.api.operators.cases import Case, CaseResult, Status, get_broadcast_item
from ascsim.api.operators.comparison import describe_mismatch, select_tolerance
from ascsim.api.operators.config import DEFAULT_MAX_ELEMENTS, DEFAULT_SEED, Options, apply_config_file
from ascsim.api.operators.dtypes import get_dtype_name
from ascsim.api.operators.golden import Golden, GoldenError, create_keywords
from ascsim.api.operators.invocation import OperatorBuild
from ascsim.frontend.build_errors import BuildError
from ascsim.frontend.build_options import BuildOptions
from ascsim.operators.tiling.errors import TilingError
from ascsim.operators.tiling.host_operator import TensorSpec
from ascsim.report.errors import KernelError, KernelWarning
from ascsim.report.suppressions import read_suppressions
from ascsim.runtime.settings import Settings

GOLDEN_LIMITATION = "the golden function does not handle this generated case"

type _Verdict = tuple[Status, str]


class CaseRunner:
    """Builds the operator when the first case needs it. The constructor raises `ConfigError`."""

    def __init__(self, operator_directory: Path, options: Options) -> None:
        self.directory = operator_directory.resolve()
        self.options = apply_config_file(options, self.directory)
        self.max_elements = self.options.max_elements or DEFAULT_MAX_ELEMENTS
        self.seed = DEFAULT_SEED if self.options.seed is None else self.options.seed
        self._suppressions = read_suppressions(self.options.suppressions) if self.options.suppressions else None
        self._goldens: dict[str, Golden | GoldenError | ModuleNotFoundError] = {}

    def load_build(self) -> OperatorBuild:
        """Raises `BuildError` or `TilingError`."""
        if isinstance(self._build, Exception):
            raise self._build.with_traceback(None)
        return self._build

    def run_cases(self, cases: Iterable[Case]) -> Iterator[CaseResult]:
        return map(self.run_case, cases)

    def run_case(self, case: Case) -> CaseResult:
        """Return the result of `case`. Its random inputs depend only on the seed and the case."""
        start_time = time.perf_counter()
        fields: dict[str, Any] = {}
        try:
            status, message = self._check_case(case, fields)
        except KernelError as error:
            first = next(finding for finding in error.findings if finding.severity == "error")
            message = "\n".join([f"{first.code}: {first.message}", *getattr(error, "__notes__", ())])
            status, fields["findings"] = "finding", error.findings
        except BuildError as error:
            status, message, fields["is_build_error"] = "error", str(error), True
        except TilingError as error:
            status, message = "rejected" if error.kind == "refused" else "error", str(error)
        except ModuleNotFoundError as error:
            status, message = (
                "skipped",
                f"the Python package {(error.name or str(error)).partition('.')[0]} is not installed",
            )
        except GoldenError as error:
            status, message = "error", str(error)
            if case.is_generated and not isinstance(self._goldens.get(self._get_operator_name(case)), GoldenError):
                status, message = "skipped", f"{GOLDEN_LIMITATION}\n{error}"
        except (TypeError, ValueError, OverflowError, MemoryError) as error:
            status, message = "error", str(error) or type(error).__name__
        if isinstance(build := vars(self).get("_build"), OperatorBuild) and build.kernels.coverage:
            fields["coverage"] = build.kernels.coverage.collect_coverage(with_outlines=self.options.coverage)
        if suppressions := self._suppressions:
            fields |= {
                "suppressed_count": suppressions.suppressed_count,
                "matched_suppressions": frozenset(suppressions.counts),
            }
            suppressions.clear_counts()
        duration = time.perf_counter() - start_time
        return CaseResult(self.directory, case, status, message, duration_seconds=duration, **fields)

    @functools.cached_property
    def _build(self) -> OperatorBuild | BuildError | TilingError:
        records_lines = self.options.coverage or self.options.generated_count > 0
        build_options = BuildOptions(include_dirs=self.options.include_dirs, records_lines=records_lines)
        settings = Settings(suppressions=self._suppressions, threads=self.options.threads)
        try:
            return OperatorBuild(self.directory, self.options.host_sources, build_options, settings)
        except (BuildError, TilingError) as error:
            return error

    def _get_operator_name(self, case: Case) -> str:
        return case.operator_name or self.directory.name

    def _load_golden(self, operator_name: str) -> Golden:
        if operator_name not in self._goldens:
            try:
                self._goldens[operator_name] = Golden(self.directory, operator_name)
            except (GoldenError, ModuleNotFoundError) as error:
                self._goldens[operator_name] = error
        if isinstance(golden := self._goldens[operator_name], Exception):
            raise golden.with_traceback(None)
        return golden

    def _check_case(self, case: Case, fields: dict[str, Any]) -> _Verdict:
        """Add the further fields of the result to `fields` as they become known."""
        if case.error:
            return "error", case.error
        if not case.is_enabled:
            return "skipped", "is_enabled is false"
        if case.element_count > self.max_elements:
            return self._skip_large_case()
        golden, build = self._load_golden(self._get_operator_name(case)), self.load_build()
        case = binding.align_case(case, build.definition)
        if case.element_count > self.max_elements:
            return self._skip_large_case()
        declared: list[Nested[TensorSpec]] = map_tensors(binding.describe_tensor, case.inputs)
        try:
            build.host.find_combinations(declared)
        except TypeError as error:
            return "rejected", str(error)
        case_seed = zlib.crc32(f"{self.seed} {case.name}".encode(errors="replace"))
        inputs = binding.create_inputs(case, build.definition, np.random.default_rng(case_seed))
        keywords = create_keywords(case, declared, map_tensors(binding.describe_tensor, case.outputs))
        invocation = binding.create_invocation(case, build, golden.customize_inputs(inputs, keywords, case_seed))
        output_specs: list[TensorSpec] = flatten_tensors(invocation.output_specs)
        if any(size < 0 for spec in output_specs for size in spec.shape):
            return "error", "InferShape leaves a dimension to the kernel; give the largest shape in output_shapes"
        if any(math.prod(spec.shape) > self.max_elements for spec in output_specs):
            return self._skip_large_case()

        tiling = build.compute_tiling(invocation)
        fields |= {"tiling_key": tiling.key, "block_count": tiling.block_count}
        # The kernel may write its inputs.
        invocation, original_inputs = (
            replace(invocation, inputs=map_tensors(np.copy, invocation.inputs)),
            invocation.inputs,
        )
        with warnings.catch_warnings(record=True, action="always", category=KernelWarning) as caught:
            try:
                outputs = build.launch(invocation, tiling, build.allocate_outputs(invocation))
            except KernelError as error:
                for note in binding.describe_shape_conflicts(build, invocation):
                    error.add_note(note)
                raise
        reported = (each.message for each in caught if isinstance(each.message, KernelWarning))
        fields["findings"] = [finding for warning in reported for finding in warning.findings]

        if not golden.has_golden_function:
            return "passed", "there is no golden function, so the values were not compared"
        expected = golden.compute_outputs(original_inputs, create_keywords(case, declared, invocation.output_specs))
        if mismatches := list(_compare_outputs(case, build, golden, outputs, expected)):
            return "mismatch", "\n".join([*mismatches, *_describe_unknown_attributes(case, build)])
        return "passed", "\n".join(_describe_unknown_attributes(case, build))

    def _skip_large_case(self) -> _Verdict:
        return "skipped", f"a tensor has more than {self.max_elements:,} elements; see --max-elements"


def _compare_outputs(
    case: Case, build: OperatorBuild, golden: Golden, outputs: Sequence[Nested[Array]], expected: list[Array | None]
) -> Iterator[str]:
    named: list[tuple[int, str, Array]] = []
    for position, (tensor, output) in enumerate(zip(build.definition.outputs, outputs, strict=True)):
        arrays: list[Array] = flatten_tensors([output])
        named += ((position, tensor.name + f"[{index}]" * tensor.is_list, array) for index, array in enumerate(arrays))
    if len(expected) != len(named):
        expected = [array for array in expected if array is not None]
    if len(expected) != len(named):
        raise GoldenError(f"the golden function returned {len(expected)} arrays for {len(named)} outputs")
    for (position, name, actual), reference in zip(named, expected, strict=True):
        dtype = get_dtype_name(actual.dtype)
        case_tolerances = (
            get_broadcast_item(case.tolerances, position),
            get_broadcast_item(case.absolute_tolerances, position),
        )
        tolerance = select_tolerance(dtype, *case_tolerances, golden.tolerances.get(dtype, {}))
        if reference is not None and (mismatch := describe_mismatch(name, actual, reference, tolerance)):
            yield mismatch


def _describe_unknown_attributes(case: Case, build: OperatorBuild) -> list[str]:
    known = {*(each.name for each in build.definition.attributes), *(each.name for each in build.definition.inputs)}
    return [
        f"the OpDef has no attribute {name}, so the operator did not get it"
        for name in case.attributes
        if name.removesuffix(binding.ESCAPED_NAME_SUFFIX) not in known
    ]

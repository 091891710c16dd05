"""Generates and runs the cases of one operator, and shrinks those that fail."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from ascsim.api.operators.arguments import Nested, map_tensors
from ascsim.api.operators.case_files import read_cases
from ascsim.api.operators.cases import Case, CaseResult, CaseTensor
from ascsim.api.operators.comparison import GOLDEN_SHAPE_PHRASE
from ascsim.api.operators.dtypes import is_integer_dtype
from ascsim.api.operators.generation.base_cases import align_shipped_cases, guess_cases
from ascsim.api.operators.generation.candidate_pool import Candidate, CandidatePool
from ascsim.api.operators.generation.case_rows import format_pasteable_rows
from ascsim.api.operators.generation.derivation import is_index_tensor
from ascsim.api.operators.random_inputs import DEFAULT_RANGE
from ascsim.api.operators.runner import GOLDEN_LIMITATION, CaseRunner
from ascsim.frontend.build_errors import BuildError
from ascsim.operators.discovery import list_case_files
from ascsim.operators.tiling.errors import TilingError
from ascsim.operators.tiling.host_operator import HostOperator

_INITIAL_CANDIDATES, _CANDIDATES_PER_CASE = 1000, 10
_NEIGHBOR_COUNT, _NEW_LINE_BONUS = 10, 20
_MAX_GUESS_RUNS, _MAX_SHRINK_RUNS = 300, 60
_NO_BASE_CASE = "the host code accepts no shipped case and none that is guessed from the OpDef; add one to a case file"
_EXHAUSTED = "no further distinct case can be derived"
_INCONCLUSIVE = "inconclusive: the values differ from the golden's, but not with inputs of one sign and similar size"


def create_placeholders(count: int, shipped_cases: Sequence[Case]) -> list[Case]:
    """Return `count` cases for `CaseGenerator.run_case`. Their names differ from those of `shipped_cases`."""
    taken = {case.name for case in shipped_cases}
    names = (name for number in itertools.count(1) if (name := f"generated_{number}") not in taken)
    return [Case(name, is_generated=True) for name in itertools.islice(names, count)]


class CaseGenerator:
    """Each case depends on the seed and on the lines that the earlier ones ran, so they run in order."""

    def __init__(self, runner: CaseRunner) -> None:
        self._runner = runner
        self._files = runner.options.case_files or list_case_files(runner.directory)
        self._results: dict[str, CaseResult] = {}
        self._pending_results = self._generate_results()
        self._executed_lines: set[Hashable] = set()
        self._shrunk_causes: set[Hashable] = set()

    def run_case(self, placeholder: Case) -> CaseResult:
        """Return the result of the generated case that has the name of `placeholder`."""
        while placeholder.name not in self._results:
            result = next(self._pending_results)
            self._results[result.case.name] = result
        return self._results[placeholder.name]

    def _generate_results(self) -> Iterator[CaseResult]:
        runner = self._runner
        shipped = [case for file in self._files for case in read_cases(file)]
        placeholders = create_placeholders(runner.options.generated_count, shipped)
        try:
            host = runner.load_build().host
        except BuildError, TilingError:
            yield from runner.run_cases(placeholders)  # each reports the error
            return
        base_cases = self._find_base_cases(host, shipped)
        pool = CandidatePool(host, base_cases, runner.max_elements, runner.seed)
        pool.add_random_candidates(_INITIAL_CANDIDATES)
        for placeholder in placeholders:
            if candidate := pool.pop_best_candidate():
                yield self._explore_candidate(pool, candidate, placeholder.name)
                pool.add_random_candidates(_CANDIDATES_PER_CASE)
            else:
                yield CaseResult(runner.directory, placeholder, "skipped", _EXHAUSTED if base_cases else _NO_BASE_CASE)

    def _find_base_cases(self, host: HostOperator, shipped_cases: Sequence[Case]) -> list[Case]:
        """Host code may accept a guess only because it validates too little, so prefer one that does not fail."""
        own_cases = [case for case in shipped_cases if case.operator_name in ("", self._runner.directory.name)]
        if cases := align_shipped_cases(host, own_cases or shipped_cases):
            return cases
        failing_cases: list[Case] = []
        run_numbers = itertools.count()

        def is_valid(case: Case) -> bool:
            if case.element_count > self._runner.max_elements or next(run_numbers) >= _MAX_GUESS_RUNS:
                return False
            if failing_cases and case.element_count <= 1:  # it has no size to vary, so it would hide a real failure
                return False
            result = self._runner.run_case(replace(case, is_generated=True))
            failing_cases.extend([case] * result.is_failure)
            return not (result.is_failure or result.message.startswith(GOLDEN_LIMITATION))

        return guess_cases(host, is_valid) or failing_cases[:1]

    def _explore_candidate(self, pool: CandidatePool, candidate: Candidate, name: str) -> CaseResult:
        result = self._run_candidate(candidate, name)
        lines = result.coverage.executed_lines if result.coverage else frozenset()
        pool.add_neighbors(candidate, _NEIGHBOR_COUNT, 0 if lines <= self._executed_lines else _NEW_LINE_BONUS)
        self._executed_lines |= lines
        if not result.is_failure:
            return result
        if (cause := _get_cause(result)) not in self._shrunk_causes and not result.is_build_error:
            self._shrunk_causes.add(cause)
            result = replace(self._shrink_failure(pool, candidate, result), coverage=result.coverage)
        return replace(result, case_rows=format_pasteable_rows(result.case, result.case.file))

    def _run_candidate(self, candidate: Candidate, name: str) -> CaseResult:
        case = replace(candidate.case, name=name)
        result = self._runner.run_case(case)
        if result.status != "mismatch":
            return result
        if GOLDEN_SHAPE_PHRASE in result.message and candidate.variation.dtypes != candidate.variation.base.dtypes:
            return replace(result, status="skipped", message=f"{GOLDEN_LIMITATION}\n{result.message}")
        # Cancellation, overflow and division by zero are not the fault of a size or a dtype.
        retried = (self._runner.run_case(each) for each in self._iterate_conditioned_cases(case))
        if confirmed := next((each for each in retried if each.status != "passed"), None):
            return replace(confirmed, coverage=result.coverage) if confirmed.status == "mismatch" else result
        return replace(result, status="skipped", message=f"{_INCONCLUSIVE}\n{result.message}")

    def _iterate_conditioned_cases(self, case: Case) -> Iterator[Case]:
        """Yield `case` with the positive part of each input's range, and then with the negative part."""
        definition = self._runner.load_build().definition
        for sign in (1, -1):
            inputs: list[Nested[CaseTensor]] = [
                argument
                if is_index_tensor(definition, position)
                else map_tensors(lambda tensor, sign=sign: _narrow_range(tensor, sign), [argument])[0]  # type: ignore[misc]
                for position, argument in enumerate(case.inputs)
            ]
            yield replace(case, inputs=inputs)

    def _shrink_failure(self, pool: CandidatePool, candidate: Candidate, result: CaseResult) -> CaseResult:
        """Reduce one size at a time while the failure keeps its cause."""
        run_count, variation, tried = 0, candidate.variation, {candidate.variation}
        while run_count < _MAX_SHRINK_RUNS:
            smaller = (
                variation.replace_size(index, size)
                for sizes in zip(*map(_list_smaller_sizes, variation.sizes), strict=True)
                for index, size in enumerate(sizes)
                if 0 < size < variation.sizes[index]
            )
            if not (attempt := next((each for each in smaller if each not in tried), None)):
                break
            tried.add(attempt)
            reduced = pool.create_candidate(attempt)
            # Another tiling key would need another kernel build.
            if reduced and _get_outcome_kind(reduced) == _get_outcome_kind(candidate):
                run_count += 1
                if _get_cause(new_result := self._run_candidate(reduced, result.case.name)) == _get_cause(result):
                    variation, result = attempt, new_result
        return result


def _list_smaller_sizes(size: int) -> list[int]:
    """Return sizes in ascending order. Removing the high bits keeps the remainders by powers of two."""
    high_bit = 1 << max(size.bit_length() - 1, 0)
    return [1, 2, size // 16, size - high_bit, size // 2, size - high_bit // 2, size - size // 8, size - 1]


def _get_outcome_kind(candidate: Candidate) -> Hashable:
    return candidate.outcome.kind if isinstance(candidate.outcome, TilingError) else candidate.outcome.key


def _get_cause(result: CaseResult) -> Hashable:
    if result.status == "finding":
        return next(finding.identity for finding in result.findings if finding.severity == "error")
    return result.status, result.tiling_key, result.message.partition("\n")[0] if result.status == "error" else ""


def _narrow_range(tensor: CaseTensor, sign: int) -> CaseTensor:
    """Restrict the range to values near `sign`, or near `-sign` if it has no value of that sign."""
    pairs = zip(tensor.value_range, DEFAULT_RANGE, strict=False)
    bounds = [default if bound is None or math.isnan(bound) else bound for bound, default in pairs]
    if tensor.dtype == "bool" or not any(bounds):
        return tensor
    if max(sign * bound for bound in bounds) <= 0 or (tensor.dtype.startswith("uint") and max(bounds) > 0):
        sign = 1 if max(bounds) > 0 else -1
    low, high = sorted(sign * bound for bound in bounds)
    high = min(high, max(2 * low, 8 if is_integer_dtype(tensor.dtype) else 1))
    low = max(low, high / 8 if is_integer_dtype(tensor.dtype) else high / 2)
    return replace(tensor, value_range=tuple(sorted((sign * low, sign * high))))

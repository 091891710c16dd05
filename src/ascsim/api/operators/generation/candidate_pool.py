"""Searches derived cases through the host code, and ranks them by what no earlier case had."""

import heapq
import itertools
import math
import random
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from ascsim.api.operators.cases import Case
from ascsim.api.operators.generation import host_queries, sizes
from ascsim.api.operators.generation.derivation import BaseCase, DtypeRow, Variation, find_attribute_roles
from ascsim.operators.tiling.errors import TilingError
from ascsim.operators.tiling.host_operator import HostOperator, Tiling

_MAX_BASE_CASES, _MAX_EMPTY_CASES = 256, 2
# Each timeout of the host code takes seconds, so the search among empty, or other, tensors ends after this many.
_MAX_TIMEOUTS = 1
# The weight of a feature is multiplied by this for each selected case that has it.
_DECAY = 0.25
# A case with this many elements has half the priority of a tiny one.
_HALF_PRIORITY_ELEMENTS = 1 << 20

type _Features = dict[Hashable, float]


@dataclass(frozen=True)
class Candidate:
    variation: Variation
    case: Case
    outcome: Tiling | TilingError


class CandidatePool:
    def __init__(self, host: HostOperator, base_cases: Sequence[Case], max_elements: int, seed: int) -> None:
        self._host, self._max_elements, self._rng = host, max_elements, random.Random(seed)
        roles = find_attribute_roles(base_cases)
        sample = self._rng.sample(base_cases, min(len(base_cases), _MAX_BASE_CASES))
        self._bases = [BaseCase(host, case, roles) for case in sample]
        self._dtype_rows: dict[DtypeRow, list[DtypeRow]] = {}
        self._tried: set[Variation] = set()
        self._case_texts: set[str] = set()
        self._failure_causes: set[Hashable] = set()
        self._feature_counts: Counter[Hashable] = Counter()
        # Entries are (negated priority, insertion number, candidate, features). A stored priority is an upper bound.
        self._heap: list[tuple[float, int, Candidate, _Features]] = []
        self._numbers = itertools.count()
        self._timeout_counts: Counter[bool] = Counter()
        self._empty_count = 0

    def add_random_candidates(self, count: int) -> None:
        for _ in range(count if self._bases else 0):
            base = self._rng.choice(self._bases)
            if base.dtypes not in self._dtype_rows:
                self._dtype_rows[base.dtypes] = base.list_dtype_rows()
            dtypes = base.dtypes if self._rng.random() < 0.3 else self._rng.choice(self._dtype_rows[base.dtypes])
            absent = frozenset(position for position in base.optional_positions if self._rng.random() < 0.3)
            variation = Variation(base, base.sizes, dtypes, absent)
            chosen = sizes.choose_sizes(variation, self._host.platform, self._max_elements, self._rng)
            self._add_candidate(replace(variation, sizes=chosen), {})

    def add_neighbors(self, parent: Candidate, count: int, bonus: float) -> None:
        """Add cases that differ from `parent` in one size. `bonus` is the weight of a feature that they share."""
        if not ((variation := parent.variation).sizes and isinstance(parent.outcome, Tiling)):
            return
        for _ in range(count):
            size = sizes.choose_tile_boundary(parent.outcome, self._max_elements, self._rng)
            neighbor = variation.replace_size(self._rng.randrange(len(variation.sizes)), size)
            if math.prod(filter(None, neighbor.sizes)) <= self._max_elements:
                self._add_candidate(neighbor, {("neighbor", variation): bonus})

    def pop_best_candidate(self) -> Candidate | None:
        while self._heap:
            _, number, candidate, features = heapq.heappop(self._heap)
            entry = (-self._compute_priority(candidate, features), number, candidate, features)
            if self._heap and entry[:2] > self._heap[0][:2]:
                heapq.heappush(self._heap, entry)
            else:
                self._feature_counts.update(features.keys())
                return candidate
        return None

    def create_candidate(self, variation: Variation) -> Candidate | None:
        """Return None if `variation` gives no consistent case within the size limit."""
        if self._timeout_counts[0 in variation.sizes] >= _MAX_TIMEOUTS:
            return None
        try:
            case = variation.base.derive_inputs(variation)
            try:
                case = variation.base.derive_outputs(case)
            except TilingError as error:
                # Without output shapes, a run of the case calls InferShape again.
                return self._record_failure(variation, host_queries.remove_output_shapes(case), error)
            if case.element_count > self._max_elements:
                return None
            return Candidate(variation, case, host_queries.compute_tiling(self._host, case))
        except TilingError as error:
            return self._record_failure(variation, case, error)
        except host_queries.ARGUMENT_ERRORS:
            return None

    def _record_failure(self, variation: Variation, case: Case, error: TilingError) -> Candidate | None:
        self._timeout_counts[0 in variation.sizes] += error.kind == "timeout"
        return Candidate(variation, case, error) if case.element_count <= self._max_elements else None

    def _add_candidate(self, variation: Variation, features: _Features) -> None:
        if variation in self._tried:
            return
        self._tried.add(variation)
        if not (candidate := self.create_candidate(variation)):
            return
        case, outcome = candidate.case, candidate.outcome
        if isinstance(outcome, TilingError):
            cause = (outcome.kind, outcome.location, *(record.location for record in outcome.log[:1]))
            if cause in self._failure_causes:
                return
            self._failure_causes.add(cause)
            features = {"refused": 8} if outcome.kind == "refused" else {cause: 100}
        elif case.outputs and not any(map(math.prod, host_queries.get_shapes(case.outputs))):
            # No kernel is launched, and the host code has already handled the case.
            self._empty_count += 1
            if self._empty_count > _MAX_EMPTY_CASES:
                return
            features = {"empty outputs": 30}
        elif (text := repr((case.inputs, case.outputs, case.attributes))) in self._case_texts:
            return
        else:
            self._case_texts.add(text)
            features |= self._extract_features(variation, case, outcome)
        entry = (-self._compute_priority(candidate, features), next(self._numbers), candidate, features)
        heapq.heappush(self._heap, entry)

    def _extract_features(self, variation: Variation, case: Case, tiling: Tiling) -> _Features:
        key, platform = tiling.key, self._host.platform
        present = tuple(argument is not None for argument in case.inputs)
        features: _Features = {
            ("key", key): 100,
            ("dtypes", variation.dtypes): 60,
            ("inputs", present): 60,
            ("kernel", key, variation.dtypes): 10,
            ("blocks", key, tiling.block_count > 1, tiling.block_count >= platform.vector_core_count): 10,
        }
        element_bytes = sizes.get_element_bytes(variation)
        classes = [sizes.classify_size(size, element_bytes, platform) for size in variation.sizes]
        features |= {("size", len(classes) - index, each): 10 / len(classes) for index, each in enumerate(classes)}
        features["count", key, sizes.classify_size(case.element_count, element_bytes, platform)] = 10
        if 0 in variation.sizes:
            features["empty input"] = 30
        # Loop counts and tail lengths select a path by being 0, 1 or more, and by their alignment.
        words = sizes.read_tiling_words(tiling)
        pattern = tuple((min(word, 2), word % 8 == 0) for word in words)
        features["pattern", key, pattern] = 5
        return features | {("field", key, *each): 40 / len(words) for each in enumerate(pattern)}

    def _compute_priority(self, candidate: Candidate, features: _Features) -> float:
        novelty = sum(weight * _DECAY ** self._feature_counts[feature] for feature, weight in features.items())
        return novelty / (1 + candidate.case.element_count / _HALF_PRIORITY_ELEMENTS)

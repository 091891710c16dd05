"""Runs the cases of several operators, in this process or in a pool of processes."""

import functools
import itertools
import os
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path

from ascsim.api.operators.arguments import flatten_tensors
from ascsim.api.operators.cases import Case, CaseResult, CaseTensor
from ascsim.api.operators.config import Options
from ascsim.api.operators.runner import CaseRunner
from ascsim.runtime.progress import ProgressLine
lazy from ascsim.api.operators.generation.generator import CaseGenerator

_BATCH_SIZE = 16

# The index of a case among all cases of the run, and its result.
type IndexedResult = tuple[int, CaseResult]
type _Batch = tuple[Path, Sequence[tuple[int, Case]]]


@functools.lru_cache(maxsize=4)
def get_runner(operator_directory: Path, options: Options) -> CaseRunner:
    """Return this process's runner for the operator, which keeps its builds."""
    return CaseRunner(operator_directory, options)


def run_operators(cases_by_operator: Mapping[Path, Iterable[Case]], options: Options) -> Iterator[IndexedResult]:
    """Yield the results as they complete, from up to `options.jobs` processes."""
    indices = itertools.count()
    groups = [(directory, [(next(indices), case) for case in cases]) for directory, cases in cases_by_operator.items()]
    batches: list[_Batch] = [(directory, batch) for directory, cases in groups for batch in _split_batches(cases)]
    cpu_count = os.process_cpu_count() or 1
    if (job_count := min(options.jobs or cpu_count, len(batches))) <= 1:
        for group in groups:
            yield from _iterate_results(group, options)
        return
    options = replace(options, threads=max(1, cpu_count // job_count))
    interrupted: list[_Batch] = []
    yield from _run_in_pool(batches, options, job_count, interrupted)
    # A crash ends the whole pool. Only a batch that crashes when it runs alone is reported.
    for directory, batch in interrupted:
        crashed: list[_Batch] = []
        yield from _run_in_pool([(directory, batch)], options, 1, crashed)
        message = "the worker process was killed or crashed in this case or in another of its batch"
        yield from ((index, CaseResult(directory, case, "error", message)) for index, case in batch if crashed)


def _split_batches(cases: Sequence[tuple[int, Case]]) -> Iterator[Sequence[tuple[int, Case]]]:
    # Generated cases depend on each other, so they are one batch.
    if generated := [each for each in cases if each[1].is_generated]:
        yield generated
    # A batch has few dtypes, so that two processes rarely wait for the same kernel build.
    shipped = sorted((each for each in cases if not each[1].is_generated), key=lambda each: _get_dtypes(each[1]))
    yield from itertools.batched(shipped, _BATCH_SIZE, strict=False)


def _get_dtypes(case: Case) -> list[str]:
    tensors: list[CaseTensor] = flatten_tensors([*case.inputs, *case.outputs])
    return [tensor.dtype for tensor in tensors]


def _run_in_pool(
    batches: Sequence[_Batch], options: Options, job_count: int, interrupted: list[_Batch]
) -> Iterator[IndexedResult]:
    with ProcessPoolExecutor(job_count, initializer=_initialize_worker) as pool:
        try:
            futures = {pool.submit(_run_batch, batch, options): batch for batch in batches}
            for future in as_completed(futures):
                if isinstance(future.exception(), BrokenProcessPool):
                    interrupted.append(futures[future])
                else:
                    yield from future.result()
        except BaseException:
            pool.kill_workers()
            raise


def _initialize_worker() -> None:
    """Leave Ctrl-C and the terminal to the main process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ProgressLine.disable()


def _run_batch(batch: _Batch, options: Options) -> list[IndexedResult]:
    return list(_iterate_results(batch, options))


def _iterate_results(batch: _Batch, options: Options) -> Iterator[IndexedResult]:
    directory, cases = batch
    runner = get_runner(directory, options)
    generator = CaseGenerator(runner) if options.generated_count else None
    for index, case in cases:
        yield index, (generator if generator and case.is_generated else runner).run_case(case)

"""`ascsim test --generate` and `--coverage`."""

import json
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ascsim.api.operators.case_files import read_cases
from ascsim.api.operators.cases import Case, CaseTensor
from ascsim.api.operators.config import Options
from ascsim.api.operators.generation.base_cases import guess_cases
from ascsim.api.operators.generation.candidate_pool import CandidatePool
from ascsim.api.operators.generation.case_rows import format_pasteable_rows
from ascsim.api.operators.generation.generator import CaseGenerator, create_placeholders
from ascsim.api.operators.worker_pool import get_runner

OPERATOR = Path(__file__).parent / "row_sum"
KERNEL = OPERATOR / "op_kernel/row_sum.cpp"
HEADER = "testcase_name,input_shapes,input_dtypes,output_shapes,output_dtypes,attributes,input_data_ranges\n"
CASE_COUNT, MAX_ELEMENTS = 16, 1 << 14


def write_case_file(directory, defect):
    file = directory / "cases.csv"
    file.write_text(HEADER + f'small,"((5, 24), (5,))",int32,"((5,),)",int32,{{\'defect\': {defect}}},"((-9, 9),)"\n')
    return file


def generate_results(directory, defect, seed=0):
    options = Options(
        max_elements=MAX_ELEMENTS,
        seed=seed,
        case_files=(write_case_file(directory, defect),),
        generated_count=CASE_COUNT,
    )
    runner = get_runner(OPERATOR, options)
    return runner, list(map(CaseGenerator(runner).run_case, create_placeholders(CASE_COUNT, [])))


def run_test_command(directory, *arguments):
    command = [sys.executable, "-m", "ascsim.cli", "test", *arguments, "--report", "report.json"]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    return process, json.loads((directory / "report.json").read_text())["cases"]


def test_correct_operator_passes_on_all_keys_dtypes_and_optional_inputs(tmp_path):
    _, results = generate_results(tmp_path, 0)
    assert not any(result.is_failure for result in results)
    passed = [result for result in results if result.status == "passed"]
    assert len(passed) >= CASE_COUNT - 1
    assert {result.tiling_key for result in passed} == {1, 2}
    assert {result.case.inputs[0].dtype for result in passed} == {"int32", "int16"}
    assert {result.case.inputs[1] is None for result in passed} == {False, True}


def test_seed_determines_candidates():
    host = get_runner(OPERATOR, Options()).load_build().host

    def list_cases(seed):
        pool = CandidatePool(host, guess_cases(host, lambda _: True), MAX_ELEMENTS, seed)
        pool.add_random_candidates(400)
        return [candidate.case for candidate in iter(pool.pop_best_candidate, None)]

    cases = list_cases(1)
    assert cases == list_cases(1) != list_cases(2)
    # The base case is guessed from the OpDef: only a bias with one element for each row is accepted.
    for case in cases:
        x, bias = case.inputs
        assert case.outputs[0].shape == x.shape[:1] == (bias or x).shape[:1]
        assert case.element_count <= MAX_ELEMENTS
    assert {0, 1, 7, 8, 9, 63, 64, 65} <= {size for case in cases for size in case.inputs[0].shape}


@pytest.mark.parametrize(("defect", "status"), [(1, "finding"), (2, "mismatch")])
def test_failure_is_shrunk_to_row_that_reproduces_it(tmp_path, defect, status):
    runner, results = generate_results(tmp_path, defect)
    failures = [result for result in results if result.is_failure]
    assert {(result.status, result.tiling_key) for result in failures} == {(status, 2)}
    assert failures[0].case.inputs[0].shape == (1, 1001)
    with (tmp_path / "cases.csv").open("a") as file:
        file.write(failures[0].case_rows)
    _, pasted = read_cases(tmp_path / "cases.csv")
    assert runner.run_case(pasted).message == failures[0].message


@pytest.mark.parametrize(
    ("defect", "message"), [(3, "does not handle this generated case"), (4, "inconclusive"), (5, "returned the shape")]
)
def test_limitation_of_golden_is_no_failure(tmp_path, defect, message):
    _, results = generate_results(tmp_path, defect)
    assert not any(result.is_failure for result in results)
    assert any(result.status == "skipped" and message in result.message for result in results)


def test_command_prints_row_and_repeats_one_case(tmp_path):
    options = ("--cases", write_case_file(tmp_path, 1), "--generate", "6", "--max-elements", str(MAX_ELEMENTS))
    process, cases = run_test_command(tmp_path, OPERATOR, *options, "-j2")
    assert [case["name"] for case in cases] == ["small", *(f"generated_{number}" for number in range(1, 7))]
    failure = next(case for case in cases if case["status"] == "finding")
    assert process.returncode == 66
    assert failure["csv"] in process.stdout
    _, (repeated,) = run_test_command(tmp_path, *shlex.split(failure["command"])[2:])
    assert (repeated["csv"], repeated["message"]) == (failure["csv"], failure["message"])


def test_coverage_counts_uncompiled_code_as_not_run(tmp_path):
    process, _ = run_test_command(tmp_path, OPERATOR, "--cases", write_case_file(tmp_path, 0), "--coverage")
    assert "1 of 3 tiling keys\n  tiling keys that never ran: 2, 3\n" in process.stdout
    records = [line.split(":", 1) for line in (tmp_path / "ascsim-coverage.info").read_text().splitlines()[:-1]]
    assert [value for name, value in records if name == "SF"] == [str(KERNEL.resolve())]
    counts = dict(map(int, value.split(",")) for name, value in records if name == "DA")
    lines = enumerate(KERNEL.read_text().splitlines(), 1)
    assert {text.partition("// ")[2]: counts.get(number) for number, text in lines if "// " in text} == {
        **dict.fromkeys(("uninstantiated", "long rows", "discarded", "not executed", "unselected key"), 0),
        "always": 1,
        "no code": None,
    }


@pytest.mark.parametrize("header", [HEADER, HEADER.replace(",", ";"), "input_dtypes,input_shapes\n"])
def test_row_fits_case_file(tmp_path, header):
    file, tensor = tmp_path / "cases.csv", CaseTensor((2, 3), "int16", value_range=(1, 5))
    file.write_text(header + '"((1,),)"\n')
    case = Case("generated_1", [tensor, None], [CaseTensor((2,), "int16")], {"axes": [0, 1]}, [], [])
    file.write_text(file.read_text() + format_pasteable_rows(case, file))
    assert replace(read_cases(file)[-1], file=None, row=None) == case


def test_coverage_names_template_instances(tmp_path):
    accumulate = Path(__file__).parents[1] / "repository/math/accumulate"
    process, _ = run_test_command(tmp_path, accumulate, "-k", "defaults", "--lcov", "lines.info")
    assert "1 of 2 tiling keys\n  tiling keys that never ran: <1>\n" in process.stdout
    assert f"SF:{accumulate.resolve()}/op_kernel/accumulate.cpp\n" in (tmp_path / "lines.info").read_text()

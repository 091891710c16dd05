from pathlib import Path

import numpy as np
import pytest
from support.line_markers import find_marked_line

import ascsim
from ascsim import Core, reg
from ascsim.codegen import routine_units
from ascsim.ir.targets import get_host_target
from ascsim.isa.spec import registry, specializations
from ascsim.isa.spec.overloads import InvalidSpecializationError
from ascsim.report.trace import instructions
from ascsim.state.codegen_options import CodegenOptions
from ascsim.state.layout.probes import MAX_COUNTER_ROWS

KERNELS = Path(__file__).with_name("kernels.asc")


def get_line_counts(profile, mark):
    (counts,) = (counts for counts in profile.lines if counts.line == find_marked_line(KERNELS, mark))
    return counts


@pytest.mark.parametrize("check", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_counts_add_up_over_cores_and_calls(check):
    module, cores = ascsim.load(KERNELS, profile=True, threads=2, check=check), 100
    x, y = np.ones((2, cores * 104), np.float32)
    module.doubled[cores](x, y, 2, 0)
    module.doubled[cores](x, y, 1, 0)
    profile, rounds = module.profile, 3 * cores
    add, store, copy = (
        get_line_counts(profile, "add"),
        get_line_counts(profile, "store"),
        get_line_counts(profile, "copy out"),
    )
    assert (add.executed, add.active_lanes, add.lanes) == (2 * rounds, 104 * rounds, 128 * rounds)
    assert (get_line_counts(profile, "load").ub_read, store.ub_written, store.ub_read) == (
        512 * rounds,
        416 * rounds,
        0,
    )
    assert (copy.ub_read, copy.gm_written, get_line_counts(profile, "copy in").gm_read) == (2 * x.nbytes,) * 3
    assert get_line_counts(profile, "scalar store").ub_written == 2 * cores * 4
    assert profile.peak_ub == dict.fromkeys(range(cores), 928)
    assert ["600", "81%", "Reg::Add(sum,"] in [row.split()[1:4] for row in str(profile).splitlines()]

    profile.clear()
    module.queued[1](x)
    add = get_line_counts(profile, "tensor add")
    assert (add.active_lanes, add.lanes, add.ub_read, add.ub_written) == (96, 128, 768, 384)
    assert (add.read_read, add.read_write) == (0, 2)  # one read of both sources, and then a write to its banks
    assert (get_line_counts(profile, "rows").gm_read, profile.peak_ub) == (512, {0: 1024})


def test_more_sites_than_a_core_has_rows():
    with Core(profile=True) as core:
        exec(
            compile("reg.CreateMask(np.float32)\n" * (MAX_COUNTER_ROWS + 10), "generated.py", "exec"),
            {"reg": reg, "np": np},
        )
    assert [(counts.line, counts.executed) for counts in core.profile.lines] == [
        (n + 1, 1) for n in range(MAX_COUNTER_ROWS + 10)
    ]


def list_llvm_modules(unit, variant):
    text, callees = unit.emit_module(get_host_target(), variant)
    return [
        text,
        *(module for callee in callees if callee.name != unit.name for module in list_llvm_modules(callee, variant)),
    ]


def test_a_routine_has_probes_only_if_it_is_traced():
    for name in ("Reg::Gather", "AscendC::SetFlag"):
        unit = routine_units.build_routine_unit(
            next(specializations.enumerate_specializations(registry.get_overloads_by_name()[name][0]))
        )
        assert "probes" in "".join(list_llvm_modules(unit, CodegenOptions(traced=True)))
        assert "probes" not in "".join(list_llvm_modules(unit, CodegenOptions()))


@pytest.mark.exhaustive
def test_every_form_can_be_traced():
    for form in registry.get_overloads().values():
        for specialization in specializations.enumerate_specializations(form):
            try:
                routine_units.build_routine_unit(specialization).emit_module(
                    get_host_target(), CodegenOptions(traced=True)
                )
            except InvalidSpecializationError:
                continue
            assert "operands" in instructions.describe_call(specialization.symbol, [], None)
            break

"""Every routine builds for other hosts without a runtime support library, and gives the same bits there."""

import ctypes
import itertools
import random
import subprocess

import numpy as np
import pytest
from support.lane_function_runner import TARGETS

from ascsim import Core, KernelError, ir
from ascsim.api import scalar_encoding
from ascsim.api.instructions import trampoline
from ascsim.api.instructions.operands import MaskReg, RegTensor
from ascsim.codegen import routine_units, routines
from ascsim.ir import jit, targets
from ascsim.isa.spec import registry
from ascsim.isa.spec.attributes import Family
from ascsim.isa.spec.declarations import Record, find_declaration
from ascsim.isa.spec.overloads import InvalidSpecializationError
from ascsim.isa.spec.specializations import enumerate_specializations
from ascsim.state.codegen_options import CodegenOptions
from ascsim.support import cache

LIBC_SYMBOLS = {"free", "malloc", "memcmp", "memcpy", "memmove", "memset", "_longjmp"}
RUNTIME_SYMBOLS = {"ascsim_start_stack", "ascsim_switch_stack"}
OPERAND_SPACING = 8192  # bytes between the operands in UB
# The sample changes with the source, so successive commits cover all definitions, and a failure is reproducible.
SEED = cache.compute_digest([path.read_bytes() for path in sorted((cache.PACKAGE_DIRECTORY / "isa").rglob("*.py"))])
DEFINITIONS = [
    list(overloads)
    for _, overloads in itertools.groupby(registry.get_overloads().values(), lambda item: (item.body, item.summary))
]


def generate_distinct_specializations(overloads, options, max_count=None):
    """Yield the valid specializations that emit distinct code: all, or a seeded sample of `max_count`."""
    candidates = [
        specialization
        for overload in overloads
        for specialization in itertools.islice(enumerate_specializations(overload), max_count and 200)
    ]
    random.Random(SEED).shuffle(candidates)
    seen = set()
    for specialization in candidates:
        unit = routine_units.build_routine_unit(specialization)
        anonymous_unit = ir.CompilationUnit("routine", unit.parameters, unit.returns, unit.body)
        try:
            text, _ = anonymous_unit.emit_module(targets.AARCH64, options)
        except InvalidSpecializationError:
            continue
        if (code := text[text.index("define ") :]) not in seen:
            seen.add(code)
            yield specialization
        if len(seen) == max_count:
            return


def list_external_symbols(objects):
    listing = subprocess.run(["nm", "-u", "-j", *objects], capture_output=True, text=True, check=True).stdout
    return {name for name in listing.split() if not name.startswith("ascsim.")} - LIBC_SYMBOLS - RUNTIME_SYMBOLS


def is_lane_computation(signature):
    kinds = {parameter.kind for parameter in signature.operands}
    return kinds & {"reg", "tensor"} and kinds <= {"reg", "mask", "ub", "tensor", "value", "scalar", "enum", "record"}


def run_routine(specialization, options, linker, objects):
    """Run the routine on random operands. Return its registers and UB contents, or the codes of its findings."""
    rng, keepalive, registers = np.random.default_rng(0), [], []
    with Core(check=options.checked) as core:
        operands = specialization.overload.signature.operands
        core.ub.write(0, rng.integers(0, 256, OPERAND_SPACING * len(operands), np.uint8))
        for index, parameter in enumerate(operands):
            element = specialization.get_element(parameter) if parameter.element else None
            if parameter.kind in ("reg", "mask"):
                data = rng.integers(0, 256, 256, np.uint8)
                registers.append(argument := MaskReg.of(data > 40) if parameter.kind == "mask" else RegTensor.of(data))
                word = argument.word
            elif parameter.kind in ("ub", "tensor"):
                argument = core.ub.pointer(index * OPERAND_SPACING, element)
                word = argument.word if parameter.indirection or parameter.kind == "tensor" else argument.span.address
            elif isinstance(record := find_declaration(parameter.declared), Record):
                argument = scalar_encoding.pack_record(record, record.make_structure(element), record(), element)
                word = ctypes.addressof(argument)
            else:
                argument = ctypes.c_uint64(0x3FC03E01 if element and element.kind == "float" else 1)
                argument.value *= 100 if "count" in parameter.name.lower() else 1
                word = ctypes.addressof(argument) if parameter.indirection else argument.value
            keepalive.append(argument)
            core.call.operands[index] = word
        core.call.routine = linker.link_symbol(specialization.symbol, objects)
        trampoline.get_trampoline()(core.call_address)
        try:
            core.report_pending_faults()
        except KernelError as error:
            return [finding.code for finding in error.findings]
        ub_contents = core.ub.read(0, np.uint8, 8 * OPERAND_SPACING).tobytes()
        return [
            (np.asarray(register).tobytes(), bytes(register.slots[0].undefined)) for register in registers
        ], ub_contents


@pytest.fixture(scope="module")
def linkers():
    return {(name, checked): jit.JitLinker() for name in TARGETS for checked in (False, True)}


def assert_portable(overloads, checked, linkers, max_count):
    options = CodegenOptions(checked=checked)
    for specialization in generate_distinct_specializations(overloads, options, max_count):
        symbols = [specialization.symbol]
        for target in (targets.AARCH64, targets.BASELINE_X86_64):
            assert not list_external_symbols(routines.get_routine_objects(symbols, options, target)), specialization
        if is_lane_computation(specialization.overload.signature):
            first, *others = (
                run_routine(
                    specialization,
                    options,
                    linkers[name, checked],
                    routines.get_routine_objects(symbols, options, target),
                )
                for name, target in TARGETS.items()
            )
            is_identical = all(other == first for other in others)  # keeps 64 KiB of bytes out of the failure message
            assert is_identical, specialization


parametrize_checked = pytest.mark.parametrize("checked", [False, True], ids=["unchecked", "checked"])


@parametrize_checked
@pytest.mark.parametrize("family", Family, ids=lambda family: family.name)
@pytest.mark.filterwarnings("ignore::ascsim.KernelWarning")
def test_sampled_routine_of_each_family(family, checked, linkers):
    definitions = [overloads for overloads in DEFINITIONS if overloads[0].attributes.family is family]
    assert_portable(random.Random(f"{SEED} {checked}").choice(definitions), checked, linkers, max_count=1)


@pytest.mark.exhaustive
@parametrize_checked
@pytest.mark.parametrize("overloads", DEFINITIONS, ids=lambda overloads: overloads[0].signature.name)
def test_every_routine(overloads, checked, linkers):
    # The configs of the high-level functions multiply into tens of thousands of routines.
    assert_portable(overloads, checked, linkers, 40 if overloads[0].attributes.family is Family.HIGH_LEVEL else None)

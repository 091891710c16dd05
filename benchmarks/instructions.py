"""Every register instruction, for each type and mode, with a full and a partial mask."""

import ctypes
import functools
import re
import statistics
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import Row, format_duration, measure_seconds

import ascsim
from ascsim import ir, reg
from ascsim.api.instructions import python_signatures, trampoline, wrapper_generator
from ascsim.codegen import routines
from ascsim.ir.jit import JitLinker
from ascsim.isa.common.cast_modes import REGISTER_CASTS
from ascsim.isa.spec import registry
from ascsim.isa.spec.specializations import Specialization, enumerate_specializations
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import emit_context
from ascsim.state.codegen_options import CodegenOptions
from ascsim.target.pipes import Pipe

CALLS, TILE_COUNT, TILE_BYTES, SLOWEST_SHOWN = 2000, 16, 1024, 3
HEAVY = re.compile(r"Gather|Scatter|Histograms|Exp|Ln|Log|64|complex")


def _emit_call_loop(address: ir.Value, pointer: ir.Value) -> None:
    """Advance the operand at index `pointer` through UB, so that one barrier serves TILE_COUNT stores."""
    call = ir.StructView(trampoline.Call, address)
    routine, core, words = call.routine, call.core, [call.operands[n] for n in range(6)]
    emit_context.begin_routine(core, "repeat")
    steps = [ir.select(pointer == n, ir.const(ir.u64, TILE_BYTES), 0) for n in range(3)]
    for _ in ir.for_range(CALLS // TILE_COUNT):
        vector_clocks.add_pipe_barrier(Pipe.V)
        for tile in ir.for_range(TILE_COUNT):
            moved = (word + tile * step for word, step in zip(words, steps, strict=False))
            ir.call(routine, ir.u64, core, *moved, *words[len(steps) :])
    vector_clocks.add_pipe_barrier(Pipe.V)


_unit, _loader = ir.CompilationUnit("repeat", (ir.u64, ir.u64), None, _emit_call_loop), JitLinker()
_objects = routines.get_routine_store(CodegenOptions()).get_object_files(Path(__file__).read_text(), lambda: _unit)
call_loop = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(_loader.link_symbol(_unit.name, _objects))


def make_call_loop(core: ascsim.Core, specialization: Specialization, active_fraction: float) -> Callable[[], None]:
    """Return a function that calls the routine CALLS times, with `active_fraction` of the lanes active."""
    rng, signature = np.random.default_rng(0), specialization.overload.signature
    kinds = [each.kind for each in signature.operands]

    def make_argument(parameter):
        if parameter.kind == "mask":
            return reg.MaskReg.of(rng.random(256) < active_fraction)
        element, count = specialization.get_element(parameter), 1 + (parameter.name in specialization.pairs)
        if parameter.kind == "ub":
            return core.ub.pointer(0, element)
        if parameter.kind != "reg":
            return 2 if parameter.name == "block_stride" else 1
        if parameter.name == "index" and "ub" in kinds:
            unit = 32 if signature.name == "Reg::GatherB" else 1
            indices = rng.permutation(256 * count // element.size) * unit
            return reg.RegTensor.of(indices.astype(element.dtype), element, reg.RegTrait(count))
        part = {"complex32": np.float16, "complex64": np.float32}.get(element.name, element.dtype)
        numbers = rng.uniform(0.5, 0.9, 512) if element.kind in ("float", "complex") else rng.integers(1, 256, 512)
        lanes = numbers.astype(part).view(np.uint8)[: 256 * count].view(element.dtype)
        return reg.RegTensor.of(lanes, element, reg.RegTrait(count))

    arguments = [*python_signatures.list_explicit_types(signature), *map(make_argument, signature.parameters)]
    core.end_vf()
    wrapper_generator.bind_routine(specialization, core.codegen_options)(core, 0, *arguments)
    call, variable = trampoline.Call.from_buffer_copy(core.call), ctypes.c_uint64(2**32 - 1)
    result = reg.MaskReg()
    for n, parameter in enumerate(signature.operands):
        if parameter.kind == "value" and parameter.indirection:
            call.operands[n] = ctypes.addressof(variable)
        elif parameter.name == "result":
            call.operands[n] = result.word
    action = functools.partial(call_loop, ctypes.byref(call), kinds.index("ub") if "ub" in kinds else -1)
    action.operands = arguments, variable, result  # the call holds only their addresses
    return action


def _is_typical_cast(specialization: Specialization) -> bool:
    *others, rounding = specialization.constants["trait"]
    roundings = REGISTER_CASTS[specialization.types["U"], specialization.types["T"]] or [reg.RoundMode.CAST_NONE]
    return others == [reg.RegLayout.ONE, reg.SatMode.SAT, reg.MaskMergeMode.ZEROING] and rounding in roundings


def iterate_specializations() -> Iterator[Specialization]:
    """Yield the specializations of `Reg::`, whose definitions the other APIs share, once for each algorithm."""
    for form in registry.get_overloads().values():
        signature = form.signature
        kinds = {each.kind for each in signature.operands}
        if not signature.name.startswith("Reg::"):
            continue
        for specialization in enumerate_specializations(form) if "mask" in kinds or "reg" in kinds else ():
            modes = str(specialization.constants)
            if "trait" in specialization.constants and not _is_typical_cast(specialization):
                continue
            if "opaque" in kinds or re.search(
                r"UNKNOWN|POST_|Mode=True|SpecificMode(?!.*ZEROING.*1ULP_FTZ_FALSE)", modes
            ):
                continue
            if "ub" in kinds and not all(each.name.startswith("uint") for each in specialization.types.values()):
                continue  # only the width counts
            yield specialization
            if wide := {
                p.name for p in signature.registers if re.search("64|complex", specialization.get_element(p).name)
            }:
                yield replace(specialization, pairs=frozenset(wide))


def format_label(specialization: Specialization) -> str:
    modes = (getattr(each, "algo", getattr(each, "roundMode", each)) for each in specialization.constants.values())
    words = [
        *specialization.types.values(),
        *(getattr(each, "name", each) for each in modes),
        *["x2"] * bool(specialization.pairs),
    ]
    if specialization.overload.signature.name in (
        "Reg::LoadAlign",
        "Reg::StoreAlign",
        "Reg::Store",
    ):  # these have overloads
        words += [
            each.name for each in specialization.overload.signature.parameters if each.name in ("dst1", "src1", "count")
        ]
        words += ["mask"] * (not specialization.overload.signature.registers)
    return " ".join([specialization.overload.signature.name.removeprefix("Reg::"), *map(str, words)])


def measure_specializations(specializations: dict[str, Specialization]) -> Iterator[Row]:
    with ascsim.Core() as core, warnings.catch_warnings(action="error", category=ascsim.KernelWarning):
        core.ub.write(0, np.ones(2 * TILE_COUNT * TILE_BYTES, np.uint8))
        add = make_call_loop(core, specializations["Add float ZEROING"], 1)
        for name, specialization in specializations.items():
            try:
                call_loops = [make_call_loop(core, specialization, active_fraction) for active_fraction in (1, 0.6)]
            except TypeError, ascsim.KernelWarning:  # the manual forbids these modes
                continue
            unit, full, partial = measure_seconds(add, *call_loops, budget=0.003)
            upper_target, remark = (
                40 if HEAVY.search(name) else 10,
                f"full {format_duration(full / CALLS)}, partial {format_duration(partial / CALLS)}",
            )
            yield Row(name, max(full, partial) / unit, "x a float Add", upper_target, remark=remark)


def measure_rows():
    results = sorted(
        measure_specializations({format_label(each): each for each in iterate_specializations()}),
        key=lambda row: -row.measured,
    )
    for upper_target in sorted({row.upper_target for row in results}):
        group = [row for row in results if row.upper_target == upper_target]
        yield from (row for n, row in enumerate(group) if n < SLOWEST_SHOWN or not row.is_met)
        median = statistics.median(row.measured for row in group)
        yield Row(f"the median of the {len(group)} that have this target", median, "x a float Add", upper_target)

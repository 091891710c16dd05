"""Runs a lane function of `ascsim.formats` over NumPy arrays."""

import ctypes
import itertools
import platform

import llvmlite.binding as llvm
import numpy as np

from ascsim import ir
from ascsim.ir import jit, targets

# The targets whose code this machine can run.
TARGETS = {"host": targets.get_host_target()} | (
    {"baseline": targets.BASELINE_X86_64} if platform.machine() == "x86_64" else {}
)
_names = (f"lanes_{n}" for n in itertools.count())


def compile_lane_function(function, sources, result, target="host", lanes=8):
    """Compile `function(*vectors, flag)` to a function of arrays. `sources` and `result` are element types."""

    def body(count, flag, destination, *addresses):
        for n in ir.for_range(count, step=lanes):
            vectors = [
                ir.load(e.lane[lanes], address + n * e.size) for e, address in zip(sources, addresses, strict=True)
            ]
            ir.store(destination + n * result.size, function(*vectors, flag != 0))

    unit = ir.CompilationUnit(next(_names), (ir.u64,) * (3 + len(sources)), None, body)
    code = jit.compile_to_object(unit.emit_module(TARGETS[target], None)[0], TARGETS[target])
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()

    def run(*arrays, flag=False):
        count = -(-len(arrays[0]) // lanes) * lanes
        padded, out = [np.resize(array, count) for array in arrays], np.empty(count, f"u{result.size}")
        native = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * len(unit.parameters))
        native(engine.get_function_address(unit.name))(count, flag, *(a.ctypes.data for a in (out, *padded)))
        return out[: len(arrays[0])]

    return run

"""The IR's operators and control flow against NumPy and plain Python."""

import ctypes
import itertools
import operator

import numpy as np
import pytest

from ascsim import ir
from ascsim.ir.function_builder import FunctionBuilder
from ascsim.ir.jit import JitLinker, ObjectCache
from ascsim.ir.targets import get_host_target

TYPES = {np.int8: ir.i8, np.uint16: ir.u16, np.int32: ir.i32, np.uint64: ir.u64, np.float32: ir.f32}
_names = itertools.count()


@pytest.fixture
def run_compiled(tmp_path, monkeypatch):
    """Return a function that compiles `body` and calls it with integers and the addresses of arrays."""
    monkeypatch.setenv("ASCSIM_CACHE_DIR", str(tmp_path))
    object_cache, linker = ObjectCache("test", None), JitLinker()

    def call(body, *arguments):
        unit = ir.CompilationUnit(f"f{next(_names)}", (ir.u64,) * len(arguments), ir.u64, body)
        address = linker.link_symbol(unit.name, object_cache.get_object_files(unit.name, lambda: unit))
        function = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * (1 + len(arguments)))(address)
        return function(
            *(argument.ctypes.data if isinstance(argument, np.ndarray) else argument for argument in arguments)
        )

    return call


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", ["add", "sub", "mul", "lt", "ge", "ne"])
def test_operators(run_compiled, dtype, name):
    function, vector = getattr(operator, name), TYPES[dtype][16]
    left, right = np.random.default_rng(1).integers(-100, 100, (2, 16)).astype(dtype)
    result = np.zeros(16, dtype)

    def body(destination, a, b):
        ir.store(destination, function(ir.load(vector, a), ir.load(vector, b)).cast(TYPES[dtype]))
        return 0

    run_compiled(body, result, left, right)
    np.testing.assert_array_equal(result, function(left, right).astype(dtype))


def test_index_array_selects_lanes_and_minus_one_gives_zero(run_compiled):
    source, result = np.arange(1, 9, dtype=np.int32), np.ones(4, np.int32)

    def body(destination, a):
        ir.store(destination, ir.load(ir.i32[8], a)[::-2][np.array([3, -1, 0, 0])])
        return 0

    run_compiled(body, result, source)
    assert result.tolist() == [2, 0, 8, 8]


@ir.out_of_line(ir.u64, returns=ir.u64)
def _count_collatz_steps(start, *, factor):
    number, steps = ir.LocalVariable(start), ir.LocalVariable(0)
    with ir.while_loop(lambda: number.value != 1):
        with ir.if_else(number.value % 2 == 0) as otherwise:
            number.value //= 2
            otherwise()
            number.value = factor * number.value + 1
        steps.value += 1
    return steps.value


def test_loops_branches_and_out_of_line_functions(run_compiled):
    def body(stop):
        total = ir.LocalVariable(0)
        for n in ir.for_range(stop, start=1):
            total.value += _count_collatz_steps(n, factor=3)
        return total.value

    assert run_compiled(body, 10) == sum([0, 1, 7, 2, 5, 8, 16, 3, 19])


def test_views_follow_the_ctypes_layout(run_compiled):
    class Inner(ctypes.Structure):
        _fields_ = (("flag", ctypes.c_uint8), ("items", ctypes.c_int16 * 4))

    class Outer(ctypes.Structure):
        _fields_ = (("first", ctypes.c_int32), ("inner", Inner))

    def body(address, index):
        view = ir.StructView(Outer, address)
        view.inner.items[index] = view.first.cast(ir.i16) - 1
        view.inner.flag = view.first < 0
        return 0

    outer = Outer(first=-7)
    run_compiled(body, ctypes.addressof(outer), 2)
    assert (outer.inner.flag, list(outer.inner.items)) == (1, [0, 0, -8, 0])


def test_operands_of_different_widths_are_rejected():
    with FunctionBuilder(get_host_target(), None).activate(), pytest.raises(TypeError, match="expected i32, not i64"):
        ir.const(ir.i32, 1) + ir.const(ir.i64, 1)

"""Calling instructions from Python: overloads, invalid calls, operands and UB."""

import copy
import gc

import numpy as np
import pytest

import ascsim
from ascsim import Core, KernelError, Ref, basic, capi, reg

LANES = np.arange(64, dtype=np.float32)


@pytest.fixture
def core():
    with Core() as core:
        yield core


def make_operands(dtype=np.float32):
    return reg.RegTensor(dtype), reg.RegTensor.of(2, dtype), reg.CreateMask(dtype)


def test_call_site_cache_dispatches_on_type_mode_and_core():
    """The inline cache of a call site must miss whenever a type, a mode or the core's variant changes."""
    for check in (True, False, True):
        with Core(check=check):
            for dtype in (np.float32, np.int16, np.float32):
                for count in (4, 8, 4):
                    mask = reg.CreateMask(dtype, mode=reg.MaskPattern[f"VL{count}"])
                    assert mask.lanes(dtype).tolist() == [n < count for n in range(len(reg.RegTensor(dtype)))]
                    assert not mask.undefined.any()


@pytest.mark.parametrize("modes", [(capi.MODE_ZEROING, capi.MODE_MERGING), (2, 1)])
def test_static_argument_dispatches_by_value(core, modes):
    results = []
    for mode in modes * 2:
        dst, two = reg.RegTensor.of(LANES + 7), reg.RegTensor.of(2, np.float32)
        capi.vadd(dst, two, two, reg.MaskReg.of(LANES < 1), mode)
        results.append(dst[:2].tolist())
    assert results == [[4, 0], [4, 8]] * 2


def test_dispatch_distinguishes_enums_with_equal_values(core):
    core.ub.write(0, LANES)
    with pytest.raises(TypeError, match="dist must be a member of LoadDist"):
        for dist in (reg.LoadDist.DIST_NORM, reg.MaskDist.DIST_NORM):
            reg.LoadAlign(reg.RegTensor(np.float32), core.ub.pointer(0, np.float32), dist=dist)


def test_operands_as_keywords(core):
    dst, two, mask = make_operands()
    for _ in range(2):
        reg.Sub(dst, mask=mask, src1=two, src0=reg.RegTensor.of(LANES))
        assert (np.asarray(dst) == LANES - 2).all()


def test_ref_is_updated_in_place(core):
    remaining = Ref(70)
    assert [int(reg.UpdateMask("float", remaining).lanes(np.float32).sum()) for _ in range(3)] == [64, 6, 0]
    assert remaining.value == 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d, s, m: reg.Add(d, s, s), TypeError, r"Add\(dst, src0, src1, mask, .*: mask is missing"),
        (lambda d, s, m: reg.Add(d, s, 1.0, m), TypeError, "src1 must be a RegTensor, got float"),
        (
            lambda d, s, m: reg.Add(d, s, s.view(np.int32), m),
            TypeError,
            "src1 must have the element type float, got int32_t",
        ),
        (lambda d, s, m: reg.Neg(d, s, m, m), TypeError, "unexpected argument MaskReg"),
        (lambda d, s, m: reg.Neg(d, s, m, moed=1), TypeError, "unexpected keyword moed"),
        (lambda d, s, m: reg.Neg(d, s, m, mode=[1]), TypeError, "mode must be a member of MaskMergeMode"),
        (lambda d, s, m: reg.Neg(d, s, m, dst=d), TypeError, "dst is given twice"),
        (lambda d, s, m: reg.Neg(d, s, m, mode=reg.MaskMergeMode.MERGING), TypeError, "does not allow .*MERGING"),
        (lambda d, s, m: reg.Neg(d.view("uint8"), s.view("uint8"), m), TypeError, "uint8_t; it allows int8_t"),
        (lambda d, s, m: reg.LoadAlign(d, LANES), TypeError, "src must be a pointer from core.ub, got ndarray"),
        (lambda d, s, m: reg.CreateMask(), TypeError, "the element type T is missing"),
        (lambda d, s, m: reg.CreateMask(4), TypeError, "T must be an element type"),
        (lambda d, s, m: reg.Duplicate(d.view(np.int8), 128), OverflowError, "range of int8_t, got 128"),
        (lambda d, s, m: reg.Duplicate(d.view(np.uint8), -1), OverflowError, "got -1"),
        (lambda d, s, m: reg.Duplicate(d.view(np.int32), 1.5), TypeError, "int32_t, got 1.5"),
        (lambda d, s, m: reg.Duplicate(d.view(np.float16), 1e5), OverflowError, "range of half"),
        (lambda d, s, m: reg.RegTensor.of(LANES[:3]), ValueError, "64 lanes for float, got 3"),
        (lambda d, s, m: reg.RegTensor.of(300, np.uint8), ValueError, "uint8_t, got 300"),
        (lambda d, s, m: reg.RegTensor(str), TypeError, "not an element type"),
        (lambda d, s, m: reg.MaskReg.of([True]), ValueError, "32, 64, 128 or 256 lanes"),
        (lambda d, s, m: copy.copy(s), TypeError, "use reg.Move"),
        (lambda d, s, m: reg.StorAlign, AttributeError, "did you mean StoreAlign"),
        (lambda d, s, m: reg.asc_add, AttributeError, "it is in ascsim.capi"),
    ],
)
def test_invalid_call_raises_and_leaves_core_usable(core, call, error, message):
    dst, two, mask = make_operands()
    with pytest.raises(error, match=message):
        call(dst, two, mask)
    reg.Add(dst, two, two, mask)
    assert dst[63] == 4


def test_instruction_requires_active_core():
    with pytest.raises(RuntimeError, match=r"with ascsim.Core\(\)"):
        reg.CreateMask(np.float32)


def test_collected_cores_release_address_slots():
    gc.disable()
    try:
        assert {Core().ub.read(0, np.uint8, 1).size for _ in range(300)} == {1}
    finally:
        gc.enable()


def test_cached_call_reports_its_own_line(core):
    dst, lines = reg.RegTensor(np.float32), []
    for _ in range(2):
        with pytest.raises(KernelError) as first:
            reg.LoadAlign(dst, core.ub.pointer(4, np.float32))
        with pytest.raises(KernelError) as second:
            reg.LoadAlign(dst, core.ub.pointer(4, np.float32))
        lines.append([raised.value.findings[0].line - raised.tb.tb_lineno for raised in (first, second)])
    assert (lines, first.value.findings[0].file) == ([[0, 0]] * 2, __file__)


def test_pointer_arithmetic_is_in_elements(core):
    start = core.ub.pointer(64, ascsim.half)
    assert ((start + 16).address, (start + 16) - start, (start - 16).view(np.uint8).address) == (96, 16, 32)
    assert repr(start) == "(__ubuf__ half*)64"


def test_buffer_pointer_has_type_and_length(core):
    source, result = core.ub.allocate(np.int32, 8), core.ub.allocate(np.int32, 8)
    core.ub.write(source, list(range(8)))
    basic.Adds(result, source, 10, 8)
    assert core.ub.read(result + 5).tolist() == [15, 16, 17]
    for where, values, error, message in [
        (source, np.zeros(9, np.int32), ValueError, "exceeds the 32 bytes of the buffer"),
        (source, np.zeros(8), TypeError, "must be int32"),
        (0, [1, 2], TypeError, "must be a NumPy array"),
        (1 << 18, LANES, ValueError, "outside the 262144 bytes"),
    ]:
        with pytest.raises(error, match=message):
            core.ub.write(where, values)
    assert core.ub.read(source).tolist() == list(range(8))


def test_functions_have_docstrings():
    assert "Neg(dst, src, mask, *, mode=ZEROING)\n    dst = -src." in reg.Neg.__doc__
    assert "StoreAlign" in dir(reg)

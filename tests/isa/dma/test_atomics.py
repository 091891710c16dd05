"""Atomic copies, and the scalar unit's operations on global memory."""

import ml_dtypes
import numpy as np
import pytest
from support.copy_fixtures import capture_finding, synchronize_all_pipes

from ascsim import Core, Ref, basic, capi

TYPES = {
    "int8": np.int8,
    "int16": np.int16,
    "int": np.int32,
    "float16": np.float16,
    "bfloat": ml_dtypes.bfloat16,
    "float": np.float32,
}


@pytest.mark.parametrize("suffix", TYPES)
def test_atomic_copies_combine_with_destination(suffix):
    """Check asc_set_atomic_add_float and the other variants, with a partial last block."""
    old, new = np.random.default_rng(0).uniform(-100, 100, (2, 77)).astype(TYPES[suffix])
    for name, operation in {"add": np.add, "max": np.maximum, "min": np.minimum}.items():
        result = old.copy()
        with Core() as core:
            core.ub.write(0, new)
            getattr(capi, f"asc_set_atomic_{name}_{suffix}")()
            params = basic.DataCopyExtParams(1, new[:75].nbytes)
            basic.DataCopyPad(core.global_memory(result), core.ub.pointer(0, new.dtype), params)
            capi.asc_set_atomic_none()
        assert result.tobytes() == operation(old, new)[:75].tobytes() + old[75:].tobytes()


def test_atomic_type_change_and_mode_reset():
    result = np.full(8, 5, np.int32)
    with Core() as core:
        core.ub.write(0, np.arange(8, dtype=np.int32))
        tensors = core.global_memory(result), core.ub.pointer(0, np.int32)
        basic.SetAtomicMax(np.float32)
        basic.SetAtomicType(np.int32)
        basic.DataCopy(*tensors, 8)
        assert result.tolist() == [5, 5, 5, 5, 5, 5, 6, 7]
        basic.InitSocState()
        synchronize_all_pipes()
        basic.DataCopy(*tensors, 8)
    assert result.tolist() == list(range(8))


def test_leaked_atomic_mode_is_reported():
    assert capture_finding(lambda _: basic.SetAtomicAdd(np.float32)).code == "leaked-state"


@pytest.mark.parametrize(
    ("name", "old", "operands", "new"),
    [
        ("AtomicAdd", 12, [10], 22),
        ("AtomicMax", 12, [10], 12),
        ("AtomicMin", 12, [10], 10),
        ("AtomicExch", 12, [10], 10),
        ("AtomicCas", 12, [12, 3], 3),
        ("asc_atomic_cas", 12, [11, 3], 12),
        ("asc_atomic_sub", 1, [2], 2**32 - 1),
        ("asc_atomic_and", 12, [10], 8),
        ("asc_atomic_or", 12, [10], 14),
        ("asc_atomic_xor", 12, [10], 6),
        ("asc_atomic_inc", 9, [10], 10),
        ("asc_atomic_inc", 10, [10], 0),
        ("asc_atomic_dec", 0, [10], 10),
        ("asc_atomic_dec", 12, [10], 10),
        ("asc_atomic_dec", 10, [10], 9),
    ],
)
def test_scalar_operations(name, old, operands, new):
    cell = np.array([old], np.uint32)
    with Core() as core:
        assert getattr(capi if name.islower() else basic, name)(core.global_memory(cell), *operands) == old
    assert cell[0] == new


def test_access_that_bypasses_the_cache():
    cells = np.array([-3, 0, 0], np.int16)
    with Core() as core:
        pointer = core.global_memory(cells)
        basic.WriteGmByPassDCache(pointer + 1, basic.ReadGmByPassDCache(pointer))
        capi.asc_store_dev(pointer + 2, 4)
    assert cells.tolist() == [-3, -3, 4]


def test_the_store_configuration_reads_back():
    type, operation = Ref(), Ref(9)
    with Core():
        basic.SetStoreAtomicConfig(type=basic.AtomicDtype.ATOMIC_S16, op=basic.AtomicOp.ATOMIC_SUM)
        basic.GetStoreAtomicConfig(type, operation)
    assert (type.value, operation.value) == (3, 0)

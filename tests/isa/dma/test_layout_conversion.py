"""Copies that rearrange: NDDMA, the NZ layout and Fill."""

import numpy as np
import pytest
from support.copy_fixtures import compute_loop_offsets, make_random_array

from ascsim import Core, KernelWarning, basic, capi


def run_nddma(source, sizes, src_strides, dst_strides, pads, constant):
    with Core() as core:
        for n, strides in enumerate(zip(dst_strides, src_strides, strict=True)):
            getattr(capi, f"asc_set_ndim_loop{n}_stride")(*strides)
        capi.asc_set_ndim_pad_count(int.from_bytes(bytes(pads[1:].ravel().tolist()), "little"))
        capi.asc_set_ndim_pad_value(source.dtype, 9)
        capi.asc_ndim_copy_gm2ub(
            core.ub.pointer(0, source.dtype), core.global_memory(source), *sizes, *pads[0], constant, 0
        )
    return core


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32])
@pytest.mark.parametrize("mode", ["none", "constant", "edge"])
def test_nddma_gathers_and_pads_as_numpy_does(dtype, mode):
    """Check asc_set_ndim_loop0_stride and the other loops, with permuted axes and gaps."""
    rng, source = np.random.default_rng(0), make_random_array(4000, dtype)
    for _ in range(20):
        sizes, src_strides = rng.integers(1, 5, 5), rng.choice([0, 1, 2, 4, 12, 100], 5)
        pads = rng.integers(0, 2, (5, 2)) * (mode != "none")
        gathered = source[compute_loop_offsets(*zip(sizes, src_strides, strict=True))].reshape(sizes[::-1])
        options = {"mode": "edge"} if mode == "edge" else {"constant_values": 9}
        expected = np.pad(gathered, pads[::-1], **options).ravel()
        widths, dst_strides, pitch = sizes + pads.sum(axis=1), np.zeros(5, int), 1
        for axis in rng.permutation(5):
            dst_strides[axis], pitch = pitch, pitch * widths[axis] + rng.integers(2)
        core = run_nddma(source, sizes, src_strides, dst_strides, pads, mode == "constant")
        indices = compute_loop_offsets(*zip(widths, dst_strides, strict=True))
        assert (core.ub.read(0, dtype, pitch)[indices] == expected).all()
        assert (~core.ub.undefined(0, pitch * source.itemsize)).sum() == expected.nbytes


def assert_nd_to_nz(params, src_offset=0, dst_offset=0):
    source = make_random_array(400, np.uint16)
    with Core() as core:
        basic.DataCopy(core.ub.pointer(0, np.uint16), core.global_memory(source), params)
    rows = source[src_offset:][:96].reshape(2, 48)[:, [*range(24), *[16] * 8]]
    result = core.ub.read(0, np.uint16, 400)[dst_offset + compute_loop_offsets((16, 1), (2, 176), (2, 16))]
    assert (result == rows.ravel()).all()


def test_nd_to_nz_fills_the_last_block_with_its_first_element():
    assert_nd_to_nz(basic.Nd2NzParams(1, 2, 24, 0, 48, 11, 1, 0))


def test_nd_to_nz_copies_one_matrix_at_the_matrix_stride():
    with pytest.warns(KernelWarning, match="ndNum = 2"):
        assert_nd_to_nz(basic.Nd2NzParams(2, 2, 24, 144, 48, 11, 2, 96), 144, 96)


def test_nz_to_nd_with_a_partial_last_fractal():
    fractals, result = make_random_array(128, np.uint32), np.zeros((4, 21), np.uint32)
    with Core() as core:
        core.ub.write(0, fractals)
        params = basic.Nz2NdParamsFull(1, 4, 21, 1, 4, 21, 1)
        basic.DataCopy(core.global_memory(result), core.ub.pointer(0, np.uint32), params)
    assert (result == np.hstack(fractals.reshape(2, 4, 16))[:, :21]).all()


def test_nz_to_nd():
    fractals, result = make_random_array(512, np.uint32), np.zeros((2, 4, 32), np.uint32)
    with Core() as core:
        core.ub.write(0, fractals)
        params = basic.Nz2NdParamsFull(2, 4, 32, 1, 4, 32, 128)
        basic.DataCopy(core.global_memory(result), core.ub.pointer(0, np.uint32), params)
    assert (result == fractals.reshape(2, 4, 4, 16)[:, :2].transpose(0, 2, 1, 3).reshape(2, 4, 32)).all()


@pytest.mark.parametrize("name", ["Fill", "InitOutput"])
@pytest.mark.parametrize("count", [0, 5, 1024, 3001])
def test_fill(name, count):
    result = np.zeros(3002, np.float32)
    with Core() as core:
        getattr(basic, name)(core.global_memory(result), count, 1.5)
    assert (result == np.where(np.arange(3002) < count, 1.5, 0)).all()

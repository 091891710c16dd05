"""Libraries from `ascsim cc -shared` that launch inside a Python process."""

import ctypes
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ascsim
from ascsim.toolchain.cc_driver import get_abi_symbol, run_compiler_driver

KERNEL_SOURCE = """#include "kernel_operator.h"
__global__ __vector__ void fill(__gm__ float* y, int count, float value)
{
    for (int index = 0; index < count; ++index) y[index] = value;
}
"""
LIBRARY_SOURCE = """#include <thread>
#include "acl/acl.h"
struct Arguments { __gm__ float* y; };
__global__ __vector__ void store_indirectly(Arguments arguments) { *arguments.y = 3; }
extern "C" {
void launch_fill(float* y, int count) { fill<<<1, 0, nullptr>>>(y, count, 7); }
void launch_twice(float* y, int count) { launch_fill(y, count), fill<<<1, 0, nullptr>>>(y, 1, 8); }
void launch_on_thread(float* y, int count) { std::thread([=] { launch_fill(y, count); }).join(); }
void launch_with_struct(float* y) { store_indirectly<<<1, 0, nullptr>>>(Arguments{(__gm__ float*)y}); }
void launch_on_device(float* y, int count)
{
    void* device;
    aclrtMalloc(&device, 16, ACL_MEM_MALLOC_HUGE_FIRST);
    launch_fill((float*)device, count);
    aclrtMemcpy(y, 16, device, 16, ACL_MEMCPY_DEVICE_TO_DEVICE);
    aclrtFree(device);
}
}
"""
TORCH_SOURCE = """#include <ATen/ops/empty.h>
#include "torch_npu/csrc/core/npu/NPUStream.h"
void fill_in_place(const at::Tensor& y, int64_t count)
{
    fill<<<1, 0, c10_npu::getCurrentNPUStream().stream(false)>>>(y.mutable_data_ptr<float>(), count, 7);
}
at::Tensor create_filled(const at::Tensor& x, int64_t count)
{
    at::Tensor y = at::empty(x.sizes(), x.options());
    return fill_in_place(y, count), y;
}
TORCH_LIBRARY(example, m)
{
    m.def("fill_(Tensor(a!) y, int count) -> ()").def("filled(Tensor x, int count) -> Tensor");
}
TORCH_LIBRARY_IMPL(example, PrivateUse1, m) { m.impl("fill_", fill_in_place).impl("filled", create_filled); }
"""


def build_extension(directory, source, *options):
    (directory / "kernel.asc").write_text(KERNEL_SOURCE + source)
    run_compiler_driver(["-shared", str(directory / "kernel.asc"), *options, "-o", str(directory / "libkernel.so")])
    return directory / "libkernel.so"


@pytest.fixture(scope="module")
def library_path(tmp_path_factory):
    return build_extension(tmp_path_factory.mktemp("extension"), LIBRARY_SOURCE)


@pytest.fixture
def library(library_path):
    return ctypes.CDLL(library_path)


def test_process_need_not_import_ascsim(library_path):
    program = "import ctypes, sys; y = (ctypes.c_float * 8)(); f = ctypes.CDLL(sys.argv[1]).launch_fill\n"
    program += "f(y, 8); print(y[7]); f(y, 9)"
    process = subprocess.run([sys.executable, "-c", program, library_path], capture_output=True, text=True, check=False)
    assert (process.returncode, process.stdout) == (1, "7.0\n")
    assert "KernelError" in process.stderr


def test_array_bounds_launch_and_later_launches_are_skipped(library):
    y = np.zeros(8, np.float32)
    with pytest.raises(ascsim.KernelError) as caught:
        library.launch_twice(y[2:].ctypes, 7)
    assert [(finding.code, finding.line) for finding in caught.value.findings] == [("gm-bounds", 4)]
    assert y.tolist() == [0, 0, *[7] * 6]
    library.launch_twice(y[:1].ctypes, 8)
    assert y.tolist() == [8, *[7] * 7]


def test_memory_of_unknown_owner_is_accessible(library):
    y = np.zeros(1, np.float32)
    library.launch_with_struct(y.ctypes)
    assert y[0] == 3


def test_device_memory_keeps_its_bounds(library):
    y = np.zeros(4, np.float32)
    library.launch_on_device(y.ctypes, 4)
    assert y.tolist() == [7] * 4
    with pytest.raises(ascsim.KernelError, match="gm-bounds"):
        library.launch_on_device(y.ctypes, 5)


def test_finding_on_native_thread_reaches_main_thread(library):
    def launch_and_wait():
        library.launch_on_thread(None, 1)
        time.sleep(0)

    with pytest.raises(ascsim.KernelError, match="null or invalid pointer"):
        launch_and_wait()


def test_library_from_another_installation_is_refused(library_path, tmp_path):
    symbol = get_abi_symbol().encode()
    (tmp_path / "libstale.so").write_bytes(library_path.read_bytes().replace(symbol, symbol.upper()))
    with pytest.raises(ascsim.BuildError, match="build it again"):
        ctypes.CDLL(tmp_path / "libstale.so").launch_fill(None, 0)


@pytest.mark.exhaustive
def test_torch_library_extension(tmp_path):
    torch = pytest.importorskip("torch")
    root = Path(torch.__file__).parent
    options = ("-std=c++20", f"-I{root}/include", f"-L{root}/lib", "-ltorch_cpu", "-lc10", "-ltorch_npu")
    early = torch.zeros(10)
    torch.ops.load_library(build_extension(tmp_path, TORCH_SOURCE, *options))
    assert torch.ops.example.filled(early, 10).tolist() == [7] * 10
    for function in (torch.ops.example.filled, torch.ops.example.fill_):
        with pytest.raises(ascsim.KernelError, match="4 bytes after"):
            function(early, 11)
    saved = torch.ones(10, requires_grad=True).exp()
    torch.ops.example.fill_(saved.detach(), 10)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


@pytest.mark.exhaustive
def test_documented_custom_op(monkeypatch):
    torch = pytest.importorskip("torch")
    root = Path(__file__).parents[3]
    monkeypatch.chdir(root)
    namespace = {}
    exec((root / "docs/pytorch.md").read_text().split("```python\n")[1].partition("```")[0], namespace)
    x = torch.linspace(-3, 3, 100, requires_grad=True)
    (expected,) = torch.autograd.grad(torch.nn.functional.softsign(x).sum(), x)
    compiled = torch.compile(namespace["soft_sign"], backend="aot_eager")
    torch.testing.assert_close(torch.autograd.grad(compiled(x).sum(), x)[0], expected)


@pytest.mark.exhaustive
def test_operator_increments_version_of_written_tensor_only():
    torch = pytest.importorskip("torch")
    x, y = torch.ones(100), torch.ones(100)
    ascsim.load_operator(Path(__file__).parents[3] / "examples/soft_sign")(x, out=y)
    assert (x._version, y._version > 0, y[0]) == (0, True, 0.5)

"""Mutation tests: each mutant of a correct kernel lacks one synchronization or tail mask, or has a short buffer."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
from support.finding_capture import capture_findings, make_ramp_and_output, wrap_in_namespace

import ascsim

TEST_DIRECTORY = Path(__file__).parent
ROOT = TEST_DIRECTORY.parents[1]
PREAMBLE = '#include "kernel_operator.h"\n#include "c_api/asc_simd.h"\nusing namespace AscendC;\n'
ELEMENTS, INDICES = 1 << 17, "(__gm__ int32_t*)x + 1"  # the test writes small indices at this address

# For each shipped kernel, a call on the floats x and y that gives every core several tiles, and a ragged tail.
CALLS = {
    "examples/split_complex": "split_complex(x, y, 2056)",
    "examples/add": "add_kernel(x, x, y, 13000)",
    "benchmarks/bench_add": "add_kernel(x, x, y, 6 * 8192)",
    "benchmarks/bench_softmax": "softmax_kernel(x, y, 43)",
    "benchmarks/kernels/gather": f"gather_elements(x, {INDICES}, y, 6, 72), gather_rows(x, {INDICES}, y + 512, 6, 72)",
    "benchmarks/kernels/quantize": "quantize(x, (__gm__ fp8_e4m3fn_t*)y, y + 512, 6, 96)",
    "benchmarks/kernels/rms_norm": "rms_norm((bfloat16_t*)x, (bfloat16_t*)x, (bfloat16_t*)y, 6, 80, 1)",
    "benchmarks/kernels/top_k": "top_k(x, y, (__gm__ uint32_t*)y + 512, 6, 512)",
    "benchmarks/kernels/transpose": "transpose<float, Way::Gather>(x, y, 192)",
}


def read_shipped_kernel(name):
    """Return the source of the example `name` without host code, with its kernels as plain functions."""
    source = re.split(r"^(?:static void print|int main)", (ROOT / f"{name}.asc").read_text(), flags=re.MULTILINE)[0]
    source = re.sub(r"#include.*", "", source).replace("__global__ __vector__", "__aicore__ inline")
    return f"{source}\n__aicore__ inline void kernel(__gm__ float* x, __gm__ float* y) {{ {CALLS[name]}; }}\n"


LOCAL_KERNELS = {path.stem: path.read_text() for path in sorted((TEST_DIRECTORY / "correct").glob("*.asc"))}
KERNELS = LOCAL_KERNELS | {name: read_shipped_kernel(name) for name in CALLS}

SYNC_PAIR_PATTERN = r"HardEvent::\w+(?=>)|(?<=_notify)\(PIPE_\w+, PIPE_\w+|(?<=_lock)\(PIPE_\w+, \d"
MUTATIONS = {
    r"(?:Reg::LocalMemBar|PipeBarrier)<.*>\(\);|(?:asc_mem_bar|asc_sync|SyncAll)\(\w*\);": "",
    r"UpdateMask(<\w+>)\(\w+\)": r"CreateMask\1()",
    r"(__ubuf__ float \w+\[.*)\];": r"\1 - 8];",
    r"(Alloc<float, [^>]*)>": r"\1 - 8>",
    r"(InitBuffer\(.*)\);": r"\1 - 32);",
}

# These mutants are still correct.
UNUSED_LANES = "the unmasked lanes are stored to a part of the buffer that is not copied out"
FINAL_BARRIER = "the end of the kernel waits for its pipes"
OTHER_QUEUE = "both tensors are written before either is queued, so the other queue orders this one too"
EQUIVALENT_MUTANTS = {
    "centre: PipeBarrier<PIPE_V>();": "the V pipe orders itself",
    "centre: HardEvent::V_MTE3": "ReduceSum with a count makes the scalar pipe, and so all later work, wait for V",
    "examples/split_complex: UpdateMask<float>(samples)": UNUSED_LANES,
    "examples/add: UpdateMask<T>(count)": UNUSED_LANES,
    "benchmarks/bench_add: PipeBarrier<PIPE_ALL>();": FINAL_BARRIER,
    "benchmarks/bench_softmax: PipeBarrier<PIPE_ALL>();": FINAL_BARRIER,
    "benchmarks/bench_softmax: Reg::LocalMemBar<Reg::MemType::VEC_STORE, Reg::MemType::VEC_LOAD>();": "one register",
    "benchmarks/kernels/gather: in.EnQue": OTHER_QUEUE,
    "benchmarks/kernels/gather: indexIn.EnQue": OTHER_QUEUE,
    "benchmarks/kernels/quantize: out.EnQue": OTHER_QUEUE,
    "benchmarks/kernels/quantize: scaleOut.EnQue": OTHER_QUEUE,
    "benchmarks/kernels/top_k: out.EnQue": "GatherMask makes the scalar pipe, and so all later work, wait for V",
}

# These mutants give two findings, because the changed statement orders two pairs of pipes or affects two buffers.
DOUBLE_MUTANTS = {
    "patch: asc_sync();",
    "row_share: UpdateMask<float>(stored)",
    "examples/split_complex: asc_sync();",
    "benchmarks/kernels/rms_norm: InitBuffer(in, 2, width * sizeof(bfloat16_t));",
    "benchmarks/kernels/rms_norm: InitBuffer(*buffer, width * sizeof(float));",
}


def generate_mutants(name):
    source, sources = KERNELS[name], {}
    for pair in re.findall(SYNC_PAIR_PATTERN, source):
        sources[pair] = re.sub(rf".*{re.escape(pair)}\b.*", "", source)
    for queue in re.findall(r"(\w+)\.EnQue", source):
        sources[f"{queue}.EnQue"] = re.sub(rf"\b{queue}\.EnQue\(\w+\)|\w+ = {queue}\.DeQue<\w+>\(\)", "void()", source)
    for pattern, replacement in MUTATIONS.items():
        for match in re.finditer(pattern, source):
            label = match[0] + " again" * sum(item.startswith(match[0]) for item in sources)
            sources[label] = source[: match.start()] + match.expand(replacement) + source[match.end() :]
    return {f"{name}: {label}": text for label, text in sources.items()}


def make_parameters(get_names):
    """Return the test parameters. Shipped kernels need one build each, so they are marked exhaustive."""
    return [
        pytest.param(name, marks=[] if kernel in LOCAL_KERNELS else [pytest.mark.exhaustive])
        for kernel in KERNELS
        for name in get_names(kernel)
    ]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    @functools.cache
    def build(*kernels):
        sources = {
            name: text for item in kernels for name, text in {item: KERNELS[item], **generate_mutants(item)}.items()
        }
        path = tmp_path_factory.mktemp("mutants") / "all.asc"
        path.write_text(
            PREAMBLE + "".join(wrap_in_namespace(f"n{n}", text, "kernel") for n, text in enumerate(sources.values()))
        )
        # Only rms_norm relies on auto sync.
        module = ascsim.load(path, auto_sync="rms_norm" in kernels[0])
        return {name: getattr(module, f"run_n{n}")[2] for n, name in enumerate(sources)}

    def launch(name):
        kernel = name.partition(":")[0]
        x, y = make_ramp_and_output(4112 if kernel in LOCAL_KERNELS else ELEMENTS)
        if INDICES in CALLS.get(kernel, ""):
            x.view(np.int32)[1:513] = np.arange(512) % 72
        return capture_findings(build(*(LOCAL_KERNELS if kernel in LOCAL_KERNELS else [kernel]))[name], x, y), y

    return launch


@pytest.mark.parametrize("name", make_parameters(lambda kernel: [kernel]))
def test_unmutated_kernel_has_no_findings_and_correct_output(run, name):
    x = np.arange(1000.0)
    squares = x.reshape(-1, 40) ** 2
    expected = {"double_buffer": 2 * x, "centre": x - 499.5, "row_share": squares / squares.sum(1, keepdims=True)}
    findings, y = run(name)
    assert findings == []
    if name in expected:
        np.testing.assert_allclose(y[:1000], expected[name].ravel(), rtol=1e-6)


@pytest.mark.parametrize("name", make_parameters(generate_mutants))
def test_mutant_is_detected_unless_equivalent(run, name):
    findings, y = run(name)
    if name in EQUIVALENT_MUTANTS:
        assert findings == []
        assert y.tobytes() == run(name.partition(":")[0])[1].tobytes()
    else:
        assert [finding.severity for finding in findings] == ["error"] * (1 + (name in DOUBLE_MUTANTS))

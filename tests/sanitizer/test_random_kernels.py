"""Random compiled kernels, for the rules that depend on the C++ source or on queues, against reference models."""

import random
import runpy
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.finding_capture import capture_findings

import ascsim

model = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("order_model.py"))))

KERNEL_COUNT, STEP_COUNT, TILE_COUNT = 40, 24, 3
PREAMBLE = """#include "kernel_operator.h"
using namespace AscendC;
#define ORDER(event) SetFlag<HardEvent::event>(0), WaitFlag<HardEvent::event>(0)
#define BEGIN \\
    LocalTensor<float> tile(TPosition::VECCALC, 0, 64); \\
    GlobalTensor<float> input; \\
    input.SetGlobalBuffer(x); \\
    Duplicate(tile, 1.0f, 64), PipeBarrier<PIPE_ALL>();
"""
# Interprets triples of an operation and two operands.
INTERPRETER = """
__global__ __vector__ void interpret(__gm__ uint32_t* steps, int count, __gm__ float* x)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queues[2];
    TBuf<> buffer;
    LocalTensor<float> held[2][6];
    GlobalTensor<float> input;
    DataCopyParams params{1, 1, 0, 0};
    input.SetGlobalBuffer(x), pipe.InitBuffer(buffer, 256);
    for (auto& queue : queues) pipe.InitBuffer(queue, 6, 32);
    for (int n = 0; n < 3 * count; n += 3) {
        const uint32_t a = steps[n + 1], b = steps[n + 2];
        switch (steps[n]) {
        case 0: held[a][b] = queues[a].AllocTensor<float>(); break;
        case 1: queues[a].FreeTensor(held[a][b]); break;
        case 2: queues[1 - a].FreeTensor(held[a][b]); break;
        case 3: a ? SetMaskCount() : SetMaskNorm(); break;
        case 4: SetCtrlSpr<60, 60>(a); break;
        case 5: params.blockCount = a; break;
        case 6: params.srcStride = a; break;
        case 7: DataCopy(buffer.Get<float>(), input, params), PipeBarrier<PIPE_ALL>(); break;
        }
    }
}
"""


def generate_kernel(seed):
    """Return statements with scalar reads, their uses, writes and flags. Only the last one may race."""
    generator, pipes, statements, values = random.Random(seed), model.Pipes(), [], []
    is_value_used = False
    for step in range(STEP_COUNT):
        offset = 8 * generator.randrange(TILE_COUNT)
        kind = generator.choice(["read", "read", "fill", "fill", "copy", "flag", "flag", "operand", "branch"])
        # A use takes effect at the next call that is not a scalar access.
        if is_value_used and kind not in ("read", "branch"):
            statements.append("GetBlockIdx();")
            pipes.complete_scalar_reads()
            is_value_used = False
        if kind == "flag":
            source, target = generator.choice([("V", "S"), ("MTE2", "S"), ("V", "MTE2"), ("MTE2", "V"), ("S", "V")])
            statements.append(f"ORDER({source}_{target});")
            pipes.acquire(target, pipes.release(source))
        elif kind in ("operand", "branch"):
            if values:
                value = generator.choice(values)
                use = f"Duplicate(tile[56], {value} + 1, 8);"
                statements.append(use if kind == "operand" else f"if ({value} < 0) return;")
                is_value_used = kind == "branch"
                if kind == "operand":
                    pipes.complete_scalar_reads()
                    pipes.add_access(model.Access("V", "ub", frozenset(range(56, 64)), True))
        else:
            pipe, statement = {
                "read": ("S", f"float value{step} = tile.GetValue({offset});"),
                "fill": ("V", f"Duplicate(tile[{offset}], 2.0f, 8);"),
                "copy": ("MTE2", f"DataCopy(tile[{offset}], input, 8);"),
            }[kind]
            access = model.Access(pipe, "ub", frozenset([offset]), kind != "read")
            if not pipes.has_race(access):
                statements.append(statement)
                pipes.add_access(access)
                values += [f"value{step}"] * (kind == "read")
            elif generator.random() < 0.15:
                return [*statements, statement], True
    return statements, False


@pytest.fixture(scope="module")
def module_and_race_lines(tmp_path_factory):
    lines, race_lines = (PREAMBLE + INTERPRETER).splitlines(), []
    for seed in range(KERNEL_COUNT):
        statements, has_race = generate_kernel(seed)
        lines += [f"__global__ __vector__ void kernel{seed}(__gm__ float* x) {{ BEGIN", *statements]
        race_lines.append([len(lines)] * has_race)
        lines.append("}")
    path = tmp_path_factory.mktemp("random") / "kernels.asc"
    path.write_text("\n".join(lines))
    return ascsim.load(path, auto_sync=False), race_lines


def test_scalar_read_races_agree_with_the_model(module_and_race_lines):
    module, race_lines = module_and_race_lines
    assert 5 < sum(map(len, race_lines)) < KERNEL_COUNT - 5
    for seed, lines in enumerate(race_lines):
        findings = capture_findings(getattr(module, f"kernel{seed}")[1], np.ones(8, np.float32))
        assert [(finding.code, finding.line) for finding in findings] == [("pipe-race", line) for line in lines], seed


def generate_steps(seed):
    """Return steps for the interpreter, and the severity and code of each finding that they must give."""
    generator, steps, held, expected = random.Random(seed), [], set(), set()
    is_counter_mode, control_bit, fields = 0, 1, {5: 1, 6: 0}
    for operation in generator.choices(range(8), [16, 3, 0.3, 1, 1, 1, 1, 3], k=STEP_COUNT):
        a, b = generator.randrange(2), generator.randrange(6)
        if operation <= 2:
            if ((a, b) in held) == (operation == 0):
                continue
            held ^= {(a, b)}
            expected |= {("error", "queue-misuse", "free")} if operation == 2 else set()
            expected |= {("warning", "queue-misuse", "count")} if len(held) > 8 else set()
        elif operation == 3:
            is_counter_mode = a
        elif operation == 4:
            control_bit = a
        elif operation in fields:
            fields[operation] = a = a + (operation == 5) + generator.choice([0, 65536])
        else:
            used_fields = [5, 6] if fields[5] % 65536 > 1 else [5]
            expected |= {("error", "bad-argument", field) for field in used_fields if fields[field] >= 65536}
            fields = {field: value % 65536 for field, value in fields.items()}  # only the first copy is checked
        steps.append((operation, a, b))
    expected |= {("error", "leaked-state", "mask")} if is_counter_mode else set()
    expected |= set() if control_bit else {("warning", "leaked-state", "control")}
    return steps, Counter(finding[:2] for finding in expected)


def test_queue_mode_and_truncation_rules_agree_with_the_model(module_and_race_lines):
    kinds = set()
    for seed in range(200):
        steps, expected = generate_steps(seed)
        arguments = np.array(steps, np.uint32), len(steps), np.ones(64, np.float32)
        findings = capture_findings(module_and_race_lines[0].interpret[1], *arguments)
        assert Counter((finding.severity, finding.code) for finding in findings) == expected, seed
        kinds |= set(expected)
    assert len(kinds) == 5

"""Compiled VFs give the results and findings of the per-instruction path, for random VFs with injected faults."""

import numpy as np
import pytest
from support.vf_comparison import CAPACITY, FAULT_COUNT, TILES, VfComparison, make_input

# Each form is the code before the loop, in it, and after it. `a` and `b` are assigned before the first operation.
LOADS = [
    ("", "Reg::LoadAlign(a, x + i * LANES);"),
    ("", "Reg::LoadAlign<float, Reg::PostLiteral::POST_MODE_UPDATE>(a, x, LANES);"),
    ("", "Reg::LoadAlign(a, x, Reg::CreateAddrReg<float>(i, LANES));"),
    ("", "Reg::LoadAlign<float, Reg::DataCopyMode::DATA_BLOCK_COPY>(a, x + i * LANES, 1, tail);"),
    ("", "Reg::LoadAlign<float, Reg::LoadDist::DIST_BRC_B32>(a, x + i);"),
    ("Reg::LoadUnAlignPre(load_state, x);", "Reg::LoadUnAlign(a, load_state, x, LANES - 3);"),
    ("", "Reg::Arange(as_signed(indices), i * LANES); Reg::Gather(a, x, indices, tail);"),
]
STORES = [
    ("Reg::StoreAlign(y + i * LANES, {0}, {mask});", ""),
    ("Reg::StoreAlign<float, Reg::PostLiteral::POST_MODE_UPDATE>(y, {0}, LANES, {mask});", ""),
    ("Reg::StoreAlign<float, Reg::DataCopyMode::DATA_BLOCK_COPY>(y + i * LANES, {0}, 1, {mask});", ""),
    (
        "Reg::StoreUnAlign(y, {0}, store_state, i + 1 < loops ? LANES : count - i * LANES);",
        "Reg::StoreUnAlignPost(y, store_state, 0);",
    ),
    ("Reg::Arange(as_signed(indices), i * LANES); Reg::Scatter(y, {0}, indices, {mask});", ""),
]
OPERATIONS = [
    *(f"Reg::{name}({{0}}, {{1}}, {{2}}, {{mask}});" for name in ("Add", "Sub", "Mul", "Div", "Max", "MulAddDst")),
    *(f"Reg::{name}({{0}}, {{1}}, {{mask}});" for name in ("Exp", "Abs", "Sqrt", "Move", "ReduceSum", "Duplicate")),
    "Reg::Adds({0}, {1}, scalar, {mask});",
    "if (count % 3) Reg::Neg({0}, {1}, {mask});",
    "for (uint16_t j = 0; j < count % 3; ++j) Reg::Add({0}, {1}, {2}, {mask});",
    "Reg::Compare<float, CMPMODE::LT>(flags, {1}, {2}, {mask}); Reg::Select({0}, {1}, {2}, flags);",
    "Reg::Compares<float, CMPMODE::GT>(flags, {1}, scalar, {mask}); Reg::Move({0}, {2}, flags);",
    "Reg::And(as_signed({0}), as_signed({1}), as_signed({2}), {mask});",
    "Reg::Cast<half, float, NARROWING>(narrow, {1}, {mask});\n"
    "Reg::StoreAlign<half, Reg::StoreDist::DIST_PACK_B32>((__ubuf__ half*)(scratch + i * LANES), narrow, {mask});\n"
    "{barrier} Reg::LoadAlign<half, Reg::LoadDist::DIST_UNPACK_B16>(narrow, (__ubuf__ half*)(scratch + i * LANES));\n"
    "Reg::Cast<float, half, WIDENING>({0}, narrow, {mask});",
    "Reg::StoreAlign(scratch + i * LANES, {1}, {mask}); {barrier}\nReg::LoadAlign({0}, scratch + i * LANES);",
    "Reg::LoadAlign({0}, start + i * LANES); Reg::Adds({0}, {0}, 1.0f, {mask});\n"
    "Reg::StoreAlign(start + i * LANES, {0}, {mask});",
    "Reg::StoreAlign<float, Reg::StoreDist::DIST_FIRST_ELEMENT_B32>(scratch + CAPACITY - 1 - i, {1}, {mask});",
]
PRELUDE = """#include "harness.h"
template <class T>
__aicore__ inline auto& as_signed(Reg::RegTensor<T>& value) { return (Reg::RegTensor<int32_t>&)value; }
"""
POINTERS = "".join(f"auto {name} = (__ubuf__ float*)tile.{name}.GetPhyAddr();\n" for name in ("x", "y", "scratch"))
REGISTERS = """Reg::RegTensor<float> a, b, c; Reg::RegTensor<half> narrow; Reg::RegTensor<uint32_t> indices;
Reg::MaskReg tail, flags; Reg::UnalignReg load_state, store_state; Reg::MaskReg all = Reg::CreateMask<float>();
"""
SCALARS = "const uint32_t count = tile.count; const float scalar = tile.scalar;\n"
# The forms of a VF, and what each declares outside it.
WRAPPERS = [
    "__aicore__ inline void {name}(Tile& tile) {{ {pointers}{scalars}{registers} __VEC_SCOPE__ {{ {body} }} }}",
    "__aicore__ inline void {name}(Tile& tile) {{ __VEC_SCOPE__ {{ {pointers}{scalars}{registers}{body} }} }}",
    "__simd_vf__ inline void {name}_vf(__ubuf__ float* x, __ubuf__ float* y, __ubuf__ float* scratch, uint32_t count,"
    " float scalar) {{ {registers}{body} }}\n"
    "__aicore__ inline void {name}(Tile& tile) {{ {pointers}"
    "asc_vf_call<{name}_vf>(x, y, scratch, tile.count, tile.scalar); }}",
]


def generate_vf(generator, name, index):
    def choose(items):
        return items[generator.integers(len(items))]

    def fill(template, *registers):
        barrier = "Reg::LocalMemBar<Reg::MemType::VEC_ALL, Reg::MemType::VEC_ALL>();" * (generator.random() < 0.9)
        return template.format(*registers, mask="tail" if generator.random() < 0.85 else "all", barrier=barrier)

    (prologue, load), (store, epilogue) = LOADS[index % len(LOADS)], STORES[index % len(STORES)]
    lines = ["tail = Reg::UpdateMask<float>(remaining);", load, "Reg::Muls(b, a, 0.5f, tail);"]
    # In a few VFs, `c` is used before it is assigned.
    lines += ["Reg::Duplicate(c, scalar);"] * (generator.random() < 0.9)
    for _ in range(generator.integers(2, 6)):
        registers = [choose("abc") for _ in range(3)]
        lines.append(fill(choose(OPERATIONS), *registers))
    lines.append(fill(store, registers[0]))
    loop = "\n".join(lines)
    body = f"""auto start = x; uint32_t remaining = count; const uint16_t loops = (count + LANES - 1) / LANES;
{prologue}
for (uint16_t i = 0; i < loops; ++i) {{
{loop}
}}
{epilogue}
"""
    parts = {"pointers": POINTERS, "scalars": SCALARS, "registers": REGISTERS}
    return WRAPPERS[index % len(WRAPPERS)].format(name=name, body=body, **parts) + f"\nKERNEL({name})\n"


def check_random_vfs(directory, seed, vf_count, **options):
    generator, source = np.random.default_rng(seed), directory / "random.asc"
    names = [f"vf{index}" for index in range(vf_count)]
    vfs = (generate_vf(generator, name, seed * vf_count + index) for index, name in enumerate(names))
    source.write_text(PRELUDE + "".join(vfs))
    comparison, codes, compiled_names = VfComparison(source, **options), set(), set()
    for name in names:
        for count in (64 * int(generator.integers(1, 7)), int(generator.integers(2, CAPACITY))):
            for fault in range(FAULT_COUNT):
                findings, run_count = comparison.compare(
                    name, make_input(generator), count, fault, int(generator.integers(2, TILES - 1))
                )
                codes |= {finding.code for finding in findings}
                compiled_names |= {name} if run_count else set()
    assert len(compiled_names) >= vf_count // 2
    return codes


def test_random_vfs(tmp_path):
    codes = check_random_vfs(tmp_path, 0, 7)
    assert codes >= {"pipe-race", "undefined-data", "misaligned", "buffer-overrun"}


def test_random_vfs_without_checks(tmp_path):
    assert check_random_vfs(tmp_path, 1, 3, check=False) == {"misaligned"}


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", range(2, 22))
def test_many_random_vfs(tmp_path, seed):
    check_random_vfs(tmp_path, seed, 15)

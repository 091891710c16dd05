"""`--gdb`, with real gdb."""

import shutil

import pytest
from support.cli_runner import ascsim, find_line_containing

PROGRAM = """using namespace AscendC::Reg;
__simd_vf__ void fill(int16_t first)
{
    RegTensor<int16_t> counting;
    RegTensor<half> halves;
    vector_float unwritten;
    MaskReg three = CreateMask<int16_t, MaskPattern::VL3>();
    Arange(counting, first);
    Duplicate(halves, 1.5f, three);
    Add(counting, counting, counting, three); // here
}
__global__ __vector__ void kernel() { asc_vf_call<fill>(-2); }
int main() { kernel<<<1>>>(); }
"""


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_a_breakpoint_in_a_vf_shows_lanes(tmp_path):
    source = tmp_path / "fill.asc"
    source.write_text(PROGRAM)
    line = find_line_containing(source, "// here")
    prints = "print counting\nprint halves\nprint unwritten\nprint three\n"
    session = ascsim(
        "run", source, "--gdb", stdin=f"break fill.asc:{line}\nrun\n{prints}next\nprint counting\ncontinue\n"
    )
    assert f"at {source}:{line}\n" in session.stdout
    assert f"$1 = {{{', '.join(map(str, range(-2, 126)))}}}" in session.stdout
    assert "$2 = {1.5, 1.5, 1.5, 0, 0," in session.stdout
    assert "$3 = {?, ?," in session.stdout
    assert "$4 = mask 10101000 00000000" in session.stdout
    assert "$5 = {-4, -2, 0, 0," in session.stdout
    assert "exited normally" in session.stdout


SIMT_PROGRAM = """#include "simt_api/asc_simt.h"
__global__ void kernel()
{
    const int doubled = 2 * threadIdx.x;
    asc_syncthreads();
    printf("%d ", doubled); // here
}
int main() { kernel<<<1, 4>>>(); }
"""


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_a_breakpoint_stops_in_a_simt_thread(tmp_path):
    source = tmp_path / "threads.asc"
    source.write_text(SIMT_PROGRAM)
    line = find_line_containing(source, "// here")
    commands = f"break threads.asc:{line} if doubled == 4\nrun\nprint doubled\ncontinue\n"
    session = ascsim("run", source, "--enable-simt", "--gdb", stdin=commands)
    assert f"at {source}:{line}\n" in session.stdout
    assert "$1 = 4" in session.stdout
    assert "exited normally" in session.stdout

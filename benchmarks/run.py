"""Run the benchmarks and print each measurement with its target. The exit status is 1 if a target is missed."""

import argparse
import importlib
import os
import sys
from pathlib import Path

NAMES = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "timing"})

# NumPy and the C library choose their code when a process starts.
AVX2_ONLY = {
    "ASCSIM_NO_AVX512": "1",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument("--avx2", action="store_true", help="leave AVX-512 unused, in ascsim and in NumPy")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"unknown benchmark {min(unknown)}; choose from {', '.join(NAMES)}")
    if options.avx2 and not AVX2_ONLY.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2_ONLY)
    missed = 0
    for name in options.names or NAMES:
        benchmark = importlib.import_module(name)
        print(f"{name}: {benchmark.__doc__}")
        for row in benchmark.measure_rows():
            print(row, flush=True)
            missed += not row.is_met
    print(f"Targets missed: {missed}")
    return min(missed, 1)


if __name__ == "__main__":
    sys.exit(main())

"""Code generation targets."""

import functools
import os
from dataclasses import dataclass

lazy import llvmlite.binding as llvm


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: tuple[str, ...] = ()

    def has_feature(self, feature: str) -> bool:
        """Return whether the CPU has the LLVM `feature`, such as `fma`, `f16c` or `avx512bw`."""
        return f"+{feature}" in self.features

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")


BASELINE_X86_64 = Target("x86_64-unknown-linux-gnu", "x86-64")
AVX2 = Target("x86_64-unknown-linux-gnu", "x86-64-v3", ("+avx2", "+f16c", "+fma", "+sse4.1"))
AARCH64 = Target("aarch64-unknown-linux-gnu", "generic", ("+neon",))


@functools.cache
def get_host_target() -> Target:
    features = tuple(sorted(llvm.get_host_cpu_features().flatten().split(",")))
    if "+avx512f" in features and os.environ.get("ASCSIM_NO_AVX512"):
        return AVX2
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)

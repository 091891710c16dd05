"""Typed scalar and vector values that emit LLVM IR. Knows nothing of Ascend."""

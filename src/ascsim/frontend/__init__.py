"""Ascend C source to LLVM IR: token passes, IR passes and headers."""

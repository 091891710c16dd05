"""Parses, edits and emits the LLVM IR text that the pinned clang writes. It has no knowledge of Ascend C."""

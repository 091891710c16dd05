"""The memory layout of a core, shared by native code and Python."""

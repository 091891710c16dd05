"""Data race detection between cores, from a log of global memory accesses."""

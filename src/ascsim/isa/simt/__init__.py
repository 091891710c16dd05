"""SIMT instructions. Their C++ declarations are only read for sources that have SIMT code."""

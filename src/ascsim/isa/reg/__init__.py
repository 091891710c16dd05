"""The register instructions, in the C++ API and the C API."""

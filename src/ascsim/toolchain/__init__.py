"""The compiler, the linker and the CMake package."""

# CMake insists on this file. A missing C++ compiler is reported by the first compilation.
set(CMAKE_ASC_COMPILER_WORKS 1 CACHE INTERNAL "")

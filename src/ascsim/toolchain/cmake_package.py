"""Writes the CMake package of the ASC language, in a directory with the toolkit's layout.

It contains the interpreter's path, so it is in the cache.
"""

import contextlib
import os
import platform
from pathlib import Path

from ascsim.frontend.headers import include_stubs
from ascsim.support.cache import PACKAGE_DIRECTORY, compute_digest, get_cache_directory
from ascsim.support.files import write_atomically
from ascsim.toolchain import header_cache, launcher_script
from ascsim.toolchain.cc_driver import VENDOR_LIBRARIES

_ARCHITECTURE_DIRECTORY = f"{platform.machine()}-linux"
_COMPILER_DIRECTORIES = (
    *("bin", f"{_ARCHITECTURE_DIRECTORY}/bin", "tools/bisheng_compiler/bin"),
    *(f"{root}/ccec_compiler/bin" for root in ("compiler", "tools", _ARCHITECTURE_DIRECTORY)),
)
_PACKAGE_DIRECTORIES = (
    *(".", "ascendc_devkit/tikcpp/samples/cmake", "lib64/cmake", f"{_ARCHITECTURE_DIRECTORY}/lib64/cmake"),
    *(f"{root}/tikcpp/ascendc_kernel_cmake" for root in ("compiler", "tools", _ARCHITECTURE_DIRECTORY)),
)
# For a project that makes the vendor's compiler its C and C++ compiler. CMake's probes and C go to the system's.
_BISHENG_SCRIPT = """#!/bin/sh
case " $* " in
*".c "*) exec cc -fPIC "$@" ;;
*CMakeCXXCompilerId.cpp* | *cmTC_* | " --version " | " -v ") exec c++ "$@" ;;
esac
"""


def create_cmake_package() -> Path:
    command = launcher_script.format_ascsim_command("cc")
    package_directory = get_cache_directory("cmake", compute_digest(command, PACKAGE_DIRECTORY))
    variables = {
        "ASCSIM_HOME": package_directory,
        "ASCSIM_MODULE_DIR": PACKAGE_DIRECTORY / "toolchain" / "cmake",
        "ASCSIM_INCLUDE_DIR": header_cache.STATIC_INCLUDE_DIRECTORY,
        "ASCSIM_VENDOR_LIBRARIES": ";".join(VENDOR_LIBRARIES),
    }
    config = "".join(f"set({name} [==[{value}]==])\n" for name, value in variables.items())
    files = {"ascsim-cc": f'#!/bin/sh\nexec {command} "$@"\n'}
    for directory in _COMPILER_DIRECTORIES:
        files[f"{directory}/bisheng"] = f'{_BISHENG_SCRIPT}exec {command} "$@"\n'
    for directory in _PACKAGE_DIRECTORIES:
        for name, module in (("ASCConfig", "ASCPackage"), ("ascendc", "AscendCLibrary")):
            files[f"{directory}/{name}.cmake"] = f'{config}include("${{ASCSIM_MODULE_DIR}}/{module}.cmake")\n'
    files |= {f"include/{name}": text for name, text in include_stubs.HOST_STUBS.items()}
    library_header = header_cache.get_generated_include_directory() / include_stubs.TILING_LIBRARY_HEADER
    files[f"include/{library_header.name}"] = library_header.read_text()
    # Empty linker scripts, for find_library.
    files |= {f"lib64/lib{name}.so": "/* ascsim's runtime replaces this library. */\n" for name in VENDOR_LIBRARIES}
    for name, text in files.items():
        path, content = package_directory / name, os.fsencode(text)
        # A new modification time would make every project reconfigure or recompile.
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content, executable=text.startswith("#!"))
    links = {"include/ascsim": header_cache.STATIC_INCLUDE_DIRECTORY / "ascsim", "lib": Path("lib64")}
    for name, target in (links | {f"{_ARCHITECTURE_DIRECTORY}/include": Path("../include")}).items():
        with contextlib.suppress(FileExistsError):
            (package_directory / name).symlink_to(target)
    return package_directory

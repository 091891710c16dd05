"""Builds and loads the runtime library (native/*.cpp). state/layout/native_runtime.py defines its structs."""

import ctypes
import functools
import os
import shlex
import shutil
import subprocess
from ctypes import POINTER, c_char_p, c_int64, c_uint64, c_void_p
from pathlib import Path

from ascsim.state.layout import native_runtime
from ascsim.support import cache
from ascsim.support.files import raise_storage_error

FILE_NAME = "libascsim_runtime.so"  # also its SONAME, so code linked with it finds the copy that is already loaded
_FLAGS = ["-std=c++17", "-O1", "-fPIC", "-shared", "-fvisibility=hidden", "-fno-exceptions", f"-Wl,-soname,{FILE_NAME}"]

HostCallback = ctypes.CFUNCTYPE(c_int64, c_char_p, POINTER(c_uint64), POINTER(native_runtime.Backtrace))

_SIGNATURES: dict[str, list[type]] = {
    "claim_task": [c_void_p, c_int64],
    "close_task_queue": [c_void_p],
    "wait_for_turn": [c_void_p, c_int64],
    "apply_template": [c_void_p, c_void_p],
    "run_pool_worker": [c_void_p],
    "stop_pool_worker": [c_void_p],
    "leave_job": [c_void_p],
    "join_workers": [c_void_p],
    "resume_fiber": [c_void_p],
    "start_fiber": [c_void_p, c_void_p, c_int64, c_int64],
    "record_backtrace": [c_void_p],
    "set_preemption": [c_int64],
    "get_fiber_size": [],
    "stop_program": [c_int64],
    "run_program": [c_char_p, c_int64, c_void_p],
    "set_program_paths": [c_char_p, c_char_p],
    "wait_for_exit": [],
    "find_storage": [c_uint64, c_void_p],
}
# These return sooner than the GIL could be released.
_GIL_HOLDING_FUNCTIONS = ("claim_task", "close_task_queue", "apply_template", "set_preemption")


def get_compiler_command() -> tuple[str, ...]:
    """Return `$CXX` or `c++`. The variable is a path, which may contain spaces, or a command with arguments."""
    text = os.environ.get("CXX", "").strip() or "c++"
    return (text,) if shutil.which(text) else tuple(shlex.split(text))


def build_native_library() -> Path:
    """Return the path of the cached library. It has a C interface, so the compiler is not part of the cache key."""
    key = cache.compute_digest(cache.hash_package_sources("runtime/native"), native_runtime.generate_header())
    return cache.get_or_create_entry("runtime", key, _compile_library, keep=16) / FILE_NAME


def _compile_library(entry: Path) -> None:
    sources = sorted(Path(__file__).with_name("native").glob("*.cpp"))
    (entry / "generated_layout.h").write_text(native_runtime.generate_header())
    command = [*get_compiler_command(), *_FLAGS, f"-I{entry}", "-x", "c++", "-"]
    result = subprocess.run(
        [*command, "-o", entry / FILE_NAME, "-pthread", "-ldl", "-lrt"],
        input=b"".join(b'#include "%b"\n' % bytes(source) for source in sources),  # one unit builds faster
        capture_output=True,
        env=os.environ | {"LC_ALL": "C"},
    )
    if result.returncode:
        raise_storage_error(log := os.fsdecode(result.stderr))
        raise RuntimeError(f"the runtime library does not compile:\n{log}")


@functools.cache
def load_native_library() -> ctypes.CDLL:
    """Load the library with RTLD_GLOBAL, so that kernel code resolves its symbols."""
    try:  # an extension may have loaded the copy in another cache directory
        library = ctypes.CDLL(FILE_NAME, ctypes.RTLD_GLOBAL | os.RTLD_NOLOAD)
    except OSError:
        library = ctypes.CDLL(str(build_native_library()), ctypes.RTLD_GLOBAL)
    for name, parameters in _SIGNATURES.items():
        prototype = ctypes.PYFUNCTYPE if name in _GIL_HOLDING_FUNCTIONS else ctypes.CFUNCTYPE
        setattr(library, f"ascsim_{name}", prototype(c_int64, *parameters)((f"ascsim_{name}", library)))
    # It has no prototype, since a ready `byref` argument is faster to pass than an int to convert.
    library.ascsim_run_launch.restype = ctypes.c_int
    return library

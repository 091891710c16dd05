"""Loading object files into this process."""

import ctypes
import mmap

from ascsim import ir
from ascsim.ir.jit import JitLinker, ObjectCache


@ir.out_of_line(ir.u64, returns=ir.u64)
def look_up_square(number):
    return ir.load(ir.u64, ir.define_constant_array(ir.u64, [index * index for index in range(8)]) + number * 8)


def test_objects_may_be_loaded_gigabytes_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCSIM_CACHE_DIR", str(tmp_path))
    object_cache, linker, padding_mappings = ObjectCache("far apart", None), JitLinker(), []
    for index in range(4):
        # The large table does not fit in the address space next to the earlier objects.
        def body(number, index=index):
            return look_up_square(number) + ir.load(
                ir.u64, ir.define_constant_array(ir.u64, [index] * 4096) + number * 8
            )

        unit = ir.CompilationUnit(f"plus_{index}", (ir.u64,), ir.u64, body)
        address = linker.link_symbol(unit.name, object_cache.get_object_files(unit.name, lambda unit=unit: unit))
        assert ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64)(address)(5) == 25 + index
        padding_mappings += [mmap.mmap(-1, size, mmap.MAP_PRIVATE, prot=0) for size in [3 << 30] + [1 << 15] * 1000]

"""Preprocessing with the prelude's macros only is equivalent to preprocessing with the whole prelude."""

import pytest

from ascsim.frontend.build_options import BuildOptions
from ascsim.toolchain import header_cache
from ascsim.toolchain.compiler import find_compiler
from ascsim.toolchain.object_compiler import preprocess_source

HEADERS = """cassert climits cmath cstddef cstdio cstring map math.h stddef.h stdint.h stdlib.h type_traits
    acl/acl.h kernel_operator.h lib/matmul_intf.h tiling/tiling_api.h ascsim/kernel.h"""


@pytest.mark.parametrize("first_line", ["", "#include <iostream>"])
def test_prelude_macros_match_whole_prelude(tmp_path, monkeypatch, first_line):
    source = tmp_path / "kernel.asc"
    includes = "".join(f"#include <{name}>\n" for name in HEADERS.split())
    source.write_text(f"{first_line}\n{includes}__global__ void kernel(GM_ADDR x) {{ assert(INT32_MAX > EOF); }}\n")

    def read_code_lines():
        text = preprocess_source(find_compiler(), source, BuildOptions()).text
        return [line.strip() for line in text.splitlines() if line.strip() and not line.startswith(b"# ")]

    def include_whole_prelude(prelude):
        header = tmp_path / "whole.h"
        header.write_text(prelude.header.read_text() + header_cache.END_OF_PRELUDE + "\n")
        return ["-include", header]

    actual = read_code_lines()
    monkeypatch.setattr(header_cache, "get_prelude_macro_flags", include_whole_prelude)
    assert b"__gm__ uint8_t* x" in actual[-1]
    assert actual == read_code_lines()

"""Source forms that depend on the compiler, and the compiler's warnings."""

from pathlib import Path

import numpy as np
import pytest
from support import cli_runner

import ascsim


def load_source(directory, content, **options):
    path = directory / "kernel.asc"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return ascsim.load(path, **options)


def test_dialect():
    assert (
        cli_runner.assert_success(cli_runner.ascsim("run", Path(__file__).parent / "sources" / "dialect.asc"))
        == "1.5 2\n"
    )


def test_host_call_of_overloaded_template_is_rejected(tmp_path):
    text = """template <class T> __aicore__ T select_side(T) { return 1; }
    template <class T> T select_side(T) { return 2; }
    int call_on_host() { return select_side(0); }"""
    with pytest.raises(ascsim.BuildError, match=r"kernel\.asc:3: error: host code uses a function that has a host"):
        load_source(tmp_path, text)


def test_struct_is_copied_from_global_memory(tmp_path):
    text = """struct Pair { int first, second; };
    __global__ void run(__gm__ int* y) { Pair pair = *(__gm__ Pair*)y; y[0] = pair.first + pair.second; }"""
    y = np.int32([3, 4])
    load_source(tmp_path, text).run[1](y)
    assert y[0] == 7


def test_warnings_are_shown_for_device_code_on_every_build(tmp_path, capsys):
    content = b"""__global__ void run(__gm__ int* y) { int sum; y[0] = sum; }
    __aicore__ int get_value() {}
    int get_host_value() { int value; if (value) return 1; }
    // \xd0\\
    int swallowed;
    """
    for _ in range(2):
        load_source(tmp_path, content)
        warnings = sorted(line for line in capsys.readouterr().err.splitlines() if ": warning: " in line)
        assert [line.partition(": warning")[0][-2:] for line in warnings] == [":1", ":2", ":4"]
        assert all(word in line for word, line in zip(("uninitialized", "return", "0x5C"), warnings, strict=True))


def test_header_on_cplus_include_path_is_rewritten(tmp_path, monkeypatch):
    (tmp_path / "header.h").write_text("__global__ void run(__gm__ int* y) { __ubuf__ int a[8]; y[0] = sizeof a; }")
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(tmp_path))
    y = np.zeros(1, np.int32)
    load_source(tmp_path, "#include <header.h>\n").run[1](y)
    assert y[0] == 32


def test_utf16_header_is_named(tmp_path):
    (tmp_path / "header.h").write_text("int value;", encoding="utf-16")
    with pytest.raises(ascsim.BuildError, match=r"header\.h is UTF-16; save it as UTF-8"):
        load_source(tmp_path, '#include "header.h"\n')


def test_errors_show_qualifiers(tmp_path):
    with pytest.raises(ascsim.BuildError, match=r"error: .*'__gm__ int \*'.*'__ubuf__ int \*'|'int \*'.*'__ubuf__ int"):
        load_source(tmp_path, "__aicore__ void assign(__ubuf__ int* a) { __gm__ int* b = a; }")

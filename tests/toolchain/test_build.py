"""Cache invalidation of builds, and build errors."""

import os

import pytest

from ascsim.toolchain.build import BuildError, BuildOptions, build_library
from ascsim.toolchain.object_compiler import MAX_SOURCE_BYTES


@pytest.fixture
def source(tmp_path):
    return tmp_path / "user.asc"


def get_build_error(source, text=None, **options):
    if text is not None:
        source.write_text(text)
    with pytest.raises(BuildError) as raised:
        build_library([source], BuildOptions(**options))
    return str(raised.value)


def test_only_a_change_rebuilds(source):
    header = source.with_name("value.h")
    source.write_text('#include "value.h"\nint value = VALUE + T;\n')
    header.write_text("#define VALUE 1\n")
    first, before = build_library([source], BuildOptions({"T": 1})), header.stat()
    assert build_library([source], BuildOptions({"T": 1})) == first
    assert build_library([source], BuildOptions({"T": 2})) != first

    # Only the content differs; the size and the modification time are unchanged.
    header.write_text("#define VALUE 5\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert build_library([source], BuildOptions({"T": 1})) != first


def test_vendor_headers_are_shadowed(source, tmp_path):
    (tmp_path / "toolkit").mkdir()
    (tmp_path / "toolkit" / "kernel_operator.h").write_text("#error the real one\n")
    source.write_text("#include <kernel_operator.h>\nhalf value;\n")
    assert build_library([source], BuildOptions(include_dirs=[tmp_path / "toolkit"])).library.exists()


def test_error_shows_user_line_first(source):
    message = get_build_error(source, "void f() {\n    missing(1);\n}\n").splitlines()
    assert message[0].startswith(f"{source}:2: error:") and "missing" in message[0]
    assert message[1] == "     2 |     missing(1);"


def test_error_in_library_template_is_reported_at_user_line(source):
    message = get_build_error(source, "__simd_vf__ void vf(int, int) {}\nvoid f() {\n    asc_vf_call<vf>(1);\n}\n")
    assert message.startswith(f"{source}:3: error:")
    assert "include/ascsim" not in message


def test_invalid_call_does_not_list_every_overload(source):
    message = get_build_error(source, "void f(vector_float a) {\n    AscendC::Reg::Add(a, 1, 2);\n}\n")
    assert message.startswith(f"{source}:2: error: no matching function") and len(message.splitlines()) <= 6


def test_forbidden_type_is_reported_at_user_line(source):
    text = """using namespace AscendC::Reg;
        template <class T> __simd_vf__ void vf() {
            RegTensor<T> a;
            MaskReg mask = CreateMask<T>();
            Exp(a, a, mask);
        }
        void f() { vf<float>(); vf<int8_t>(); }
    """
    first = get_build_error(source, text).splitlines()[0]
    assert first.startswith(f"{source}:5: error:") and "Exp" in first and "int8_t" in first


def test_unmatched_bracket_reports_one_error(source):
    message = get_build_error(source, "__global__ void k() {}\nvoid f() {\n    k<<<1>>>();\n    int a = (1;\n}\n")
    assert message.startswith(f"{source}:4: error:")


def test_missing_header_is_reported(source):
    message = get_build_error(source, '\n#include "nowhere.h"\n').splitlines()[0]
    assert message.startswith(f"{source}:2: error: ") and "nowhere.h" in message


def test_missing_definition_is_reported(source):
    assert get_build_error(source, "void g();\nvoid f() { g(); }\n") in (
        "error: undefined reference to 'g()'",
        "error: undefined reference to `g()'",
    )


def test_missing_compiler_is_reported(source, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert get_build_error(source, "").startswith("no C++ compiler: 'no-such-compiler' was not found")


def test_missing_library_headers_are_reported(source, monkeypatch):
    monkeypatch.setenv("CXX", "c++ -nostdinc++")
    assert "has no C++ standard library headers" in get_build_error(source, "")


def test_options_in_cxx_reach_clang(source, monkeypatch):
    monkeypatch.setenv("CXX", "c++ -D FIRST=1 -DSECOND=2")
    assert "1 + 2 == 0" in get_build_error(source, "static_assert(FIRST + SECOND == 0);")


def test_non_source_files_are_rejected(source, tmp_path):
    assert get_build_error(source) == f"{source}: No such file or directory"
    assert get_build_error(tmp_path) == f"{tmp_path}: not a file"
    source.write_text("int a;", encoding="utf-16")
    assert "UTF-16" in get_build_error(source)
    os.truncate(source, MAX_SOURCE_BYTES + 1)
    assert "limit of 16 MiB" in get_build_error(source)


@pytest.mark.parametrize("defines", [{"1A": 1}, {"A B": 1}, {"A": "1\n#error"}])
def test_invalid_macros_are_rejected(source, defines):
    assert get_build_error(source, "", defines=defines).startswith("cannot define")

"""Properties of the rewriter that need no compiler."""

import random
import re
from pathlib import Path

import pytest

from ascsim.frontend.build_errors import BuildError
from ascsim.frontend.build_options import BuildOptions
from ascsim.frontend.pipeline import rewrite_source

LINE_MARKER = b'# 1 "user.asc"\n'
LANGUAGE = re.sub(rb"//.*|(?m:^#.*)", b"", (Path(__file__).parent / "sources" / "language.asc").read_bytes())


def rewrite_text(text, entries=False):
    return rewrite_source(LINE_MARKER + text.encode(), BuildOptions(registers_entry_points=entries)).decode()


@pytest.mark.parametrize(
    "text",
    [
        'const char* a = "k<<<1>>>() __ubuf__ \\" x"; char b = \'"\'; auto c = R"x(\n__global__ )" )x";',
        "template <class T> friend int operator<<<T>(S<T>&, int);",
        "void f(int a, int b) { A<B<C<int>>>(a); g(a < b, a >> b, (uint64_t)a - b); }",
        "struct S { S() : a{1}, b(2) {} bool operator<(const S&) const { return a < b; } int a, b; };",
        "void LoadData(int blockDim) { LoadData(blockDim * 2); }",
        "int 变量 = 1'000;\n#pragma pack(1)\n",
    ],
)
def test_plain_cxx_is_unchanged(text):
    assert rewrite_text(text) == LINE_MARKER.decode() + text


def test_system_headers_are_unchanged():
    text = b'# 1 "/usr/include/odd.h" 1 3\nk<<<1>>>( __ubuf__\n# 2 "user.asc" 2\n'
    assert b"k<<<1>>>( __ubuf__\n" in rewrite_source(LINE_MARKER + text, BuildOptions(registers_entry_points=False))


def test_line_numbers_are_preserved():
    def find_check_lines(text):
        return [number for number, line in enumerate(text.splitlines()) if b"CHECK" in line]

    rewritten = rewrite_source(LINE_MARKER + LANGUAGE, BuildOptions(registers_entry_points=False))
    assert find_check_lines(rewritten) == find_check_lines(LINE_MARKER + LANGUAGE)


def test_only_plain_global_functions_get_entries():
    text = """
        extern "C" __global__ void kernel(int a) {}
        __global__ void declared(int a);
        namespace { __simd_vf__ inline void unnamed() {} }
        namespace n { __global__ void inside() {} }
        template <class T> __global__ void generic() {}
        template <> __global__ void generic<int>() {}
        struct S { __simd_vf__ static void member(); };
        __simd_vf__ void S::member() {}
    """
    registrations = re.findall(r'ASCSIM_(\w+)_ENTRY\("(\w+)", &', rewrite_text(text, entries=True))
    assert registrations == [("KERNEL", "kernel"), ("VF", "unnamed")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("void f() {\nk<<<1>>(a); }", "user.asc:2: error: a launch is written"),
        ("void f() {\n\n<<<1>>>(a); }", "user.asc:3: error: expected the name of a kernel"),
        ("void f() {\ng(1;\n}", r"user.asc:2: error: this '\(' has no matching"),
        ("void f() {\n}\n}", "user.asc:3: error: this '}' has no matching"),
        ("void f() { __ubuf__ int a[2] = {1, 2}; }", "user.asc:1: error: a __ubuf__ variable cannot have an init"),
        ("struct S {\n__ubuf__ int a[2]; };", "user.asc:2: error: a __ubuf__ array cannot be a class member"),
    ],
)
def test_syntax_errors_are_reported_at_their_line(text, message):
    with pytest.raises(BuildError, match=message):
        rewrite_text(text)


def mutate_source(seed):
    """Return the language sample with random tokens deleted or replaced."""
    generator, tokens = random.Random(seed), re.findall(rb"\w+|<<<|\s+|.", LANGUAGE)
    replacements = [token for token in tokens if token not in b"()[]{}"]
    for _ in range(generator.choice([1, 5, 40])):
        index = generator.randrange(len(tokens))
        if tokens[index] not in b"()[]{}" or generator.random() < 0.02:
            tokens[index] = generator.choice([b"", b" %b " % generator.choice(replacements)])
    return LINE_MARKER + b"".join(tokens)


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 4000), marks=pytest.mark.exhaustive)])
def test_mutated_source_keeps_line_count_or_is_rejected(seeds):
    for text in map(mutate_source, seeds):
        try:
            rewritten = rewrite_source(text, BuildOptions(registers_entry_points=True))
            assert rewritten.partition(b'\n# 1 "<entries>"')[0].count(b"\n") == text.count(b"\n")
        except BuildError as error:
            assert str(error).startswith("user.asc:")

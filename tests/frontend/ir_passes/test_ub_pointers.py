"""UB pointers behave as the hardware's addresses in every form, with and without checks."""

import os
import random

import numpy as np
import pytest

import ascsim

PRELUDE = """#include <cstring>
#include <iterator>
#include "kernel_operator.h"
using Address = uint64_t;
using Tile = __ubuf__ int[16];
template <class T> using Pointer = __ubuf__ T*;
template <class P> __aicore__ inline int64_t subtract(P a, P b) { return a - b; }
struct View { __ubuf__ int* data; __aicore__ View(uint32_t address) : data((__ubuf__ int*)address) {} };
"""
# Element i of UB, counted from address 0, holds 3 * i.
ARRAYS = """__ubuf__ int a[16]; Tile b; __ubuf__ int rows[2][8]; __ubuf__ int* table[] = {a, b};
for (int i = 0; i < 16; ++i) a[i] = 3 * i, b[i] = 3 * (16 + i), rows[i / 8][i % 8] = 3 * (32 + i);
"""
BASES = {"a": 0, "b": 16, "rows[0]": 32, "rows[1]": 40, "table[1]": 16, "(__ubuf__ int*)64": 16, "(__ubuf__ int*)0": 0}
IDENTITIES = [
    "(Pointer<int>)(Address)({})",
    "reinterpret_cast<__ubuf__ int*>(reinterpret_cast<ptrdiff_t>({}))",
    "View((uint32_t)({})).data",
    "(__ubuf__ int*)(char*)({})",
    "(decltype(+a))(const uint64_t)({})",
    "[](auto pointer) {{ return pointer; }}({})",
]
OBSERVATIONS = {
    "{0} - {1}": lambda left, right: left - right,
    "subtract({0}, {1})": lambda left, right: left - right,
    "std::distance({1}, {0})": lambda left, right: left - right,
    "(int*){0} - (int*){1}": lambda left, right: left - right,
    "{0} < {1}": lambda left, right: left < right,
    "{0} == {1}": lambda left, right: left == right,
    "(void*){0} >= (void*){1}": lambda left, right: left >= right,
    "Address({0}) + (size_t)(int*){1}": lambda left, right: 4 * (left + right),
    "*{0} + *(int*){1}": lambda left, right: 3 * (left + right),
}


def generate_pointer(generator):
    """Return a pointer expression and the index of the element that it points to."""
    text, index = generator.choice(list(BASES.items()))
    text = f"({text} + 0)"
    for _ in range(generator.randrange(3)):
        offset = generator.randrange(3)
        text, index = f"({generator.choice(IDENTITIES).format(text)} + {offset})", index + offset
    return text, index


@pytest.mark.parametrize("check", [True, False])
def test_random_pointer_expressions(tmp_path, check):
    generator, expressions, expected = random.Random(0), [], []
    for _ in range(150):
        (left, left_index), (right, right_index) = generate_pointer(generator), generate_pointer(generator)
        pattern, evaluate = generator.choice(list(OBSERVATIONS.items()))
        expressions.append(pattern.format(left, right))
        expected.append(int(evaluate(left_index, right_index)))
    statements = "".join(f"y[{index}] = {text};\n" for index, text in enumerate(expressions))
    y = run_kernel(tmp_path, ARRAYS + statements, len(expected), check=check)
    assert list(zip(expressions, y, strict=True)) == list(zip(expressions, expected, strict=True))


def test_address_spaces_are_types(tmp_path):
    declarations = """__aicore__ inline int get_space(__ubuf__ int64_t*) { return 1; }
    __aicore__ inline int get_space(__gm__ int64_t*) { return 2; }
    __aicore__ inline int get_space(__cbuf__ int64_t*) { return 3; }
    template <class T> struct IsUb { static constexpr int value = 0; };
    template <class T> struct IsUb<__ubuf__ T*> { static constexpr int value = 1; };"""
    statements = """__ubuf__ int64_t tile[4];
    y[0] = get_space(tile), y[1] = get_space(y), y[2] = get_space((__cbuf__ int64_t*)0);
    y[3] = IsUb<decltype(y)>::value;
    memset(tile, 1, 32); std::memcpy(y + 4, (__ubuf__ char*)8, 1);
    int steps = 0; for (auto* pointer = tile + 3; pointer >= tile; --pointer) ++steps;
    y[5] = steps;"""
    assert run_kernel(tmp_path, statements, 6, declarations) == [1, 2, 3, 0, 1, 4]


def test_pointer_read_through_union_is_rejected(tmp_path):
    statements = "union { __ubuf__ int* pointer; uint64_t bits; } word; word.pointer = a;\ny[0] = word.bits;"
    with pytest.raises(ascsim.BuildError, match=r"kernel\.asc:13: error: a __ubuf__ pointer is read as an integer"):
        run_kernel(tmp_path, ARRAYS + statements, 1)


PUNNING_DECLARATIONS = (
    "union Word { __ubuf__ int* pointer; uint64_t bits; };"
    "__aicore__ uint64_t read_word(const void* address) { return *(const uint64_t*)address; }"
    "template <class T> __aicore__ uint64_t read_value(const T& value) { return read_word(&value); }"
    "__aicore__ void copy_word(void* destination, const void* source) { memcpy(destination, source, 8); }"
    "__aicore__ void set_pointer(Word& word, __ubuf__ int* pointer) { word.pointer = pointer; }"
    "__aicore__ uint64_t get_bits(const Word& word) { return word.bits; }"
)


@pytest.mark.parametrize(
    "statements",
    [
        "y[0] = read_word(&pointer);",
        "y[0] = read_value(pointer);",
        "void* address = &pointer; y[0] = *(uint64_t*)address;",
        "uint64_t bits; copy_word(&bits, &pointer); y[0] = bits;",
        "Word word; word.pointer = pointer; y[0] = get_bits(word);",
        "Word word; set_pointer(word, pointer); y[0] = word.bits;",
    ],
)
def test_indirect_integer_read_is_rejected(tmp_path, statements):
    with pytest.raises(ascsim.BuildError, match=r"kernel\.asc:13: error: a __ubuf__ pointer is .* an integer"):
        run_kernel(tmp_path, f"{ARRAYS}__ubuf__ int* pointer = b;\n{statements}", 1, PUNNING_DECLARATIONS)


def test_untyped_functions_accept_other_arguments(tmp_path):
    statements = """__ubuf__ int *pointer = b, *copy; uint64_t bits = 1ul << 41, bits_copy; Word word, other;
    copy_word(&copy, &pointer), copy_word(&bits_copy, &bits), set_pointer(word, copy), other.bits = 5;
    y[0] = *word.pointer, y[1] = read_value(bits_copy), y[2] = get_bits(other);"""
    assert run_kernel(tmp_path, ARRAYS + statements, 3, PUNNING_DECLARATIONS) == [48, 1 << 41, 5]


def test_std_bit_cast_gives_hardware_address(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", f"{os.environ.get('CXX', 'c++')} -std=c++20")
    assert run_kernel(tmp_path, ARRAYS + "y[0] = std::bit_cast<uint64_t>(b + 1);", 1, "#include <bit>") == [68]


def run_kernel(directory, statements, count, declarations="", **options):
    path = directory / "kernel.asc"
    path.write_text(f"{PRELUDE}{declarations}\n__global__ __vector__ void run(__gm__ int64_t* y) {{ {statements} }}")
    y = np.zeros(count, np.int64)
    ascsim.load(path, **options).run[1](y)
    return y.tolist()

"""Upcall handlers for printf, assert and DumpTensor, which use the vendor's output formats."""

import ctypes
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ascsim.formats.element_types import BY_CODE
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.kernel_abi import PrintArgument, PrintKind

_CONVERSION = re.compile(rb"%([-+ #0]*\d*(?:\.\d*)?)(?:hh|h|ll|l|z|j|t)?(.?)", re.DOTALL)
_VALUES_PER_LINE = 31
_libc = ctypes.CDLL(None)


def _write_stdout(text: bytes) -> None:
    """Write `text` to C's stdout, so that it is ordered with the host program's output."""
    stdout = ctypes.c_void_p.in_dll(_libc, "stdout")
    _libc.fwrite(text, ctypes.c_size_t(1), ctypes.c_size_t(len(text)), stdout)
    _libc.fflush(stdout)


def _format_argument(flags: bytes, specifier: bytes, kind: PrintKind, size: int, word: int) -> bytes:
    if specifier == b"s" and kind == PrintKind.TEXT:
        return (b"%" + flags + b"s") % (ctypes.string_at(word) if word else b"(null)")
    if specifier in b"fFeEgG" and kind == PrintKind.FLOAT:
        return (b"%" + flags + specifier) % np.uint64(word).view(np.float64)
    if specifier in b"diuxXocp" and kind != PrintKind.FLOAT:
        if specifier in b"di":
            word = ctypes.c_int64(word).value
        else:
            word %= 1 << (8 * (1 if specifier == b"c" else max(size, 4)))
        return b"0x%x" % word if specifier == b"p" else (b"%" + flags + specifier) % word
    kind_name = {PrintKind.FLOAT: "a float", PrintKind.TEXT: "a string"}.get(kind, "an integer")
    raise Fault(FindingCode.BAD_ARGUMENT, f"printf cannot print {kind_name} with %{specifier.decode(errors='replace')}")


def _format_message(format: int, arguments: int, count: int) -> bytes:
    pending = (PrintArgument.from_address(arguments + index * ctypes.sizeof(PrintArgument)) for index in range(count))

    def replace_conversion(match: re.Match[bytes]) -> bytes:
        if match[2] in b"%":
            return b"%"
        if (argument := next(pending, None)) is None:
            raise Fault(FindingCode.BAD_ARGUMENT, f"the printf format needs more arguments than the {count} passed")
        return _format_argument(match[1], match[2], PrintKind(argument.kind), argument.size, argument.word)

    return _CONVERSION.sub(replace_conversion, ctypes.string_at(format))


def print_formatted(core: CoreInstance, format: int, arguments: int, count: int, index: int, cores: int) -> None:
    prefix = b"" if core.state.pipes.vf_depth else b"[AIV Block %d/%d] " % (index, cores)
    _write_stdout(prefix + _format_message(format, arguments, count))


def raise_assertion_fault(
    core: CoreInstance, file: int, line: int, condition: int, format: int, arguments: int, count: int
) -> None:
    text, detail = ctypes.string_at(condition), _format_message(format, arguments, count).rstrip(b"\n")
    report = b"[ASSERT] %s:%d: : Assertion `%s' failed. %s" % (ctypes.string_at(file), line, text, detail)
    _write_stdout(report.rstrip() + b"\n")
    message = b"the assertion `%s` fails" % text + b": " * bool(detail) + detail
    raise Fault(FindingCode.CRASH, message.decode(errors="replace"))


def raise_trap_fault(core: CoreInstance) -> None:
    raise Fault(FindingCode.CRASH, "the kernel calls Trap")


def _format_nested_array(texts: Any) -> str:
    return f"[{','.join(texts)}]" if texts.ndim == 1 else "[" + ",\n".join(map(_format_nested_array, texts)) + "]"


def _format_tensor_lines(texts: list[str], shape: list[int]) -> Iterator[str]:
    if not shape:
        rows = (", ".join(texts[start : start + _VALUES_PER_LINE]) for start in range(0, len(texts), _VALUES_PER_LINE))
        yield "[" + ",\n".join(rows) + "]"
        return
    size = int(np.prod(shape, dtype=object))
    if size > max(len(texts), 1 << 16):
        raise Fault(FindingCode.BAD_ARGUMENT, f"shape {shape} has {size} elements, but dumpSize is only {len(texts)}")
    if size != len(texts):
        remark = "data is not enough" if size > len(texts) else "dumpSize is greater than shapeSize"
        yield f"shape is {shape}, dumpSize is {len(texts)}, {remark}."
    yield _format_nested_array(np.array((texts + ["-"] * size)[:size]).reshape(shape))


def dump_tensor(
    core: CoreInstance,
    code: int,
    position: str,
    address: int,
    desc: int,
    values: int,
    count: int,
    dims: int,
    shape: int,
) -> None:
    """Print a tensor. `values` is the host address of `count` elements; narrow floats are passed as float32."""
    element = BY_CODE[code]
    dtype = np.dtype(np.float32) if element.kind == "float" else element.dtype
    numbers = np.frombuffer(ctypes.string_at(values, count * dtype.itemsize), dtype).tolist()
    texts = [f"{number:f}" if element.kind == "float" else f"{number:d}" for number in numbers]
    name = (element.numpy_name or element.name).rpartition(".")[2].removesuffix("_t")
    header = f"DumpTensor: desc={desc}, addr={address:#x}, data_type={name}, position={position}, dump_size={count}"
    sizes = list((ctypes.c_uint32 * dims).from_address(shape)) if dims else []
    _write_stdout("\n".join([header, *_format_tensor_lines(texts, sizes), ""]).encode())

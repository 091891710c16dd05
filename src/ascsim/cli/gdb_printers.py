"""Pretty-printers for registers and narrow floats. gdb's Python runs this file, with the standard library only."""

import json
import os
import struct
from typing import Any

import gdb

# From debugger.py: for each 8-bit format that has a table, the values of its codes.
TABLES: dict[str, list[float]] = json.loads(os.environ["ASCSIM_GDB_TABLES"])
FORMATS = {"E5m2": "fp8_e5m2_t", "E4m3": "fp8_e4m3fn_t", "E8m0": "fp8_e8m0_t"}


def format_lane(element: Any, raw: bytes) -> str:
    if element.name == "_Float16":
        return f"{struct.unpack('<e', raw)[0]:g}"
    if element.name == "__bf16":
        return f"{struct.unpack('<f', bytes(2) + raw)[0]:g}"
    if element.code != gdb.TYPE_CODE_STRUCT:
        value = gdb.Value(raw, element)
        return str(value) if element.code == gdb.TYPE_CODE_FLT else str(int(value))
    name = element.tag
    if name.startswith("AscendC::Complex"):
        part, size = element.template_argument(0).strip_typedefs(), len(raw) // 2
        return f"({format_lane(part, raw[:size])}, {format_lane(part, raw[size:])})"
    format = FORMATS.get(name.removeprefix("ascsim::Float<ascsim::").removesuffix(">"))
    return f"{TABLES[format][raw[0]]:g}" if format else f"0x{raw[::-1].hex()}"


def read_memory(value: Any) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(value.address, value.type.sizeof))


def format_lanes(element: Any, slot: Any) -> str:
    """Format the lanes of a register slot. An undefined lane is a question mark."""
    data, undefined, size = (
        read_memory(slot["data"]),
        int.from_bytes(read_memory(slot["undefined"]), "little"),
        element.sizeof,
    )
    lanes = (
        "?" if (undefined >> offset) & ((1 << size) - 1) else format_lane(element, data[offset : offset + size])
        for offset in range(0, len(data), size)
    )
    return f"{{{', '.join(lanes)}}}"


def format_value(value: Any) -> str | None:
    type = value.type.strip_typedefs()
    if type.code == gdb.TYPE_CODE_REF:
        return format_value(value.referenced_value())
    name = type.unqualified().tag or ""
    if value.address is None:
        return None
    if name.startswith(("AscendC::Reg::RegTensor<", "ascsim::Registers<")):
        element, slots = type.template_argument(0).strip_typedefs(), value["reg"]
        if slots.type.sizeof == slots[0].type.sizeof:
            return format_lanes(element, slots[0])
        half = gdb.lookup_type("unsigned int" if element.sizeof == 8 else "unsigned short")
        return f"{{reg[0] = {format_lanes(half, slots[0])}, reg[1] = {format_lanes(half, slots[1])}}}"
    if name == "AscendC::Reg::MaskReg":
        return "mask " + " ".join(f"{byte:08b}"[::-1] for byte in read_memory(value["data"]))
    is_narrow_float = type.name in ("_Float16", "__bf16") or (name.startswith("ascsim::Float<") and name.endswith(">"))
    return format_lane(type, read_memory(value)) if is_narrow_float else None


class Printer:
    def __init__(self, text: str) -> None:
        self.text = text

    def to_string(self) -> str:
        return self.text


gdb.pretty_printers.append(lambda value: Printer(text) if (text := format_value(value)) else None)

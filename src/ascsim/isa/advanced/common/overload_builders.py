"""Builders for the overloads, enums and config structs of the high-level functions."""

import itertools
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any

from ascsim.isa.spec.declarations import Constant, Enumeration, Record
from ascsim.isa.spec.overloads import Overload

SCRATCH = "[tensor<uint8_t> scratch]"
UNUSED_SCRATCH = "[tensor<uint8_t> _scratch]"
COUNT = "uint32_t count"
REUSE = "bool is_reuse_source = false"
RESERVED_REUSE = "bool _is_reuse_source = false"
BASIC_BLOCK = "bool _is_basic_block = false"


def make_overloads(
    head: str, parameters: str, types: str | None = None, aliases: Sequence[str] = (), **fixed: Any
) -> Iterator[Overload]:
    """Yield `AscendC::head(parameters)` with and without each parameter in square brackets."""
    declarations = [item.strip() for item in parameters.split(",")]
    alternatives = [(match[1], "") if (match := re.fullmatch(r"\[(.*)\]", item)) else (item,) for item in declarations]
    for selected in itertools.product(*alternatives):
        text = f"AscendC::{head}({', '.join(filter(None, selected))})"
        yield Overload(text, types=types, aliases=[f"AscendC::{item}" for item in aliases], **fixed)


def declare_enum(name: str, members: str, underlying: str = "int32_t") -> None:
    """Declare an enum whose members are numbered from 0. Definitions compare them by name."""
    enum_factory: Any = IntEnum
    Enumeration(f"AscendC::{name}", enum_factory(name, members, start=0), True, underlying)


def declare_config(name: str, fields: str, default: str, **options: Any) -> str:
    """Declare a config struct and the constant that holds its defaults. Return the template parameter."""
    Constant(f"AscendC::{default}", name, Record(f"AscendC::{name}", fields, **options)())
    return f"{name}& config = {default}"


def mark_unused(parameter: str) -> str:
    return parameter.replace("& ", "& _")


def declare_reserved_config(name: str, extra_fields: str = "") -> str:
    """Declare the config of a function such as IsNan, whose isReuseSource is reserved."""
    default = f"DEFAULT_{re.sub('(?<=.)(?=[A-Z])', '_', name).upper()}_CONFIG".replace("SIN_COS", "SINCOS")
    parameter = declare_config(f"{name}Config", f"bool isReuseSource = false{extra_fields}", default)
    return parameter if extra_fields else mark_unused(parameter)


def declare_algorithm_config(name: str, members: str, default: str = "", extra_fields: str = "") -> str:
    """Declare the config of a function such as Sin, whose field `algo` selects the approximation."""
    declare_enum(f"{name}Algo", members)
    fields = f"{name}Algo algo = {members.split()[0]}{extra_fields}"
    return declare_config(f"{name}Config", fields, default or f"default{name}Config")

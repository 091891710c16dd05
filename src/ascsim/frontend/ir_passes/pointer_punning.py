"""Rejects code that reads the storage of a UB pointer as an integer, which would expose the tag bits.

The address of that storage is followed through parameters and through variables that are assigned once.
"""

import re
from collections import Counter, defaultdict
from functools import cached_property

from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.frontend.ir_passes.ub_pointers import UB_POINTER
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.llvm.module import Function

_COPY_FUNCTION = re.compile(r"@(llvm\.)?mem(cpy|move)\b")
_INTEGER_TYPE = re.compile(r"(\[\d+ x )?i\d+")
_READ_MESSAGE = "a __ubuf__ pointer is read as an integer through a union or a pointer cast"
_COPY_MESSAGE = "a __ubuf__ pointer is copied to an integer"


def reject_integer_reads(unit: TranslationUnit) -> None:
    """Raise `BuildError` at the load, copy or call that reads a UB pointer as an integer."""
    analysis = _Analysis(unit)
    for function in unit.module.functions.values():
        if f"store {UB_POINTER} " in function.original_body and not unit.is_library(function):
            for address in analysis.get_uses(function).pointer_addresses:
                analysis.check_storage(function, address)


class _AddressUses:
    """The loads and calls of a function, by the origin of the address that they use."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.parameters = list(function.parameter_types)
        allocas = {item.result: item.arguments for item in function.instructions if item.opcode == "alloca"}
        self.integer_variables = frozenset(name for name, type in allocas.items() if _INTEGER_TYPE.match(type))
        stores = [item.split_operands() for item in function.instructions if item.opcode == "store"]
        store_counts = Counter(_get_value(operands[1]) for operands in stores)
        self._values_by_variable = {
            variable: _get_value(value)
            for value, address, *_ in stores
            if store_counts[variable := _get_value(address)] == 1 and allocas.get(variable, "").startswith("ptr,")
        }
        self._origins: dict[str, str] = {}
        self.integer_loads: dict[str, Instruction] = {}
        for load in (item for item in function.instructions if item.opcode == "load"):
            if load.arguments.startswith("i64,"):
                self.integer_loads.setdefault(self._get_origin(load.address.value), load)
            elif load.arguments.startswith("ptr,") and (value := self._values_by_variable.get(load.address.value)):
                self._origins[load.result] = self._get_origin(value)
        addresses = (_get_value(address) for value, address, *_ in stores if value.startswith(UB_POINTER))
        self.pointer_addresses = list(dict.fromkeys(map(self._get_origin, addresses)))

    @cached_property
    def calls(self) -> list[tuple[Instruction, list[str]]]:
        """Each call, with the origins of its arguments."""
        return [
            (call, [self._get_origin(_get_value(argument)) for argument in call.split_call_arguments()])
            for call in self._function.instructions
            if call.callee and not call.callee.startswith("@llvm.lifetime")
        ]

    @cached_property
    def calls_by_argument(self) -> defaultdict[str, list[tuple[Instruction, list[str]]]]:
        calls = defaultdict(list)
        for call, arguments in self.calls:
            for argument in set(arguments):
                calls[argument].append((call, arguments))
        return calls

    def _get_origin(self, value: str) -> str:
        return self._origins.get(value, value)


class _Analysis:
    def __init__(self, unit: TranslationUnit) -> None:
        self._unit = unit
        self._uses: dict[Function, _AddressUses] = {}
        self._checked: set[tuple[Function, str]] = set()
        self._searched: set[tuple[Function, str, frozenset[str]]] = set()

    def get_uses(self, function: Function) -> _AddressUses:
        if function not in self._uses:
            self._uses[function] = _AddressUses(function)
        return self._uses[function]

    def check_storage(self, function: Function, address: str) -> None:
        """Check `address`, which holds a UB pointer. If it is a parameter, check each caller's argument too."""
        if (function, address) in self._checked:
            return
        self._checked.add((function, address))
        if read := self._find_integer_read(function, address, frozenset()):
            instruction, message = read
            raise self._unit.create_error(instruction, f"{message}; use reinterpret_cast<uint64_t>(pointer)")
        if address not in (parameters := self.get_uses(function).parameters):
            return
        for caller in self._unit.module.functions.values():
            if function.name in self._unit.module.references[caller.name] and not self._unit.is_library(caller):
                for call, arguments in self.get_uses(caller).calls:
                    if call.callee == function.name:
                        self.check_storage(caller, arguments[parameters.index(address)])

    def _find_integer_read(
        self, function: Function, address: str, integer_parameters: frozenset[str]
    ) -> tuple[Instruction, str] | None:
        """Return the instruction that reads `address`, and its message. `integer_parameters` point to integers."""
        if (function, address, integer_parameters) in self._searched:
            return None
        self._searched.add((function, address, integer_parameters))
        uses = self.get_uses(function)
        if load := uses.integer_loads.get(address):
            return load, _READ_MESSAGE
        integers = uses.integer_variables | integer_parameters
        for call, arguments in uses.calls_by_argument[address]:
            # The typed `memcpy` of intrinsics.h converts the pointer; this is one through `void*`.
            if _COPY_FUNCTION.match(call.callee) and arguments[1] == address and arguments[0] in integers:
                return call, _COPY_MESSAGE
            callee = self._unit.module.functions.get(call.callee)
            if not callee or self._unit.is_library(callee):
                continue
            bindings = dict(zip(self.get_uses(callee).parameters, arguments, strict=False))
            callee_integers = frozenset(name for name, argument in bindings.items() if argument in integers)
            for name, argument in bindings.items():
                if argument == address and (read := self._find_integer_read(callee, name, callee_integers)):
                    return call, read[1]
        return None


def _get_value(operand: str) -> str:
    """Return the name in a typed operand, or the whole text of a constant expression."""
    return operand if operand.endswith(")") else operand.rpartition(" ")[2]

"""The element types of loads and stores. They copy bits, so only the width matters."""

from ascsim.formats.element_types import ELEMENTS, Element, int4b_t, int4x2_t
from ascsim.isa.spec.overloads import InvalidSpecializationError
from ascsim.machine.registers import Register

_NOT_IN_THE_C_API = ("bool", "double", "complex32", "complex64", "int4x2_t")


def _list_elements(widths: tuple[int, ...]) -> list[Element]:
    return [element for element in ELEMENTS.values() if element.bits in widths and element.kind != "void"]


def list_types(*widths: int) -> str:
    return " ".join(element.name for element in _list_elements(widths))


def list_c_type_pairs(*widths: int, pointer_first: bool = False) -> str:
    """Return the C API's register/pointer type pairs of `widths` bits. The two differ only for 4-bit integers."""
    pairs = [(element, element) for element in _list_elements(widths) if element.name not in _NOT_IN_THE_C_API]
    pairs += [(int4x2_t, int4b_t)] * (8 in widths)
    return " ".join(f"{pointer}/{lane}" if pointer_first else f"{lane}/{pointer}" for lane, pointer in pairs)


ANY_WIDTH = list_types(8, 16, 32, 64)


def reject_register_pairs(context: str, *registers: Register | None) -> None:
    if any(register and register.count == 2 for register in registers):
        raise InvalidSpecializationError(f"{context} does not take RegTraitNumTwo")


def get_element_alignment(element: Element) -> int:
    """Return the alignment in bytes of an unaligned access. 64-bit elements move as 32-bit pairs."""
    return min(element.size, 4)

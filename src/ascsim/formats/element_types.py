"""The element types, by the vendor's names."""

import functools
import importlib
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ascsim import ir

Kind = Literal["signed", "unsigned", "float", "complex", "bool", "void"]


@dataclass(frozen=True, eq=False)
class Element:
    name: str
    kind: Kind
    size: int  # in bytes; the 4-bit types move as bytes that hold two values
    numpy_name: str | None = None
    code: int = field(default_factory=lambda: len(ELEMENTS))  # the type's index in routine names

    def __post_init__(self) -> None:
        ELEMENTS[self.name] = self

    def __repr__(self) -> str:
        return self.name

    @property
    def bits(self) -> int:
        return 8 * self.size

    @property
    def lane(self) -> ir.Type:
        """The IR type of one element: a float for `float` and `double`, otherwise an integer with its bits."""
        if self.kind == "float" and self.size >= 4:
            return ir.Type("float", self.bits)
        return ir.signed(self.bits) if self.kind == "signed" else ir.unsigned(self.bits)

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's or ml_dtypes' type with this layout; where there is none, unsigned integers with the raw bits."""
        module, _, name = (self.numpy_name or f"numpy.uint{self.bits}").partition(".")
        dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module(module), name))
        return dtype


ELEMENTS: dict[str, Element] = {}

void = Element("void", "void", 1)
bool_ = Element("bool", "bool", 1, "numpy.bool")
int8_t, int16_t, int32_t, int64_t = (Element(f"int{8 * n}_t", "signed", n, f"numpy.int{8 * n}") for n in (1, 2, 4, 8))
uint8_t, uint16_t, uint32_t, uint64_t = (
    Element(f"uint{8 * n}_t", "unsigned", n, f"numpy.uint{8 * n}") for n in (1, 2, 4, 8)
)
half = Element("half", "float", 2, "numpy.float16")
bfloat16_t = Element("bfloat16_t", "float", 2, "ml_dtypes.bfloat16")
float_ = Element("float", "float", 4, "numpy.float32")
double = Element("double", "float", 8, "numpy.float64")
fp8_e4m3fn_t = Element("fp8_e4m3fn_t", "float", 1, "ml_dtypes.float8_e4m3fn")
fp8_e5m2_t = Element("fp8_e5m2_t", "float", 1, "ml_dtypes.float8_e5m2")
fp8_e8m0_t = Element("fp8_e8m0_t", "float", 1, "ml_dtypes.float8_e8m0fnu")
hifloat8_t = Element("hifloat8_t", "float", 1)
fp4x2_e2m1_t = Element("fp4x2_e2m1_t", "float", 1)
fp4x2_e1m2_t = Element("fp4x2_e1m2_t", "float", 1)
int4b_t = Element("int4b_t", "signed", 1)
int4x2_t = Element("int4x2_t", "signed", 1)
complex32 = Element("complex32", "complex", 4)
complex64 = Element("complex64", "complex", 8, "numpy.complex64")

BY_CODE = tuple(ELEMENTS.values())


@functools.lru_cache(maxsize=None, typed=True)
def resolve_element_type(spelling: Any) -> Element:
    """Return the element type of a NumPy or ml_dtypes type, or of a name. "float" is the 32-bit C++ type."""
    if isinstance(spelling, Element):
        return spelling
    if isinstance(spelling, str) and spelling in ELEMENTS:
        return ELEMENTS[spelling]
    if spelling is None:
        raise TypeError("an element type is needed, not None")
    name = np.dtype(spelling).name
    for element in BY_CODE:
        if element.numpy_name and element.numpy_name.endswith(f".{name}"):
            return element
    raise TypeError(f"{name} is not an element type of the Ascend 950")

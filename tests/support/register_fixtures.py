"""Fixtures that call register instructions on arrays. Lanes are raw bits, as in numeric_oracle."""

import contextlib
import itertools

import numpy as np
import pytest
from support.numeric_oracle import FLOATS, decode_values, to_float, view_as_bits

from ascsim import Core, capi, reg
from ascsim.formats.element_types import ELEMENTS
from ascsim.isa.spec import registry

_OVERFLOWING, _SATURATING = 1 << 60 | 1 << 59 | 1 << 48, 1 << 60 | 1 << 53
_case_counter = itertools.count()


@contextlib.contextmanager
def open_core(saturate=False):
    with Core():
        capi.asc_set_ctrl(_SATURATING if saturate else _OVERFLOWING)
        yield np.random.default_rng(saturate)


def get_instruction(name):
    return getattr(reg if name[0].isupper() else capi, name)


def iterate_cases(names, *extra, takes="", every=4):
    """Yield (name, types, *extra) for each allowed type. Compilation is slow, so most cases are `exhaustive`.

    The default run has one case in `every` for the first name, and one case for each other name.
    """
    for position, name in enumerate(names.split()):
        forms = [
            f
            for f in registry.get_overloads_by_name()["Reg::" * name[0].isupper() + name]
            if takes in f.text and f.allowed_types
        ]
        allowed = list(dict.fromkeys("/".join(map(str, types)) for types in forms[0].allowed_types))
        step = len(allowed) if position else min(every, len(allowed))
        quick = allowed[next(_case_counter) % step :: step]
        for types in allowed:
            marks = () if types in quick else pytest.mark.exhaustive
            yield pytest.param(name, types, *extra, marks=marks, id=f"{name}-{types}")


def get_element_size(name):
    return ELEMENTS[name].size


def get_register_counts(function_name, name):
    """Return the register counts that an operand may have."""
    return (1, 2) if function_name[0].isupper() and (get_element_size(name) == 8 or name == "complex32") else (1,)


def sample_lanes(rng, name, count=1):
    """Return the lanes of a register: limits and special values, moderate numbers and random bits."""
    if name.startswith("complex"):
        part, lanes = "half" if name == "complex32" else "float", count * 512 // get_element_size(name)
        return (
            to_float(rng.uniform(-20, 20, lanes), part)
            .astype(f"u{get_element_size(part)}")
            .view(f"u{get_element_size(name)}")
        )
    lanes, bits = count * 256 // get_element_size(name), 8 * get_element_size(name)
    random_bits = rng.integers(0, 1 << bits, lanes, f"u{get_element_size(name)}")
    if name in ("half", "bfloat16_t", "float"):
        digits, least, largest, _ = FLOATS[name]
        edges = np.array([0, 1, np.inf, np.nan, largest, 2.0**least, 2.0 ** (least - digits)])
        edges, moderate = to_float(np.append(edges, -edges), name), to_float(rng.uniform(-12, 12, lanes), name)
    else:
        edges = np.array([0, 1, (1 << bits) - 1, 1 << bits - 1, (1 << bits - 1) - 1], np.uint64)
        moderate = rng.integers(-70, 70, lanes)
    choices = [random_bits, rng.choice(edges, lanes).astype(random_bits.dtype), moderate.astype(random_bits.dtype)]
    return np.choose(rng.integers(0, 3, lanes), choices)


def decode_numbers(bits, name):
    """Decode `bits` to long doubles or Python integers."""
    return decode_values(bits, name) if name in FLOATS else bits.view(ELEMENTS[name].dtype).astype(object)


def encode_numbers(exact, name, saturate=False):
    """Encode `exact` in the type `name`. Only half and integers of up to 32 bits saturate."""
    if name in FLOATS:
        return to_float(exact, name, saturate=saturate and name == "half").astype(f"u{get_element_size(name)}")
    if saturate and get_element_size(name) < 8:
        exact = np.clip(exact, np.iinfo(ELEMENTS[name].dtype).min, np.iinfo(ELEMENTS[name].dtype).max)
    return (np.asarray(exact, object) % (1 << 8 * get_element_size(name))).astype(f"u{get_element_size(name)}")


def make_register(bits, name):
    trait = reg.RegTraitNumTwo if bits.nbytes == 512 else reg.RegTraitNumOne
    return reg.RegTensor.of(bits.view(ELEMENTS[name].dtype), ELEMENTS[name], trait)


def make_undefined_register(name, count=1):
    return reg.RegTensor(ELEMENTS[name], reg.RegTraitNumTwo if count == 2 else reg.RegTraitNumOne)


def make_scalar(bits, name):
    return bits[:1].view(ELEMENTS[name].dtype)[0]


def iterate_masks(rng, lanes):
    """Yield (active lanes, mask) for full, partial and empty masks. Unused mask bits are random."""
    for active_fraction in (1, 1, 0.6, 0.6, 0):
        flags = rng.random(256) < 0.5
        flags[:: 256 // lanes] = active = rng.random(lanes) < active_fraction
        yield active, reg.MaskReg.of(flags)


def make_mask_bits(booleans):
    """Return mask bits with each boolean in the lowest bit of its lane."""
    return np.kron(booleans, np.arange(256 // len(booleans)) == 0).astype(bool)


def read_bits(operand):
    return view_as_bits(np.asarray(operand))


def assert_register_equals(operand, expected):
    np.testing.assert_array_equal(read_bits(operand), view_as_bits(np.asarray(expected)))
    assert not any(word for slot in operand.slots for word in slot.undefined)

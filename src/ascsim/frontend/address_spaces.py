"""The LLVM address space of each of the vendor's pointer qualifiers."""

import enum


class AddressSpace(enum.IntEnum):
    """The qualifier of a member other than GENERIC and ANY is its name in lower case, as in `__ubuf__`."""

    GENERIC = 0
    GM = 1
    UBUF = 3
    ANY = 4  # clang's `opencl_generic`, to which every pointer converts; for the parameters of the API
    CBUF = 16
    CA = 17
    CB = 18
    CC = 19
    FBUF = 20
    BIASBUF = 21
    SSBUF = 22


QUALIFIERS = {
    space: f"__{space.name.lower()}__"
    for space in AddressSpace
    if space not in (AddressSpace.GENERIC, AddressSpace.ANY)
}


def generate_header() -> str:
    """Return the header that defines ASCSIM_GM, ASCSIM_UBUF and so on, and the qualifiers as those."""
    lines = ["#pragma once", "#define ASCSIM_ANY __attribute__((opencl_generic))"]
    for space, qualifier in QUALIFIERS.items():
        lines.append(f"#define ASCSIM_{space.name} __attribute__((address_space({space.value})))")
        lines.append(f"#define {qualifier} ASCSIM_{space.name}")
    # See source_dialect.py. ASCSIM_UBUF remains, for the casts that map an address.
    for flag, macro in (("ASCSIM_GENERIC_GM", "ASCSIM_GM"), ("ASCSIM_GENERIC_UB", "__ubuf__")):
        lines += [f"#ifdef {flag}", f"#undef {macro}", f"#define {macro}", "#endif"]
    return "\n".join([*lines, ""])

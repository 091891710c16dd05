"""The macros with which the vendor's build passes the types and formats of tensors to a kernel."""

import re
from collections.abc import Mapping

# In order of value, each with its C++ type if kernels support it. The value 5 is unused.
_DATA_TYPES = """FLOAT=float FLOAT16=half INT8=int8_t INT32=int32_t UINT8=uint8_t - INT16=int16_t UINT16=uint16_t
    UINT32=uint32_t INT64=int64_t UINT64=uint64_t DOUBLE=double BOOL=bool STRING DUAL_SUB_INT8 DUAL_SUB_UINT8
    COMPLEX64=complex64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8 QUINT16 RESOURCE STRING_REF DUAL VARIANT BF16=bfloat16_t
    UNDEFINED INT4=int4b_t UINT1 INT2 UINT2 COMPLEX32=complex32 HIFLOAT8=hifloat8_t FLOAT8_E5M2=fp8_e5m2_t
    FLOAT8_E4M3FN=fp8_e4m3fn_t FLOAT8_E8M0=fp8_e8m0_t FLOAT6_E3M2 FLOAT6_E2M3 FLOAT4_E2M1=fp4x2_e2m1_t
    FLOAT4_E1M2=fp4x2_e1m2_t HIFLOAT4 MAX"""
_FORMATS = """NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0 FRACTAL_DECONV_TRANSPOSE
    FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN NC1KHKWHWC0
    BN_WEIGHT FILTER_HWCK HASHTABLE_LOOKUP_LOOKUPS HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE HASHTABLE_LOOKUP_OUTPUT
    HASHTABLE_LOOKUP_HITS C1HWNCoC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN NDC1HWC0 FRACTAL_Z_3D CN NC DHWNC
    FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZN_LSTM FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS FRACTAL_ZN_RNN NYUV NYUV_A NCL
    C1HWC0 FRACTAL_NZ_C0_16 FRACTAL_NZ_C0_32 FRACTAL_NZ_C0_2 FRACTAL_NZ_C0_4 FRACTAL_NZ_C0_8 END"""

DATA_TYPES = {f"DT_{word.partition('=')[0]}": n for n, word in enumerate(_DATA_TYPES.split()) if word != "-"}
FORMATS = {f"FORMAT_{name}": number for number, name in enumerate(_FORMATS.split())} | {"FORMAT_MAX": 0xFF}
CXX_TYPES = {f"DT_{name}": type for name, type in re.findall(r"(\w+)=(\w+)", _DATA_TYPES)}
_TYPE_ALIASES = {"int": "DT_INT32", "float16_t": "DT_FLOAT16", "float32_t": "DT_FLOAT"}
_MACRO_HEADER, _ENUM_HEADER = "ascsim/generated_type_macros.h", "ascsim/generated_type_enums.h"

# The values of ASCENDC_TPL_<name>, which differ from those of KernelMetaType.
KERNEL_TYPES = {"AIV_ONLY": 0, "AIC_ONLY": 1, "MIX_AIV_1_0": 4, "MIX_AIC_1_0": 5, "MIX_AIC_1_1": 6, "MIX_AIC_1_2": 7}
_TEMPLATE_NUMBERS = {
    **KERNEL_TYPES,
    "AICORE": 8,
    "VECTORCORE": 9,
    "MIX_AICORE": 10,
    "MIX_VECTOR_CORE": 11,
    "UI_RANGE": 0,
    "UI_LIST": 1,
    "UI_MIX": 2,
    **{f"{bits}_BW": bits for bits in (1, 2, 4, 8)},
}


def generate_headers() -> dict[str, str]:
    """Return the headers by their include names."""
    numbers = {"ASC_DEVKIT_MAJOR": 9, "ASC_DEVKIT_MINOR": 1}
    numbers |= {f"ASCENDC_TPL_{name}": number for name, number in _TEMPLATE_NUMBERS.items()}
    c_names = ", ".join(f"C_{name} = {number}" for name, number in (DATA_TYPES | FORMATS).items())
    texts = {
        "ascsim/generated_macros.h": [f"#define {name} {number}" for name, number in numbers.items()],
        _MACRO_HEADER: [f"#define {name} {number}" for name, number in (DATA_TYPES | FORMATS).items()],
        _ENUM_HEADER: [_format_enum("DataType", DATA_TYPES), _format_enum("Format", FORMATS)],
        "graph/c_types.h": [f"enum {{ {c_names} }};"],
        "ascsim/generated_type_ids.h": [
            '#include "graph/c_types.h"',
            "template <int> struct TypeFromId { using type = void; };",
            *(
                f"template <> struct TypeFromId<C_{name}> {{ using type = {type}; }};"
                for name, type in CXX_TYPES.items()
            ),
        ],
    }
    return {name: "\n".join(["#pragma once", *lines, ""]) for name, lines in texts.items()}


def _format_enum(name: str, members: Mapping[str, int]) -> str:
    enumerators = ", ".join(f"{member} = {number}" for member, number in members.items())
    return f"namespace AscendC {{ enum {name} {{ {enumerators} }}; }}"


def select_type_constants_header(source: bytes, defines: Mapping[str, str]) -> str:
    """Return the header for the DT_* and FORMAT_* names: macros in an operator, enumerators in a host program."""
    is_operator = any(body in DATA_TYPES for body in defines.values())
    return _ENUM_HEADER if re.search(rb"<<<|acl/acl\.h|tiling_api\.h", source) and not is_operator else _MACRO_HEADER


def add_implied_defines(defines: Mapping[str, str]) -> dict[str, str]:
    """Complete each set of DTYPE_X, ORIG_DTYPE_X and FORMAT_X. An undefined one would be 0 (DT_FLOAT) in an #if."""
    constant_by_type = {type: name for name, type in CXX_TYPES.items()} | _TYPE_ALIASES
    implied = {}
    for name, value in defines.items():
        if name.startswith("DTYPE_") and value in constant_by_type:
            implied[f"ORIG_{name}"] = constant_by_type[value]
        elif name.startswith("ORIG_DTYPE_") and value in CXX_TYPES:
            implied[name.removeprefix("ORIG_")] = CXX_TYPES[value]
    formats = {f"FORMAT_{name.partition('DTYPE_')[2]}": "FORMAT_ND" for name in implied}
    return {name: value for name, value in formats.items() if name not in FORMATS} | implied | dict(defines)

"""Tensor positions, and the vendor's named size constants."""

from enum import IntEnum

from ascsim.isa.spec.declarations import Alias, Constant, enumeration
from ascsim.state.layout.kernel_abi import MAX_SHAPE_DIMS
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unified_buffer import USABLE_BYTES
from ascsim.target.dav3510 import MAX_RESIDENT_CORES
from ascsim.target.memory_spaces import LOCAL_MEMORIES, MemorySpace

MAX_BUFFERS = 64
SYSTEM_WORKSPACE_BYTES = 16 << 20


@enumeration("AscendC::TPosition", underlying="uint8_t")
class TPosition(IntEnum):
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, SPM, TSCM, C2PIPE2GM, C2PIPE2LOCAL, MAX = range(17)
    LCM = VECCALC
    SHM = SPM


Alias("AscendC::QuePosition", "TPosition")
UB_POSITIONS = (TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC)


@enumeration("AscendC::Hardware", underlying="uint8_t")
class Hardware(IntEnum):
    GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF = map(int, MemorySpace)
    MAX = len(MemorySpace)


@enumeration("AscendC::DataFormat", underlying="uint8_t")
class DataFormat(IntEnum):
    ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D = range(8)


_CONSTANTS = {
    "uint8_t": {
        "DEFAULT_REPEAT_STRIDE": VL // BLOCK,
        "HALF_DEFAULT_REPEAT_STRIDE": VL // BLOCK // 2,
        "ONE_FOURTH_DEFAULT_REPEAT_STRIDE": VL // BLOCK // 4,
        **{f"B{8 * size}_BYTE_SIZE": size for size in (1, 2, 4, 8)},
        **{f"B{8 * size}_DATA_NUM_PER_BLOCK": BLOCK // size for size in (2, 4)},
    },
    "uint16_t": {"ONE_BLK_SIZE": BLOCK, "AIV_CORE_NUM": MAX_RESIDENT_CORES},
    "int32_t": {
        "MIX": 0,
        "AIC": 1,
        "AIV": 2,
        "BLOCK_CUBE": 16,
        "CUBE_MAX_SIZE": 256,
        "DEFAULT_BLOCK_SIZE": VL,
        **dict.fromkeys(("HALF_FACTOR", "DOUBLE_FACTOR"), 2),
        "DEFAULT_BLK_NUM": VL // BLOCK,
        "DEFAULT_BLK_STRIDE": 1,
        "DEFAULT_C0_SIZE": BLOCK,
        "K_MAX_DIM": MAX_SHAPE_DIMS,
        **{f"B{8 * size}_DATA_NUM_PER_REPEAT": VL // size for size in (2, 4)},
        "FULL_MASK_LEN": 128,
        "HALF_MASK_LEN": 64,
        "MAX_BLOCK_COUNT": 4095,
        "MAX_BLOCK_LEN": 65535,
        "MAX_REPEAT_TIMES": 255,
        "ONE_BYTE_BIT_SIZE": 8,
        "ONE_REPEAT_BYTE_SIZE": VL,
        "QBUF_MAX_LEN": MAX_BUFFERS,
        "TOTAL_VEC_LOCAL_SIZE": USABLE_BYTES,
    },
    "uint32_t": {
        "B64_DATA_NUM_PER_REPEAT": VL // 8,
        "BRCB_BROADCAST_NUMBER": VL // BLOCK,
        "CACHE_LINE_SIZE": 64,
        "FLOAT_REPEAT_SIZE": VL // 4,
        "HALF_REPEAT_SIZE": VL // 2,
        "MAX_REPEAT_FLOAT_SIZE": 255 * VL // 4,
        "MAX_REPEAT_HALF_SIZE": 255 * VL // 2,
        **{f"TOTAL_{name}_SIZE": LOCAL_MEMORIES[MemorySpace[name]].size for name in ("L0A", "L0B", "L0C", "L1")},
        "TMP_UB_SIZE": LOCAL_MEMORIES[MemorySpace.UB].reserved_size,
        "F32_INF": 0x7F800000,
        "F32_NEG_INF": 0xFF800000,
        "F32_NAN": 0x7FC00000,
        "ONE_BLK_FLOAT_NUM": BLOCK // 4,
        "ONE_BLK_HALF_NUM": BLOCK // 2,
        "ONE_BLOCK_SIZE": BLOCK,
        "ONE_REPEAT_FLOAT_SIZE": VL // 4,
        "ONE_REPEAT_HALF_SIZE": VL // 2,
        "TMP_UB_OFFSET": USABLE_BYTES,
        "TOTAL_UB_SIZE": USABLE_BYTES,
        "VECTOR_REG_WIDTH": VL,
        "VECTOR_REG_WIDTH_2XVL": 2 * VL,
    },
    "uint64_t": {"FULL_MASK": 2**64 - 1, "RESERVED_WORKSPACE": SYSTEM_WORKSPACE_BYTES},
}
for _type, _values in _CONSTANTS.items():
    for _name, _value in _values.items():
        Constant(f"AscendC::{_name}", _type, _value)
Constant("g_coreType", "int32_t", _CONSTANTS["int32_t"]["AIV"])
Constant("ASC_UB_SIZE", "uint64_t", USABLE_BYTES)

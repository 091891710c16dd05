"""The enumerations of the host API."""

from collections.abc import Mapping

from ascsim.frontend.headers import operator_macros

DATA_TYPES, FORMATS = operator_macros.DATA_TYPES, operator_macros.FORMATS
DATA_TYPE_NAMES = {number: name for name, number in DATA_TYPES.items()}
FORMAT_NAMES = {number: name for name, number in FORMATS.items()}

_TYPES_BY_BIT_COUNT = {
    1: "UINT1",
    2: "INT2 UINT2",
    4: "INT4 FLOAT4_E2M1 FLOAT4_E1M2 HIFLOAT4",
    6: "FLOAT6_E3M2 FLOAT6_E2M3",
    8: "INT8 UINT8 BOOL DUAL_SUB_INT8 DUAL_SUB_UINT8 QINT8 QUINT8 HIFLOAT8 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E8M0",
    16: "FLOAT16 BF16 INT16 UINT16 QINT16 QUINT16",
    32: "FLOAT INT32 UINT32 QINT32 COMPLEX32",
    40: "DUAL",
    64: "INT64 UINT64 DOUBLE COMPLEX64 RESOURCE VARIANT",
    128: "COMPLEX128",
}
BIT_COUNTS = {f"DT_{name}": count for count, names in _TYPES_BY_BIT_COUNT.items() for name in names.split()}

STATUS_CODES = {
    "GRAPH_SUCCESS": 0,
    "GRAPH_FAILED": 0xFFFFFFFF,
    "GRAPH_NOT_CHANGED": 1343242304,
    "GRAPH_PARAM_INVALID": 50331649,
    "GRAPH_NODE_WITHOUT_CONST_INPUT": 50331648,
    "GRAPH_NODE_NEED_REPASS": 50331647,
    "GRAPH_INVALID_IR_DEF": 50331646,
    "OP_WITHOUT_IR_DATATYPE_INFER_RULE": 50331645,
    "GRAPH_PARAM_OUT_OF_RANGE": 50331644,
    "GRAPH_MEM_OPERATE_FAILED": 50331539,
    "GRAPH_NULL_PTR": 50331538,
    "GRAPH_MEMCPY_FAILED": 50331537,
    "GRAPH_MEMSET_FAILED": 50331536,
    "GRAPH_MATH_CAL_FAILED": 50331429,
    "GRAPH_ADD_OVERFLOW": 50331428,
    "GRAPH_MUL_OVERFLOW": 50331427,
    "GRAPH_RoundUp_Overflow": 50331426,
}
OPTIONS = ("IGNORE", "OPTIONAL", "REQUIRED", "DYNAMIC", "VIRTUAL")
FOLLOW_TYPES = ("ALL", "DTYPE", "FORMAT", "SHAPE", "INVALID_TYPE")
_MEMORY_TYPES = "L0_A L0_B L0_C L1 L2 UB HBM FB BT RESERVED"
_ARCHITECTURES = (1001, 1002, 2002, 2102, 2201, 3002, 3003, 3004, 3102, 3113, 3505, 3510, 5102)


def join_members(members: Mapping[str, int], prefix: str = "") -> str:
    return " ".join(f"{prefix}{name}={number}" for name, number in members.items())


# The members of each declaration, by namespace.
ENUMS = {
    "": {
        "enum C_DataType": join_members(DATA_TYPES, "C_"),
        "enum C_Format": join_members(FORMATS, "C_"),
        "enum class NpuArch : uint32_t": " ".join(f"DAV_{n}={n}" for n in _ARCHITECTURES) + " DAV_RESV=0xFFFF",
    },
    "ge": {
        "enum DataType": join_members(DATA_TYPES),
        "enum Format : uint32_t": join_members(FORMATS),
        "enum UnknowShapeOpType": "DEPEND_IN_SHAPE=1 DEPEND_CONST_VALUE DEPEND_SHAPE_RANGE DEPEND_COMPUTE",
        "enum DeviceType": "NPU CPU",
        "enum Placement": "kPlacementHost kPlacementDevice kPlacementEnd",
    },
    "gert": {
        "enum TensorPlacement : int32_t": "kOnDeviceHbm kOnHost kFollowing kOnDeviceP2p kTensorPlacementEnd",
        "enum TensorVersion : uint8_t": "kTensorV1 kTensorV2",
        "enum TilingPlacement": "TILING_ON_HOST TILING_ON_AICPU",
        "enum class AttrDataType": """kBool kString kInt32 kInt64 kUint32 kFloat32 kFloat16 kListBool kListString
            kListInt32 kListInt64 kListUint32 kListFloat32 kListFloat16 kListListInt32 kListListInt64 kBfloat16 kInt8
            kInt16 kListInt8 kListInt16 kListListBool kListListFloat16 kListBfloat16 kListListBfloat16
            kListListFloat32 kListListInt8 kListListInt16 kUint8 kListUint8 kListListUint8 kUint16 kListUint16
            kListListUint16 kListListUint32 kUint64 kListUint64 kListListUint64 kTypeEnd""",
    },
    "ops": {
        "enum Option": " ".join(OPTIONS),
        "enum class FollowType": " ".join(FOLLOW_TYPES),
        "enum class FormatCheckOption": "DEFAULT STRICT MAX",
        "enum class DependScope": "ALL TILING INVALID_SCOPE",
        "enum class CommentSection": "CATEGORY BRIEF CONSTRAINTS RESTRICTIONS SEE THIRDPARTYFWKCOMPAT SECTION_MAX",
        "enum class ScalarType": "UINT64 INT64 UINT32 INT32 UINT16 INT16 UINT8 INT8 FLOAT32 FLOAT16 INVALID_DTYPE=-1",
        "enum class HcclServerType": "AICPU AICORE CCU MAX",
    },
    "fe": {"enum class LocalMemType": _MEMORY_TYPES},
    "platform_ascendc": {
        "enum class CoreMemType": _MEMORY_TYPES,
        "enum class ReservedSize": "RESERVED_SIZE_8K RESERVED_SIZE_16K RESERVED_SIZE_32K",
        "enum class SocVersion": """ASCEND910 ASCEND910B ASCEND310P ASCEND310B ASCEND950 ASCEND910_55
            ASCEND910_95=ASCEND950 AS31XM1 ASCEND031 ASCEND035 ASCEND310 ASCEND610 ASCEND610Lite ASCEND910_93 BS9SX1A
            BS9SX2A HI3796CV300CS HI3796CV300ES MC61AM21A MC62 SD3403 KIRINX90 KIRIN9030 MC32DM11A ASCEND350
            RESERVED_VERSION=99999""",
    },
}


def format_enums(namespace: str, enums: Mapping[str, str]) -> str:
    """Return the C++ declarations of `enums`."""
    text = "\n".join(f"{declaration} {{ {', '.join(members.split())} }};" for declaration, members in enums.items())
    return f"namespace {namespace} {{\n{text}\n}}" if namespace else text

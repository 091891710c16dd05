"""Generates the declarations of cube names. Each function reports `unsupported` when it is called."""

from collections.abc import Iterator

CUBE = "cube code"

_CUBE_FUNCTIONS = """BroadCastVecToMM Conv2D Fixpipe Gemm InitConstValue LoadData LoadDataWithSparse
    LoadDataWithStride LoadDataWithTranspose LoadImageToLocal Mmad MmadMx MmadWithSparse SetFixPipeAddr
    SetFixPipeClipRelu SetFixPipeConfig SetFixpipeNz2ndFlag SetFixpipePreQuantFlag SetFmatrix SetHF32Mode
    SetHF32TransMode SetLoadDataBoundary SetLoadDataPaddingValue SetLoadDataRepeat SetMMColumnMajor
    SetMMLayoutTransform SetMMRowMajor DataCopyL1ToUB NotifyEvent WaitEvent CreateCubeResGroup GetSsbufBaseAddr
    SetAippFunctions SetLoadDataRepeatWithStride"""
_CUBE_STRUCTS = """Dn2NzParams Conv2dParams Conv2dTilling FixpipeConfig FixpipeParamsV220 GemmTiling
    LoadData2DMxParams LoadData2DParams LoadData2DParamsV2 LoadData2dParams LoadData2dTransposeParams
    LoadData2dTransposeParamsV2 LoadData3DParamsV2Pro MmadParams DataCopyCO12DstParams LoadDataRepeatParam
    LoadDataRepeatParamWithStride Nd2NzParamsV2 KfcWorkspace MmadBitModeParams Load2DBitModeParam Load3DBitModeParam
    SetFMatrixBitModeParams"""
# By template parameter list.
_CUBE_STRUCT_TEMPLATES = {
    "class T": "CubeResGroupHandle FixpipeParams InitConstValueParams LoadData3DParamsV1 LoadData3DParamsV2",
    "CO2Layout = CO2Layout::ROW_MAJOR": "FixpipeParamsArch3510 FixpipeParamsC310",
}
_CUBE_FIELDS = """addrMode blockNum burstLen cburstNum c0Size c1Index cSize channelSize channelSplit
    dstDnMatrixStride originalNSize srcNzC0Stride srcNzMatrixStride clipReluPre cmatrixInitVal
    cmatrixSource dValue deqScalar dilationFilterH dilationFilterW disableGemv dnNum dstFracGap dstGap dstNdStride
    dstNzC0Stride dstNzMatrixStride dstNzNStride dstStride dualDstCtl enSmallK enTranspose fMatrixCtrl fetchFilterH
    fetchFilterW filterH filterSizeH filterSizeW filterW fmOffset ifTranspose initValue isBias isChannelSplit isToUB
    jumpStride k kDirectionAlign kExtension kStartPosition kStartPt kStep l1H l1W leftTopH leftTopW m mExtension mSize
    mStartPosition mStartPt mStep n nSize nValue ndNum nz2ndEn padList padValue quantPre reluEn reluPre repeatMode
    repeatStride repeatTime repeatTimes sid srcDValue srcDnMatrixStride srcFracGap srcNdStride srcStride startIndex
    strideH strideW subBlockId unitFlag xStartPosition xStep yStartPosition yStep"""
_CUBE_ENUMS = {
    "class CubeFormat": "ND NZ ZN ZZ NN ND_ALIGN SCALAR VECTOR ROW_MAJOR COLUMN_MAJOR",
    "class CO2Layout": "NZ ROW_MAJOR COLUMN_MAJOR",
    "class FmatrixMode": "FMATRIX_LEFT FMATRIX_RIGHT",
    "class HF32Mode": "ENABLE DISABLE",
    "class HF32TransMode": "NEAREST_ZERO NEAREST_EVEN",
}
_QUANTIZATION_MODES = "NoQuant F322F16 F322BF16 DEQF16 VDEQF16 QF322B8_PRE VQF322B8_PRE REQ8 VREQ8"
_CUBE_C = """copy_gm2l0a copy_gm2l0b copy_gm2l1 copy_gm2l1_align copy_gm2l1_dn2nz copy_gm2l1_nd2nz copy_l0c2gm
    copy_l0c2l1 copy_l0c2ub copy_l12bt copy_l12fb copy_l12gm copy_l12l0a copy_l12l0a_mx copy_l12l0a_trans
    copy_l12l0a_transpose copy_l12l0b copy_l12l0b_mx copy_l12l0b_trans copy_l12l0b_transpose copy_l12l0c copy_l12ub
    copy_ub2l1 enable_fp8 enable_hf32 enable_hf32_trans enable_hif8 fill_l0a fill_l0b fill_l1
    fill_value_config l13d_fmatrix_config load3d_v2_config mmad mmad_mx
    set_fp32_mode set_gm2l1_loop1_stride set_gm2l1_loop2_stride set_gm2l1_loop_size set_gm2l1_nz_para set_gm2l1_pad
    set_l0c2gm_config set_l0c2gm_lrelu_alpha set_l0c2gm_nz2nd set_l0c_copy_params set_l0c_copy_prequant
    set_l13d_fmatrix set_l13d_padding set_l13d_rpt set_l13d_size set_mmad_direction_m set_mmad_direction_n
    set_l13d_fmatrix_b set_l0c2gm_channel_para set_l0c2gm_quant_post set_l0c2gm_relu_alpha set_l12l0_padding_val
    set_l3d_rpt_b dump_l1buf dump_cbuf"""

_MATMUL_STRUCTS = "MatmulConfig MatmulBatchParams MatmulFuncParams MatmulQuantParams MatmulShapeParams"
_MATMUL_CONFIG_FUNCTIONS = """GetBasicConfig GetIBShareNormConfig GetMDLConfig GetMMConfig GetMatmulApiTiling
    GetNormalConfig GetSpecialMDLConfig"""
_MATMUL_FIELDS = """basicK basicM basicN batchMode doMTE2Preload enUnitFlag enVecND2NZ enableEnd enableGetTensorC
    enableInit enableQuantVector enableSetBias enableSetDefineData enableSetOrgShape enableSetTail iterateMode
    iterateOrder scheduleType singleCoreK singleCoreM singleCoreN"""
_MATMUL_METHODS = """ClearBias DisableBias End GetOffsetC GetTensorC Init Iterate IterateAll IterateBatch
    IterateNBatch SetAntiQuantScalar SetAntiQuantVector SetBatchNum SetBias SetHF32 SetLocalWorkspace SetOrgShape
    SetQuantScalar SetQuantVector SetSelfDefineData SetSingleShape SetSparseIndex SetSubBlockIdx SetTail SetTensorA
    SetTensorB SetUserDefInfo SetWorkspace WaitIterateAll WaitIterateBatch"""
_MATMUL_ENUMS = {
    "class LayoutMode": "NONE BSNGD SBNGD BNGS1S2 NORMAL",
    "class MatmulConfigMode": "CONFIG_NORM CONFIG_MDL CONFIG_SPECIALMDL CONFIG_IBSHARE",
    "class BatchMode": "NONE BATCH_LESS_THAN_L1 BATCH_LARGE_THAN_L1 SINGLE_LARGE_THAN_L1",
    "class IterateOrder": "ORDER_M ORDER_N UNDEF",
    "class ScheduleType": "INNER_PRODUCT OUTER_PRODUCT N_BUFFER_33",
}
_TILING_METHODS = """EnableBias EnableMultiCoreSplitK GetBaseK GetBaseM GetBaseN GetCoreNum GetSingleShape GetTiling
    SetALayout SetAType SetAlignSplit SetBLayout SetBType SetBatchInfoForNormal SetBatchNum SetBias SetBiasType
    SetBufferSpace SetCLayout SetCType SetDequantType SetDim SetDoubleBuffer SetFixSplit SetMadType
    SetMatmulConfigParams SetOrgShape SetShape SetSingleRange SetSingleShape SetSparse SetSplitK SetSplitRange
    SetTraverse"""
_TILING_ENUMS = {
    "class TPosition": "GM A1 A2 B1 B2 C1 C2 CO1 CO2 VECIN VECOUT VECCALC TSCM",
    "class CubeFormat": _CUBE_ENUMS["class CubeFormat"],
    "class DataType": "DT_FLOAT DT_FLOAT16 DT_INT8 DT_INT32 DT_UINT8 DT_INT16 DT_BF16 DT_BFLOAT16 DT_INT4",
    "class MatrixTraverse": "NOSET FIRSTM FIRSTN",
}

# A file that uses one of these names has work for the cube core; see unsupported_bodies.py.
_CUBE_C_FUNCTIONS = [f"asc_{name}{suffix}" for name in _CUBE_C.split() for suffix in ("", "_sync")]
CUBE_NAMES = (*_CUBE_FUNCTIONS.split(), *_CUBE_C_FUNCTIONS, "Matmul", "MatmulImpl", "MatmulType", "MakeMmad")

_MAX_PARAMETERS = 24
_PARAMETERS = f"#define ASCSIM_ANY_PARAMETERS {', '.join(['::ascsim::AnyValue = {}'] * _MAX_PARAMETERS)}"
# Together these accept the usual mixes of explicit template arguments. The first also accepts none.
_TEMPLATE_PARAMETERS = (
    "class...",
    "auto, auto...",
    "class, auto, auto...",
    "class, class, auto, auto...",
    "class, class, const ::ascsim::CubeFields&, auto...",
)


def generate_headers() -> dict[str, str]:
    """Return the headers by their include names."""
    headers = {"unsupported": _declare_basic(), "matmul": _declare_matmul(), "matmul_tiling": _declare_tiling()}
    return {f"ascsim/generated_{name}.h": "\n".join(["#pragma once", *lines, ""]) for name, lines in headers.items()}


def _declare_basic() -> Iterator[str]:
    yield _PARAMETERS
    yield f"namespace ascsim {{ {_declare_fields('CubeValues', _CUBE_FIELDS)}"
    yield "struct CubeFields : CubeValues { using CubeValues::CubeValues; "
    yield "CubeValues nz2ndParams, params, quantParams; }; }"
    yield from _declare_enums({"QuantMode_t": _QUANTIZATION_MODES})
    yield from (_declare_function(name, CUBE) for name in _CUBE_C_FUNCTIONS)
    yield "namespace AscendC {"
    yield from _declare_enums(_CUBE_ENUMS)
    yield from _declare_structs(_CUBE_STRUCTS, "CubeFields")
    for parameters, names in _CUBE_STRUCT_TEMPLATES.items():
        yield from (f"template <{parameters}> {struct}" for struct in _declare_structs(names, "CubeFields"))
    yield "inline constexpr ::ascsim::CubeFields CFG_NZ, CFG_ROW_MAJOR, CFG_COLUMN_MAJOR;"
    yield from _declare_templates(_CUBE_FUNCTIONS, CUBE)
    yield "}"


def _declare_matmul() -> Iterator[str]:
    yield f"namespace ascsim {{ {_declare_fields('MatmulFields', _MATMUL_FIELDS)} struct MatmulMethods {{"
    yield from _declare_templates(_MATMUL_METHODS, CUBE)
    yield "}; }"
    yield from _declare_enums(_MATMUL_ENUMS)
    yield from _declare_structs(_MATMUL_STRUCTS, "MatmulFields")
    yield "using MatmulApiStaticTiling = MatmulConfig;"
    yield "inline constexpr MatmulConfig CFG_NORM, CFG_MDL, CFG_IBSHARE_NORM;"
    yield "namespace AscendC {"
    for name in _MATMUL_CONFIG_FUNCTIONS.split():
        for parameters in _TEMPLATE_PARAMETERS[:2]:
            yield f"template <{parameters}> constexpr MatmulConfig {name}(ASCSIM_ANY_PARAMETERS) {{ return {{}}; }}"
    yield "}"
    yield from (f"using AscendC::{name};" for name in _MATMUL_CONFIG_FUNCTIONS.split())


def _declare_tiling() -> Iterator[str]:
    yield "#ifdef ASCSIM_ANY_PARAMETERS"  # plain C++ has no prelude
    yield "namespace optiling { using ::TCubeTiling; }"
    yield "namespace matmul_tiling {"
    yield from _declare_enums(_TILING_ENUMS)
    yield "struct MatmulApiTiling { MatmulApiTiling(::ascsim::AnyValue = {}) {}"
    yield from (_declare_function(name, CUBE) for name in _TILING_METHODS.split())
    yield "}; using MultiCoreMatmulTiling = MatmulApiTiling; using BatchMatmulTiling = MatmulApiTiling; }"
    yield "#endif"


def _declare_function(name: str, feature: str, template_parameters: str = "class...") -> str:
    head = f"template <{template_parameters}> ASCSIM_INLINE ::ascsim::AnyValue {name}(ASCSIM_ANY_PARAMETERS)"
    return f'{head} {{ ::ascsim::report_unsupported("{feature} ({name})"); }}'


def _declare_templates(names: str, feature: str) -> Iterator[str]:
    return (
        _declare_function(name, feature, parameters) for name in names.split() for parameters in _TEMPLATE_PARAMETERS
    )


def _declare_fields(name: str, fields: str) -> str:
    constructor = f"template <class... A> constexpr {name}(const A&...) {{}}"
    return f"struct {name} {{ AnyValue {', '.join(fields.split())}; {constructor} }};"


def _declare_structs(names: str, base: str) -> Iterator[str]:
    return (f"struct {name} : ::ascsim::{base} {{ using {base}::{base}; }};" for name in names.split())


def _declare_enums(enums: dict[str, str]) -> Iterator[str]:
    return (f"enum {name} {{ {', '.join(members.split())} }};" for name, members in enums.items())

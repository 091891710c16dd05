"""The structs that the host's tiling library fills. Each function's docstring names the fields that it reads.

Operators embed them in their own tiling data, so every field must keep its offset.
"""

from ascsim.isa.spec.declarations import Record, add_using_declaration

_STATISTICS = "meanTmpTensorPos meanTmpTensorSize varianceTmpTensorPos varianceTmpTensorSize"
_BUFFERS = "tmpBufSize oneTmpSize firstTmpStartPos secondTmpStartPos thirdTmpStartPos loopRound"
_LOOPS = "inputRoundSize inputTailSize inputTailPos meanVarRoundSize meanVarTailSize meanVarTailPos"
_BSH = "bLength sLength hLength originalHLength"
_SIZES = "inputXSize meanVarSize numberOfTmpBuf"
_LAYER_NORM = f"{_BSH} {_SIZES} {_STATISTICS} {_BUFFERS} {_LOOPS} bshCurLength bsCurLength float:lastDimValueBack"
_SOFTMAX = """srcM srcK srcSize outMaxM outMaxK outMaxSize splitM splitK splitSize reduceM reduceK reduceSize rangeM
    tailM tailSplitSize tailReduceSize"""
_PAD_BUFFERS = "tmpBuffer1BlockNum tmpBuffer1RowNum tmpBuffer2Offset widthTiling widthFractal widthFractalTail"


def _prefix_type(type: str, names: str) -> str:
    return " ".join(f"{type}:{name}" for name in names.split())


_TOPK_MERGES = """mrgSortRepeat kAlignFourBytes kAlignTwoBytes maskOffset maskVreducev2FourBytes maskVreducev2TwoBytes
    mrgSortSrc1offset mrgSortSrc2offset mrgSortSrc3offset mrgSortTwoQueueSrc1Offset mrgFourQueueTailPara1
    mrgFourQueueTailPara2 srcIndexOffset"""
_GRADIENT_BUFFERS = "tmpTensorBSH pdVarTensor pdMeanTensor x1Tensor x2Tensor x3Tensor tmpTensor tmpTensor1 tmpTensor2"
_CUBE = """usedCoreNum M N Ka Kb singleCoreM singleCoreN singleCoreK baseM baseN baseK depthA1 depthB1 stepM stepN
    isBias transLength iterateOrder shareMode shareL1Size shareL0CSize shareUbSize batchM batchN singleBatchM
    singleBatchN stepKa stepKb depthAL1CacheUB depthBL1CacheUB dbL0A dbL0B dbL0C ALayoutInfoB ALayoutInfoS ALayoutInfoN
    ALayoutInfoG ALayoutInfoD BLayoutInfoB BLayoutInfoS BLayoutInfoN BLayoutInfoG BLayoutInfoD CLayoutInfoB
    CLayoutInfoS1 CLayoutInfoN CLayoutInfoG CLayoutInfoS2 BatchNum mxTypePara"""

# A field is a uint32_t unless it has a `type:` prefix.
TILING_FIELDS = {
    "SoftMax": _SOFTMAX,
    "LogSoftMax": _SOFTMAX,
    "LayerNorm": _LAYER_NORM,
    "DeepNorm": _LAYER_NORM,
    "LayerNormSeparate": f"""aLength rLength halfAddRepeatTimes rHeadLength float:k2Rec float:k2RRec {_SIZES}
        varianceTmpTensorPos varianceTmpTensorSize {_BUFFERS} {_LOOPS} arCurLength aCurLength float:rValueBack""",
    "RmsNorm": f"""{_BSH} float:reciprocalOfHLength mainBshLength mainBsLength mainBsLengthAlign loopRound inputTailPos
        tailBshLength tailBsLength""",
    "GroupNorm": f"""n c hw g d hwAlignSize dhwAlignSize {_SIZES} {_STATISTICS} {_BUFFERS} {_LOOPS} bshCurLength
        bsCurLength float:factor bool:smallShape""",
    "BatchNorm": f"""originalBLength meanVarSize meanTmpTensorPos varianceTmpTensorPos {_BUFFERS} inputTailSize
        inputTailPos meanVarTailSize meanVarTailPos bshCurLength shCurLength float:firstDimValueBack castHalfRepStride
        shCurLengthBlockNum castHalfOutRepStride""",
    "LayerNormGrad": f"""stackBufferSize {_BSH} oneCalSize nohCalSize loopNum tailSize nohTailSize
        {" ".join(f"{field}Pos {field}Size" for field in _GRADIENT_BUFFERS.split())}
        lastDimValueBack lastDimValueBackMulTwo""",
    "LayerNormGradBeta": f"""stackBufferSize {_BSH} bshLength bsLength oneCalSize numberOfTmpBuf loopRound inputTailSize
        inputTailPos bsTailSize bshCurLength bsCurLength gammaTempTensorPos betaTempTensorPos inputDyTmpTensorPos
        resForGammaTmpTensorPos reserved""",
    "Pad": f"""srcHeight srcWidth srcOriWidth widthWithoutLastBlock blocksPerRow heightTiling heightFractal
        heightFractalTail mainLoopOffset tailBlockOffset {_PAD_BUFFERS} widthFractalTailAlingned brcbTiling brcbFractal
        brcbFractalTail maxRepeatTimes brcbTilingRepeatTimes brcbTilingRepeatTimesTail brcbFractalTailRepeatTimes
        brcbFractalTailRepeatTimesTail reserved""",
    "UnPad": f"srcHeight srcWidth {_PAD_BUFFERS}",
    "Topk": f"""{_prefix_type("int32_t", "tmpLocalSize allDataSize innerDataSize")} sortRepeat
        {_prefix_type("int32_t", _TOPK_MERGES)} copyUbToUbBlockCount
        {_prefix_type("int32_t", "topkMrgSrc1MaskSizeOffset topkNSmallSrcIndexOffset")}
        vreduceValMask0 vreduceValMask1 vreduceIdxMask0 vreduceIdxMask1
        {" ".join(f"uint16_t:vreducehalfValMask{n}" for n in range(8))}""",
    "ConfusionTranspose": " ".join(f"param{n}" for n in range(18)),
    "TCube": _prefix_type("int32_t", _CUBE),
}

for _name, _fields in TILING_FIELDS.items():
    _declarations = (field.replace(":", " ") if ":" in field else f"uint32_t {field}" for field in _fields.split())
    Record(f"AscendC::tiling::{_name}Tiling", ", ".join(_declarations), has_accessors=True)
    add_using_declaration(f"{_name}Tiling", f"{_name}Tiling")

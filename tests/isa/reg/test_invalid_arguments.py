import numpy as np
import pytest
from support.register_fixtures import get_instruction, make_undefined_register, open_core

import ascsim
from ascsim import capi, reg

NO_FLUSH_DIVISION = reg.DivSpecificMode(algo=reg.DivAlgo.PRECISION_0ULP_FTZ_FALSE)
MERGING_INTO_ODD_LANES = reg.CastTrait(reg.RegLayout.ONE, mrgMode=reg.MaskMergeMode.MERGING)
WITHOUT_ROUNDING = reg.CastTrait(reg.RegLayout.ZERO, roundMode=reg.RoundMode.CAST_NONE)


@pytest.mark.parametrize(
    ("name", "operands", "keywords", "reason"),
    [
        ("Exp", "int32_t int32_t mask", {}, "element type int32_t"),
        ("Mul", "int8_t int8_t int8_t mask", {}, "element type int8_t"),
        ("asc_add", "int64_t int64_t int64_t mask", {}, "element type int64_t"),
        ("Sub", "half half half mask", {"mode": reg.MaskMergeMode.MERGING}, "MERGING"),
        ("Move", "half half mask", {"mode": reg.MaskMergeMode.ZEROING}, "only MaskMergeMode::MERGING"),
        ("Div", "half half half mask", {"mode": NO_FLUSH_DIVISION}, "PRECISION_0ULP_FTZ_FALSE for half"),
        ("Reduce", "int16_t int16_t mask", {"type": reg.ReduceType.SUM}, "SUM of int16_t into int16_t"),
        ("Reduce", "int32_t int16_t mask", {"type": reg.ReduceType.MAX}, "MAX of int16_t into int32_t"),
        ("And", "float float float mask", {}, "element type float"),
        ("Interleave", "int64_t int64_t int64_t int64_t", {}, "needs RegTraitNumTwo"),
        ("Cast", "half float mask", {"trait": MERGING_INTO_ODD_LANES}, "layoutMode must be ZERO"),
        ("Cast", "bfloat16_t float mask", {"trait": WITHOUT_ROUNDING}, "must not be CAST_NONE"),
        ("MaskGenWithRegTensor", "mask half", {"offset": 16}, r"not in \[0, 15\]"),
        ("ExpSub", "float half half mask", {"layout": reg.RegLayout.TWO}, "ZERO or RegLayout::ONE"),
    ],
)
def test_invalid_specialization_is_rejected(name, operands, keywords, reason):
    with open_core(), pytest.raises(TypeError, match=reason):
        get_instruction(name)(
            *(reg.MaskReg() if operand == "mask" else make_undefined_register(operand) for operand in operands.split()),
            **keywords,
        )


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda single: reg.Interleave(single, single, single, single), "must be different"),
        (lambda single: capi.asc_copy(reg.MaskReg(), single, 32), "offset 32"),
        (lambda single: capi.asc_create_mask_b8(14), "14 is not a mask pattern"),
    ],
)
def test_violated_constraint_reports_bad_argument(call, reason):
    with pytest.raises(ascsim.KernelError, match=reason) as error, open_core():
        call(reg.RegTensor(np.uint32))
    assert [finding.code for finding in error.value.findings] == ["bad-argument"]


def test_operands_must_have_same_reg_trait():
    single, pair = make_undefined_register("int64_t"), make_undefined_register("int64_t", 2)
    for name, operands in (("Add", (pair, single, pair)), ("ShiftLeft", (pair, pair, single))):
        with open_core(), pytest.raises(TypeError, match="the same RegTrait"):
            get_instruction(name)(*operands, reg.MaskReg())

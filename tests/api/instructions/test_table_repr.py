"""How registers, masks and UB print."""

from xml.etree import ElementTree

import numpy as np

import ascsim
from ascsim import Core, reg


def get_repr_lines(value):
    return [" ".join(line.split()) for line in repr(value).splitlines()]


def test_a_register_has_a_row_for_each_block():
    rows = get_repr_lines(reg.RegTensor.of(np.arange(64) / 2, np.float32))
    assert (len(rows), rows[0], rows[2]) == (9, "RegTensor<float>: 64 lanes", "8 | 4 4.5 5 5.5 6 6.5 7 7.5")


def test_types_that_numpy_lacks_print_as_bits():
    assert get_repr_lines(reg.RegTensor.of(0xA1, ascsim.hifloat8_t))[1].startswith("0 | 0xa1 0xa1")


def test_undefined_lanes_are_marked():
    register = reg.RegTensor(np.int32)
    assert get_repr_lines(register) == ["RegTensor<int32_t>: 64 lanes, 64 undefined (?)"]
    with Core():
        reg.Move(register, reg.RegTensor.of(7, np.int32), reg.UpdateMask(np.int32, 3))
    assert get_repr_lines(register)[1] == "0 | 7 7 7 ? ? ? ? ?"
    table = ElementTree.fromstring(f"<p>{register._repr_html_()}</p>")
    assert table.find("code").text == "RegTensor<int32_t>: 64 lanes, 61 undefined (?)"
    assert [cell.text for cell in table.iter("td")] == ["7"] * 3 + ["?"] * 61


def test_mask_repr_uses_widest_matching_lanes():
    assert get_repr_lines(reg.MaskReg.of(np.arange(64) < 2))[0] == "MaskReg: 2 of 64 32-bit lanes active"
    title, row, *_ = get_repr_lines(reg.MaskReg.of(np.arange(128) == 1))
    assert (title, row[:9]) == ("MaskReg: 1 of 128 16-bit lanes active", "0 | . 1 .")


def test_ub_lists_its_buffers_and_shows_their_contents():
    with Core() as core:
        buffer = core.ub.allocate(np.int32, 4096)
        core.ub.write(buffer, [5, 6])
        core.ub.write(20000, np.zeros(3, np.uint8))
    assert get_repr_lines(core.ub)[1:] == [
        "0 | a buffer of 16384 bytes, 8 of them defined",
        "20000 | 3 defined bytes outside any buffer",
    ]
    rows = get_repr_lines(core.ub.show(buffer))
    assert (rows[1], rows[-1][:7], len(rows)) == ("0 | 5 6 ? ? ? ? ? ?", "16352 |", 42)

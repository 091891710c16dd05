"""The trace page, in Chromium."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.cli_runner import ASCSIM
from support.cli_runner import ascsim as command
from support.line_markers import find_marked_line

import ascsim
from ascsim import Core, Trace, reg

KERNELS = Path(__file__).with_name("kernels.asc")
STEPS_PER_CORE = 18  # steps per core of `doubled` for one round
RACE, MISALIGNED, CRASH, DEADLOCK = 1, 2, 3, 4


def run_doubled(trace, rounds=1, fault_kind=0, source=KERNELS, **options):
    x, y = np.arange(3 * 104, dtype=np.float32), np.zeros(3 * 104, np.float32)
    ascsim.load(source, trace=trace, **options).doubled[3](x, y, rounds, fault_kind)
    assert (y == np.where(x % 104 == 1, -5, 2 * x)).all()


def get_lanes(page, name, expression="each.textContent"):
    return page.evaluate_all(f'.panel[data-name="{name}"] .lane', expression)


def has_class(page, name, state):
    return get_lanes(page, name, f"each.classList.contains('{state}')")


def get_current_line(page):
    return int(page.text(".line.current .number-in-file"))


def go_to_marker(page, mark):
    page.click(f".line:nth-child({find_marked_line(KERNELS, mark)}) .number-in-file")
    assert get_current_line(page) == find_marked_line(KERNELS, mark)


def test_stepping_shows_lanes_memory_and_pipes(page_file, open_page):
    run_doubled(page_file)
    page = open_page()
    assert page.get_texts("#track option") == ["core 0", "core 1", "core 2"]
    assert page.text("#position") == f"step 1 of {STEPS_PER_CORE}"
    page.press("]")
    go_to_marker(page, "set")
    assert page.get_texts("#pipes .flag") == ["MTE2→V 3 set"]
    page.press("RIGHT")
    assert page.get_texts("#pipes .flag") == []
    assert len(page.get_texts("#pipes .arrow")) == 1
    assert page.get_texts("#memory .label") == ["in 512 B at 0", "out 416 B at 512"]

    go_to_marker(page, "add")
    page.press("DOWN")  # the tail
    assert get_lanes(page, "sum") == [str(2 * n) for n in range(168, 208)] + ["0"] * 24
    assert has_class(page, "sum", "masked") == [False] * 40 + [True] * 24
    page.press("UP", "RIGHT")
    assert page.get_texts(".fact.conflict") == ["1 read/write bank conflict"]
    page.press("DOWN", "LEFT", "LEFT")
    assert page.text("h2") == "LoadAlign"
    assert get_lanes(page, "value") == [str(n) for n in range(168, 208)] + ["?"] * 24
    assert "src" + "in + 256" in page.get_texts(".chip")
    page.press("x")
    assert get_lanes(page, "value")[0] == np.array(168, ">f4").tobytes().hex()
    page.press("x", "SHIFT", "RIGHT")
    assert get_current_line(page) == find_marked_line(KERNELS, "drain")

    page.click("#memory .buffer:last-child")
    assert get_lanes(page, "out")[:3] == ["208", "210", "212"]
    page.click("#forward")
    assert page.text("h2") == "scalar store"
    assert page.get_texts(".inspector .lane.changed") == ["-5"]
    page.click("#back")
    assert get_lanes(page, "out")[:3] == ["208", "210", "212"]


def test_queues_strided_copies_and_tensors(page_file, open_page):
    ascsim.load(KERNELS, trace=page_file).queued[1](np.arange(256, dtype=np.float32))
    page = open_page()
    go_to_marker(page, "rows")
    assert "MTE2 reads 512 bytes at x (16 rows of 32, 64 apart)" in page.get_texts(".fact")
    assert "blockCount 16" in "".join(page.get_texts(".chip"))
    go_to_marker(page, "tensor add")
    assert "96 of 128 lanes active" in page.get_texts(".fact")
    rows = np.arange(256).reshape(16, 16)[:12, :8].ravel()
    assert get_lanes(page, "inbox#0") == [str(n) for n in (*2 * rows, *rows)]
    assert page.get_texts("#pipes .arrow.implied")


def test_lanes_are_routed_to_the_bytes_that_they_match(page_file, open_page):
    """Each UB element holds its index, so a lane's value must equal the element at its displayed address."""
    order, dist = np.random.default_rng(0).permutation(128).astype(np.uint16), reg.LoadDist
    with Core(trace=page_file) as core:
        core.ub.write(0, np.arange(4096, dtype=np.uint16))
        core.ub.write(8192, order * 3)
        source, destination = core.ub.pointer(512, np.uint16), core.ub.pointer(16384, np.uint16)
        even, odd, index = (reg.RegTensor(np.uint16) for _ in range(3))
        reg.LoadAlign(index, core.ub.pointer(8192, np.uint16))
        mask = reg.UpdateMask(np.uint16, 100)
        reg.LoadAlign(even, source, dist=dist.DIST_US_B16)
        reg.Gather(even, source, index, mask)
        reg.LoadAlign(even, odd, source, dist=dist.DIST_DINTLV_B16)
        reg.StoreAlign(destination, odd, 3, mask, data_mode=reg.DataCopyMode.DATA_BLOCK_COPY)
        reg.StoreAlign(destination + 1024, even, odd, mask, dist=reg.StoreDist.DIST_INTLV_B16)
    page, memory = open_page("#3"), core.ub.read(0, np.uint16, 16384)
    for routed in (128, 100, 256, 100, 256):
        pairs = page.evaluate_all(
            '.panel:not([data-name="UB"]) .lane[data-ub]', "[+each.dataset.ub, +each.textContent]"
        )
        addresses, values = np.array(pairs).T
        assert len(values) == routed
        assert (memory[addresses // 2] == values).all()
        assert page.get_texts(".ribbon")
        page.press("RIGHT")


@pytest.mark.parametrize("dtype", [np.float16, "bfloat16_t", "fp8_e4m3fn_t", np.int8, np.int64])
def test_lanes_have_their_type(page_file, open_page, dtype):
    dtype = getattr(ascsim, dtype).dtype if isinstance(dtype, str) else np.dtype(dtype)
    raw = np.random.default_rng(1).integers(0, 256, 256, np.uint8)
    with Core(trace=page_file) as core:
        core.ub.write(0, raw)
        value = reg.RegTensor(dtype)
        reg.LoadAlign(value, core.ub.pointer(0, dtype))
    displayed = [title.split("\n")[1].split()[0] for title in get_lanes(open_page(), "value", "each.title")]
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(np.array(displayed, float), raw.view(dtype).astype(float), rtol=1e-6)


def test_a_race_is_linked_to_both_its_steps(page_file, open_page):
    with pytest.raises(ascsim.KernelError):
        run_doubled(page_file, fault_kind=RACE)
    page = open_page()
    assert page.text("#track option:checked") == "core 2"
    assert get_current_line(page) == find_marked_line(KERNELS, "load")
    assert page.get_texts("#pipes .arrow.race")
    page.click("#step .finding .link")
    assert page.text("h2") == "asc_copy_gm2ub"
    page.press("[", "f")
    assert page.text("#step .finding b") == "pipe-race"


@pytest.mark.parametrize(
    ("fault_kind", "code", "mark"),
    [(MISALIGNED, "misaligned", "load"), (DEADLOCK, "deadlock", "endless wait")],
)
def test_a_kernel_that_is_stopped_leaves_its_page(page_file, open_page, fault_kind, code, mark):
    with pytest.raises(ascsim.KernelError):
        run_doubled(page_file, fault_kind=fault_kind)
    page = open_page()
    assert page.text("#step .finding b") == code
    assert get_current_line(page) == find_marked_line(KERNELS, mark)
    assert re.fullmatch(r"step (\d+) of \1", page.text("#position"))
    assert page.get_texts(".blocked" if fault_kind == DEADLOCK else ".stopped")


def test_a_crash_in_scalar_code_has_no_step(page_file, open_page):
    with pytest.raises(ascsim.KernelError):
        run_doubled(page_file, fault_kind=CRASH)
    page = open_page()
    assert (page.text("h2"), page.text("#step .finding b")) == ("No step", "crash")
    assert get_current_line(page) == find_marked_line(KERNELS, "crash")
    page.click(".last-step .link")
    assert (get_current_line(page), page.text("#track option:checked")) == (
        find_marked_line(KERNELS, "drain"),
        "core 2",
    )
    assert page.get_texts("#step .finding") == []


def test_a_key_goes_to_the_next_partial_mask(page_file, open_page):
    run_doubled(page_file)
    page = open_page()
    page.press("m")
    assert (page.text("h2"), page.text(".fact.partial")) == ("Add", "40 of 64 lanes active")


def test_panes_can_be_resized_and_collapsed(page_file, open_page):
    run_doubled(page_file)
    page = open_page()
    ((width, height),) = page.evaluate_all("#step", "[each.clientWidth, each.clientHeight]")
    page.type_into("#divider", "RIGHT")
    page.click("#pipes summary")
    assert page.evaluate_all("#step", f"[each.clientWidth < {width}, each.clientHeight > {height}]") == [[True, True]]
    assert page.text("#position") == f"step 1 of {STEPS_PER_CORE}"


def test_command_line_writes_page_and_suggests_filter(page_file, open_page):
    result = command("run", KERNELS, "--trace", page_file, "--trace-core", "0", "--profile", "--", str(DEADLOCK))
    assert result.returncode == 66
    assert "Peak UB use, of 253,952 bytes: 928 bytes on cores 0-2." in result.stderr
    page = open_page()
    assert page.get_texts("#track option") == ["core 0"]
    page.press("HOME")
    assert "use --trace-core 2" in page.text("#findings .help")
    go_to_marker(page, "copy out")
    assert "MTE3 writes 416 bytes at y" in page.get_texts(".fact")


@pytest.mark.exhaustive
def test_a_long_launch_shows_progress_and_leaves_its_page_after_ctrl_c(page_file, open_page):
    terminal, stderr = pty.openpty()
    arguments = "run", KERNELS, "--trace", page_file, "--trace-steps", "50", "--", "0", "for ever"
    displayed = b""
    with subprocess.Popen([*ASCSIM, *arguments], stderr=stderr) as process:
        os.close(stderr)
        while b"1 of 3 blocks started" not in displayed:
            displayed += os.read(terminal, 1000)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert (displayed + os.read(terminal, 100_000)).endswith(b"\r\x1b[K")
    os.close(terminal)
    assert open_page().text("#position") == "step 1 of 50"


@pytest.mark.parametrize(
    ("filters", "cores", "steps", "first"),
    [
        ({"vf": "twice"}, 3, 8, "UpdateMask"),
        (
            {"line": f"kernels.asc:{find_marked_line(KERNELS, 'add')}-{find_marked_line(KERNELS, 'store')}", "core": 1},
            1,
            4,
            "Add",
        ),
        ({"skip": STEPS_PER_CORE - 1}, 3, 1, "asc_copy_ub2gm"),
    ],
)
def test_trace_filters(page_file, open_page, filters, cores, steps, first):
    run_doubled(Trace(page_file, **filters))
    page = open_page()
    assert (len(page.get_texts("#track option")), page.text("#position")) == (cores, f"step 1 of {steps}")
    assert page.text("h2") == first
    assert page.text("#notice").startswith(f"Recorded: the {cores * steps} instructions")
    page.press("END")
    assert "?" not in get_lanes(page, "out")[:40]  # includes the writes of unrecorded steps


def test_filter_that_matches_nothing_is_reported(page_file, open_page, capsys):
    run_doubled(Trace(page_file, vf="thrice"))
    assert "no instruction ran in the VF thrice" in capsys.readouterr().err
    assert "no instruction ran in the VF thrice" in open_page().text("#notice")


def test_a_long_run_is_capped(page_file, open_page):
    run_doubled(page_file, rounds=20_000)
    page = open_page()
    assert "capped: it has the first 100,000 steps, of 480,030 instructions" in page.text("#notice")
    page.press("END")
    assert page.text("#position") == "step 100,000 of 100,000"


def test_source_and_names_stay_text(tmp_path, page_file, open_page):
    markup = "</script><img src=x onerror=alert(1)><!-- {{ 1 + 1 }} &amp;"
    source = tmp_path / "<b>核 '&.asc"
    first = b"\xef\xbb\xbf// " + markup.encode() + " 实部\r\n".encode() + "// 虚部 \f tail\r\n".encode("gbk")
    source.write_bytes(first + KERNELS.read_bytes().replace(b"\n", b"\r\n"))
    run_doubled(Trace(page_file, line=find_marked_line(KERNELS, "add") + 2), source=source)
    page = open_page()
    assert page.get_texts(".line code")[0] == f"// {markup} 实部"
    assert page.get_texts(".line code")[1].endswith(" tail")
    assert page.text(".line.current code").endswith("// add")
    assert page.get_texts("#files button") == [source.name]
    assert page.get_texts("img, main b") == []


def test_theme_toggle(page_file, open_page):
    run_doubled(page_file)
    page, background = open_page(), "getComputedStyle(each).backgroundColor"
    (before,) = page.evaluate_all("body", background)
    page.click("#theme")
    assert {before, *page.evaluate_all("body", background)} == {"rgb(255, 255, 255)", "rgb(18, 21, 27)"}

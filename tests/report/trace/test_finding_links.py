"""A finding and its links open the step that waits, or that accessed the reported bytes."""

from pathlib import Path

import numpy as np
import pytest
from support.line_markers import find_marked_line

import ascsim

SOURCE = Path(__file__).with_name("findings.asc")
RELATED_LINK = "#step .related .link"


def run_faulty(kernel, trace, block_count=1):
    x, y = np.arange(4096, dtype=np.float32), np.zeros(4096, np.float32)
    with pytest.raises(ascsim.KernelError) as raised:
        getattr(ascsim.load(SOURCE, trace=trace), kernel)[block_count](x, y)
    return raised.value.findings


@pytest.fixture
def open_faulty(page_file, open_page):
    def open_page_of(kernel, block_count=1, **trace_options):
        run_faulty(kernel, ascsim.Trace(page_file, **trace_options), block_count)
        return open_page()

    return open_page_of


def assert_step(page, mark, detail=None, core=0):
    """`detail` is the text of one of the step's operands or facts, which identifies the iteration."""
    assert int(page.text(".line.current .number-in-file")) == find_marked_line(SOURCE, mark)
    assert page.text("#track option:checked") == f"core {core}"
    assert page.text("#position").startswith("step ")
    assert detail is None or detail in page.get_texts(".chip, .fact")


def get_buffer_names(page):
    return page.get_texts("#memory .label code")


def test_a_deadlock_opens_the_wait_and_marks_the_work_behind_it(open_faulty):
    page = open_faulty("circular_wait")
    assert_step(page, "circular wait")
    assert page.text(".blocked").startswith("Blocked")
    assert page.evaluate_all("#pipes .column", "each.classList.contains('unreachable')") == [False] * 2 + [True] * 5
    page.click(RELATED_LINK)
    assert_step(page, "circular set")
    assert page.text(".blocked").startswith("Never runs")
    assert page.get_texts(".stopped") == []
    assert page.get_texts("#pipes .flag") == ["MTE3→MTE2 0 awaited"]


@pytest.mark.parametrize(
    ("kernel", "mark", "detail"),
    [
        ("missing_set", "wait without set", "MTE2 waits for flag V→MTE2 1"),
        ("missing_wait", "set without wait", "V sets flag V→MTE2 1"),
        ("leaked_mode", "leaked mode", None),
    ],
)
def test_a_finding_at_the_end_of_the_kernel_opens_its_cause(open_faulty, kernel, mark, detail):
    page = open_faulty(kernel)
    assert_step(page, mark, detail)
    assert page.text(".remark, .blocked").startswith(("Detected later", "Blocked"))


def test_a_mutex_deadlock_opens_the_first_waiting_lock(open_faulty):
    page = open_faulty("missing_unlock")
    page.click("#findings .finding:last-child")
    assert page.text("#position") == "step 4 of 5"
    assert page.text(".blocked").startswith("Blocked")
    page.click(RELATED_LINK)
    assert page.text("#position") == "step 3 of 5"


def test_a_race_links_to_the_access_of_the_same_bytes(open_faulty):
    page = open_faulty("ping_pong")
    assert get_buffer_names(page) == ["ping", "pong"]
    assert_step(page, "racing copy in", "MTE2 reads 256 bytes at x + 512")
    page.click(RELATED_LINK)
    assert_step(page, "racing copy out", "MTE3 writes 256 bytes at y")
    page.click("#step .primary .link")
    assert_step(page, "racing copy in", "MTE2 reads 256 bytes at x + 512")


def test_a_missing_barrier_links_to_the_store_of_the_same_bytes(open_faulty):
    page = open_faulty("missing_barrier")
    assert get_buffer_names(page) == ["unused", "scratch"]
    assert_step(page, "overtaking load")
    assert page.get_texts(".lane.reported") == ["3584.25"] * 64
    page.click(RELATED_LINK)
    assert_step(page, "earlier store", "dst" + "scratch + 256")


def test_undefined_data_links_to_the_read_of_the_unwritten_bytes(open_faulty):
    page = open_faulty("undefined_sum")
    assert get_buffer_names(page) == ["rows", "sum"]
    assert_step(page, "undefined sum")
    page.click(RELATED_LINK)
    assert_step(page, "undefined read", "src1" + "rows + 256")


def test_undefined_data_is_followed_through_other_buffers(open_faulty):
    page = open_faulty("undefined_chain")
    page.click(RELATED_LINK)
    assert_step(page, "unwritten load", "src" + "unwritten + 512")


def test_a_second_free_links_to_the_free_of_the_same_tensor(open_faulty):
    page = open_faulty("freed_twice")
    assert_step(page, "second free")
    page.click(RELATED_LINK)
    assert_step(page, "first free")
    assert page.evaluate_all("#memory .buffer", "each.classList.contains('free')") == [True, False]


def test_the_reported_bytes_are_shown_and_any_offset_can_be_opened(open_faulty):
    page = open_faulty("undefined_tail")
    assert get_buffer_names(page) == ["first", "second"]
    assert page.text(".reported-bytes small").startswith("bytes 16,000 to 16,383")
    assert page.get_texts(".reported-bytes .index")[0] == "16,000"
    assert page.get_texts(".reported-bytes .lane.reported") == ["?"] * 96
    assert len(page.get_texts("#memory .bar .reported")) == 1
    page.click("#memory .buffer:last-child")
    page.type_into(".inspector input", "8,000", "ENTER")
    assert page.get_texts(".inspector .lane")[0] == "2000"
    assert page.evaluate_all(":focus", "each.ariaLabel") == ["Go to byte offset"]


def test_a_race_between_cores_links_to_the_other_core(open_faulty):
    page = open_faulty("overlapping_cores", 4)
    assert_step(page, "shared write", "MTE3 writes 256 bytes at y + 768", core=0)
    page.click(RELATED_LINK)
    assert_step(page, "shared write", "MTE3 writes 256 bytes at y + 768", core=1)


def test_a_deadlock_links_to_each_waiting_core(open_faulty):
    page = open_faulty("different_waits", 3)
    assert_step(page, "wait for flag")
    for core in (1, 2):
        page.click(f"{RELATED_LINK}:nth-of-type({core})")
        assert_step(page, "wait at barrier", core=core)
        assert page.text(".blocked").startswith("Blocked")


@pytest.mark.parametrize(
    ("kernel", "options", "mark", "detail"),
    [
        ("ping_pong", {"core": 2}, "racing copy in", f"MTE2 reads 256 bytes at x + {(12 + 2) * 256:,}"),
        ("ping_pong", {"core": 2, "skip": 12}, "racing copy in", f"MTE2 reads 256 bytes at x + {(12 + 4) * 256:,}"),
        ("overlapping_cores", {"core": 2}, "shared write", f"MTE3 writes 256 bytes at y + {9 * 256:,}"),
    ],
)
def test_a_narrowed_recording_shows_its_own_occurrence(open_faulty, kernel, options, mark, detail):
    assert_step(open_faulty(kernel, 4, **options), mark, detail, core=2)


def test_narrowing_does_not_change_the_findings(page_file):
    expected = run_faulty("ping_pong", page_file, 4)
    assert run_faulty("ping_pong", ascsim.Trace(page_file, core=2), 4) == expected


@pytest.mark.parametrize(
    ("options", "suggestion"),
    [
        ({"line": find_marked_line(SOURCE, "racing copy out")}, "omit --trace-line."),
        ({"vf": "store_then_load"}, "omit --trace-vf."),
        ({"skip": 22}, "omit --trace-skip."),
        ({"steps": 2}, "a limit was reached first, so use --trace-core 0 --trace-skip 10."),
    ],
)
def test_suggestion_names_option_that_excludes_step(open_faulty, options, suggestion):
    page = open_faulty("ping_pong", **options)
    assert page.text("#position") == "no step"
    assert page.text("#step .remark") == f"Its step is not in this recording; {suggestion}"


def test_back_and_reload_restore_the_view(open_faulty, chromium):
    page = open_faulty("ping_pong")
    page.click(RELATED_LINK)
    chromium.back()
    page.wait_until(lambda: page.text("#position") == "step 12 of 30")
    page.press("x")
    page.click("#theme")
    page.click("#memory .buffer:last-child")
    expected = page.get_texts(".inspector .lane"), page.evaluate_all("html", "each.style.colorScheme")
    assert chromium.current_url.endswith("core=0&step=12")
    page.reload()
    assert (page.get_texts(".inspector .lane"), page.evaluate_all("html", "each.style.colorScheme")) == expected


def test_opening_a_finding_scrolls_to_its_banner(open_faulty):
    page = open_faulty("undefined_tail")
    assert page.evaluate_all("#step", "(each.scrollTop = 200, each.scrollTop)") != [0]
    page.click("#findings .finding")
    assert page.evaluate_all("#step", "each.scrollTop") == [0]

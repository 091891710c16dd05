"""A read orders cores only if the exit of its loop waits for it."""

import numpy as np
import pytest
from support.finding_capture import capture_findings

import ascsim

POLLING = {
    "condition": "while (flag.GetValue(0) == 0) {}",
    "raw_pointer": "while (*shared == 0) {}",
    "variable": "int seen = 0; while (!seen) seen = flag.GetValue(0);",
    "exit_in_body": "for (;;) { int value = flag.GetValue(0); if (value) break; }",
    "exit_flag": "bool done = false; while (!done) { if (flag.GetValue(0)) done = true; }",
    "bounded": "int tries = 0; while (!flag.GetValue(0) && ++tries < 1000) {}",
    "called_function": "auto is_set = [&] { return flag.GetValue(0) != 0; }; while (!is_set()) {}",
    "with_destructor": "TPipe pipe; struct Guard { ~Guard() {} } guard; while (!flag.GetValue(0)) { Guard inner; }",
    "copy": "do { asc_sync(); COPY } while (tile[0] == 0);",
    "sum": "int sum; do { asc_sync(); COPY sum = 0; for (int i = 0; i < 8; ++i) sum += tile[i]; } while (sum < 8);",
    "local_tensor": "for (;;) { auto row = flag[1]; if (row.GetValue(0)) break; }",
    "each_word": "for (int i = 0; i < 8; ++i) while (!flag.GetValue(i)) {}",
}
COUNTING = {
    "cursor": "int begin = 0; while (begin < 16) { int end = begin + 8; COPY begin = end; }",
    "break_on_count": "int count = 0; while (true) { COPY if (++count == 2) break; }",
    "iterator": "struct { int count = 0; bool Next() { return count++ < 2; } } tiles; while (tiles.Next()) { COPY }",
    "once": "do { COPY } while (0);",
    "bound_in_memory": "for (int i = 0; i < *shared; ++i) {}",
    "search": "int i = 0; while (i < 7 && flag.GetValue(i) != 5) ++i;",
    "rebound_tensor": "for (int i = 0; i < 8; ++i) { flag.SetGlobalBuffer(shared + i); if (flag(0) < 0) break; }",
    "sliced_tensor": "for (int i = 0; i < 8; ++i) { auto row = flag[i]; if (row.GetValue(0) < 0) break; }",
    "linked_list": "int i = 0; while (i == 0) i = shared[i];",
    "unused_value": "(void)(*shared + 1);",
}
KERNEL = """__global__ __vector__ void {name}(__gm__ int* shared) {{
    __ubuf__ int tile[8];
    GlobalTensor<int> flag; flag.SetGlobalBuffer(shared);
    if (GetBlockIdx() == 0) {{
        for (int i = 0; i < 8; ++i) tile[i] = 1;
        asc_sync(); asc_copy_ub2gm(shared, tile, 32);
        return;
    }}
    {loop}
}}
"""


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    """Return the kernels for one thread and for two. The source file is deleted before they run."""
    loops = POLLING | COUNTING | {"racy_poll": "do { COPY } while (tile[0] == 0);"}
    text = "".join(KERNEL.format(name=name, loop=loop) for name, loop in loops.items())
    path = tmp_path_factory.mktemp("polling") / "loops.asc"
    path.write_text(
        "using namespace AscendC;\n" + text.replace("COPY", "asc_copy_gm2ub(tile, shared, 32); asc_sync();")
    )
    loaded = [ascsim.load(path, threads=thread_count) for thread_count in (1, 2)]
    path.unlink()
    return loaded


def collect_codes(module, name):
    return [finding.code for finding in capture_findings(getattr(module, name)[2], np.zeros(8, np.int32))]


@pytest.mark.parametrize("name", POLLING)
def test_polling_loop_orders_cores(modules, name):
    assert [collect_codes(module, name) for module in modules] == [[], []]


@pytest.mark.parametrize("name", COUNTING)
def test_other_read_races(modules, name):
    assert "core-race" in collect_codes(modules[0], name)


def test_findings_do_not_depend_on_thread_count(modules):
    assert len({tuple(collect_codes(module, "racy_poll")) for module in modules * 20}) == 1

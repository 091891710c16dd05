"""`ascsim cc`: the vendor compiler's options that change what a program does."""

import pytest
from support.cli_runner import ascsim, assert_success, read_findings, run_command

PROGRAM = """#include "acl/acl.h"
using namespace AscendC;
__global__ __vector__ void kernel(__gm__ int* data)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, KIB * 1024);
    LocalTensor<int> local = buffer.Get<int>();
    GlobalTensor<int> global;
    global.SetGlobalBuffer(data);
    DataCopy(local, global, 8);
    global.SetValue(16, local.GetValue(0));
}
int main()
{
    int* data;
    aclrtMalloc((void**)&data, 128, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(data, 128, 0, 128);
    kernel<<<1>>>(data);
}
"""
STACK, API = "--cce-disable-vf-stack-reserved-ubuf", "--cce-disable-asc-reserved-ubuf"


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        (["-DKIB=248"], []),
        (["-DKIB=248", "--cce-auto-sync=off"], ["pipe-race"]),
        (["-DKIB=255", STACK], ["ub-exhausted"]),
        (["-DKIB=256", STACK, API], []),
    ],
)
def test_compile_options_reach_the_run(tmp_path, options, codes):
    (tmp_path / "k.asc").write_text(PROGRAM)
    assert_success(ascsim("cc", "-c", "-x", "asc", "k.asc", "--npu-arch", "dav-3510", "-O3", *options, cwd=tmp_path))
    assert_success(ascsim("cc", "k.o", "-lascendcl", "-lm", "-odemo", cwd=tmp_path))
    result = run_command(tmp_path / "demo", ASCSIM_OPTIONS="--report=report.json", cwd=tmp_path)
    assert [finding["code"] for finding in read_findings(tmp_path / "report.json")] == codes
    assert result.returncode == (66 if codes else 0)

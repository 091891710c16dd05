"""`ascsim run` and `ascsim build`."""

import codecs
import shutil
import sys
from pathlib import Path

import pytest
from support.cli_runner import ASCSIM, ascsim, assert_success, read_findings, run_command

MAIN = """#include <cstdio>
#include "scale.h"
int twice(int);
int main(int argc, char** argv)
{
    for (int i = 1; i < argc; ++i) std::printf("[%s]", argv[i]);
    std::printf("%d %s\\n", twice(SCALE * FLAG), TEXT);
    return argc > 2 ? 7 : 0;
}
"""
KERNEL = """static int result;
__global__ __vector__ void kernel(int value) { result = 2 * value; }
int twice(int value) { kernel<<<1>>>(value); return result; }
"""
OPTIONS = ("main.cpp", "kernel.asc", "-Iheaders", "-D", "FLAG", '-DTEXT="a=b $c"')


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Create sources with a BOM, GBK and CRLF, in a directory whose name has shell metacharacters."""
    directory = tmp_path_factory.mktemp("cli") / "我的 算子's $HOME;#1"
    (directory / "headers").mkdir(parents=True)
    for name, text in {"main.cpp": MAIN, "kernel.asc": KERNEL, "headers/scale.h": "#define SCALE 21"}.items():
        (directory / name).write_bytes(codecs.BOM_UTF8 + f"// 注释\n{text}".replace("\n", "\r\n").encode("gbk"))
    return directory


def test_run_passes_arguments_output_and_status(project):
    result = ascsim("run", *OPTIONS, "--report", "report.json", "--", "--help", "a b", "--", cwd=project)
    assert (result.returncode, result.stdout, result.stderr) == (7, "[--help][a b][--]42 a=b $c\n", "")
    assert read_findings(project / "report.json") == []


def test_unchanged_source_needs_no_code_generator(project):
    assert_success(ascsim("run", *OPTIONS, cwd=project))
    imported = run_command(sys.executable, "-X", "importtime", *ASCSIM[1:], "run", *OPTIONS, cwd=project).stderr
    assert "ascsim.toolchain.build" in imported
    assert not [
        name for name in ("llvmlite", "ml_dtypes", "isa.spec.registry", "frontend.pipeline") if name in imported
    ]


@pytest.mark.parametrize(("options", "status", "message"), [([], 2, "--traceable"), (["--traceable"], 0, "executed")])
def test_a_built_program_is_profiled_if_it_is_traceable(options, status, message, tmp_path):
    assert_success(
        ascsim("build", Path(__file__).parents[2] / "examples/split_complex.asc", "-o", tmp_path / "demo", *options)
    )
    result = run_command(tmp_path / "demo", ASCSIM_OPTIONS="--profile")
    assert result.returncode == status and message in result.stderr


def test_a_built_program_can_be_moved(project, tmp_path):
    assert_success(ascsim("build", *OPTIONS, "-o", "demo", cwd=project))
    moved = shutil.move(project / "demo", tmp_path / "moved demo")
    assert (
        assert_success(run_command(moved, "-x", cwd=tmp_path, ASCSIM_OPTIONS="--report found.json"))
        == "[-x]42 a=b $c\n"
    )
    assert read_findings(tmp_path / "found.json") == []

    shebang, _, rest = moved.read_bytes().split(b"\n", 2)
    moved.write_bytes(b"\n".join([shebang, b"# an older ascsim", rest]))
    stale = run_command(moved)
    assert stale.returncode == 65 and "build it again" in stale.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run"], 2, "Missing argument"),
        (["run", "main.cpp", "--threads", "0"], 2, "--threads"),
        (["run", "main.cpp", "--report", "nowhere/report.json"], 2, "the directory nowhere does not exist"),
        (["build", "main.cpp", "-o", "main.cpp"], 2, "overwrite a source"),
        (["run", "--report", "kernel.asc", "main.cpp"], 2, "overwrite a source"),
        (["run", "main.cpp", "--trace", "headers/scale.h"], 2, "overwrite a source"),
        (["cc", "-c", "-o", "main.cpp", "kernel.asc"], 65, "overwrite a source"),
        (["run", "absent.asc"], 65, "absent.asc: No such file"),
        (["run", "main.cpp"], 65, '     3 | #include "scale.h"'),
        (["run", "main.cpp", "--npu-arch=dav-2201"], 65, "dav-2201 is not supported"),
        (["cc", "kernel.asc", "--npu-arch=dav-2201"], 65, "dav-2201 is not supported"),
        (["cc", "kernel.asc", "--npu-soc=Ascend910B1"], 65, "Ascend910B1 is not supported"),
        (["cc", "kernel.asc", "--unheard-of"], 65, "unknown compiler option --unheard-of"),
    ],
)
def test_usage_errors(project, arguments, status, message):
    result = ascsim(*arguments, cwd=project)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(
    ("arguments", "input_name"),
    [
        (["build", "main.cu", "-o"], "main.cu"),
        (["run", "main.cu", "--report"], "values.inc"),
        (["cc", "-c", "main.cu", "-MD", "-MF"], "values.inc"),
    ],
)
def test_output_does_not_overwrite_input(tmp_path, arguments, input_name, link):
    contents = {"main.cu": '#include "values.inc"\nint main() { return VALUE; }\n', "values.inc": "#define VALUE 0\n"}
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    if link:
        link(tmp_path / "alias", tmp_path / input_name)
    result = ascsim(*arguments, "alias" if link else input_name, cwd=tmp_path)
    assert result.returncode == 2 and "would overwrite the input" in result.stderr
    assert {name: (tmp_path / name).read_text() for name in contents} == contents


def test_failed_build_deletes_only_earlier_results(project, tmp_path):
    report, trace, other = tmp_path / "report.json", tmp_path / "trace.html", tmp_path / "other.json"
    assert_success(ascsim("run", *OPTIONS, "--report", report, "--trace", trace, cwd=project))
    other.write_text("{}")
    assert ascsim("run", "absent.asc", "--report", report, "--trace", trace).returncode == 65
    assert ascsim("run", "absent.asc", "--report", other).returncode == 65
    assert list(tmp_path.iterdir()) == [other]


@pytest.mark.parametrize("arguments", [["build", *OPTIONS], ["cc", "-c", "kernel.asc"]])
def test_failed_write_keeps_previous_output(project, tmp_path, arguments):
    assert_success(ascsim(*arguments, "-o", tmp_path / "output", cwd=project))
    content = (tmp_path / "output").read_bytes()
    result = run_command(
        "sh", "-c", 'ulimit -f 1; exec "$@"', "sh", *ASCSIM, *arguments, "-o", tmp_path / "output", cwd=project
    )
    assert result.returncode == 74
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_unwritable_cache_directory(project):
    result = ascsim("run", *OPTIONS, cwd=project, ASCSIM_CACHE_DIR=project / "main.cpp" / "cache")
    assert result.returncode == 74 and result.stderr.startswith("error: ") and "main.cpp/cache" in result.stderr


def test_a_built_program_runs_without_the_heavy_imports(tmp_path):
    source = tmp_path / "empty.asc"
    source.write_text("__global__ __vector__ void kernel() {}\nint main() { kernel<<<8>>>(); }\n")
    assert_success(ascsim("run", source))
    assert_success(second_run := ascsim("run", source, PYTHONPROFILEIMPORTTIME=1))
    imported = {line.split()[-1] for line in second_run.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "llvmlite"}

"""The cache under concurrent writers, killed writers, damage and eviction."""

import errno
import os
import signal
import subprocess
import sys
import time

import grimp
import pytest
from support.cli_runner import ASCSIM, ascsim, assert_success

from ascsim.support.cache import GRACE_SECONDS, ROUTINE_PACKAGES, get_or_create_entry, hash_package_sources

WRITER_SCRIPT = """
import os, sys, time
from ascsim.support.cache import get_or_create_entry

def write_entry(entry):
    with (entry / "text").open("a") as file:
        print("built", end="", flush=True)
        file.write("first"), file.flush()
        time.sleep(float(sys.argv[1]))
        file.write(" second")

assert (get_or_create_entry("entries", "key", write_entry, keep=1) / "text").read_text() == "first second"
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCSIM_CACHE_DIR", str(tmp_path / "empty 缓存"))


def collect_outputs(processes):
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes)
    return outputs


def start_writer(seconds):
    return subprocess.Popen([sys.executable, "-c", WRITER_SCRIPT, str(seconds)], stdout=subprocess.PIPE)


def test_concurrent_processes_create_entry_once():
    assert b"".join(collect_outputs([start_writer(0.2) for _ in range(8)])) == b"built"


def test_killed_writer_leaves_no_partial_entry():
    with start_writer(60) as killed:
        assert killed.stdout.read(5) == b"built"
        killed.kill()
    assert collect_outputs([start_writer(0)]) == [b"built"]


def test_lru_entries_are_evicted():
    def get_entry(key):
        return get_or_create_entry("entries", key, lambda entry: None, keep=2)

    old, used = get_entry("old"), get_entry("used")
    for entry in (old, used):
        os.utime(entry, (0, time.time() - 2 * GRACE_SECONDS))
    get_entry("used"), get_entry("new")
    assert sorted(entry.name for entry in old.parent.iterdir()) == ["new", "used"]


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("name", ["nested/data", ".manifest"])
@pytest.mark.parametrize("damage", [os.unlink, truncate_file, lambda path: os.truncate(path, 0)])
def test_damaged_entry_is_rebuilt(name, damage):
    builds = []

    def write_entry(entry):
        builds.append(entry)
        (entry / "nested").mkdir()
        (entry / "nested/data").write_text("content")

    damage(get_or_create_entry("entries", "key", write_entry, keep=1) / name)
    for _ in range(2):
        assert (get_or_create_entry("entries", "key", write_entry, keep=1) / "nested/data").read_text() == "content"
    assert len(builds) == 2


def test_eviction_keeps_files_of_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCSIM_CACHE_DIR", str(tmp_path))
    user_directory = tmp_path / "entries" / "library"
    user_directory.mkdir(parents=True)
    os.utime(user_directory, (0, 0))
    get_or_create_entry("entries", "key", lambda entry: None, keep=1)
    assert user_directory.is_dir()


def test_valid_entry_needs_no_write_access(monkeypatch):
    entry = get_or_create_entry("entries", "key", lambda entry: None, keep=1)

    def raise_read_only(*arguments, **keywords):
        raise OSError(errno.EROFS, "read-only")

    for name in ("utime", "mkdir"):
        monkeypatch.setattr(os, name, raise_read_only)
    assert get_or_create_entry("entries", "key", raise_read_only, keep=1) == entry


def test_source_hash_rejects_missing_directory():
    with pytest.raises(FileNotFoundError, match="absent"):
        hash_package_sources("ir", "absent")


def test_program_runs_after_damage_to_routines_and_libraries(program, tmp_path):
    assert assert_success(ascsim("run", program)) == "ran\n"
    # The precompiled header is left intact because it takes longest to rebuild.
    for path in list(tmp_path.rglob("*.*o")):
        truncate_file(path)
    assert assert_success(ascsim("run", program)) == "ran\n"


@pytest.fixture
def program(tmp_path):
    source = tmp_path / "program.asc"
    source.write_text('#include <cstdio>\n__global__ void k() { std::puts("ran"); }\nint main() { k<<<1>>>(); }\n')
    return source


@pytest.mark.exhaustive
def test_eight_programs_share_an_empty_cache(program):
    processes = [subprocess.Popen([*ASCSIM, "run", program], stdout=subprocess.PIPE) for _ in range(8)]
    assert collect_outputs(processes) == [b"ran\n"] * 8


@pytest.mark.exhaustive
@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["parent process", "process group"])
def test_builds_killed_at_any_moment(program, kill):
    for tenths in range(2, 14):
        with subprocess.Popen([*ASCSIM, "run", program], stdout=subprocess.DEVNULL, start_new_session=True) as build:
            time.sleep(tenths / 10)
            kill(build.pid, signal.SIGKILL)
    assert assert_success(ascsim("run", program)) == "ran\n"


def test_routine_packages_cover_import_closure_of_codegen():
    graph = grimp.build_graph("ascsim", cache_dir=None)
    modules = graph.find_upstream_modules("ascsim.codegen", as_package=True) - {"ascsim"}
    packages = {module.split(".")[1] for module in modules} | {"codegen"}
    assert "isa" in packages
    # `support` stores the object files and does not affect their contents.
    assert packages - {"support"} <= set(ROUTINE_PACKAGES)
